"""Tables in binary files, each kind through its own library."""
