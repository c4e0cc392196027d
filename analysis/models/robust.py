"""The default model: unknown brightness, the window's own noise, drift and calibration error."""

import copy
import math
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from ...config.analysis import AnalysisSettings
from ...config.channels import POWER, QUAD_SUM, QUAD_X, SOURCES
from ..calibration import Calibration
from ..calibration.ageing import Timing
from ..calibration.disturbances import Disturbances
from ..calibration.error_budget import DriftHistory, ErrorBudget
from ..curves import SceneParameters
from ..inference.evidence import Effort, GaussianLikelihood
from ..inference.prior import fit_prior
from ..moments import Moments
from ..reasons import Reason

UNKNOWN_BRIGHTNESS = 0.3  # its spread about the estimate: broad enough not to matter
_LEAST_LIGHT = 0.003  # of the calibration's; a closed shutter may leak a third of that
_LIT_SIGMAS = 5.0
_BRIGHT_CHANNEL = 0.1  # of the brightest, to count in the test for darkness
_LEAST_SLOW_READINGS = 4  # to tell their noise, unless the scan does
_NOISE_DOUBT = 8.0  # over the degrees of freedom: the share added to an estimated variance
_ROUNDING = 1e-13  # a relative scatter below this is none
CONDITIONING = 1e-6  # the least relative error, which keeps a covariance well conditioned


