"""The cards and bars that views are made of."""
