"""Bayes factors over a bounded prior, and how they grow with the number of photons.

The free energy is minus the log of the Bayes factor for two sources against one.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import logsumexp

from ...config.errors import InputError
from .measurement import MAX_SEPARATION, Measurement, Pair, require_within

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(5)
_TOLERANCE = 1e-5
_MOST_PANELS = 128
_DERIVATIVE_STEP = 2e-4


@dataclass(frozen=True)
class PriorWindow:
    """Uniform from 0 up to these values of the companion's share and of the separation."""

    brightness: float
    separation: float

    def __post_init__(self) -> None:
        require_within("the prior's largest brightness", self.brightness, 1e-6, 1)
        require_within("the prior's largest separation", self.separation, 1e-6, MAX_SEPARATION)


class Invariants(NamedTuple):
    """(λ, m): for one source the free energy grows as λ log n - (m - 1) log log n."""

    threshold: float
    multiplicity: float

    def leading_terms(self, photons: ArrayLike) -> NDArray:
        log_n = np.log(photons)
        return self.threshold * log_n - (self.multiplicity - 1) * np.log(log_n)


def mean_counts(measurement: Measurement, pair: Pair, photons: float) -> NDArray:
    """The counts to expect per outcome, less those too rare to matter."""
    chances = measurement.two(pair.separation, pair.brightness)
    return photons * np.where(chances > 1e-17, chances, 0)


def free_energy(measurement: Measurement, counts: ArrayLike, window: PriorWindow) -> NDArray:
    """Exact, for counts per outcome along the last axis; see `pixel_counts` for `direct`."""
    counts, outcomes = _seen(measurement, counts)
    one = measurement.one(outcomes=outcomes)
    proof = (counts[..., one == 0] > 0).any(axis=-1)
    counts, outcomes, one = counts[..., one > 0], outcomes[one > 0], one[one > 0]

    def log_ratio(brightness: float, separations: NDArray) -> NDArray:
        two = np.maximum(measurement.two(separations, brightness, outcomes), 1e-300)
        return counts @ np.log(two / one).T

    energy = -_log_average(log_ratio, window, _halvings(counts, window))
    return np.where(proof, -np.inf, energy)


def bayes_factor(measurement: Measurement, counts: ArrayLike, window: PriorWindow) -> NDArray:
    """For two sources against one."""
    with np.errstate(over="ignore"):
        return np.exp(-free_energy(measurement, counts, window))


def local_free_energy(measurement: Measurement, counts: ArrayLike, window: PriorWindow) -> NDArray:
    """With the log likelihood ratio cut to its leading order in brightness and separation."""
    counts, outcomes = _seen(measurement, counts)
    photons = counts.sum(axis=-1)[..., None]
    fixed_centroid = measurement.placement == "centroid-fixed"
    left, one, right = measurement.one(_DERIVATIVE_STEP * np.array([-1, 0, 1]))
    if fixed_centroid or measurement.is_dark_for_one:
        order, change = 2, (left - 2 * one + right) / (2 * _DERIVATIVE_STEP**2)
    else:
        order, change = 1, (right - left) / (2 * _DERIVATIVE_STEP)
    scores = np.divide(change, one, out=np.zeros_like(one), where=one > 0)
    score = (counts @ scores[outcomes])[..., None]
    information = 0.0 if measurement.is_dark_for_one else photons * (change @ scores)

    def log_ratio(brightness: float, separations: NDArray) -> NDArray:
        size = brightness * (1 - fixed_centroid * brightness) * separations**order
        return score * size - information * size**2 / 2

    energy = -_log_average(log_ratio, window, _halvings(counts, window))
    return np.where((counts[..., one[outcomes] == 0] > 0).any(axis=-1), -np.inf, energy)


