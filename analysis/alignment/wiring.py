"""Which signal each input carries, from how it changes as one beam crosses the sorter.

No gain is trusted, so this goes by shapes. Lengths are nominal: the scale may be wrong too.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...config.channels import MODE_CHANNELS, QUAD_X, X_MODE_CHANNELS, describe
from .geometry import Crossing

_FEWEST_UNCLIPPED = 4
_WIDTHS = np.geomspace(1 / 16, 1, 25)  # to start from, as shares of the length crossed
_FIRST_STEP, _PRECISION = 0.1, 1e-3  # of the search, in widths
_UNLIKE = 0.6  # a shape that leaves this share of a signal unexplained is not its shape
_DIM, _VERY_DIM = 0.1, 0.03  # of the brightest comparable signal
_FLAT = 0.2  # a signal that varies by less than this share of itself
_SIGNIFICANT = 10  # standard errors
# Costs on the scale of the unexplained share, for signals that have no shape of their own.
_LIKELY, _POSSIBLE, _UNLIKELY, _IMPOSSIBLE = 0.1, 0.3, 0.6, 1.0
_TRUST_IN_THE_CONFIG = 0.15
_ALIKE = 0.5  # correlation of two beams' lopsidedness


class Envelope(NamedTuple):
    """HG00 falls as exp(-((x - centre) / width)²)."""

    centre_um: float
    width_um: float


def _shape(name: str, reduced: NDArray) -> NDArray:
    """Of a signal that follows x. Only crosstalk shapes the others."""
    from scipy.special import erf

    channel = describe(name)
    if channel.role == "port":
        return reduced ** (2 * channel.order) * np.exp(-(reduced**2))
    return erf(math.sqrt(2) * reduced) if channel.role == "position" else np.ones_like(reduced)


def _unexplained(crossing: Crossing, wired: str, shape: NDArray, signed: bool = False) -> NDArray:
    """The share of an input's signal that the best multiple of each shape leaves."""
    light, clipped = crossing.light[wired], crossing.clipped[wired]
    read = ~clipped if (~clipped).sum() >= _FEWEST_UNCLIPPED else np.ones_like(clipped)
    size = shape[..., read] @ light[read] / ((shape[..., read] ** 2).sum(axis=-1) + 1e-300)
    fitted = (size if signed else size.clip(min=0))[..., None] * shape
    fitted = np.where(clipped, fitted.clip(-np.abs(light), np.abs(light)), fitted)
    whole = np.linalg.norm(light)
    return np.linalg.norm(fitted - light, axis=-1) / whole if whole else np.ones(size.shape)


def find_envelope(crossing: Crossing, inputs: Sequence[str]) -> Envelope:
    """The one with which the ports' shapes are best matched, by whichever inputs."""
    from scipy.optimize import minimize

    positions_um = crossing.positions_um
    ports = [name for name in inputs if name in X_MODE_CHANNELS]

    def misfit(centre_um: NDArray, width_um: NDArray) -> NDArray:
        reduced = (positions_um - centre_um[..., None]) / width_um[..., None]
        shapes = (_shape(name, reduced) for name in ports)
        best = [np.min([_unexplained(crossing, w, shape) for w in inputs], 0) for shape in shapes]
        return np.square(best).sum(axis=0)

    grid = np.reshape(np.meshgrid(positions_um, np.ptp(positions_um) * _WIDTHS), (2, -1))
    start = grid[:, np.argmin(misfit(*grid))]
    simplex = start + _FIRST_STEP * start[1] * np.array([[0, 0], [1, 0], [0, 1]])
    options = {"initial_simplex": simplex, "xatol": _PRECISION * start[1]}
    fit = minimize(lambda at: misfit(*at[:, None])[0], start, method="Nelder-Mead", options=options)
    return Envelope(*map(float, fit.x))


