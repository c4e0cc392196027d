"""The robust model's verdict, with the likelihood of photon counts in place of the Gaussian."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...config.channels import FUNDAMENTAL, MODE_CHANNELS, X_MODE_CHANNELS
from ...config.errors import InputError
from ..curves import Curves, SceneParameters
from ..inference.evidence import GaussianLikelihood, Integral, Kernel, Region
from ..moments import Moments
from .count_likelihood import CountLikelihood, expected_counts
from .robust import CONDITIONING, UNKNOWN_BRIGHTNESS, RobustModel

_SIGMAS = 4.0  # for light above the background, and for scatter above Poisson's
_TAIL_COUNTS = 3.0  # Poisson tails are long where little was counted
_MOST_LOST = 0.2  # to dead time; a counter that seems to lose more is quicker than was assumed


class CountModel(RobustModel):
    """A port's signal is counts per bin, and its offset is the background. Other channels, such
    as the quadrant's, are voltages."""

    # The modes in y show a beam's shape but not its x.
    extra_channels = (
        *(name for name in MODE_CHANNELS if name not in X_MODE_CHANNELS),
        *RobustModel.extra_channels,
    )
    mirror_remedy = "photons"

    @cached_property
    def ports(self) -> np.ndarray:
        return np.isin(self.channels, MODE_CHANNELS)

    def fewest_samples(self, slow: Iterable[str] = ()) -> int:
        sampled = set(self.channels) - set(slow)
        return 1 if sampled <= set(MODE_CHANNELS) else self.least_samples

    def _largest_offset(self) -> np.ndarray:
        """Without darks, all that a port counts at its darkest may be background."""
        if FUNDAMENTAL not in self.channels or self.ports.sum() < 2:
            raise InputError(
                "for photon counts, analysis.channels must have HG00 and other ports of the sorter"
            )
        darkest = self.curves.coefficients[:, :, 0].min(axis=(0, 1)).clip(min=0)
        darkest[self.channels.index(FUNDAMENTAL)] = darkest[self.ports].min()
        return np.where(self.ports, darkest, super()._largest_offset())

    def _stuck(self, moments: Moments) -> list[str]:
        """A port may well count nothing."""
        return [name for name in super()._stuck(moments) if name not in MODE_CHANNELS]

    def least_noise(self, names: Sequence[str], mean: np.ndarray, span: float) -> np.ndarray:
        return (np.abs(mean) * span + (_TAIL_COUNTS * span) ** 2) * np.isin(names, MODE_CHANNELS)

    def draw(
        self, mean: np.ndarray, variance: np.ndarray, samples: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        counted = rng.poisson(mean.clip(min=0) * self.ports * samples) / samples
        if self.ports.all():
            return counted, counted
        mean, variance = super().draw(mean, variance, samples, rng)
        return np.where(self.ports, counted, mean), np.where(self.ports, counted, variance)

    def noise(self, moments: Moments) -> np.ndarray:
        counted = (np.maximum(self.counts(moments), 1) + self.excess_variance(moments)) * self.ports
        return np.diag(counted / moments.count**2) + self._of_voltages(super().noise(moments))

    def is_dark(self, moments: Moments) -> bool:
        """A scene may be far fainter than its calibration, so only the background counts."""
        background = moments.count * self.offset[self.ports].clip(min=0).sum()
        return bool(self.counts(moments).sum() <= background + _SIGMAS * math.sqrt(background))

    def likelihood(
        self, moments: Moments, brightness: float = 1.0, allowance: np.ndarray | float = 0.0
    ) -> GaussianLikelihood:
        allowance = allowance + self._dead_time(moments, brightness)
        gaussian, bins = super().likelihood(moments, brightness, allowance), moments.count
        counts, background = self.counts(moments), bins * self.offset.clip(min=0) * self.ports
        apart = _apart_from_brightness(counts - background, self.ports)
        errors = allowance * bins**2 + np.diag(self.excess_variance(moments))
        shares = expected_counts(
            self.curves.of(np.flatnonzero(self.ports).tolist()),
            counts.sum(),
            background[self.ports],
        )
        coefficients = self.curves.coefficients * brightness * bins
        coefficients[..., self.ports] = shares.coefficients

        # Voltages are summed over the bins too, and have an unknown brightness of their own.
        sums = np.where(self.ports, counts, gaussian.mean * bins)
        sigmas = bins * np.sqrt(np.diag(self.noise(moments))) + CONDITIONING * np.abs(sums) + 1e-30
        errors = (
            apart @ errors @ apart.T
            + self._of_voltages(np.outer(sums, sums)) * UNKNOWN_BRIGHTNESS**2
        )
        curves = Curves(self.curves.knots_um, coefficients)
        counted = CountLikelihood(curves, sums, errors, np.where(self.ports, 0.0, sigmas))
        return _Counted(gaussian.curves, gaussian.mean, gaussian.covariance, counted)

    def counts(self, moments: Moments) -> np.ndarray:
        """Zero for a voltage."""
        sums = moments.mean[moments.columns(self.channels)] * moments.count
        return np.round(sums, 6).clip(min=0) * self.ports

    def _of_voltages(self, covariance: np.ndarray) -> np.ndarray:
        return covariance * np.outer(~self.ports, ~self.ports)

    def _dead_time(self, moments: Moments, brightness: float) -> np.ndarray:
        """A counter loses a share of its photons that grows with their rate. The curves hold that
        loss at the scan's rate, and the dead time is known only roughly."""
        signal = self.signal(moments) * self.ports
        scanned = self.calibration.beams.source_brightness
        peak = self.curves.coefficients[:, :, 0, self.ports].max() * max(brightness, *scanned)
        dead_bins = min(self.settings.dead_time_s * moments.rate_hz, _MOST_LOST / peak)
        mismatch = max(abs(1 - each / brightness) for each in scanned)
        change = dead_bins * mismatch * signal**2
        return np.outer(change, change)

    def excess_variance(self, moments: Moments) -> np.ndarray:
        """Of each port's count, where it scatters more than Poisson's law and flicker explain,
        as with afterpulsing."""
        if moments.count < self.least_samples:
            return np.zeros(len(self.channels))
        columns, counts = moments.columns(self.channels), self.counts(moments)
        apart = _apart_from_brightness(counts, self.ports)
        scatter = moments.sample_covariance[np.ix_(columns, columns)] * moments.count
        seen, poisson = np.diag(apart @ scatter @ apart.T), apart**2 @ counts
        chance = np.sqrt(2 / moments.count + 1 / np.maximum(counts, 1))
        excess = np.where(seen > poisson * (1 + _SIGMAS * chance), seen - poisson, 0.0)
        excess[counts.argmax()] = 0.0  # it only mirrors the others
        return excess * self.ports


def _apart_from_brightness(light: np.ndarray, ports: np.ndarray) -> np.ndarray:
    """The matrix that removes a change of the total from a change of the counts."""
    return np.eye(len(light)) - np.outer(light, ports) / max(light.sum(), 1e-300)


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
