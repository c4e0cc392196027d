"""Estimates of a pair's separation, centroid and q, by relative belief."""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ..config.analysis import EstimationSettings, LengthBelief, ShareBelief
from ..config.errors import InputError
from .evidence import Belief, Integral, Points, Region

Parameter = Literal["separation_um", "centroid_um", "q"]
_QUICK_POINTS, _PLOT_POINTS = 4000, 100_000
_CREDIBLE = 0.95


@dataclass(frozen=True)
class Estimate:
    estimate: float  # where relative belief is greatest
    low: float  # the shortest interval that holds 95 % of the posterior
    high: float
    plausible: tuple[tuple[float, float], ...]  # the pieces where relative belief exceeds 1
    content: float  # the posterior probability of those pieces

    def to_json(self) -> dict[str, Any]:
        numbers = {name: round(getattr(self, name), 5) for name in ("estimate", "low", "high")}
        pieces = [[round(low, 5), round(high, 5)] for low, high in self.plausible]
        return {**numbers, "plausible": pieces, "content": round(self.content, 4)}


@dataclass(frozen=True, eq=False)
class Marginal:
    """One parameter's posterior, in bins that are narrow where it needs them."""

    edges: np.ndarray
    density: np.ndarray
    relative_belief: np.ndarray

    @property
    def values(self) -> np.ndarray:
        return (self.edges[1:] + self.edges[:-1]) / 2


@dataclass(frozen=True, eq=False)
class Joint:
    """Two parameters' posterior on an even grid that just holds it. Arrays are indexed [x, y]."""

    x_edges: np.ndarray
    y_edges: np.ndarray
    density: np.ndarray
    relative_belief: np.ndarray
    estimate: tuple[float, float]
    content: float  # the posterior probability of the plausible region

    @property
    def plausible(self) -> np.ndarray:
        return self.relative_belief > 1


def known_region(
    pair: Region, settings: EstimationSettings, range_um: tuple[float, float]
) -> Region:
    """The prior of a pair, narrowed by what the user knows of it."""

    def narrowed(name: str, belief: Belief, known: LengthBelief | ShareBelief) -> Belief:
        fixed, mean, sigma = (value for _, value in known)
        if fixed is not None:
            return Belief(fixed, fixed)
        if mean is not None and not belief.low - 3 * sigma <= mean <= belief.high + 3 * sigma:
            raise InputError(
                f"estimation.{name}.mean lies outside the prior, {belief.low:g} to {belief.high:g}"
            )
        return belief if mean is None else replace(belief, mean=mean, sigma=sigma)

    region = replace(
        pair,
        centroid_um=narrowed("centroid", pair.centroid_um, settings.centroid),
        separation_um=narrowed("separation", pair.separation_um, settings.separation),
        q=narrowed("q", pair.q, settings.q),
    )
    low, high = region.reach_um
    if low < range_um[0] - 1e-6 or high > range_um[1] + 1e-6:
        raise InputError(
            f"the values held fixed under 'estimation' put sources from {low:.4g} to {high:.4g} um, "
            f"but the calibration covers only {range_um[0]:.4g} to {range_um[1]:.4g} um"
        )
    return region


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


