"""The robust model's verdict, with the likelihood of photon counts in place of the Gaussian."""

import math
from dataclasses import dataclass

import numpy as np

from ...config.channels import FUNDAMENTAL, MODE_CHANNELS, X_MODE_CHANNELS
from ...config.errors import InputError
from ..curves import SceneParameters
from ..inference.evidence import GaussianLikelihood, Integral, Kernel, Region
from ..moments import Moments
from .count_likelihood import CountLikelihood, expected_counts
from .robust import RobustModel

_SIGMAS = 4.0  # for light above the background, and for scatter above Poisson's
_TAIL_COUNTS = 3.0  # Poisson tails are long where little was counted


class CountModel(RobustModel):
    """Signals are counts per bin, and the offsets are the background."""

    # The modes in y show a beam's shape but not its x.
    extra_channels = tuple(name for name in MODE_CHANNELS if name not in X_MODE_CHANNELS)
    least_samples = 1
    mirror_remedy = "photons"

    def _largest_offset(self) -> np.ndarray:
        """Without darks, all that a port counts at its darkest may be background."""
        if FUNDAMENTAL not in self.channels or not set(self.channels) <= set(MODE_CHANNELS):
            raise InputError(
                "for photon counts, analysis.channels must be HG00 and other ports of the sorter"
            )
        darkest = self.curves.coefficients[:, :, 0].min(axis=(0, 1)).clip(min=0)
        darkest[self.channels.index(FUNDAMENTAL)] = darkest.min()
        return darkest

    def _stuck(self, moments: Moments) -> list[str]:
        return []  # a port may well count nothing

    def least_noise(self, mean: np.ndarray, span: float) -> np.ndarray:
        return np.abs(mean) * span + (_TAIL_COUNTS * span) ** 2

    def draw(
        self, mean: np.ndarray, variance: np.ndarray, samples: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        counted = rng.poisson(mean.clip(min=0) * samples) / samples
        return counted, counted

    def noise(self, moments: Moments) -> np.ndarray:
        counts = np.maximum(self.counts(moments), 1)
        return np.diag(counts + self.excess_variance(moments)) / moments.count**2

    def is_dark(self, moments: Moments) -> bool:
        """A scene may be far fainter than its calibration, so only the background counts."""
        background = moments.count * self.offset.clip(min=0).sum()
        return bool(self.counts(moments).sum() <= background + _SIGMAS * math.sqrt(background))

    def likelihood(
        self, moments: Moments, brightness: float = 1.0, allowance: np.ndarray | float = 0.0
    ) -> GaussianLikelihood:
        gaussian = super().likelihood(moments, brightness, allowance)
        counts, background = self.counts(moments), moments.count * self.offset.clip(min=0)
        apart = _apart_from_brightness(counts - background)
        errors = allowance * moments.count**2 + np.diag(self.excess_variance(moments))
        curves = expected_counts(self.curves, counts.sum(), background)
        counted = CountLikelihood(curves, counts, apart @ errors @ apart.T)
        return _Counted(gaussian.curves, gaussian.mean, gaussian.covariance, counted)

    def counts(self, moments: Moments) -> np.ndarray:
        return np.round(moments.mean[moments.columns(self.channels)] * moments.count, 6).clip(min=0)

    def excess_variance(self, moments: Moments) -> np.ndarray:
        """Of each port's count, where it scatters more than Poisson's law and flicker explain,
        as with afterpulsing."""
        if moments.count < RobustModel.least_samples:
            return np.zeros(len(self.channels))
        columns, counts = moments.columns(self.channels), self.counts(moments)
        apart = _apart_from_brightness(counts)
        scatter = moments.sample_covariance[np.ix_(columns, columns)] * moments.count
        seen, poisson = np.diag(apart @ scatter @ apart.T), apart**2 @ counts
        chance = np.sqrt(2 / moments.count + 1 / np.maximum(counts, 1))
        excess = np.where(seen > poisson * (1 + _SIGMAS * chance), seen - poisson, 0.0)
        excess[counts.argmax()] = 0.0  # it only mirrors the others
        return excess


def _apart_from_brightness(light: np.ndarray) -> np.ndarray:
    """The matrix that removes a change of the total from a change of the counts."""
    return np.eye(len(light)) - light[:, None] / max(light.sum(), 1e-300)


@dataclass(frozen=True, eq=False)
class _Counted(GaussianLikelihood):
    """Evidence comes from the counts; the Gaussian is left for error bars and advice."""

    counted: CountLikelihood

    @property
    def log_peak(self) -> float:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.counted.log_peak

    def kernel(self, region: Region) -> Kernel:
        return self.counted.kernel(region)

    def best_fit(self, integral: Integral) -> tuple[SceneParameters, float]:
        return self.counted.best_fit(integral)
