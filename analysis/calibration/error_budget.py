"""Everything that can come between a window's mean and the calibration's prediction of it."""

import math
from collections.abc import Sequence

import numpy as np

from ...config.channels import SOURCES, TOTAL_POWER_CHANNELS
from ..inference.evidence import GaussianLikelihood, SceneParameters
from ..moments import Moments
from ..verdict.assessment import Intensity
from .fitted import Calibration
from .response import FIELD, GAIN, OFFSET

_UNKNOWN_BRIGHTNESS = 0.3
_OFFSET_DRIFT_SHARE = 0.03  # of the unknown offset, where no darks show the drift
_LEAST_LIGHT = 0.003  # of the calibration's; a closed shutter may leak a third of that
_LEAST_SLOW_READINGS = 4  # to tell their noise, unless the scan does

# The wider allowance, for a rig that has changed a little since its calibration.
_WIDER_DRIFT = 2.5**2
_WIDER_GAIN = 0.003
# The field that a waist change of 0.3 % puts into the second-order modes, and by crosstalk others.
_WIDER_FIELD = {"HG20": 2e-3, "HG02": 2e-3, "HG10": 1e-4, "HG01": 1e-4, "HG30": 2e-4}
_USUAL_FLOOR = 1e-3  # a port's share of the light, where the scan does not show its gain


class ErrorBudget:
    """For some of a calibration's channels. A `signal` is a mean less the dark offsets."""

    least_samples = 8  # to tell their noise

    def __init__(
        self, calibration: Calibration, channels: Sequence[str], unknown_offset_v: float
    ) -> None:
        self.calibration, self.channels = calibration, tuple(channels)
        self._columns = columns = calibration.columns(channels)
        self._rig = rig = calibration.response
        self.curves = rig.curves.of(columns)
        self.offset = rig.offset[columns]
        self.unknown_offset = unknown_offset_v * ~calibration.beams.has_dark[columns]
        self._full_scale = np.array([_full_scale(calibration, name) for name in channels])
        self._wider_field = np.array([_WIDER_FIELD.get(name, 0.0) for name in channels])
        self._reading_variance = _reading_variance(calibration)[columns]

    def readable(self, moments: Moments) -> tuple[str, ...]:
        """The channels with enough readings in this window to know their noise."""
        return tuple(
            name
            for name, known in zip(self.channels, self._reading_variance > 0, strict=True)
            if name in moments.channels
            and moments.slow_counts.get(name, math.inf) >= (1 if known else _LEAST_SLOW_READINGS)
        )

    def signal(self, moments: Moments) -> np.ndarray:
        return moments.mean[moments.columns(self.channels)] - self.offset

    def noise(self, moments: Moments) -> np.ndarray:
        """The window's own, widened since it is itself only an estimate."""
        columns = moments.columns(self.channels)
        covariance = moments.covariance[np.ix_(columns, columns)]
        freedom = moments.degrees_of_freedom
        if math.isinf(freedom):
            return covariance
        measured = np.diag(covariance)
        least = moments.variance[columns] / moments.count
        own = np.maximum(least - measured, 0) + measured * 8 / max(freedom, 1)
        for index, name in enumerate(self.channels):
            if count := moments.slow_counts.get(name):
                expected = self._reading_variance[index] / count
                own[index] = max(expected - measured[index], 0) + measured[index] * 8 / count
        return covariance + np.diag(own)

    def is_dark(self, moments: Moments) -> bool:
        doubt = 5 * (np.sqrt(np.diag(self.noise(moments))) + self.unknown_offset)
        peak = np.abs(self.curves.coefficients[:, :, 0]).max(axis=(0, 1))
        lit = self.signal(moments) - doubt > _LEAST_LIGHT * peak
        return not lit[peak > 0.1 * peak.max()].any()

    def systematic(
        self, signal: np.ndarray, brightness: float, scene: SceneParameters, wider: bool = False
    ) -> np.ndarray:
        """Drift and the calibration's own error, near one scene. Averaging does not reduce them."""
        rig, columns = self._rig, self._columns
        drift = rig.drift[:, columns] * rig.pattern(signal, brightness, columns)
        drift[OFFSET] += (_OFFSET_DRIFT_SHARE * self.unknown_offset) ** 2
        if wider:
            drift *= _WIDER_DRIFT
            drift[GAIN] = np.maximum(drift[GAIN], (_WIDER_GAIN * signal) ** 2)
            # Only a measure of total power tells a changed beam from a changed gain on HG00.
            if any(name in TOTAL_POWER_CHANNELS for name in self.channels):
                drift[FIELD] += self.reshaping(signal, brightness)

        # An unknown offset is built into the curves, and wrongly scales with them.
        mismatch = max(abs(1 - brightness / b) for b in self.calibration.beams.source_brightness)
        offsets = (self.unknown_offset * mismatch) ** 2

        # Mixing two curves would average their fitting errors, which must not favour a mixture.
        x, d, q = scene
        mixed = rig.weights(brightness * q, x - d / 2, brightness * (1 - q), x + d / 2)
        size, centre = brightness * math.sqrt(q * (1 - q)), x + (0.5 - q) * d
        difference = rig.weights(size, centre, -size, centre)
        difference[-1] = 0.0
        fitting = rig.curve_covariance(np.array([mixed, difference]), columns)
        return np.diag(drift.sum(axis=0) + offsets) + fitting * (_WIDER_DRIFT if wider else 1)

    def reshaping(self, signal: np.ndarray, brightness: float) -> np.ndarray:
        """The variance in each channel from a slight change in a beam's shape."""
        added = self._full_scale * brightness * self._wider_field**2
        return 4 * added * (np.abs(signal) + added)

    def likelihood(
        self, signal: np.ndarray, brightness: float, covariance: np.ndarray
    ) -> GaussianLikelihood:
        """A broad term along the signal makes the exact brightness irrelevant."""
        unknown = np.outer(signal, signal) * _UNKNOWN_BRIGHTNESS**2
        floor = np.diag((1e-6 * signal) ** 2 + 1e-60)  # keeps the sum well conditioned
        return GaussianLikelihood(
            self.curves.scaled(brightness), signal, covariance + unknown + floor
        )

    def of_window(
        self, moments: Moments, brightness: float, systematic: np.ndarray
    ) -> GaussianLikelihood:
        """The likelihood that the verdict rests on."""
        return self.likelihood(self.signal(moments), brightness, self.noise(moments) + systematic)

    def intensities(
        self, likelihood: GaussianLikelihood, scene: SceneParameters
    ) -> dict[str, Intensity]:
        """Measured against predicted, with the broad term taken out of the errors again."""
        signal, predicted = likelihood.mean, likelihood.curves.mixture(*scene)
        predicted = predicted * best_scale(likelihood, scene)
        variance = np.diag(likelihood.covariance) - (signal * _UNKNOWN_BRIGHTNESS) ** 2
        rows = np.transpose(
            [signal + self.offset, predicted + self.offset, np.abs(variance) ** 0.5]
        )
        return {
            name: Intensity(*row) for name, row in zip(self.channels, rows.tolist(), strict=True)
        }


