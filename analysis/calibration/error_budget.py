"""What can come between a scene's true mean and the calibration's prediction of it."""

import bisect
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...config.channels import SOURCES, TOTAL_POWER_CHANNELS, describe
from ..curves import SceneParameters
from ..reasons import Reason
from .ageing import Reference, Timing
from .disturbances import DRIFTING, Disturbances
from .drift_filter import DriftFilter
from .response import GAIN

_WIDER = 2.5**2  # in variance, for a rig that drifts more than its calibration foresaw
# What may have happened unseen, where no reference follows the window.
_UNSEEN_GAIN = 0.003
_UNSEEN_STEP = 0.3  # in variance, of a usual night's drift
_SWING, _SWING_S = 3.0, 600.0  # air conditioning can swing by more than a night's drift this soon
# By order, the field that a waist change of 0.3 % puts into a port, directly or by crosstalk.
_RESHAPED_FIELD = {1: 1e-4, 2: 2e-3, 3: 2e-4}
_UNSEEN_AFTER_S = 300.0  # since the last reference, those count in full
_BRACKETED_S = 240.0  # references on both sides count as one, if they are this far apart
_LANDING_MARGIN = 1.4
_HISTORY = 48  # from this many references before a window are used, up to twice as many
_TRAILING = 16  # and this many after it
_REMEMBERED_STATES = 6

_Event = Reference | tuple[float, float]


class Allowances(NamedTuple):
    """Covariances of what averaging does not reduce."""

    usual: np.ndarray
    reshaped: np.ndarray  # for a beam whose shape has changed a little
    wider: np.ndarray  # for a rig that has drifted more than its calibration foresaw


class ErrorBudget:
    """The rig as it was during one window. A `signal` is a mean less the dark offsets."""

    def __init__(
        self, disturbances: Disturbances, state: DriftFilter, fault: Reason | None, unseen_s: float
    ) -> None:
        """`unseen_s` is for how long the rig may have changed with no reference to show it."""
        self._disturbances, self._unseen = disturbances, min(unseen_s / _UNSEEN_AFTER_S, 1.0)
        self._unseen = self._unseen if state.references else 1.0
        swing = _SWING * disturbances.night * min(unseen_s / _SWING_S, 1.0) ** 2
        self._unforeseen = (swing - _WIDER * disturbances.slow(unseen_s)).clip(min=0)
        self._unforeseen += self._unseen * _UNSEEN_STEP * disturbances.usual_night
        self.fault, self.references = fault, state.references
        self.alternated = state.parts > 1 and state.references > 0
        count, channels = disturbances.count, disturbances.channels
        # The sums over the window, as means, take the place of the latest values.
        kept, scale = np.r_[count : count + DRIFTING, DRIFTING:count], np.ones(count)
        scale[:DRIFTING] = 1 / state.seconds
        self.curves, self.offset = disturbances.corrected(state.values[:, kept] * scale)
        flat = np.arange(state.values.size).reshape(len(channels), -1)[:, kept].ravel()
        scale = np.tile(scale, len(channels))
        self._covariance = state.covariance[flat][:, flat] * scale * scale[:, None]
        fields = [
            _RESHAPED_FIELD.get(c.order, 0.0) * (c.role == "port") for c in map(describe, channels)
        ]
        self._reshaped_light = disturbances.full_scale * np.square(fields)
        self._sees_power = any(name in TOTAL_POWER_CHANNELS for name in channels)

    def at(self, signal: np.ndarray, brightness: float, scene: SceneParameters) -> Allowances:
        """Drift and the calibration's own error, near one scene."""
        disturbances, (x, d, q) = self._disturbances, scene
        centre_um = scene.centre_of_light_um
        first, first_central = disturbances.of_light(1, [x - d / 2, centre_um])
        second, second_central = disturbances.of_light(2, [x + d / 2, centre_um])
        mixed = disturbances.of_dark + brightness * (q * first + (1 - q) * second)
        if not self.references:  # which measure gains and fields only together, along the curves
            mixed[:, GAIN] = signal
        # Mixing two beams would average their own errors, which must not favour a mixture.
        difference = brightness * math.sqrt(q * (1 - q)) * (first_central - second_central)
        shapes = np.array([mixed, difference])
        cross = np.vecdot(self._covariance.reshape(-1, 1, *mixed.shape), shapes)
        usual = np.einsum("rcm,cmrd->cd", shapes, cross.reshape(*mixed.shape, 2, -1))
        usual = (usual + usual.T) / 2
        if self.alternated:  # each return lands a little elsewhere, which spreads the light
            response = disturbances.calibration.response
            spread_um = _LANDING_MARGIN * math.hypot(
                response.stage_error_um, response.pointing_drift_um
            )
            spreading = [0.5, -1, 0.5] @ self.curves.at(1, centre_um + spread_um * np.arange(-1, 2))
            usual += np.outer(spreading, spreading) * brightness**2

        added = self._reshaped_light * brightness
        reshaping = self._unseen * 4 * added * (np.abs(signal) + added)
        stepped = np.vecdot(self._unforeseen, mixed[:, :DRIFTING] ** 2)
        unseen = stepped + self._unseen * (_UNSEEN_GAIN * signal) ** 2
        # Only a measure of total power tells a changed beam from a changed gain on HG00.
        wider = _WIDER * usual + np.diag(unseen + reshaping * self._sees_power)
        if not self.references:  # an unknown offset has its stated size, whatever the drift
            offsets = disturbances.unknown_offset**2 * (shapes[:, :, -1] ** 2).sum(axis=0)
            wider -= np.diag((_WIDER - 1) * offsets)
        return Allowances(usual, usual + np.diag(reshaping), wider)


