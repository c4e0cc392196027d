"""Labs' own files: scan tables and sample tables, as text, TDMS, .npy or arrays."""