def best_scale(likelihood: GaussianLikelihood, scene: SceneParameters) -> float:
    """By how much the assumed brightness should be multiplied to fit this scene."""
    signal = likelihood.whitener @ likelihood.mean
    overlap = signal @ (likelihood.whitener @ likelihood.curves.mixture(*scene))
    return float(signal @ signal / max(overlap, 1e-3 * (signal @ signal), 1e-300))


def _reading_variance(calibration: Calibration) -> np.ndarray:
    """Of one reading in each channel during the scan; zero if the scan does not say."""
    scan = calibration.scan
    if scan.variance is None:
        return np.zeros(len(scan.channels))
    return np.median(np.nan_to_num(scan.variance[np.isin(scan.source, SOURCES)]), axis=0)


def _full_scale(calibration: Calibration, name: str) -> float:
    """Roughly what a mode's channel would read if it received all the light."""
    if name not in _WIDER_FIELD:
        return 0.0
    curve = calibration.response.curves.of(calibration.columns([name]))
    width, centre = calibration.rayleigh_limit_um, calibration.beams.centres_um[0]
    x = np.clip([centre - width, centre, centre + width], *curve.range_um)
    left, floor, right = np.mean([curve.at(source, x)[:, 0] for source in SOURCES], axis=0)
    order, t = int(name[2]), ((x[[0, 2]] - centre) / width) ** 2
    ideal = float(np.sum(np.exp(-t) * t**order)) / math.factorial(order)
    rise = left + right - 2 * floor
    return rise / ideal if order and ideal > 2e-3 and rise > 0 else abs(floor) / _USUAL_FLOOR
