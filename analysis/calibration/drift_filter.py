"""A Kalman filter that follows the disturbances from one reference to the next.

Beside the disturbances, its state holds their sum over a window's samples. References after the
window go on refining that sum, so one pass in constant memory also does a smoother's work.
"""

import copy
from typing import Self

import numpy as np

from ..reasons import Reason
from ..scan import DARK
from .ageing import Reference
from .disturbances import DRIFTING, OWN, Disturbances
from .innovation import Innovation, innovation_of, touched

_STEP_SIGMAS = 3.5  # a surprise beyond this is taken for a step
_RIVAL_STEP_CHI2 = 6.0  # within this of the best, another disturbance may have made the step
_MOST_STEPS = 4
_FIRST_PACE = 0.7  # the scan's variances have margins that short lags were found not to need
_SCAN_WORTH = 8.0  # in references, as evidence of how quickly the rig drifts
_REMEMBERED = 0.99  # of that evidence, at each reference
_PACE_RANGE = (0.25, 100.0)  # in variance, against the scan's
_LANDING_KEPT, _LANDING_S = 0.6, 30.0
OFF_AXIS_WIDTHS = 0.06  # from the null: further out a reference shows gains, nearer it shows floors


class DriftFilter:
    def __init__(self, disturbances: Disturbances) -> None:
        self._disturbances = disturbances
        self.age_s, self.seconds, self.parts, self.references = 0.0, 0.0, 0, 0
        self.faults: dict[tuple[int, bool], Reason] = {}  # by the kind of visit that showed each
        self.first_fault: Reason | None = None  # since the window began
        self.last_read_s: dict[int, float] = {}  # by source
        self.landings_um: dict[int, float] = {}  # how far each source strays from where it is sent
        self.pace = np.full_like(
            disturbances.scan, _FIRST_PACE
        )  # of the drift, as a variance over the scan's
        self._paces, self._evidence = _SCAN_WORTH * self.pace, np.full_like(self.pace, _SCAN_WORTH)
        self._begun = False
        self._spans_s: list[tuple[float, float]] = []

        # Per channel: the disturbances, then the sums of those that drift.
        channels, count = len(disturbances.channels), disturbances.count
        self.values = np.zeros((channels, count + DRIFTING))
        covariance = np.zeros(self.values.shape * 2)
        covariance[:, DRIFTING:count, :, DRIFTING:count] = disturbances.fixed_covariance
        self.covariance = covariance.reshape(self.values.size, -1)
        self._now = np.arange(self.values.size).reshape(channels, -1)[:, :DRIFTING].ravel()
        self._sum = self._now + count
        self._add(disturbances.scan)

    def copy(self) -> Self:
        twin = copy.copy(self)
        changing = (name for name, value in vars(self).items() if value is not self._disturbances)
        vars(twin).update({name: copy.copy(getattr(self, name)) for name in changing})
        return twin

    def sample(self, start_s: float, end_s: float) -> None:
        """Take note of a stretch of the window."""
        self._add(self._growth(start_s))
        seconds = max(end_s - start_s, 1e-6)
        now, total, covariance = self._now, self._sum, self.covariance
        self.values.flat[total] += seconds * self.values.flat[now]
        covariance[total] += seconds * covariance[now]
        covariance[:, total] += seconds * covariance[:, now]
        self._add(self._growth(end_s), seconds / 2, seconds**2 / 3)
        covariance[total, total] += seconds**2 * (self.pace * self._disturbances.visit).ravel()
        self.seconds, self.parts = self.seconds + seconds, self.parts + 1
        self._spans_s = [*self._spans_s[-7:], (start_s, start_s + seconds)]

    def read(self, reference: Reference) -> None:
        disturbances, source = self._disturbances, reference.source
        self._add(self._growth(reference.age_s))
        found = innovation_of(disturbances, reference, self.values, self.covariance, self.pace)
        if found is None:
            return
        calibration = disturbances.calibration
        off_um = abs(reference.position_um - calibration.nulls_um[0])
        visit = source, source != DARK and off_um > OFF_AXIS_WIDTHS * calibration.rayleigh_limit_um
        since_s = self.last_read_s.get(source, 0.0)
        self.faults.pop(visit, None)
        if reference.mean:
            if fault := touched(disturbances, reference, found, abs(self.age_s - since_s)):
                self.faults[visit] = fault
                self.first_fault = self.first_fault or (fault if self.seconds else None)
                return
            self._learn_pace(found, source)
            # Each landing has the stage's own error too, so recent ones are averaged.
            kept = _LANDING_KEPT * (
                self.age_s - since_s < _LANDING_S and source in self.landings_um
            )
            landed_um = kept * self.landings_um.get(source, 0.0) + (1 - kept) * found.landed_um
            self.landings_um[source] = landed_um
            found = self._allow_for_steps(found, since_s)
        gain = found.cross @ found.precision
        self.values += (gain @ found.residual).reshape(self.values.shape)
        self.covariance -= gain @ found.cross.T
        self.last_read_s[source] = self.age_s
        self.references += 1

    def _growth(self, age_s: float) -> np.ndarray:
        """Move on to an age, and give the variance of the change since the last."""
        if not self._begun:  # the quick wander's whole spread is allowed for already
            self.age_s, self._begun = age_s, True
            return self._disturbances.slow(abs(age_s))
        lag_s, self.age_s = max(age_s - self.age_s, 0.0), max(age_s, self.age_s)
        slow = np.maximum(self.pace, 1) * self._disturbances.slow(lag_s)
        return slow + self.pace * self._disturbances.quick(lag_s)

    def _add(self, variance: np.ndarray, mean_s: float = 0.0, square_s2: float = 0.0) -> None:
        """A change that acted on the window's samples for a time of this mean and mean square."""
        now, total, added = self._now, self._sum, variance.ravel()
        self.covariance[now, now] += added
        if square_s2:
            self.covariance[now, total] += added * mean_s
            self.covariance[total, now] += added * mean_s
            self.covariance[total, total] += added * square_s2

    def _learn_pace(self, found: Innovation, source: int) -> None:
        """Each disturbance answers for a surprise as far as it was expected to cause it."""
        if source not in self.last_read_s:
            return
        disturbances, lit_s = self._disturbances, [s for k, s in self.last_read_s.items() if k]
        expected = disturbances.quick(
            self.age_s - max(lit_s if source else self.last_read_s.values())
        )
        expected[:, OWN:] = disturbances.quick(self.age_s - self.last_read_s[source])[:, OWN:]
        expected = self.pace * (expected + 2 * disturbances.visit) * found.shapes[:, :DRIFTING] ** 2
        share = np.minimum(expected * np.diag(found.precision)[:, None], 1.0)
        surprise = np.minimum(found.sigmas**2, _STEP_SIGMAS**2)[:, None]
        forgotten = (1 - _REMEMBERED) * _SCAN_WORTH
        self._paces = (
            _REMEMBERED * self._paces + forgotten * _FIRST_PACE + share * self.pace * surprise
        )
        self._evidence = _REMEMBERED * self._evidence + forgotten + share
        self.pace = (self._paces / self._evidence).clip(*_PACE_RANGE)

    def _allow_for_steps(self, found: Innovation, since_s: float) -> Innovation:
        """A step may have come at any time since this source was last read."""
        for _ in range(_MOST_STEPS):
            chi2 = found.sigmas**2
            if chi2.max() < _STEP_SIGMAS**2:
                break
            suspects = (chi2 > max(chi2.max() - _RIVAL_STEP_CHI2, chi2.max() / 2))[:, None]
            nights = self._disturbances.night * suspects
            shown = (nights * found.shapes[:, :DRIFTING] ** 2).sum(axis=1) * np.diag(
                found.precision
            )
            times_s = np.linspace(since_s, self.age_s, 32)[:, None]
            starts_s, ends_s = np.reshape(self._spans_s, (-1, 2)).T
            acted_s = (ends_s - np.maximum(starts_s, times_s)).clip(min=0).sum(axis=1)
            size = chi2.max() / max(shown.max(), 1e-300)
            self._add(size * nights, acted_s.mean(), np.mean(acted_s**2))
            found = found.under(self.covariance)
        return found
