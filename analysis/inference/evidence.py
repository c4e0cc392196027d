"""Evidence: a likelihood averaged over a prior on centroid, separation and q."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..curves import Curves, SceneParameters

MASS, BOUND = 4, 6  # as in `cell_search`, which imports numba and is loaded only when needed
NEGLIGIBLE_LOG_MASS = 25.0
_FEW_CELLS = 500


@dataclass(frozen=True)
class ParameterPrior:
    """One parameter's prior: uniform, a Gaussian cut off at the limits, or fixed if they meet."""

    low: float
    high: float
    mean: float = 0.0
    sigma: float = math.inf

    @property
    def fixed(self) -> bool:
        return self.low == self.high

    def mass(self, low: float, high: float) -> float:
        """The integral of the density, whose peak is 1, between two values."""
        if math.isinf(self.sigma):
            return high - low
        ends = [(end - self.mean) / (self.sigma * math.sqrt(2)) for end in (low, high)]
        near, far = ends if sum(ends) > 0 else (-ends[1], -ends[0])
        return max(self.sigma * math.sqrt(math.pi / 2) * (math.erfc(near) - math.erfc(far)), 1e-300)

    @property
    def log_total(self) -> float:
        return 0.0 if self.fixed else math.log(self.mass(self.low, self.high))


@dataclass(frozen=True)
class Region:
    """A hypothesis's prior. Source 1 is on the left, unless it may be on `either_side`."""

    centroid_um: ParameterPrior
    separation_um: ParameterPrior
    q: ParameterPrior
    either_side: bool = False
    pivot: float = 0.5  # 0.5 makes the centroid the midpoint; q makes it the centre of light

    @property
    def reach_um(self) -> tuple[float, float]:
        """The range of positions that a source can take."""
        arm = max(self.pivot, 1 - self.pivot) * self.separation_um.high
        return self.centroid_um.low - arm, self.centroid_um.high + arm

    def roots(self) -> np.ndarray:
        x, d = self.centroid_um, self.separation_um
        sides = (1, -1) if self.either_side and d.high > 0 else (1,)
        box = np.array([x.low + x.high, d.low + d.high, x.high - x.low, d.high - d.low]) / 2
        return np.array([box * [1, side, 1, 1] for side in sides])

    def gaussians(self) -> np.ndarray:
        x, d = self.centroid_um, self.separation_um
        return np.array([x.mean, 1 / x.sigma, d.mean, 1 / d.sigma])


class Effort(NamedTuple):
    """How hard to try. Work is bounded by a count, so a replay gives the same result."""

    tolerance: float = 0.02
    max_cells: int = 40_000


class Points(NamedTuple):
    """A weighted, deterministic sample of a posterior. The weights sum to 1."""

    centroid_um: np.ndarray
    separation_um: np.ndarray
    q: np.ndarray
    weight: np.ndarray


class Kernel(NamedTuple):
    """A likelihood for one region, in the form that `cell_search` describes."""

    search: Any
    sample: Any
    data: Any
    log_factor: float  # by which the compiled likelihood falls short of the true one


class Likelihood(Protocol):
    def kernel(self, region: Region) -> Kernel: ...