class PairPosterior:
    """The posterior given two sources. Separations are magnitudes.

    `position_error_um` is how far each source's calibrated axis may be off, which the data of a
    scene cannot reveal.
    """

    def __init__(self, integral: Integral, position_error_um: float = 0.0) -> None:
        self.integral, self.position_error_um = integral, position_error_um
        self._marginals: dict[Parameter, Marginal] = {}

    def estimate(self, parameter: Parameter, precise: bool = False) -> Estimate:
        """`precise` takes 25 times the points, for figures."""
        belief = self._belief(parameter)
        if belief.fixed:
            return Estimate(belief.low, belief.low, belief.low, ((belief.low, belief.low),), 1.0)
        points = self._plot_points if precise else self._quick_points
        order = np.argsort(getattr(points, parameter))
        values, weight = getattr(points, parameter)[order], points.weight[order]
        marginal = _marginal(values, weight, belief, 120 if precise else 40)
        over = marginal.relative_belief > 1
        ends = marginal.edges[np.flatnonzero(np.diff(over, prepend=False, append=False))]
        content = float((marginal.density * np.diff(marginal.edges))[over].sum())
        low, high = _shortest_interval(values, weight)
        return Estimate(_peak(marginal), low, high, _few_pieces(ends), min(content, 1.0))

    def marginal(self, parameter: Parameter) -> Marginal:
        """For plots. A parameter held fixed has a single bin."""
        if parameter not in self._marginals:
            points = self._plot_points
            order = np.argsort(getattr(points, parameter))
            values, weight = getattr(points, parameter)[order], points.weight[order]
            self._marginals[parameter] = _marginal(values, weight, self._belief(parameter), 120)
        return self._marginals[parameter]

    def joint(
        self, x: Parameter = "separation_um", y: Parameter = "centroid_um", bins: int = 64
    ) -> Joint:
        points = self._plot_points
        x_edges, y_edges = (self._zoom(parameter, bins) for parameter in (x, y))
        mass = np.histogram2d(
            getattr(points, x), getattr(points, y), (x_edges, y_edges), weights=points.weight
        )[0]
        prior = np.outer(
            _prior_mass(self._belief(x), x_edges), _prior_mass(self._belief(y), y_edges)
        )
        belief = mass / np.maximum(prior, 1e-300)
        i, j = np.unravel_index(belief.argmax(), belief.shape)
        return Joint(
            x_edges=x_edges,
            y_edges=y_edges,
            density=mass / np.outer(np.diff(x_edges), np.diff(y_edges)),
            relative_belief=belief,
            estimate=(float(x_edges[i : i + 2].mean()), float(y_edges[j : j + 2].mean())),
            content=min(float(mass[belief > 1].sum()), 1.0),
        )

    def crowded_edges(self) -> list[Parameter]:
        """The parameters whose posterior piles up against a limit of the prior."""
        points, crowded = self._quick_points, []
        for parameter in ("separation_um", "centroid_um", "q"):
            belief, values = self._belief(parameter), getattr(points, parameter)
            margin = (belief.high - belief.low) * (0.002 if parameter == "q" else 0.02)
            near = values > belief.high - margin
            if parameter != "separation_um":
                near |= values < belief.low + margin
            if points.weight[near].sum() > 0.25:
                crowded.append(parameter)
        return crowded

    def _belief(self, parameter: Parameter) -> Belief:
        return getattr(self.integral.region, parameter)

    def _zoom(self, parameter: Parameter, bins: int) -> np.ndarray:
        marginal, belief = self.marginal(parameter), self._belief(parameter)
        below = np.append(0, np.cumsum(marginal.density * np.diff(marginal.edges)))
        low, high = np.interp([1e-4, below[-1] - 1e-4], below, marginal.edges)
        margin = 0.15 * (high - low) + 1e-6
        if belief.fixed:
            return np.linspace(low - margin, high + margin, 2)
        return np.linspace(max(low - margin, belief.low), min(high + margin, belief.high), bins + 1)

    @cached_property
    def _quick_points(self) -> Points:
        return self._points(_QUICK_POINTS)

    @cached_property
    def _plot_points(self) -> Points:
        return self._points(_PLOT_POINTS)

    def _points(self, count: int) -> Points:
        x, d, q, weight = self.integral.points(count)
        if self.position_error_um:
            # Box and Muller's normal pairs, from two even sequences.
            index = np.arange(len(x)) + 0.5
            radius = self.position_error_um * np.sqrt(-2 * np.log(index * math.sqrt(3) % 1))
            angle = 2 * math.pi * math.sqrt(7) * index
            x = _folded(x + radius * np.cos(angle) / math.sqrt(2), self._belief("centroid_um"))
            d = d + radius * np.sin(angle) * math.sqrt(2)
        return Points(x, _folded(np.abs(d), self._belief("separation_um")), q, weight)


def _folded(values: np.ndarray, belief: Belief) -> np.ndarray:
    """Values pushed past a limit of the prior are reflected back."""
    inside = values.clip(belief.low, belief.high)
    return (2 * inside - values).clip(belief.low, belief.high)


def _prior_mass(belief: Belief, edges: np.ndarray) -> np.ndarray:
    if belief.fixed:
        return np.ones(len(edges) - 1)
    masses = [belief.mass(low, high) for low, high in itertools.pairwise(edges.tolist())]
    return np.array(masses) / belief.mass(belief.low, belief.high)


def _marginal(values: np.ndarray, weight: np.ndarray, belief: Belief, bins: int) -> Marginal:
    edges, density = _binned_sorted(values, weight, bins)
    return Marginal(edges, density, density * np.diff(edges) / _prior_mass(belief, edges))


def _shortest_interval(values: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    below = np.cumsum(weight) - weight / 2
    tails = np.linspace(5e-4, 1 - _CREDIBLE - 5e-4, 21)
    lows, highs = np.interp(tails, below, values), np.interp(tails + _CREDIBLE, below, values)
    # Among intervals as short as the sample can tell, the one with the most even tails.
    best = np.argmin((highs - lows) * (1 + 0.02 * np.abs(np.linspace(-1, 1, len(tails)))))
    return float(lows[best]), float(highs[best])


def _peak(marginal: Marginal) -> float:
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


def _few_pieces(ends: np.ndarray, most: int = 4) -> tuple[tuple[float, float], ...]:
    """Pairs of ends, without the narrow gaps that noise opens where relative belief is near 1."""
    if not len(ends):
        return ()
    gaps = ends[2::2] - ends[1:-1:2]
    lengths = ends[1::2] - ends[::2]
    real = gaps > 0.1 * np.maximum(lengths[1:], lengths[:-1])
    real[np.argsort(-gaps * real)[most - 1 :]] = False
    kept = ends[np.concatenate([[True], np.repeat(real, 2), [True]])].tolist()
    return tuple(zip(kept[::2], kept[1::2], strict=True))
