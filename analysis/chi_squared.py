"""The far tail of the chi-squared distribution."""


def chi2_limit(freedom: float, sigmas: float) -> float:
    """The value exceeded as rarely as a Gaussian exceeds `sigmas`."""
    from scipy.special import chdtri, ndtr

    return float(chdtri(max(freedom, 1.0), ndtr(-sigmas)))
