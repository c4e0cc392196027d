"""The one simulated world. Every simulated device and emulator reads and changes this bench."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...config.bench import BeamSettings, BenchSettings, Fault, FaultKind
from ...config.channels import (
    CHANNELS,
    MODE_CHANNELS,
    POWER,
    QUADRANT_CHANNELS,
    SOURCES,
    SourceNumber,
    describe,
)
from ...drivers.clock import Clock
from .detectors import Detectors
from .drift import Drift, DriftState
from .mechanics import BenchStage
from .optics import Optics, Strayed
from .timeline import Timeline

_ROWS_PER_MOVING_POSITION = 25
_LONGEST_DRIFT_STEP_S = 0.25
_SLOW_READING_NOISE = 2e-4
_ROOM_LIGHT = np.array([describe(name).role != "position" for name in CHANNELS], dtype=float)


@dataclass(frozen=True)
class Truth:
    """What is really there. It is shown to people and never to the engine."""

    positions_um: tuple[float, float]
    powers: tuple[float, float]

    def to_json(self) -> dict[str, float | int | None]:
        lit = [index for index, power in enumerate(self.powers) if power > 0]
        at_um = [self.positions_um[index] for index in lit]
        return {
            "sources": len(lit),
            "source": SOURCES[lit[0]] if len(lit) == 1 else None,
            "centroid_um": sum(at_um) / len(lit) if lit else None,
            "separation_um": max(at_um) - min(at_um) if lit else None,
            "q": self.powers[0] / sum(self.powers) if lit else None,
            "power": sum(self.powers),
        }


class Bench:
    """Safe to use from any thread. Power is in units of one unattenuated source."""

    def __init__(self, settings: BenchSettings | None = None, clock: Clock | None = None) -> None:
        self.settings = settings = settings or BenchSettings()
        self.clock = clock = clock or Clock()
        self._lock = threading.RLock()
        rngs = iter(np.random.default_rng(settings.seed).spawn(7))
        self.optics = Optics(settings, next(rngs))
        self.detectors = Detectors(settings.detectors, next(rngs))
        self.drift = Drift(settings, next(rngs))
        self._slow_rng = next(rngs)
        self.photon_rng = next(rngs)
        self.stages = {
            source: BenchStage(settings.stages, clock, next(rngs), self._lock) for source in SOURCES
        }
        second = settings.beam_1 if settings.identical_beams else settings.beam_2
        self.beams: dict[SourceNumber, BeamSettings] = {1: settings.beam_1, 2: second}
        self._open = {source: Timeline(False) for source in SOURCES}
        self._transmission = {source: Timeline(1.0) for source in SOURCES}
        self._faults: list[tuple[float, float, Fault]] = []
        for fault in settings.faults:
            self.inject(fault)

    def set_shutter(self, source: SourceNumber, is_open: bool) -> None:
        with self._lock:
            self._open[source].set(self.clock.now_s(), is_open)

    def shutter_is_open(self, source: SourceNumber) -> bool:
        return self._open[source].latest

    def set_transmission(self, source: SourceNumber, transmission: float) -> None:
        with self._lock:
            self._transmission[source].set(self.clock.now_s(), transmission)

    def transmission(self, source: SourceNumber) -> float:
        return self._transmission[source].latest

    def inject(self, fault: Fault) -> None:
        start_s = self.clock.now_s() + fault.at_s
        with self._lock:
            self._faults.append((start_s, start_s + (fault.duration_s or math.inf), fault))

    def clear_faults(self, kind: FaultKind | None = None) -> None:
        """Forget all faults, or those of one kind that have begun."""
        with self._lock:
            now_s = self.clock.now_s()
            self._faults = [
                entry
                for entry in self._faults
                if kind is not None and (entry[2].kind != kind or entry[0] > now_s)
            ]

    def faults(
        self, kind: FaultKind, source: SourceNumber | None = None, time_s: float | None = None
    ) -> list[Fault]:
        """The faults of one kind in force now, or at `time_s`."""
        time_s = self.clock.now_s() if time_s is None else time_s
        return [
            fault
            for start_s, end_s, fault in self._faults
            if fault.kind == kind and source in (None, fault.source) and start_s <= time_s < end_s
        ]

    def truth(self) -> Truth:
        with self._lock:
            now_s = np.array([self.clock.now_s()])
            # Asking must not step the drift, or looking would change a seeded run.
            drift = self.drift.at(-math.inf)
            x1, x2 = (float(self._beam_um(source, now_s, drift)[0]) for source in SOURCES)
            p1, p2 = (float(self._power(source, now_s, drift)[0]) for source in SOURCES)
        return Truth((x1, x2), (p1, p2))

    def sample(
        self, start_s: float, rows: int, rate_hz: float, channels: Sequence[str] = CHANNELS
    ) -> NDArray:
        """Digitised volts, rows by channels, for samples taken from `start_s` on."""
        volts = np.empty((rows, len(channels)))
        rows_per_step = max(1, round(_LONGEST_DRIFT_STEP_S * rate_hz))
        columns = [CHANNELS.index(name) for name in channels]
        for first in range(0, rows, rows_per_step):
            times_s = start_s + np.arange(first, min(first + rows_per_step, rows)) / rate_hz
            with self._lock:
                light, drift = self._light(times_s), self.drift.at(times_s[0])
                gains_v = self._gains_v(times_s[0], drift)
                piece = self.detectors.volts(light, times_s, rate_hz, gains_v, drift.dark_v)
            volts[first : first + len(times_s)] = piece[:, columns]
        return volts

    def mode_powers(self, times_s: NDArray) -> NDArray:
        """Noiseless power in each of `MODE_CHANNELS` at ascending times, for photon counting."""
        with self._lock:
            efficiency = 1 + self.drift.at(times_s[0]).gain
            return (self._light(times_s).sum(axis=0) * efficiency)[:, : len(MODE_CHANNELS)]

    def quadrant_v(self) -> tuple[float, float, float]:
        """One slow reading of the quadrant's differences and sum."""
        x, y, total = (
            self._slow_share(name) * self.detectors.gains[name] for name in QUADRANT_CHANNELS
        )
        return x, y, total

    def power_w(self) -> float:
        """One slow reading of the total power."""
        return self._slow_share(POWER) * self.settings.source_power_w

    def _slow_share(self, channel: str) -> float:
        with self._lock:
            light = self._light(np.array([self.clock.now_s()])).sum(axis=0)[0]
            noise = _SLOW_READING_NOISE * self._slow_rng.standard_normal()
        return float(light[CHANNELS.index(channel)] + noise)

    def _light(self, times_s: NDArray) -> NDArray:
        """Sources by times by `CHANNELS`, as they reach the amplifiers."""
        drift = self.drift.at(times_s[0])
        light = np.zeros((len(SOURCES), len(times_s), len(CHANNELS)))
        for index, source in enumerate(SOURCES):
            power = self._power(source, times_s, drift)
            if power.any():
                light[index] = power[:, None] * self._response(source, times_s, drift)
        for fault in self.faults("room_light", time_s=times_s[0]):
            light[0] += fault.size * _ROOM_LIGHT
        for fault in self.faults("swap", time_s=times_s[0]):
            pair = [CHANNELS.index(fault.channel), CHANNELS.index(fault.other_channel)]
            light[:, :, pair] = light[:, :, pair[::-1]]
        return light

    def _response(self, source: SourceNumber, times_s: NDArray, drift: DriftState) -> NDArray:
        still = self.stages[source].is_still(times_s[0], times_s[-1])
        stride = len(times_s) if still else _ROWS_PER_MOVING_POSITION
        waist_scale = 1 + drift.waist[source - 1]
        for fault in self.faults("waist", source, times_s[0]):
            waist_scale *= 1 + fault.size
        x_um = self._beam_um(source, times_s[::stride], drift)
        strayed = Strayed(waist_scale, drift.tilt_urad[source - 1], drift.height_um[source - 1])
        shares = self.optics.response(self.beams[source], x_um, strayed, drift.quadrant_zero_um)
        return shares if still else np.repeat(shares, stride, axis=0)[: len(times_s)]

    def _beam_um(self, source: SourceNumber, times_s: NDArray, drift: DriftState) -> NDArray:
        bumped_um = sum(fault.size for fault in self.faults("pointing", source, times_s[0]))
        return self.stages[source].beam_um(times_s) + drift.pointing_um[source - 1] + bumped_um

    def _power(self, source: SourceNumber, times_s: NDArray, drift: DriftState) -> NDArray:
        if self.faults("laser_off", source, times_s[0]):
            return np.zeros(len(times_s))
        leak = sum(fault.size for fault in self.faults("leaky_shutter", source, times_s[0]))
        passed = np.maximum(_over(self._open[source], times_s), leak)
        return passed * _over(self._transmission[source], times_s) * (1 + drift.power[source - 1])

    def _gains_v(self, time_s: float, drift: DriftState) -> NDArray:
        gains_v = self.detectors.gains_v * (1 + drift.gain)
        for fault in self.faults("gain", time_s=time_s):
            gains_v[CHANNELS.index(fault.channel)] *= 1 + fault.size
        return gains_v


def _over(timeline: Timeline[float] | Timeline[bool], times_s: NDArray) -> NDArray:
    values = np.empty(len(times_s))
    for since_s, value in timeline.between(times_s[0], times_s[-1]):
        values[times_s.searchsorted(since_s) :] = value
    return values