class Integral:
    """A likelihood integrated over a region, and the posterior that results.

    A log evidence under `negligible` is not worth computing precisely.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        region: Region,
        effort: Effort = Effort(),  # noqa: B008 (immutable)
        negligible: float = -math.inf,
    ) -> None:
        self.likelihood, self.region, self._effort = likelihood, region, effort
        self._kernel = kernel = likelihood.kernel(region)
        roots = region.roots()
        log_factor = kernel.log_factor - math.log(len(roots))
        log_factor -= region.centroid_um.log_total + region.separation_um.log_total
        cells, exact = kernel.search(
            kernel.data,
            roots,
            region.gaussians(),
            effort.tolerance,
            negligible - log_factor,
            effort.max_cells,
        )
        peak = cells[:, MASS].max()
        self._cells = cells[cells[:, MASS] >= peak - NEGLIGIBLE_LOG_MASS]
        self._cells[:, MASS] -= peak
        log_total = math.log(np.exp(self._cells[:, MASS]).sum())
        self._cells[:, MASS] -= log_total
        self.log_evidence = float(peak + log_total + log_factor)
        self.exact = bool(exact)
        self.log_ceiling = float(cells[:, BOUND].max() + kernel.log_factor)  # holds if inexact too
        self.cell_count = len(cells)

    def with_tails(self) -> "Integral":
        """Finer, where that is cheap: a plausible region ends far out in a compact posterior."""
        if self.cell_count > _FEW_CELLS:
            return self
        effort = Effort(self._effort.tolerance / 200, 3 * _FEW_CELLS)
        return Integral(self.likelihood, self.region, effort)

    def points(self, count: int) -> Points:
        """About `count` points of the posterior, and at least one in each cell that matters."""
        root_mass = np.exp(0.5 * self._cells[:, MASS])  # so that the tails get their share
        counts = np.ceil(root_mass * (count / root_mass.sum())).astype(np.int64)
        kernel = self._kernel
        return Points(*kernel.sample(kernel.data, self._cells, self.region.gaussians(), counts))


@dataclass(frozen=True, eq=False)
class GaussianLikelihood:
    """The density of a measured mean about the curves' prediction."""

    curves: Curves
    mean: np.ndarray
    covariance: np.ndarray

    @cached_property
    def whitener(self) -> np.ndarray:
        sigma = np.sqrt(np.diag(self.covariance))
        return np.linalg.inv(np.linalg.cholesky(self.covariance / np.outer(sigma, sigma))) / sigma

    @cached_property
    def _pieces(self) -> np.ndarray:
        centred = self.curves.scaled(1.0, -self.mean).coefficients
        return (centred.reshape(-1, len(self.mean)) @ self.whitener.T).reshape(centred.shape)

    @cached_property
    def log_peak(self) -> float:
        """The log density of a perfect fit."""
        return float(np.log(np.diag(self.whitener) / math.sqrt(2 * math.pi)).sum())

    def kernel(self, region: Region) -> Kernel:
        from . import gaussian_kernel

        pieces, log_factor, q = self._pieces, self.log_peak, region.q
        if math.isfinite(q.sigma) and not q.fixed:
            # A Gaussian prior on q is one more channel, in which source 1 gives 1 and source 2, 0.
            extra = np.zeros((*pieces.shape[:3], 1))
            extra[0, :, 0], extra[1, :, 0] = (1 - q.mean) / q.sigma, -q.mean / q.sigma
            pieces = np.concatenate([pieces, extra], axis=3)
            log_factor += math.log(q.high - q.low) - q.log_total
        work, knots = np.empty((3, pieces.shape[3])), np.ascontiguousarray(self.curves.knots_um)
        scalars = pieces.shape[1] / (knots[-1] - knots[0]), q.low, q.high, region.pivot
        data = gaussian_kernel.Whitened(knots, pieces, work, *map(float, scalars))
        return Kernel(gaussian_kernel.search, gaussian_kernel.sample, data, log_factor)

    def best_fit(self, integral: Integral) -> tuple[SceneParameters, float]:
        """Nearly the best scene of a posterior, and its chi-squared."""
        *scenes, weight = integral.points(200)
        likely = np.argsort(weight)[-200:]
        x, d, q = (values[likely] for values in scenes)
        residuals = (self.curves.mixture(x, d, q) - self.mean) @ self.whitener.T
        chi2 = np.einsum("ij,ij->i", residuals, residuals)
        best = chi2.argmin()
        return SceneParameters(float(x[best]), float(d[best]), float(q[best])), float(chi2[best])

    def best_scale(self, scene: SceneParameters) -> float:
        """By how much the curves should be multiplied to fit this scene."""
        signal = self.whitener @ self.mean
        overlap = signal @ (self.whitener @ self.curves.mixture(*scene))
        return float(signal @ signal / max(overlap, 1e-3 * (signal @ signal), 1e-300))


def warm_up() -> None:
    """Compile the kernels, or load them from the cache, so that no update has to wait for it."""
    knots = np.array([0.0, 1.0])
    curves = Curves.through(knots, np.zeros((2, 2, 1)), np.ones((2, 2, 1)))
    unit = ParameterPrior(0.0, 1.0)
    likelihood = GaussianLikelihood(curves, np.zeros(1), np.eye(1))
    Integral(likelihood, Region(unit, ParameterPrior(0.0, 0.0), unit)).points(1)
