"""Priors, the search over cells, marginals and estimates. Nothing here knows any optics."""
