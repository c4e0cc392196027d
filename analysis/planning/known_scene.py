"""The first paper's sensitivity test: a pair at a known separation against both beams at one place.

The curves are exact, brightness is known and nothing drifts, so these figures are a best case.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from ..curves import Curves
from ..inference.evidence import Effort, GaussianLikelihood, Integral, ParameterPrior, Region

_CURVATURE_STEP_UM = 0.5
_EFFORT = Effort(tolerance=0.05, max_cells=2000)


def needed_distance2(error: float) -> float:
    """The b'Σ⁻¹b at which Eq. 6 gives this error probability."""
    return 4 * NormalDist().inv_cdf(error) ** 2


def resolved_spans(
    grid: np.ndarray, distance2: np.ndarray, error: float
) -> list[tuple[float, float]]:
    """Where on an ascending grid the distance is large enough. Past its end counts as inf."""
    excess, logs = np.log(distance2 / needed_distance2(error) + 1e-300), np.log(grid)
    at = np.flatnonzero(np.diff(excess > 0))
    share = excess[at] / (excess[at] - excess[at + 1])
    ends = np.exp(logs[at] + share * (logs[at + 1] - logs[at])).tolist()
    ends = [float(grid[0])] * int(excess[0] > 0) + ends + [math.inf] * int(excess[-1] > 0)
    return list(zip(ends[::2], ends[1::2], strict=True))


@dataclass(frozen=True, eq=False)
class KnownScene:
    curves: Curves
    variance: np.ndarray  # of each channel's mean
    centroid_um: float
    q: float

    @property
    def widest_um(self) -> float:
        """The widest pair around the centroid that the curves cover."""
        low, high = self.curves.range_um
        return 2 * min(self.centroid_um - low, high - self.centroid_um)

    def signal(self, separation_um: ArrayLike) -> np.ndarray:
        return self.curves.mixture(self.centroid_um, separation_um, self.q)

    def distance2(self, separation_um: ArrayLike) -> np.ndarray:
        return self._chi2(self.signal(separation_um), 0.0)

    def success(self, separation_um: ArrayLike) -> np.ndarray:
        """Eq. 6."""
        return np.vectorize(NormalDist().cdf)(np.sqrt(self.distance2(separation_um)) / 2)

    def critical_distance_um(self, error: float = 1e-3) -> float:
        """Eq. 7, which keeps only the curvature of the curves."""
        around = self.centroid_um + _CURVATURE_STEP_UM * np.array([-1, 1])
        bends = [np.diff(self.curves.slope(source, around), axis=0)[0] for source in (1, 2)]
        c2 = (self.q * bends[0] + (1 - self.q) * bends[1]) / (16 * _CURVATURE_STEP_UM)
        return float((needed_distance2(error) / np.sum(c2**2 / self.variance)) ** 0.25)

    def crossings_um(self, error: float = 1e-3) -> list[float]:
        """Each separation at which Eq. 6 passes the error probability, on the whole curves.

        Success is reached at the first, lost again at the second, and so on.
        """
        grid_um = self.widest_um * np.geomspace(1e-7, 1, 4000)
        spans = resolved_spans(grid_um, self.distance2(grid_um), error)
        return [end for span in spans for end in span if math.isfinite(end)]

    def simulate(self, separation_um: float, trials: int, rng: np.random.Generator) -> np.ndarray:
        """Noisy means of a pair: trials by channels."""
        noise = rng.standard_normal((trials, len(self.variance))) * np.sqrt(self.variance)
        return self.signal(separation_um) + noise

    def found_when_known(self, means: np.ndarray, separation_um: float) -> int:
        """How many of these means favour the pair, given its centroid and q."""
        return int(np.sum(self._chi2(means, separation_um) < self._chi2(means, 0.0)))

    def found_when_unknown(
        self, means: np.ndarray, separation_um: float, centroid_um: tuple[float, float]
    ) -> int:
        """The same with both hypotheses averaged over any q, and over centroids in this range."""
        pair, one = (
            Region(
                ParameterPrior(*centroid_um), ParameterPrior(apart, apart), ParameterPrior(0.0, 1.0)
            )
            for apart in (separation_um, 0.0)
        )
        curves, found = self.curves.within(*pair.reach_um), 0
        for mean in means:
            likelihood = GaussianLikelihood(curves, mean, np.diag(self.variance))
            needed = Integral(likelihood, one, _EFFORT).log_evidence
            found += Integral(likelihood, pair, _EFFORT, needed).log_evidence > needed
        return found

    def _chi2(self, means: np.ndarray, separation_um: float) -> np.ndarray:
        return np.sum((means - self.signal(separation_um)) ** 2 / self.variance, axis=-1)
