"""What can change in each channel after a scan, how it shows, and how fast it grows.

A channel's reading is linear in its disturbances. Six of them drift: its dark level, its gain, the
field that both beams bring to it, that field's change along x, and each beam's own field. The rest
stand still: the errors of the fitted curves and of the dark level.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ...config.channels import SOURCES, describe
from ..curves import Curves
from .ageing import NIGHT_S, REFERENCE_INTERVAL_S
from .fitted import Calibration
from .response import FIELD, GAIN, OFFSET

TWIST, OWN = 3, 4  # after OFFSET, FIELD and GAIN; OWN is source 1's, and source 2's follows
DRIFTING = 6
OLDEST_S = 7 * 86_400.0  # the allowance stops growing here

# How the variance learnt for a kind is shared out. A scan cannot tell the beams' own fields from
# their common one, so the shares add up to more than one.
_KINDS = [OFFSET, FIELD, GAIN, FIELD, FIELD, FIELD]
_SHARES = {"port": [1.0, 0.8, 1.0, 0.3, 0.3, 0.3], "position": [1.0, 1.0, 1.0, 0.0, 0.0, 0.0]}
_TWIST_WIDTHS = 0.2  # the distance over which a field changes by about itself
_SHORTEST_SCAN_S = 480.0  # a shorter one mostly shows quick wander, which does not go on growing
_GOES_ON = 0.6  # the share of a scan's drift that is taken to go on as a random walk
_LEAST_NIGHT = 1.3**2  # in variance, of a usual night: a scan may see nothing of rare steps
_NIGHT_POINTING_WIDTHS = 2e-3  # how far a beam may stray overnight
_USUAL_NIGHTS_PER_S = 2e-3  # how fast the variance of the quickest field grows on a usual rig
_INTERVALS_S = (2.0, 30.0)  # shorter ones would go mostly on moving the stages
_SOFT_FLOOR = 3e-5  # of the light: it rounds the root of a port's signal where that is dark
_OFFSET_DRIFT_SHARE = 0.03  # of the unknown offset, where no darks show the drift


class Disturbances:
    """Arrays are indexed [channel, disturbance]."""

    def __init__(
        self, calibration: Calibration, channels: Sequence[str], unknown_offset: np.ndarray
    ) -> None:
        self.calibration, self.channels = calibration, tuple(channels)
        response, columns = calibration.response, calibration.columns(channels)
        self.curves, self.offset = response.curves.of(columns), response.offset[columns]
        self.full_scale, self.per_field = response.full_scale[columns], response.per_field[columns]
        self._interferes = response.interferes[columns]
        self.reading_noise, self.unknown_offset = response.dwell_noise[:, columns], unknown_offset

        # The quadrant defines where a beam is, so it has one zero for both.
        shares = np.array([_SHARES.get(describe(name).role, _SHARES["port"]) for name in channels])

        def shared_out(variances: np.ndarray) -> np.ndarray:
            return variances[:, columns][_KINDS].T * shares

        self.scan = shared_out(response.drift)  # about the curves, during the scan
        self.scan[:, OFFSET] += (_OFFSET_DRIFT_SHARE * unknown_offset) ** 2
        self.visit = shared_out(response.visit_noise)  # new each time that the light is arranged
        self.usual_night = shared_out(response.usual_night)
        walk = _GOES_ON * 2 * self.scan * NIGHT_S / max(response.span_s, _SHORTEST_SCAN_S)
        self.night = np.maximum(walk, _LEAST_NIGHT * self.usual_night)
        self._memory_s = response.memory_s

        fitted = response.covariance[columns][:, :, columns]
        self.fixed_covariance = np.pad(fitted, [(0, 0), (0, 1)] * 2)
        self.fixed_covariance[:, -1, :, -1] = np.diag(unknown_offset**2)
        self.count = DRIFTING + self.fixed_covariance.shape[1]
        self._shapes = self._shapes_of_light()
        self.of_dark = np.zeros((len(columns), self.count))
        self.of_dark[:, [OFFSET, -2, -1]] = 1.0

    def quick(self, lag_s: float) -> np.ndarray:
        """The variance of the change over a lag, from the wander that the scan saw."""
        return -2 * self.scan * np.expm1(-lag_s / self._memory_s)

    def slow(self, lag_s: float) -> np.ndarray:
        """The same from the random walk that is taken to go on beyond the scan."""
        return self.night * min(lag_s, OLDEST_S) / NIGHT_S

    @property
    def reference_interval_s(self) -> float:
        """In this time the rig's quickest field drifts as far as a usual rig's does in its own."""
        usual, seen = self.usual_night[:, FIELD], self.quick(1.0)[:, FIELD]
        pace = (seen[usual > 0] / usual[usual > 0]).max(initial=1e-9) / _USUAL_NIGHTS_PER_S
        return float(np.clip(REFERENCE_INTERVAL_S / pace, *_INTERVALS_S))

    def position_error_um(self, age_s: float) -> float:
        """How far a beam may land from where it was sent."""
        response, nights = self.calibration.response, min(abs(age_s), OLDEST_S) / NIGHT_S
        strayed_um = _NIGHT_POINTING_WIDTHS * self.calibration.rayleigh_limit_um * nights**0.5
        return math.hypot(response.stage_error_um, 2 * response.pointing_drift_um, strayed_um)

    def of_light(self, source: int, position_um: ArrayLike) -> np.ndarray:
        """What a unit of each disturbance adds to one source of unit brightness."""
        return self._shapes.at(source, position_um).reshape(*np.shape(position_um), -1, self.count)

    def corrected(self, values: np.ndarray) -> tuple[Curves, np.ndarray]:
        """The curves and the dark levels, with disturbances of these values."""
        shapes = self._shapes.coefficients
        change = np.vecdot(shapes.reshape(*shapes.shape[:3], *values.shape), values)
        curves = Curves(self.curves.knots_um, self.curves.coefficients + change)
        return curves, self.offset + np.vecdot(self.of_dark, values)

    def _shapes_of_light(self) -> Curves:
        calibration, knots_um = self.calibration, self.curves.knots_um
        basis, terms = calibration.response.basis, len(calibration.response.basis)
        values, slopes = np.zeros((2, len(SOURCES), len(knots_um), len(self.channels), self.count))
        from_null_um = knots_um - np.mean(calibration.nulls_um)
        twist = np.tanh(from_null_um / (_TWIST_WIDTHS * calibration.rayleigh_limit_um))[:, None]
        for index, source in enumerate(SOURCES):
            light = self.curves.at(source, knots_um)
            field = np.where(
                self._interferes, np.hypot(light, _SOFT_FLOOR * self.full_scale) ** 0.5, 1.0
            )
            own = values[index]
            own[..., FIELD] = own[..., OWN + index] = field
            own[..., GAIN], own[..., TWIST] = light, field * twist
            # An unknown offset is built into the curves, and wrongly scales with them.
            own[..., -1] = -1 / calibration.beams.source_brightness[index]
            slopes[index] = np.gradient(own, knots_um, axis=0)
            slopes[index, ..., GAIN] = self.curves.slope(source, knots_um)
            fitted = slice(DRIFTING + index * terms, DRIFTING + (index + 1) * terms)
            commanded_um = knots_um - calibration.frame.shifts_um[index]
            own[..., fitted] = basis.at(commanded_um)[:, None]
            slopes[index, ..., fitted] = basis.slope(commanded_um)[:, None]
        flat = (*values.shape[:2], -1)
        return Curves.through(knots_um, values.reshape(flat), slopes.reshape(flat))
