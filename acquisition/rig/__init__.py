"""A config's devices: finding their drivers, locking and connecting them."""