def local_statistic(xi: float, bound: float = 2.0, shift: float = 0.0) -> float:
    """J of the second paper's Eq. 55, which rises with `xi`, the standardised leakage.

    For a true pair, `shift` is ε(1 - ε)y² at its values; this replaces the paper's Eq. 56.
    """
    require_within("xi plus the shift", xi + shift, -30, 30)
    require_within("the bound on y", bound, 1e-6, MAX_SEPARATION)

    def exponent(brightness: float, y: NDArray) -> NDArray:
        size = brightness * (1 - brightness) * y**2
        return (xi + shift) * size - size**2 / 2

    # The integrand is symmetric about ε = 1/2.
    return bound * math.exp(_log_average(exponent, PriorWindow(0.5, bound), halvings=10))


def invariants(measurement: Measurement) -> Invariants:
    """(λ, m), from the powers of brightness and separation in the divergence near one source."""
    if measurement.is_dark_for_one:
        powers = (1, 2)
    elif measurement.placement == "bright-fixed":
        powers = (2, 2)
    elif measurement.scheme == "binary-spade" and math.isclose(measurement.offset**2, 2):
        powers = (2, 6)  # the inflection of the lowest mode's share
    else:
        powers = (2, 4)
    return Invariants(1 / max(powers), powers.count(max(powers)))


def fitted_invariants(measurement: Measurement) -> Invariants:
    """(λ, m) fitted to the free energy of one source's expected counts, up to 1e12 photons."""
    photons = np.geomspace(1e8, 1e12, 5)
    counts = photons[:, None] * mean_counts(measurement, Pair(0, 0), 1)
    energies = free_energy(measurement, counts, PriorWindow(0.5, 1.0))
    terms = np.column_stack([np.log(photons), -np.log(np.log(photons)), np.ones(len(photons))])
    threshold, extra, _ = np.linalg.lstsq(terms, energies)[0]
    return Invariants(float(threshold), float(1 + extra))


def _seen(measurement: Measurement, counts: ArrayLike) -> tuple[NDArray, NDArray]:
    """The counts of the outcomes that occurred, and which those are."""
    counts = np.atleast_1d(np.asarray(counts, dtype=float))
    given, expected = counts.shape[-1], len(measurement.one())
    if given > expected or (given < expected and measurement.scheme != "spade"):
        raise InputError(f"{measurement.scheme} has {expected} outcomes, but {given} were counted")
    if not np.isfinite(counts).all() or (measurement.scheme != "direct" and (counts < 0).any()):
        raise InputError("counts must be finite and not negative")
    outcomes = np.flatnonzero(counts.reshape(-1, given).any(axis=0))
    return counts[..., outcomes], outcomes


def _halvings(counts: NDArray, window: PriorWindow) -> int:
    """How often to halve towards 0 before the likelihood ratio is flat."""
    reach = counts.sum(axis=-1).max() * window.brightness * window.separation**2
    return math.ceil(math.log2(2 + max(reach, 0)))


def _log_average(
    log_integrand: Callable[[float, NDArray], NDArray], window: PriorWindow, halvings: int
) -> NDArray:
    """Over the window, on panels that shrink towards both axes, where the model is singular."""

    def estimate(panels: int) -> NDArray:
        graded = 0.5 ** np.arange(halvings + 1)
        edges = np.union1d(np.linspace(0, 1, panels + 1), graded)
        halves = np.diff(edges)[:, None] / 2
        nodes = (edges[:-1, None] + halves * (1 + _NODES)).ravel()
        log_weights = np.log(halves * _WEIGHTS).ravel()
        rows = [
            log_weight
            + logsumexp(log_integrand(share, window.separation * nodes) + log_weights, -1)
            for share, log_weight in zip(window.brightness * nodes, log_weights, strict=True)
        ]
        return np.asarray(logsumexp(rows, axis=0))

    panels, coarse = 4, estimate(3)
    while panels <= _MOST_PANELS:
        fine = estimate(panels)
        if np.abs(fine - coarse).max() < _TOLERANCE * max(1.0, np.abs(fine).max()):
            return fine
        panels, coarse = 2 * panels, fine
    raise InputError(
        "these counts pin the pair down too sharply to average over this prior; narrow the prior"
    )
