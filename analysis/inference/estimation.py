"""Estimates of a pair's separation, centroid and q, by relative belief."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

from ...config.analysis import EstimationSettings, LengthBelief, ShareBelief
from ...config.errors import InputError
from .evidence import Integral, ParameterPrior, Points, Region
from .marginals import (
    Marginal,
    highest_belief,
    marginal_of,
    plausible_pieces,
    prior_mass,
    shortest_interval,
)

Parameter = Literal["separation_um", "centroid_um", "q"]
_AXIS_ERROR_SHARE = {"separation_um": math.sqrt(2), "centroid_um": math.sqrt(0.5), "q": 0.0}
EDGE_SHARE, _EDGE_SHARE_OF_Q = 0.02, 0.002  # of a prior's range
_CROWDED = 0.25  # of the posterior, within that of an edge
_QUICK_POINTS, _PLOT_POINTS = 4000, 100_000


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

    def narrowed(
        name: str, prior: ParameterPrior, known: LengthBelief | ShareBelief
    ) -> ParameterPrior:
        fixed, mean, sigma = (value for _, value in known)
        if fixed is not None:
            return ParameterPrior(fixed, fixed)
        if mean is not None and not prior.low - 3 * sigma <= mean <= prior.high + 3 * sigma:
            raise InputError(
                f"estimation.{name}.mean lies outside the prior, {prior.low:g} to {prior.high:g}"
            )
        return prior if mean is None else replace(prior, mean=mean, sigma=sigma)

    region = replace(
        pair,
        centroid_um=narrowed("centroid", pair.centroid_um, settings.centroid),
        separation_um=narrowed("separation", pair.separation_um, settings.separation),
        q=narrowed("q", pair.q, settings.q),
    )
    low, high = region.reach_um
    if low < range_um[0] - 1e-6 or high > range_um[1] + 1e-6:
        raise InputError(
            f"the values fixed under 'estimation' put sources from {low:.4g} to {high:.4g} um, "
            f"but the calibration covers only {range_um[0]:.4g} to {range_um[1]:.4g} um"
        )
    return region


class PairPosterior:
    """The posterior given two sources. Separations are magnitudes.

    `position_error_um` is how far each source's calibrated axis may be off, which the data of a
    scene cannot reveal.
    """

    def __init__(self, integral: Integral, position_error_um: float = 0.0) -> None:
        self.integral, self.position_error_um = integral, position_error_um
        self._marginals: dict[Parameter, Marginal] = {}

    def estimates(self) -> tuple[Estimate, Estimate, Estimate]:
        """Of separation, centroid and q, as one scene.

        On a ridge, or with mirror solutions, the three separate peaks can belong to different
        scenes. A peak that does not go with the estimated separation gives way to the median there.
        """
        found = {name: self.estimate(name) for name in get_args(Parameter)}
        points, given = self._quick_points, "separation_um"
        for name, share in (("q", 0.25), ("centroid_um", 0.7)):
            distance = np.abs(getattr(points, given) - found[given].estimate)
            near = distance <= _quantiles(distance, points.weight, [share])[0]
            points, given = Points(*(column[near] for column in points)), name
            low, median, high = _quantiles(getattr(points, name), points.weight, [0.02, 0.5, 0.98])
            if not low <= found[name].estimate <= high:
                found[name] = replace(found[name], estimate=median)
        return found["separation_um"], found["centroid_um"], found["q"]

    def estimate(self, parameter: Parameter, precise: bool = False) -> Estimate:
        """`precise` takes 25 times the points, for figures."""
        prior = self._prior(parameter)
        if prior.fixed:
            return Estimate(prior.low, prior.low, prior.low, ((prior.low, prior.low),), 1.0)
        points = self._plot_points if precise else self._quick_points
        order = np.argsort(getattr(points, parameter))
        values, weight = getattr(points, parameter)[order], points.weight[order]
        marginal = marginal_of(values, weight, prior, 120 if precise else 40)
        over = marginal.relative_belief > 1
        content = float((marginal.density * np.diff(marginal.edges))[over].sum())
        low, high = shortest_interval(values, weight)
        return Estimate(
            highest_belief(marginal), low, high, plausible_pieces(marginal), min(content, 1.0)
        )

    def marginal(self, parameter: Parameter) -> Marginal:
        """For plots. A parameter held fixed has a single bin."""
        if parameter not in self._marginals:
            points = self._plot_points
            order = np.argsort(getattr(points, parameter))
            values, weight = getattr(points, parameter)[order], points.weight[order]
            self._marginals[parameter] = marginal_of(
                values, weight, self._prior(parameter), 120
            ).smoothed()
        return self._marginals[parameter]

    def joint(
        self, x: Parameter = "separation_um", y: Parameter = "centroid_um", bins: int = 64
    ) -> Joint:
        points = self.integral.points(2 * _PLOT_POINTS)
        points = points._replace(separation_um=np.abs(points.separation_um))
        x_edges, y_edges = (self._zoom(parameter, bins) for parameter in (x, y))
        values = getattr(points, x), getattr(points, y)
        mass = np.histogram2d(*values, (x_edges, y_edges), weights=points.weight)[0]
        mass = self._blur(x, x_edges) @ mass @ self._blur(y, y_edges).T
        prior = np.outer(prior_mass(self._prior(x), x_edges), prior_mass(self._prior(y), y_edges))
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
            prior, values = self._prior(parameter), getattr(points, parameter)
            margin = (prior.high - prior.low) * (
                _EDGE_SHARE_OF_Q if parameter == "q" else EDGE_SHARE
            )
            near = values > prior.high - margin
            if parameter != "separation_um":
                near |= values < prior.low + margin
            if points.weight[near].sum() > _CROWDED:
                crowded.append(parameter)
        return crowded

    def _prior(self, parameter: Parameter) -> ParameterPrior:
        return getattr(self.integral.region, parameter)

    def _blur(self, parameter: Parameter, edges: np.ndarray) -> np.ndarray:
        """Spreads each bin by the error of the axes, and by enough to even out the sample."""
        error_um = self.position_error_um * _AXIS_ERROR_SHARE[parameter]
        sigma = max(error_um / (edges[1] - edges[0]), 0.8)
        index = np.arange(len(edges) - 1)
        spread = np.exp(-0.5 * (np.subtract.outer(index, index) / sigma) ** 2)
        return spread / spread.sum(axis=0)

    def _zoom(self, parameter: Parameter, bins: int) -> np.ndarray:
        marginal, prior = self.marginal(parameter), self._prior(parameter)
        below = np.append(0, np.cumsum(marginal.density * np.diff(marginal.edges)))
        low, high = np.interp([1e-4, below[-1] - 1e-4], below, marginal.edges)
        margin = 0.25 * (high - low) + 1e-6
        if prior.fixed:
            return np.linspace(low - margin, high + margin, 2)
        return np.linspace(max(low - margin, prior.low), min(high + margin, prior.high), bins + 1)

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
            x = x + radius * np.cos(angle) * _AXIS_ERROR_SHARE["centroid_um"]
            x = _folded(x, self._prior("centroid_um"))
            d = d + radius * np.sin(angle) * _AXIS_ERROR_SHARE["separation_um"]
        return Points(x, _folded(np.abs(d), self._prior("separation_um")), q, weight)


def _quantiles(values: np.ndarray, weight: np.ndarray, shares: list[float]) -> list[float]:
    order = np.argsort(values)
    below = np.cumsum(weight[order])
    return values[order[below.searchsorted(np.multiply(shares, below[-1]))]].tolist()


def _folded(values: np.ndarray, prior: ParameterPrior) -> np.ndarray:
    """Values pushed past a limit of the prior are reflected back."""
    inside = values.clip(prior.low, prior.high)
    return (2 * inside - values).clip(prior.low, prior.high)
