"""One simulated optical bench, the devices on it, and wire-level emulators."""
