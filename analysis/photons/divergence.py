"""How much one photon can tell a single source from a pair."""

import math
from typing import cast

import numpy as np

from .measurement import MAX_SEPARATION, Measurement, Pair, Placement


def kl_divergence(measurement: Measurement, pair: Pair) -> float:
    """D(one ‖ two) in nats per photon: the rate at which missed pairs become rare."""
    one, two = measurement.one(), measurement.two(pair.separation, pair.brightness)
    seen = one > 1e-100
    excess = (two[seen] - one[seen]) / one[seen]
    # With the excess added, which sums to nothing, no term is negative and none cancels.
    with np.errstate(divide="ignore"):
        log_ratio = np.where(excess > -0.5, np.log1p(excess), np.log(two[seen] / one[seen]))
    return float(one[seen] @ (excess - log_ratio) + two[~seen].sum())


def quantum_kl_divergence(pair: Pair, placement: Placement = "bright-fixed") -> float:
    """The quantum relative entropy, which no measurement's `kl_divergence` exceeds.

    With the centroid fixed it is infinite: some mode is dark for the pair but not for one source.
    """
    share = pair.brightness
    apart = -math.expm1(-(pair.separation**2) / 4)  # 1 - |overlap|²
    if share * apart == 0 or (placement == "centroid-fixed" and share == 1):
        return 0.0
    if placement == "centroid-fixed" or share == 1:
        return math.inf
    determinant = share * (1 - share) * apart
    gap = math.sqrt(max(1 - 4 * determinant, 0.0))
    if gap == 0:
        return math.log(2)
    minor = 2 * determinant / (1 + gap)
    in_minor = (share * apart - minor) / gap
    return -(1 - in_minor) * math.log1p(-minor) - in_minor * math.log(minor)


def blind_separation(measurement: Measurement, brightness: float) -> float | None:
    """The smallest separation above 0 at which the pair looks exactly like one source."""
    Pair(0.0, brightness)
    if measurement.scheme not in ("spade", "binary-spade"):
        return None
    if measurement.placement == "bright-fixed":
        # Every mode's share depends only on the distance from the axis.
        return 2 * measurement.offset if measurement.offset > 0 else None
    if measurement.scheme == "spade" or brightness in (0, 1):
        return None

    separations = np.linspace(0, MAX_SEPARATION, 2001)[1:]
    excess = measurement.two(separations, brightness)[:, 0] - measurement.one()[0]
    sign = -np.sign(excess[0])
    if not (crossed := np.flatnonzero(sign * excess > 0)).size:
        return None
    from scipy.optimize import brentq

    def gap(at: float) -> float:
        return (measurement.two(at, brightness) - measurement.one())[0]

    return cast(float, brentq(gap, *separations[crossed[0] - 1 : crossed[0] + 1], xtol=1e-12))
