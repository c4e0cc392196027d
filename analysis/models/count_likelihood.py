"""The likelihood of a window's photon counts, for the same hypotheses as voltages.

Brightness is unknown, so the likelihood is that of how the photons divide among the ports: a
multinomial, exp(-r²/2) in the ports' signed root deviances r. Drift and calibration error widen
r's covariance, which changes nothing at low counts and stops evidence growing at high ones.

The cell search runs on a Gaussian that is a little wider than this likelihood, and each cell's
mass is then corrected by the ratio of the two at an even spread of points.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..curves import Curves, SceneParameters
from ..inference.evidence import (
    BOUND,
    MASS,
    NEGLIGIBLE_LOG_MASS,
    GaussianLikelihood,
    Integral,
    Kernel,
    Region,
)

_POINTS = 4000
_MOST_ATTEMPTS = 3
_POOR_FIT = 25.0  # chi-squared above that at the Gaussian's anchor
_MOST_NARROWING = 4.0  # in chi-squared
_LEAST_EFFICIENCY = 0.02
_WIDENING = 1.6  # makes the Gaussian cover a Poisson tail down to exp(-10)


@dataclass(frozen=True, eq=False)
class CountLikelihood:
    curves: Curves
    """Expected counts, background included, summing to the counted total everywhere."""
    mean: np.ndarray
    """The counts."""
    systematic: np.ndarray
    """The covariance of the expected counts."""
    sigmas: np.ndarray | float = 0.0
    """The Gaussian noise of each channel that is not counted; zero for those that are."""

    @cached_property
    def _counted(self) -> np.ndarray:
        return np.broadcast_to(np.equal(self.sigmas, 0), self.mean.shape)

    @cached_property
    def _whitener(self) -> np.ndarray:
        root = np.where(self._counted, np.sqrt(np.maximum(self.mean, 1)), self.sigmas)
        widened = np.eye(len(root)) + self.systematic / np.outer(root, root)
        return np.linalg.inv(np.linalg.cholesky(widened))

    @cached_property
    def _least_expected(self) -> np.ndarray:
        """A fitted curve may dip to zero, but no port is known to be darker than its error."""
        error = np.sqrt(np.diag(self.systematic))
        return np.maximum(np.minimum(error, self.mean / 2), 1e-9)

    @cached_property
    def log_peak(self) -> float:
        """The log probability of the counts, if they were exactly those expected."""
        from scipy.special import gammaln, xlogy

        counts, total = self.mean[self._counted], self.mean[self._counted].sum()
        saturated = gammaln(total + 1) + np.sum(xlogy(counts, counts / total) - gammaln(counts + 1))
        return float(saturated + np.log(np.diag(self._whitener)).sum())

    def residuals(self, expected: np.ndarray) -> np.ndarray:
        """Each port's signed root deviance: by how many sigmas too many counts were expected."""
        counts = np.where(self._counted, self.mean, 1.0)
        excess = np.maximum(expected, self._least_expected) - counts
        deviance = 2 * (excess - counts * np.log1p(excess / np.maximum(counts, 1e-9)))
        gaussian = (expected - self.mean) / np.where(self._counted, 1.0, self.sigmas)
        return np.where(self._counted, np.sign(excess) * np.sqrt(np.maximum(deviance, 0)), gaussian)

    def chi2(self, expected: np.ndarray) -> np.ndarray:
        return _squared(self.residuals(expected) @ self._whitener.T)

    def tangent(self, anchor: np.ndarray) -> GaussianLikelihood:
        """A Gaussian with this likelihood's slope at the expected counts `anchor`, but wider."""
        # Below a count or two the slope is too steep to say anything about other scenes.
        counted = self._counted
        raised = np.maximum(anchor, np.clip(self.mean, self._least_expected, 2))
        anchor = np.where(counted, raised, anchor)
        residuals = self.residuals(anchor)
        rates = np.divide(
            1 - self.mean / raised, residuals, out=raised**-0.5, where=np.abs(residuals) > 1e-3
        )
        rates = np.divide(1, self.sigmas, out=rates, where=~counted)
        slope = rates * (self._whitener.T @ self._whitener @ residuals)
        counts = np.maximum(self.mean, 1)
        scale = np.where(counted, np.maximum(anchor / counts, 1), 1.0)
        # With no counts the log likelihood is a straight line.
        sigma = np.where(self.mean > 0, scale * (counts**0.5 + _WIDENING), 30.0)
        sigma = np.where(counted, sigma, self.sigmas)
        covariance = np.diag(sigma**2) + self.systematic * np.outer(scale, scale)
        return GaussianLikelihood(self.curves, anchor - covariance @ slope, covariance)

    def kernel(self, region: Region) -> Kernel:
        corrected = _Corrected(self, region)
        log_factor = corrected.kernel.log_factor - corrected.gaussian.log_peak + self.log_peak
        return Kernel(corrected.search, corrected.sample, None, log_factor)

    def best_fit(self, integral: Integral) -> tuple[SceneParameters, float]:
        """Nearly the best scene of a posterior, and its chi-squared."""
        x, d, q, _ = integral.points(400)
        chi2 = self.chi2(self.curves.mixture(x, d, q))
        best = chi2.argmin()
        return SceneParameters(float(x[best]), float(d[best]), float(q[best])), float(chi2[best])


