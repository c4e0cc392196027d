"""Whether new samples still show the same scene."""

import functools
from collections.abc import Sequence

import numpy as np

from ..chi_squared import chi2_limit
from ..discrimination import Discriminator
from ..moments import Moments

_FALSE_ALARM_SIGMAS = 6.0
_FEWEST_SAMPLES = 16  # to tell their noise
_DRIFT_TIME_S = 10.0  # in which the sizes below build up; they grow on as a random walk
_LEAST_DRIFT_SHARE = 0.1  # of that variance, however short the time
_BRIGHTNESS_DRIFT = 0.01
_LEAST_POINTING_DRIFT_WIDTHS = 0.0003
_LANDING_WIDTHS = 0.001  # where a stage ends on its return: three times a good stage's scatter
_STRETCHES = 64  # into which a window is divided, to look for jumps
_JUMP_OVER_USUAL = 7.0  # times the upper quartile of such steps: 8 standard deviations of noise


class ChangeDetector:
    """A change is a difference of means beyond their noise and the rig's own drift."""

    def __init__(self, discriminator: Discriminator) -> None:
        self._calibration = calibration = discriminator.calibration
        self._channels, self._model = discriminator.channels, discriminator.model
        # A slope for pointing drift, at each position where a source may be.
        curves = calibration.response.curves
        x = np.linspace(*curves.range_um, 201)
        self._shapes, self._slopes = curves.at(1, x), curves.slope(1, x)

    def differs(self, before: Moments, after: Moments, moved: bool = False) -> bool:
        """`moved` says that the stages have been away and come back."""
        names = self._sampled(before)
        old, new = before.columns(names), after.columns(names)
        spoilt = [_spoilt(moments, names) for moments in (before, after)]
        if any(spoilt) or before.count < _FEWEST_SAMPLES:
            return spoilt[0] != spoilt[1]
        # A step inside the new samples would inflate their own noise, so the old noise stands in.
        noise = before.covariance[np.ix_(old, old)]
        white = before.sample_covariance[np.ix_(old, old)]
        noise = noise + (noise * before.count + white) / after.count
        means, counts = (before.mean[old], after.mean[new]), (before.count, after.count)
        return self._beyond_drift(names, means, counts, noise, before.duration_s, moved)

    def jumps(self, moments: Moments, breaks: Sequence[int] = ()) -> list[int]:
        """The rows of a window at which the light changed. Stages may have moved at `breaks`.

        A jump stands out among the steps between the window's stretches. Drift, hum and noise of
        any colour make all those steps alike, so they are no jump.
        """
        names = self._sampled(moments)
        if moments.course is None or len(moments.course) <= _STRETCHES or _spoilt(moments, names):
            return []
        batch_rows = moments.count / len(moments.course)
        course = moments.course[:-1, moments.columns(names)]  # the last batch is not full
        edges = np.linspace(0, len(course), _STRETCHES + 1).astype(int)
        means = np.add.reduceat(course, edges[:-1]) / np.diff(edges)[:, None]
        steps = np.abs(means[2:] - means[:-2])  # across a stretch, in which the jump may lie
        usual = np.quantile(steps, 0.75, axis=0)
        fine = np.diff(course, axis=0) ** 2
        noise = np.diag(np.maximum(usual**2, fine.mean(axis=0) * _STRETCHES / len(course)))
        rows, rate_hz = moments.count / _STRETCHES, moments.rate_hz
        found: dict[int, int] = {}
        for at in np.flatnonzero((steps > _JUMP_OVER_USUAL * usual).any(axis=1)).tolist():
            first, end = edges[at], edges[at + 3]
            moved = any(first - 1 <= row / batch_rows <= end + 1 for row in breaks)
            pair = means[at], means[at + 2]
            if self._beyond_drift(names, pair, (rows, rows), noise, 2 * rows / rate_hz, moved):
                sharpest = (fine[first : end - 1] / (noise.diagonal() + 1e-300)).sum(1).argmax()
                found[at] = round((first + sharpest + 1) * batch_rows)
        return [row for at, row in found.items() if at - 1 not in found]

    def _sampled(self, moments: Moments) -> list[str]:
        return [c for c in self._channels if c in moments.channels and c not in moments.slow_counts]

    def _beyond_drift(
        self,
        names: list[str],
        means: tuple[np.ndarray, np.ndarray],
        counts: tuple[float, float],
        noise: np.ndarray,
        lag_s: float,
        moved: bool,
    ) -> bool:
        calibration = self._calibration
        rig, columns = calibration.response, calibration.columns(names)
        signal = means[0] - rig.offset[columns]
        shapes, slopes = self._shapes[:, columns], self._slopes[:, columns]
        lengths = np.linalg.norm(shapes, axis=1) + 1e-300
        nearest = np.argmax(shapes @ signal / lengths)
        brightness = float(np.linalg.norm(signal) / lengths[nearest])
        width_um = calibration.rayleigh_limit_um
        pointing_um = max(2 * rig.pointing_drift_um, _LEAST_POINTING_DRIFT_WIDTHS * width_um)
        around = slopes[max(nearest - 2, 0) : nearest + 3] * brightness * pointing_um
        variances = (rig.drift + rig.visit_noise)[:, columns]
        drift = (variances * rig.pattern(signal, brightness, columns)).sum(axis=0)

        built_up = max(lag_s / _DRIFT_TIME_S, _LEAST_DRIFT_SHARE)
        covariance = noise + np.diag(2 * built_up * drift + 0.2 * np.diag(noise))
        covariance += max(built_up, 1) * around.T @ around / len(around)
        covariance += max(built_up, 1) * np.outer(signal, signal) * _BRIGHTNESS_DRIFT**2
        if moved:  # each source lands by itself, and a pair's can be anywhere
            landing = slopes * brightness * _LANDING_WIDTHS * width_um
            covariance += landing.T @ landing / len(landing)
        covariance += np.diag(
            self._model.robust.least_noise(names, means[0], 1 / counts[0] + 1 / counts[1])
        )
        step = means[1] - means[0]
        chi2 = step @ np.linalg.solve(covariance + 1e-300 * np.eye(len(step)), step)
        return bool(chi2 > chi2_limit(len(names), _FALSE_ALARM_SIGMAS))


detector_for = functools.lru_cache(maxsize=4)(ChangeDetector)


def _spoilt(moments: Moments, names: list[str]) -> bool:
    return any(name in names for name in (*moments.not_finite, *moments.clipped))
