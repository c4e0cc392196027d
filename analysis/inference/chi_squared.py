"""The chi-squared distribution's far tail, without the cost of importing scipy.stats."""

import math


def chi2_limit(freedom: float, sigmas: float) -> float:
    """The value exceeded as rarely as a Gaussian exceeds `sigmas` (Wilson and Hilferty)."""
    spread = 2 / (9 * max(freedom, 1.0))
    return max(freedom, 1.0) * (1 - spread + sigmas * math.sqrt(spread)) ** 3