class RobustModel:
    """A `signal` is a mean less the dark offsets."""

    guarded = either_side = True
    effort = Effort(tolerance=0.3, max_cells=12_000)
    extra_channels: tuple[str, ...] = (QUAD_X, QUAD_SUM, POWER)
    least_channels = 2  # one of them only tells the brightness
    least_samples = 8  # to tell their noise
    mirror_remedy = "quadrant"
    budget: ErrorBudget  # once it is `at` a time
    _alternated = False

    def __init__(
        self,
        calibration: Calibration,
        settings: AnalysisSettings,
        channels: tuple[str, ...],
        present: tuple[str, ...] = (),
    ) -> None:
        self.calibration, self.settings, self.channels = calibration, settings, channels
        self.range_um = calibration.usable_range_um(channels)
        self.prior = fit_prior(settings.prior, self.range_um)
        columns = calibration.columns(channels)
        self.curves = calibration.response.curves.of(columns)
        self.offset = calibration.offsets[columns]
        self.unknown_offset = self._largest_offset() * ~calibration.beams.has_dark[columns]
        self.history = DriftHistory(Disturbances(calibration, channels, self.unknown_offset))
        self._reading_variance = _reading_variance(calibration)[columns]
        self._subsets = {channels: self}

    @property
    def robust(self) -> Self:
        return self

    @property
    def has_quadrant(self) -> bool:
        return QUAD_X in self.channels

    def at(self, timing: Timing) -> Self:
        """For the rig as it was then: corrected by the references, and as uncertain as is left."""
        aged = copy.copy(self)
        aged.budget = budget = self.history.budget(timing)
        aged.curves, aged.offset = budget.curves, budget.offset
        aged._alternated = budget.alternated
        return aged

    def for_window(self, moments: Moments) -> Self:
        """Without the slow channels that have too few readings in it to know their noise."""
        channels = self._readable(moments)
        if channels not in self._subsets:
            subset = self._subsets[channels] = type(self)(self.calibration, self.settings, channels)
            subset.prior, subset.range_um = self.prior, self.range_um
        return self._subsets[channels]

    def unusable(self, moments: Moments) -> Reason | None:
        channels, least = self._readable(moments), self.fewest_samples(moments.slow_counts)
        if len(channels) < self.least_channels:
            unread = [name for name in self.channels if name not in channels]
            return Reason("not_read", channels=", ".join(unread))
        if moments.count < least and math.isfinite(moments.degrees_of_freedom):
            return Reason("too_few_samples", count=moments.count, least=least)
        for code, spoilt in (("not_finite", moments.not_finite), ("clipped", moments.clipped)):
            if names := [name for name in channels if name in spoilt]:
                return Reason(code, channels=", ".join(names))
        if self.for_window(moments).is_dark(moments):
            return Reason("dark")
        if names := [name for name in self._stuck(moments) if name in channels]:
            return Reason("constant", channels=", ".join(names))
        return None

    def signal(self, moments: Moments) -> np.ndarray:
        return moments.mean[moments.columns(self.channels)] - self.offset

    def noise(self, moments: Moments) -> np.ndarray:
        """The window's own, widened since it is itself only an estimate."""
        columns = moments.columns(self.channels)
        covariance = moments.covariance[np.ix_(columns, columns)]
        freedom = moments.degrees_of_freedom
        if self._alternated and moments.course is not None:
            # References follow the drift, which must not count again as slow noise.
            sampled = np.array(columns) < moments.course.shape[1]
            steps = np.diff(moments.course[:-1, np.array(columns)[sampled]], axis=0)
            covariance[np.ix_(sampled, sampled)] = steps.T @ steps / (2 * len(steps) ** 2)
        if math.isinf(freedom):
            return covariance
        measured = np.diag(covariance)
        least = moments.variance[columns] / moments.count
        own = np.maximum(least - measured, 0) + measured * _NOISE_DOUBT / max(freedom, 1)
        for index, name in enumerate(self.channels):
            if count := moments.slow_counts.get(name):
                short = max(self._reading_variance[index] / count - measured[index], 0)
                own[index] = short + measured[index] * _NOISE_DOUBT / count
        return covariance + np.diag(own)

    def least_noise(self, names: Sequence[str], mean: np.ndarray, span: float) -> np.ndarray:
        """The variance that a mean of 1 / `span` samples has, whatever their scatter."""
        return np.zeros_like(mean)

    def draw(
        self, mean: np.ndarray, variance: np.ndarray, samples: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance of that many simulated samples."""
        return mean + np.sqrt(variance / samples) * rng.standard_normal(len(mean)), variance

    def is_dark(self, moments: Moments) -> bool:
        doubt = _LIT_SIGMAS * (np.sqrt(np.diag(self.noise(moments))) + self.unknown_offset)
        peak = np.abs(self.curves.coefficients[:, :, 0]).max(axis=(0, 1))
        lit = self.signal(moments) - doubt > _LEAST_LIGHT * peak
        return not lit[peak > _BRIGHT_CHANNEL * peak.max()].any()

    def gaussian(
        self, signal: np.ndarray, brightness: float, covariance: np.ndarray
    ) -> GaussianLikelihood:
        """A broad term along the signal makes the exact brightness irrelevant."""
        unknown = np.outer(signal, signal) * UNKNOWN_BRIGHTNESS**2
        floor = np.diag((CONDITIONING * signal) ** 2 + 1e-60)
        return GaussianLikelihood(
            self.curves.scaled(brightness), signal, covariance + unknown + floor
        )

    def likelihood(
        self, moments: Moments, brightness: float = 1.0, allowance: np.ndarray | float = 0.0
    ) -> GaussianLikelihood:
        return self.gaussian(self.signal(moments), brightness, self.noise(moments) + allowance)

    def intensities(self, likelihood: GaussianLikelihood, scene: SceneParameters) -> np.ndarray:
        """The broad term is taken out of the errors again."""
        signal = likelihood.mean
        predicted = likelihood.curves.mixture(*scene) * likelihood.best_scale(scene)
        variance = np.diag(likelihood.covariance) - (signal * UNKNOWN_BRIGHTNESS) ** 2
        return np.array([signal + self.offset, predicted + self.offset, np.abs(variance) ** 0.5])

    def fewest_samples(self, slow: Iterable[str] = ()) -> int:
        return self.least_samples

    def _largest_offset(self) -> np.ndarray | float:
        return self.settings.unknown_offset_v

    def _readable(self, moments: Moments) -> tuple[str, ...]:
        return tuple(
            name
            for name, known in zip(self.channels, self._reading_variance > 0, strict=True)
            if name in moments.channels
            and moments.slow_counts.get(name, math.inf) >= (1 if known else _LEAST_SLOW_READINGS)
        )

    def _stuck(self, moments: Moments) -> list[str]:
        still = np.array(moments.channels)[moments.variance <= (_ROUNDING * moments.mean) ** 2]
        return [name for name in still.tolist() if name not in moments.slow_counts]


def _reading_variance(calibration: Calibration) -> np.ndarray:
    """Of one reading in each channel during the scan; zero if the scan does not say."""
    scan = calibration.scan
    if scan.variance is None:
        return np.zeros(len(scan.channels))
    return np.median(np.nan_to_num(scan.variance[np.isin(scan.source, SOURCES)]), axis=0)
