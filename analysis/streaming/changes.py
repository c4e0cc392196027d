"""Whether new samples still show the same scene."""

from collections.abc import Sequence

import numpy as np

from ..calibration import Calibration
from ..inference.chi_squared import chi2_limit
from ..moments import Moments

_FALSE_ALARM_SIGMAS = 6.0
_DRIFT_TIME_S = 10.0
_BRIGHTNESS_DRIFT = 0.01
_LEAST_POINTING_DRIFT_UM = 0.1


class ChangeDetector:
    """A change is a difference of means beyond their noise and the rig's own drift."""

    def __init__(self, calibration: Calibration, channels: Sequence[str]) -> None:
        self._calibration, self._channels = calibration, tuple(channels)
        # A slope for pointing drift, at each position where a source may be.
        curves = calibration.response.curves
        x = np.linspace(*curves.range_um, 201)
        self._shapes, self._slopes = curves.at(1, x), curves.slope(1, x)

    def differs(self, before: Moments, after: Moments) -> bool:
        names = [c for c in self._channels if c in before.channels and c not in before.slow_counts]
        old, new = before.columns(names), after.columns(names)
        spoilt = [any(c in names for c in (*m.not_finite, *m.clipped)) for m in (before, after)]
        if any(spoilt):
            return not all(spoilt)
        if before.count < 16:
            return False

        rig, columns = self._calibration.response, self._calibration.columns(names)
        signal = before.mean[old] - rig.offset[columns]
        shapes = self._shapes[:, columns]
        lengths = np.linalg.norm(shapes, axis=1) + 1e-300
        nearest = np.argmax(shapes @ signal / lengths)
        brightness = float(np.linalg.norm(signal) / lengths[nearest])
        pointing_um = max(2 * rig.pointing_drift_um, _LEAST_POINTING_DRIFT_UM)
        around = self._slopes[max(nearest - 2, 0) : nearest + 3, columns] * brightness * pointing_um
        drift = (rig.drift[:, columns] * rig.pattern(signal, brightness, columns)).sum(axis=0)

        # A step inside the new samples would inflate their own noise, so the old noise stands in.
        noise = before.covariance[np.ix_(old, old)]
        white = before.sample_covariance[np.ix_(old, old)]
        covariance = noise + (noise * before.count + white) / after.count
        # Little of the drift builds up within a short time.
        built_up = min(max(before.duration_s / _DRIFT_TIME_S, 0.1), 1.0)
        covariance += np.diag(2 * built_up * drift + 0.2 * np.diag(covariance))
        covariance += around.T @ around / len(around)
        if self._calibration.scan.unit == "counts":
            # A port that has counted nothing so far is not noiseless, and Poisson tails are long.
            spans = 1 / before.count + 1 / after.count
            covariance += np.diag(np.abs(before.mean[old]) * spans + 9 * spans**2)
        covariance += np.outer(signal, signal) * _BRIGHTNESS_DRIFT**2
        step = after.mean[new] - before.mean[old]
        chi2 = step @ np.linalg.solve(covariance, step)
        return bool(chi2 > chi2_limit(len(names), _FALSE_ALARM_SIGMAS))
