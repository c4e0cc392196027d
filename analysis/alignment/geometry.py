"""Where the null is and how far a stage moves its beam, from single-source readings."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...config.channels import QUAD_SUM, QUAD_X, X_MODE_CHANNELS
from ...config.errors import SpadelabError
from ..moments import Moments

_HIGHEST_MODE = 3
_LEAST_QUADRANT_SHARE = 0.2  # of the brightest sum; below it the beam is leaving the detector
_LIT_SHARE = 0.05  # of HG00's peak; below it, the logarithm of a reading is mostly error
_NOISE_FLOOR = 0.03  # of a port's peak; above it, errors grow with the reading, as drift's do
_CROSSTALK_BENDING = 0.03  # in widths: how far usual crosstalk shifts or widens HG00's peak
_STARTS = np.linspace(-0.15, 0.15, 16)  # the best of these shifts and widenings is refined


class Crossing(NamedTuple):
    """One beam's light on each channel, less the dark, at each position."""

    positions_um: NDArray
    light: dict[str, NDArray]
    clipped: dict[str, NDArray]

    @classmethod
    def of(cls, positions_um: NDArray, readings: Sequence[Moments], dark: Moments) -> Self:
        means = [reading.means for reading in readings]
        light = {n: np.array([mean[n] for mean in means]) - off for n, off in dark.means.items()}
        clipped = {name: np.array([name in each.clipped for each in readings]) for name in light}
        return cls(positions_um, light, clipped)

    def renamed(self, carried: Mapping[str, str | None]) -> Self:
        """By the signal that each input carries. An input that carries none is left out."""
        names = {old: new for old in self.light if (new := carried.get(old, old))}
        light = {new: self.light[old] for old, new in names.items()}
        clipped = {new: self.clipped[old] for old, new in names.items()}
        return type(self)(self.positions_um, light, clipped)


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


def _gaussian_um(positions_um: NDArray, hg00: NDArray) -> tuple[float, float]:
    """The b and w of a exp(-(x - b)² / w²)."""
    lit = hg00 > _LIT_SHARE * hg00.max()
    if hg00.max() > 0 and lit.sum() >= 5:
        curvature, slope, _ = np.polyfit(positions_um[lit], np.log(hg00[lit]), 2, w=hg00[lit])
        if curvature < 0:
            return float(-slope / (2 * curvature)), float((-curvature) ** -0.5)
    raise SpadelabError("HG00 shows no peak as the beam moves; is the source on and aligned?")


def envelope_width_um(positions_um: NDArray, ports: NDArray) -> float:
    """The w of the exp(-(x - b)² / w²) that all ports share.

    `ports` is positions by ports, HG00 first, with NaN for a clipped reading.
    Crosstalk bends each port's curve, which widens or narrows HG00's by a few per cent. But a
    port that mixes modes up to the third is still that envelope times a polynomial of degree six.
    """
    from scipy.optimize import minimize

    peak_um, rough_um = _gaussian_um(positions_um, np.nan_to_num(ports[:, 0]))
    reduced = (positions_um - peak_um) / rough_um
    terms = np.vander(reduced, 2 * _HIGHEST_MODE + 1)
    usable = [port for port in ports.T if np.isfinite(port).sum() > terms.shape[1]]

    def improbability(changes: NDArray) -> float:
        shift, widening = changes
        curves = np.exp(-(((reduced - shift) / (1 + widening)) ** 2))[:, None] * terms
        total = float(changes @ changes) / _CROSSTALK_BENDING**2
        for port in usable:  # each with its own unknown noise
            read = np.isfinite(port)
            error = np.abs(port[read]) + _NOISE_FLOOR * np.abs(port[read]).max()
            squares = np.linalg.lstsq(curves[read] / error[:, None], port[read] / error)[1]
            total += (read.sum() - terms.shape[1]) * math.log(squares[0])
        return total

    start = min(itertools.product(_STARTS, repeat=2), key=lambda at: improbability(np.array(at)))
    return rough_um * (1 + float(minimize(improbability, start, method="Nelder-Mead").x[1]))


def true_length_per_nominal(
    width_um: float, beam_waist_um: float | None, sorter_waist_um: float
) -> float:
    """The width is the root mean square of the beam's and the sorter's waists. The first two
    are measured in nominal µm, so the sorter's known waist gives the true length of one.
    With no measured waist, the beam is taken to match the sorter."""
    nominal_um2 = 2 * width_um**2 - (beam_waist_um or width_um) ** 2
    if nominal_um2 <= 0:
        raise SpadelabError("the quadrant's and the sorter's beam widths do not agree")
    return sorter_waist_um / math.sqrt(nominal_um2)


def measure_scale(crossing: Crossing, sorter_waist_um: float) -> tuple[float, QuadrantFit | None]:
    """The true length of a nominal one, and the quadrant's fit if there is a quadrant."""
    positions_um, light, clipped = crossing
    quadrant = None
    if QUAD_X in light and QUAD_SUM in light:
        if not light[QUAD_SUM].min() > _LEAST_QUADRANT_SHARE * light[QUAD_SUM].max() > 0:
            raise SpadelabError("the beam gives the quadrant detector too little light")
        quadrant = fit_quadrant(positions_um, light[QUAD_X] / light[QUAD_SUM])
    ports = [np.where(clipped[n], np.nan, light[n]) for n in X_MODE_CHANNELS if n in light]
    width_um = envelope_width_um(positions_um, np.column_stack(ports))
    waist_um = quadrant and quadrant.waist_um
    return true_length_per_nominal(width_um, waist_um, sorter_waist_um), quadrant
