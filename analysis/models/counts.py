"""The robust model's verdict, with the likelihood of photon counts in place of the Gaussian."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...config.analysis import AnalysisSettings
from ...config.channels import MODE_CHANNELS
from ...config.errors import InputError
from ..calibration import Calibration
from ..calibration.error_budget import ErrorBudget
from ..inference.evidence import GaussianLikelihood, Integral, Kernel, Region, SceneParameters
from ..moments import Moments
from .count_likelihood import CountLikelihood, expected_counts
from .robust import RobustModel

_SIGMAS = 4.0


class CountBudget(ErrorBudget):
    """Signals are counts per bin, and the offsets are the background."""

    least_samples = 1

    def __init__(
        self, calibration: Calibration, channels: Sequence[str], unknown_offset_v: float
    ) -> None:
        super().__init__(calibration, channels, unknown_offset_v)
        # Without darks, all that a port counts at its darkest may be background.
        darkest = self.curves.coefficients[:, :, 0].min(axis=(0, 1)).clip(min=0)
        darkest[self.channels.index("HG00")] = darkest.min()
        self.unknown_offset = np.where(self.unknown_offset > 0, darkest, 0.0)

    def noise(self, moments: Moments) -> np.ndarray:
        counts = np.maximum(self.counts(moments), 1)
        return np.diag(counts + self.excess_variance(moments)) / moments.count**2

    def is_dark(self, moments: Moments) -> bool:
        """A scene may be far fainter than its calibration, so only the background counts."""
        background = moments.count * self.offset.clip(min=0).sum()
        return bool(self.counts(moments).sum() <= background + _SIGMAS * math.sqrt(background))

    def of_window(
        self, moments: Moments, brightness: float, systematic: np.ndarray
    ) -> GaussianLikelihood:
        gaussian = super().of_window(moments, brightness, systematic)
        counts, background = self.counts(moments), moments.count * self.offset.clip(min=0)
        apart = _apart_from_brightness(counts - background)
        errors = systematic * moments.count**2 + np.diag(self.excess_variance(moments))
        curves = expected_counts(self.curves, counts.sum(), background)
        counted = CountLikelihood(curves, counts, apart @ errors @ apart.T)
        return _Counted(gaussian.curves, gaussian.mean, gaussian.covariance, counted)

    def counts(self, moments: Moments) -> np.ndarray:
        return np.round(moments.mean[moments.columns(self.channels)] * moments.count, 6).clip(min=0)

    def excess_variance(self, moments: Moments) -> np.ndarray:
        """Of each port's count, where it scatters more than Poisson's law and flicker explain,
        as with afterpulsing."""
        if moments.count < 8:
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


class CountModel(RobustModel):
    budget_type = CountBudget
    without_quadrant = (
        "A pair can mirror one source; `spadelab plan` shows where more photons help."
    )

    def __init__(
        self, calibration: Calibration, settings: AnalysisSettings, channels: tuple[str, ...]
    ) -> None:
        if "HG00" not in channels or not set(channels) <= set(MODE_CHANNELS):
            raise InputError(
                "for photon counts, analysis.channels must be HG00 and other ports of the sorter"
            )
        super().__init__(calibration, settings, channels)
