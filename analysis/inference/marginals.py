"""One parameter's posterior, from weighted points: its density, peak and intervals."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from .evidence import ParameterPrior

_CREDIBLE = 0.95


@dataclass(frozen=True, eq=False)
class Marginal:
    """One parameter's posterior, in bins that are narrow where it needs them."""

    edges: np.ndarray
    density: np.ndarray
    relative_belief: np.ndarray

    @property
    def values(self) -> np.ndarray:
        return (self.edges[1:] + self.edges[:-1]) / 2

    def smoothed(self) -> "Marginal":
        """Similar neighbours exchange mass, which evens out sampling noise and keeps the edges."""
        widths, density = np.diff(self.edges), self.density
        for _ in range(6):
            step = np.diff(density)
            similar = np.abs(step) < 0.25 * (density[1:] + density[:-1])
            flow = 0.3 * step * similar * np.minimum(widths[1:], widths[:-1])
            density = density + np.diff(flow, prepend=0.0, append=0.0) / widths
        scale = np.divide(density, self.density, out=np.ones(len(widths)), where=self.density > 0)
        return Marginal(self.edges, density, self.relative_belief * scale)


def binned(values: np.ndarray, weight: np.ndarray, bins: int) -> tuple[np.ndarray, np.ndarray]:
    """Edges and densities of bins that hold equal numbers of points, whatever their weights."""
    order = np.argsort(values)
    return _binned_sorted(values[order], weight[order], bins)


def _binned_sorted(values: np.ndarray, weight: np.ndarray, bins: int) -> tuple[Any, np.ndarray]:
    starts = np.linspace(0, len(values), min(bins, len(values)), endpoint=False).astype(int)
    edges = np.append(values[starts], values[-1])
    # A gap between mirror solutions gets a bin of its own, so it does not dilute its neighbours.
    steps = np.diff(values)
    typical = np.median(np.diff(edges))
    gaps = np.flatnonzero(steps > 4 * typical)
    edges = np.unique(np.concatenate([edges, values[gaps] + typical / 2, values[gaps + 1]]))
    if len(edges) < 2:
        edges = edges[0] + np.array([-1e-9, 1e-9])
    index = np.searchsorted(edges[1:-1], values, side="right")
    return edges, np.bincount(index, weight, len(edges) - 1) / np.diff(edges)


def prior_mass(prior: ParameterPrior, edges: np.ndarray) -> np.ndarray:
    if prior.fixed:
        return np.ones(len(edges) - 1)
    masses = [prior.mass(low, high) for low, high in itertools.pairwise(edges.tolist())]
    return np.array(masses) / prior.mass(prior.low, prior.high)


def marginal_of(
    values: np.ndarray, weight: np.ndarray, prior: ParameterPrior, bins: int
) -> Marginal:
    edges, density = _binned_sorted(values, weight, bins)
    return Marginal(edges, density, density * np.diff(edges) / prior_mass(prior, edges))


def shortest_interval(values: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    below = np.cumsum(weight) - weight / 2
    tails = np.linspace(5e-4, 1 - _CREDIBLE - 5e-4, 21)
    lows, highs = np.interp(tails, below, values), np.interp(tails + _CREDIBLE, below, values)
    # Among intervals as short as the sample can tell, the one with the most even tails.
    best = np.argmin((highs - lows) * (1 + 0.02 * np.abs(np.linspace(-1, 1, len(tails)))))
    return float(lows[best]), float(highs[best])


def highest_belief(marginal: Marginal) -> float:
    """The top of a parabola through the bins around the highest, which evens out their noise."""
    belief, values = marginal.relative_belief, marginal.values
    top = int(belief.argmax())
    low = np.flatnonzero(belief < 0.55 * belief[top])
    around = slice(low[low < top].max(initial=-1) + 1, low[low > top].min(initial=len(belief)))
    x = values[around] - values[top]
    if len(x) >= 5:
        bend, slope, _ = np.polyfit(x / np.ptp(x), np.log(belief[around]), 2)
        if bend < 0 and x[0] < (shift := -slope / (2 * bend) * np.ptp(x)) < x[-1]:
            return float(values[top] + shift)
    return float(values[top])


def plausible_pieces(marginal: Marginal, most: int = 4) -> tuple[tuple[float, float], ...]:
    """Where relative belief exceeds 1, without the narrow gaps that noise opens near that level."""
    logs = np.log(np.maximum(marginal.relative_belief, 1e-300))
    crossings = np.flatnonzero(np.diff(logs > 0, prepend=False, append=False))
    if not len(crossings):
        return ()
    ends = marginal.edges[crossings]
    inner = (crossings > 0) & (crossings < len(logs))
    after, values = crossings[inner], marginal.values
    share = logs[after - 1] / (logs[after - 1] - logs[after])
    ends[inner] = values[after - 1] + share * (values[after] - values[after - 1])
    gaps = ends[2::2] - ends[1:-1:2]
    lengths = ends[1::2] - ends[::2]
    real = gaps > 0.1 * np.maximum(lengths[1:], lengths[:-1])
    real[np.argsort(-gaps * real)[most - 1 :]] = False
    kept = ends[np.concatenate([[True], np.repeat(real, 2), [True]])].tolist()
    return tuple(zip(kept[::2], kept[1::2], strict=True))