def identify(
    crossings: Sequence[tuple[Crossing, Envelope]], noise: dict[str, float]
) -> dict[str, str | None]:
    """The signal that each input of `noise` carries, or None if it is like none that is missing.

    All must have one unit. Signals that a move in x cannot tell apart keep their names.
    """
    from scipy.optimize import linear_sum_assignment

    names = list(noise)
    peak = {w: max(np.abs(each.light[w]).max() for each, _ in crossings) for w in names}

    def unexplained(wired: str, name: str) -> float:
        found = []
        for crossing, (centre_um, width_um) in crossings:
            shape = _shape(name, (crossing.positions_um - centre_um) / width_um)
            found.append(_unexplained(crossing, wired, shape, describe(name).role == "position"))
        return float(np.mean(found))

    def is_flat(wired: str) -> bool:
        return all(each.light[wired].std() < _FLAT * peak[wired] / 2 for each, _ in crossings)

    brightest = max(peak.values())
    brightest_flat = max((peak[wired] for wired in names if is_flat(wired)), default=brightest)

    def cost(wired: str, name: str) -> float:
        channel = describe(name)
        if channel.follows_x and channel.role in ("port", "position"):
            return _IMPOSSIBLE if peak[wired] < _VERY_DIM * brightest else unexplained(wired, name)
        if channel.follows_x:
            dim = peak[wired] < _DIM * brightest_flat
            return unexplained(wired, name) + _POSSIBLE * dim + (not is_flat(wired))
        if peak[wired] < _SIGNIFICANT * noise[wired]:
            return _POSSIBLE
        if peak[wired] > _DIM * brightest:
            return _IMPOSSIBLE
        if channel.role == "port":
            return _UNLIKELY if is_flat(wired) else _POSSIBLE
        return _LIKELY if is_flat(wired) else _UNLIKELY

    costs = np.minimum([[cost(wired, name) for name in names] for wired in names], _IMPOSSIBLE)
    _, chosen = linear_sum_assignment(costs - _TRUST_IN_THE_CONFIG * np.eye(len(names)))
    carried = {wired: names[column] for wired, column in zip(names, chosen, strict=True)}
    return {
        wired: None if describe(name).follows_x and unexplained(wired, name) > _UNLIKE else name
        for wired, name in carried.items()
    }


def directions(crossings: Sequence[tuple[Crossing, Envelope]]) -> list[int] | None:
    """For two beams, -1 for one that moves against the other; None if nothing shows it.

    The quadrant says which. Without one, crosstalk makes each port lopsided, for both beams
    alike, and the first beam sets the direction.
    """
    if all(QUAD_X in each.light for each, _ in crossings):
        signs = [int(np.sign(c.light[QUAD_X][-1] - c.light[QUAD_X][0])) for c, _ in crossings]
        return signs if signs[0] != signs[1] else [1, 1]
    reduced, lopsided = np.linspace(0, 1, 11), []
    for crossing, (centre_um, width_um) in crossings:
        right_um, left_um = centre_um + reduced * width_um, centre_um - reduced * width_um
        parts = []
        for name in filter(crossing.light.__contains__, X_MODE_CHANNELS):
            light = crossing.light[name] / (np.abs(crossing.light[name]).max() or 1)
            right = np.interp(right_um, crossing.positions_um, light)
            parts.append(right - np.interp(left_um, crossing.positions_um, light))
        lopsided.append(np.concatenate(parts) / np.linalg.norm(parts))
    alike = float(lopsided[0] @ lopsided[1])
    return [1, int(np.sign(alike))] if abs(alike) > _ALIKE else None


def ghost_bound(crossing: Crossing, order: Sequence[str], noise: dict[str, float]) -> float:
    """No port's light is negative, so no port holds a larger share of the input before it."""
    shares = [1.0]
    for before, wired in itertools.pairwise([order[-1], *order]):
        if wired in MODE_CHANNELS:
            level = np.abs(crossing.light[wired]) + _SIGNIFICANT * noise[wired]
            shares.append(1 / max(1.0, float(np.max(crossing.light[before] / level))))
    return float(min(shares))
