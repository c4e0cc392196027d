"""Labs' own files: scan tables and sample tables, in whatever form they were saved."""