class _Corrected:
    """The search and the sampler of a Gaussian, corrected to a `CountLikelihood`."""

    def __init__(self, likelihood: CountLikelihood, region: Region) -> None:
        self.likelihood, self.region = likelihood, region
        self._anchor_at(likelihood.mean)

    def search(
        self,
        _: Any,
        roots: np.ndarray,
        prior: np.ndarray,
        tolerance: float,
        floor: float,
        limit: int,
    ) -> tuple[np.ndarray, bool]:
        attempts = 0
        while True:
            cells, exact = self.kernel.search(
                self.kernel.data, roots, prior, tolerance, floor + self.offset / 2, limit
            )
            peak, ceiling = cells[:, MASS].max(), cells[:, BOUND].max() - self.offset / 2
            cells = cells[cells[:, MASS] > peak - NEGLIGIBLE_LOG_MASS]
            cells[:, MASS] -= peak
            trusted, best = self._correct(cells, prior, round(_POINTS / (1 + 15 * tolerance)))
            cells[:, MASS] += peak
            cells[:, BOUND] = ceiling
            attempts += 1
            if trusted or ceiling < floor - NEGLIGIBLE_LOG_MASS or attempts == _MOST_ATTEMPTS:
                return cells, exact and (trusted or cells[:, MASS].max() < floor)
            rivals = np.vstack([best, self._everywhere()])
            self._anchor_at(rivals[self.likelihood.chi2(rivals).argmin()])

    def _correct(self, cells: np.ndarray, prior: np.ndarray, size: int) -> tuple[bool, np.ndarray]:
        """Correct the cells' masses. Returns whether the Gaussian was near enough for that, and
        the expected counts that fit best."""
        root_mass = np.exp(cells[:, MASS] / 2)
        counts = np.ceil(root_mass * (size / root_mass.sum())).astype(np.int64)
        points = self.kernel.sample(self.kernel.data, cells, prior, counts)
        expected, chi2, log_ratios = self._compare(points)
        ratios = np.exp(log_ratios - log_ratios.max())
        weights = points[3] * ratios
        masses = np.add.reduceat(weights, np.cumsum(counts) - counts)
        cells[:, MASS] = np.log(masses + 1e-300) + log_ratios.max()
        total, capped = weights.sum(), log_ratios >= (_MOST_NARROWING - self.offset) / 2
        trusted = (
            total**2 > _LEAST_EFFICIENCY * points[3].sum() * (weights @ ratios)
            and weights[capped].sum() < 0.01 * total
            and abs(chi2.min() - self.anchor_chi2) < _POOR_FIT
        )
        return bool(trusted), expected[chi2.argmin()]

    def sample(
        self, _: Any, cells: np.ndarray, prior: np.ndarray, counts: np.ndarray
    ) -> np.ndarray:
        points = self.kernel.sample(self.kernel.data, cells, prior, counts)
        starts = np.cumsum(counts) - counts
        logs = np.log(points[3] + 1e-300) + self._compare(points)[2]
        weights = np.exp(logs - np.repeat(np.maximum.reduceat(logs, starts), counts))
        shares = np.exp(cells[:, MASS]) / np.add.reduceat(weights, starts)
        points[3] = weights * np.repeat(shares, counts)
        return points

    def _anchor_at(self, expected: np.ndarray) -> None:
        self.gaussian = self.likelihood.tangent(expected)
        self.kernel = self.gaussian.kernel(self.region)
        self.anchor_chi2 = float(self.likelihood.chi2(expected))
        self.offset = self.anchor_chi2 - float(self._gaussian_chi2(expected))

    def _gaussian_chi2(self, expected: np.ndarray) -> np.ndarray:
        return _squared((expected - self.gaussian.mean) @ self.gaussian.whitener.T)

    def _compare(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """At each point: the expected counts, their chi-squared, and the log of the correction."""
        expected = self._expected(*points[:3])
        chi2 = self.likelihood.chi2(expected)
        # Far out the Gaussian is the narrower, but there neither has any weight.
        wider_by = np.minimum(self._gaussian_chi2(expected) - chi2, _MOST_NARROWING - self.offset)
        return expected, chi2, wider_by / 2

    def _everywhere(self) -> np.ndarray:
        """Expected counts all over the region: the Gaussian may favour the wrong mirror image."""
        region = self.region
        beliefs = region.centroid_um, region.separation_um, region.q
        spread = np.outer(1.2207440846 ** -np.arange(1, 4), np.arange(_POINTS // 4)) % 1
        x, d, q = (b.low + (b.high - b.low) * u for b, u in zip(beliefs, spread, strict=True))
        if region.either_side:
            d[::2] *= -1
        return self._expected(x, d, q)

    def _expected(self, x: np.ndarray, d: np.ndarray, q: np.ndarray) -> np.ndarray:
        return self.likelihood.curves.mixture(x + (self.region.pivot - 0.5) * d, d, q)


def _squared(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("...k,...k->...", vectors, vectors)


def expected_counts(curves: Curves, total: float, background: np.ndarray) -> Curves:
    """Curves of any scale as the counts that, with the background, make up `total`."""
    knots = curves.knots_um
    values = np.array([curves.at(source, knots) for source in (1, 2)])
    slopes = np.array([curves.slope(source, knots) for source in (1, 2)])
    sums = values.sum(axis=-1, keepdims=True)
    shares = values / sums
    share_slopes = (slopes - shares * slopes.sum(axis=-1, keepdims=True)) / sums
    light = total - math.fsum(background)
    return Curves.through(knots, shares, share_slopes).scaled(light, background)
