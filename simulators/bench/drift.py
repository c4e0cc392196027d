"""Slow drift of the lasers, the beams and the detectors, which goes on growing for a day."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...config.bench import BenchSettings
from ...config.channels import CHANNELS, SOURCES

_NIGHT_S = 8 * 3600.0
_NIGHT = 3.5 * math.sqrt(2)  # the rms change over a night, in units of a setting
# Wanders whose memories rise by decades, and the variance of each in nights squared.
_MEMORIES = np.array([[1.0], [10.0], [100.0], [1000.0]])
_WANDERS = np.array([[0.01], [0.015], [0.1], [0.6]])
_WARM_UP_S = 3600.0
_CYCLE_S = 1200.0
_STEP_EVERY_S = 3600.0
_TILT_URAD_PER_UM = 3.6  # of pointing: 0.0015 rad across a waist for 0.001 of it


class DriftState(NamedTuple):
    """Deviations from nominal: per source, then per channel, then the quadrant's in x and y."""

    power: NDArray
    waist: NDArray
    tilt_urad: NDArray
    pointing_um: NDArray
    height_um: NDArray
    gain: NDArray
    dark_v: NDArray
    quadrant_zero_um: NDArray


class Drift:
    """Every quantity drifts by itself from zero. It is stepped exactly over any interval."""

    def __init__(self, bench: BenchSettings, rng: np.random.Generator) -> None:
        settings, pointing_um = bench.drift, bench.drift.pointing_um
        tilt_urad, zero_um = settings.tilt_urad, settings.quadrant_zero_um
        sizes = [len(SOURCES)] * 5 + [len(CHANNELS)] * 2 + [2]
        spreads = [
            settings.power, settings.waist,
            _TILT_URAD_PER_UM * pointing_um if tilt_urad is None else tilt_urad,
            pointing_um, pointing_um, settings.gain, settings.dark_v,
            pointing_um if zero_um is None else zero_um,
        ]  # fmt: skip
        ends = np.cumsum(sizes)
        self._parts = [slice(end - size, end) for end, size in zip(ends, sizes, strict=True)]
        self._nights = _NIGHT * np.repeat(spreads, sizes)
        self._kind, self._age_s = settings.kind, bench.age_s
        self._one_shape = bench.identical_beams and not settings.shapes_apart
        variances = _WANDERS if self._kind == "wanders" else _WANDERS[:1]
        self._spreads = np.sqrt(_NIGHT**-2 if self._kind == "settled" else variances)
        self._memories_s = settings.correlation_s * _MEMORIES[: len(variances)]
        self._rng, self._step_rng = rng.spawn(2)
        self._time_s, self._walk = 0.0, np.zeros(ends[-1])
        self._start = self._wanders = self._spreads * self._normal(len(variances))
        self._amplitudes, self._phases = self._normal(1)[0], rng.uniform(0, 2 * math.pi, ends[-1])
        self._next_steps_s = self._step_rng.exponential(_STEP_EVERY_S, ends[-1])
        self._state = self._advance(self._age_s)

    def at(self, time_s: float) -> DriftState:
        """The state at `time_s` after the bench began; an earlier time gets the latest state."""
        if self._age_s + time_s > self._time_s:
            self._state = self._advance(self._age_s + time_s)
        return self._state

    def _normal(self, rows: int) -> NDArray:
        return self._rng.standard_normal((rows, len(self._nights)))

    def _advance(self, time_s: float) -> DriftState:
        step_s, self._time_s = time_s - self._time_s, time_s
        kept = np.exp(-step_s / self._memories_s)
        fresh = self._spreads * np.sqrt(1 - kept**2) * self._normal(len(kept))
        self._wanders = kept * self._wanders + fresh
        values = self._nights * ((self._wanders - self._start).sum(axis=0) + self._slow(step_s))
        state = DriftState(*(values[part] for part in self._parts))
        if self._one_shape:
            state.waist[1], state.tilt_urad[1] = state.waist[0], state.tilt_urad[0]
        return state

    def _slow(self, step_s: float) -> NDArray:
        """What this kind adds to the quick wander, in nights."""
        match self._kind:
            case "random_walk":
                self._walk += math.sqrt(step_s / _NIGHT_S) * self._normal(1)[0]
            case "ramp":
                return self._amplitudes * -math.expm1(-self._time_s / _WARM_UP_S)
            case "cycle":
                angle = 2 * math.pi * self._time_s / _CYCLE_S + self._phases
                return self._amplitudes * (np.sin(angle) - np.sin(self._phases))
            case "steps":
                while self._next_steps_s[due := self._next_steps_s.argmin()] <= self._time_s:
                    self._walk[due] += self._step_rng.normal(0, math.sqrt(_STEP_EVERY_S / _NIGHT_S))
                    self._next_steps_s[due] += self._step_rng.exponential(_STEP_EVERY_S)
        return self._walk
