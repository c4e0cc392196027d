"""The likelihoods of a window: paper, robust and counts, behind one protocol."""
