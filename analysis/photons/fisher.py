"""How much one photon tells of a pair's separation, in 1/sigma², when all else is known."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from .measurement import Measurement, Pair, Placement

ONE_SOURCE_SPREAD = 0.25  # the variance of a Gaussian spot's wave number, in 1/sigma²
_STEP = 1e-5  # in sigmas; the error of the slope is its square


def fisher_information(measurement: Measurement, pair: Pair) -> float:
    """At zero separation, the limit from above."""
    return _information(lambda s: measurement.two(s, pair.brightness), pair.separation)


def direct_imaging_information(pair: Pair) -> float:
    """Of an ideal camera, for a pair that opens about its midpoint."""
    one, share = Measurement("direct").one, pair.brightness
    return _information(lambda s: (1 - share) * one(-s / 2) + share * one(s / 2), pair.separation)


def quantum_fisher_information(pair: Pair, placement: Placement = "bright-fixed") -> float:
    """The most that any measurement can have. For a pair that opens about its midpoint it is 1/4.

    From the matrix for midpoint and separation in Řeháček et al., Phys. Rev. A 96, 062107.
    """
    separation, share = pair.separation, pair.brightness
    drag = 0.5 - share * (placement == "centroid-fixed")  # the midpoint's move per separation
    overlap_slope = separation / 4 * math.exp(-(separation**2) / 8)
    midpoint = 4 * ONE_SOURCE_SPREAD - 16 * share * (1 - share) * overlap_slope**2
    shared = 4 * (share - 0.5) * ONE_SOURCE_SPREAD
    return max(drag**2 * midpoint + 2 * drag * shared + ONE_SOURCE_SPREAD, 0.0)


def _information(probabilities: Callable[[NDArray], NDArray], separation: float) -> float:
    # The roots stay smooth where an outcome goes dark, while slope² / probability is 0 / 0.
    roots = np.sqrt(probabilities(separation + _STEP * np.arange(3)))
    slopes = np.array([-3, 4, -1]) @ roots / (2 * _STEP)
    return float(4 * slopes @ slopes)
