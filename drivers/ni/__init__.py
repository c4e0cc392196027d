"""NI's data acquisition cards."""