class DriftHistory:
    """Gives the error budget for any timing. It remembers recent work, which changes no result."""

    def __init__(self, disturbances: Disturbances) -> None:
        self.disturbances = disturbances
        self._states: list[tuple[list[_Event], DriftFilter]] = []

    def __reduce__(self) -> tuple[type, tuple[Disturbances]]:
        return type(self), (self.disturbances,)

    def budget(self, timing: Timing) -> ErrorBudget:
        before, during, after = _events(timing)
        fault = next(iter(self._after(before).faults.values()), None)
        # The last stretch may still be growing, so it is not worth remembering.
        state = self._after(before + during[:-1]).copy()
        state.sample(*timing.spans_s[-1])
        before_s = dict(state.last_read_s)
        for reference in after:
            state.read(reference)
        end_s, unseen_s = timing.spans_s[-1][1], 0.0
        for source in SOURCES:
            lags_s = [abs(end_s - before_s.get(source, 0.0))]
            if state.last_read_s.get(source) != before_s.get(source):
                lags_s.append(state.last_read_s[source] - end_s)
            # Readings on both sides show a change that lasts, if they are close.
            bracketed_s = sum(lags_s) ** 2 / _BRACKETED_S if lags_s[1:] else math.inf
            unseen_s = max(unseen_s, min(*lags_s, bracketed_s))
        return ErrorBudget(self.disturbances, state, fault or state.first_fault, unseen_s)

    def landing_um(self, source: int, timing: Timing) -> float:
        """How far a source lands from where it is sent, by all the references so far."""
        before, during, after = _events(timing)
        return self._after([*before, *during[:-1], *after]).landings_um.get(source, 0.0)

    def _after(self, events: list[_Event]) -> DriftFilter:
        known = [each for each in self._states if each[0] == events[: len(each[0])]]
        done, state = max(known, key=lambda each: len(each[0]), default=([], None))
        others = [each for each in self._states if each[0] != events]
        if state is None or len(done) < len(events):
            state = state.copy() if state else DriftFilter(self.disturbances)
            for event in events[len(done) :]:
                if isinstance(event, Reference):
                    state.read(event)
                else:
                    state.sample(*event)
        self._states = [*others[1 - _REMEMBERED_STATES :], (events, state)]
        return state


def _events(timing: Timing) -> tuple[list[_Event], list[_Event], Sequence[Reference]]:
    """The references before a window, its stretches with those between them, and those after."""
    references = timing.references
    cuts = [bisect.bisect(references, start_s, key=_age_s) for start_s, _ in timing.spans_s]
    during: list[_Event] = []
    for span_s, first, last in zip(timing.spans_s, [cuts[0], *cuts], cuts, strict=False):
        during += [*references[first:last], (span_s[0], span_s[1])]
    oldest = max(cuts[0] // _HISTORY - 1, 0) * _HISTORY
    return [*references[oldest : cuts[0]]], during, references[cuts[-1] :][:_TRAILING]


def _age_s(reference: Reference) -> float:
    return reference.age_s
