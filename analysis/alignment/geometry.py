"""Where the null is and how far a stage moves its beam, from single-source readings."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...config.errors import SpadelabError


def null_position_um(positions_um: NDArray, leakage: NDArray) -> float:
    """The vertex of the parabola through HG10 over HG00, which is (x / w)² plus a floor."""
    (curvature, slope, _), covariance = np.polyfit(positions_um, leakage, 2, cov=True)
    if not curvature > 5 * math.sqrt(covariance[0, 0]):
        raise SpadelabError("HG10 shows no null as the beam moves; is the source on and aligned?")
    return float(-slope / (2 * curvature))


@dataclass(frozen=True)
class QuadrantFit:
    """difference / sum = amplitude × erf(√2 (x - zero) / waist)."""

    amplitude: float
    zero_um: float
    waist_um: float
    residual: float


def fit_quadrant(positions_um: NDArray, imbalance: NDArray) -> QuadrantFit:
    from scipy.optimize import least_squares
    from scipy.special import erf

    def misfit(parameters: NDArray) -> NDArray:
        amplitude, zero_um, waist_um = parameters
        return amplitude * erf(math.sqrt(2) * (positions_um - zero_um) / waist_um) - imbalance

    guess = (imbalance[-1] - imbalance[0]) / 2, positions_um.mean(), np.ptp(positions_um) / 2
    fit = least_squares(misfit, guess, x_scale="jac")
    amplitude, zero_um, waist_um = map(float, fit.x)
    residual = float(np.sqrt(np.mean(fit.fun**2)))
    if not abs(amplitude) > 20 * residual:
        raise SpadelabError("the quadrant detector does not follow the beam; is it lit and wired?")
    return QuadrantFit(amplitude * math.copysign(1, waist_um), zero_um, abs(waist_um), residual)


def gaussian_width_um(positions_um: NDArray, hg00: NDArray) -> float:
    """The w of a exp(-(x - b)² / w²)."""
    lit = hg00 > 0.05 * hg00.max()
    if hg00.max() > 0 and lit.sum() >= 5:
        curvature = np.polyfit(positions_um[lit], np.log(hg00[lit]), 2, w=hg00[lit])[0]
        if curvature < 0:
            return float((-curvature) ** -0.5)
    raise SpadelabError("HG00 shows no peak as the beam moves; is the source on and aligned?")


def true_length_per_nominal(
    hg00_width_um: float, beam_waist_um: float | None, sorter_waist_um: float
) -> float:
    """HG00's width is the root mean square of the beam's and the sorter's waists. The first two
    are measured in nominal µm, so the sorter's known waist gives the true length of one.
    With no measured waist, the beam is taken to match the sorter."""
    nominal_um2 = 2 * hg00_width_um**2 - (beam_waist_um or hg00_width_um) ** 2
    if nominal_um2 <= 0:
        raise SpadelabError("the quadrant's and the sorter's beam widths do not agree")
    return sorter_waist_um / math.sqrt(nominal_um2)
