"""What can come between a scene's true mean and the calibration's prediction of it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...config.channels import SOURCES, TOTAL_POWER_CHANNELS, describe
from ..curves import SceneParameters
from .fitted import Calibration
from .response import FIELD, GAIN, OFFSET

_OFFSET_DRIFT_SHARE = 0.03  # of the unknown offset, where no darks show the drift
_WIDER_DRIFT = 2.5**2  # in variance, for a rig that has changed a little since its calibration
_WIDER_GAIN = 0.003
# By order, the field that a waist change of 0.3 % puts into a port, directly or by crosstalk.
_RESHAPED_FIELD = {1: 1e-4, 2: 2e-3, 3: 2e-4}
_USUAL_FLOOR = 1e-3  # a port's share of the light, where the scan does not show its gain
_LEAST_RISE = 2e-3  # of the light, for a port's rise over the scan to show its gain


class Allowances(NamedTuple):
    """Covariances of what averaging does not reduce."""

    usual: np.ndarray
    reshaped: np.ndarray  # for a beam whose shape has changed a little
    wider: np.ndarray  # for a rig that has drifted more than its calibration foresaw


class ErrorBudget:
    """For some of a calibration's channels. A `signal` is a mean less the dark offsets."""

    def __init__(
        self, calibration: Calibration, channels: Sequence[str], unknown_offset: np.ndarray
    ) -> None:
        self._calibration, self._unknown_offset = calibration, unknown_offset
        self._columns = calibration.columns(channels)
        self._sees_power = any(name in TOTAL_POWER_CHANNELS for name in channels)
        self._reshaped = np.array([_reshaped_light(calibration, name) for name in channels])

    def at(self, signal: np.ndarray, brightness: float, scene: SceneParameters) -> Allowances:
        """Drift and the calibration's own error, near one scene."""
        response, columns = self._calibration.response, self._columns
        drift = response.drift[:, columns] * response.pattern(signal, brightness, columns)
        drift[OFFSET] += (_OFFSET_DRIFT_SHARE * self._unknown_offset) ** 2
        added = self._reshaped * brightness
        reshaping = 4 * added * (np.abs(signal) + added)
        wider = drift * _WIDER_DRIFT
        wider[GAIN] = np.maximum(wider[GAIN], (_WIDER_GAIN * signal) ** 2)
        # Only a measure of total power tells a changed beam from a changed gain on HG00.
        wider[FIELD] += reshaping * self._sees_power

        # An unknown offset is built into the curves, and wrongly scales with them.
        mismatch = max(abs(1 - brightness / b) for b in self._calibration.beams.source_brightness)
        offsets = (self._unknown_offset * mismatch) ** 2

        # Mixing two curves would average their fitting errors, which must not favour a mixture.
        x, d, q = scene
        mixed = response.weights(brightness * q, x - d / 2, brightness * (1 - q), x + d / 2)
        size, centre = brightness * math.sqrt(q * (1 - q)), scene.centre_of_light_um
        difference = response.weights(size, centre, -size, centre)
        difference[-1] = 0.0
        fitting = response.curve_covariance(np.array([mixed, difference]), columns)
        usual = np.diag(drift.sum(axis=0) + offsets) + fitting
        return Allowances(
            usual,
            usual + np.diag(reshaping),
            np.diag(wider.sum(axis=0) + offsets) + fitting * _WIDER_DRIFT,
        )


def _reshaped_light(calibration: Calibration, name: str) -> float:
    """What a channel would read of the field that a slight change of a beam's shape adds."""
    channel = describe(name)
    if channel.role != "port" or not channel.order:
        return 0.0
    curve = calibration.response.curves.of(calibration.columns([name]))
    width, centre = calibration.rayleigh_limit_um, calibration.beams.centres_um[0]
    x = np.clip([centre - width, centre, centre + width], *curve.range_um)
    left, floor, right = np.mean([curve.at(source, x)[:, 0] for source in SOURCES], axis=0)
    order, t = channel.mode[0], ((x[[0, 2]] - centre) / width) ** 2
    ideal = float(np.sum(np.exp(-t) * t**order)) / math.factorial(order)
    rise = left + right - 2 * floor
    shown = order and ideal > _LEAST_RISE and rise > 0
    full_scale = rise / ideal if shown else abs(floor) / _USUAL_FLOOR
    return full_scale * _RESHAPED_FIELD[channel.order] ** 2
