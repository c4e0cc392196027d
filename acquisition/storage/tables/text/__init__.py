"""Tables that are lines of text: CSV and its kin, compressed or not, and workbooks."""
