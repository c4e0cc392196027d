"""Everything on disk: recordings, calibrations, labs' tables and exports."""
