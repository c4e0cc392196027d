"""Mathematics only: arrays in, results out."""
