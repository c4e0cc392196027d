"""A motorised stage: what its encoder reports, and where its carriage really is."""

import math
import threading
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...config.bench import StageMechanics
from ...drivers.clock import Clock
from ...drivers.motion import SpeedProfile
from .timeline import Timeline

_RINGING_UM = 0.5
_RINGING_HZ = 40.0
_SETTLED_AFTER_DECAYS = 15


@dataclass(frozen=True)
class _Move:
    start_s: float
    from_um: float
    to_um: float
    profile: SpeedProfile
    lag_before_um: float
    """How far the carriage stood ahead of the encoder, between 0 and the backlash."""
    error_um: float

    @property
    def end_s(self) -> float:
        return self.start_s + self.profile.duration_s(self.to_um - self.from_um)

    def covered_um(self, times_s: NDArray) -> NDArray:
        return self.profile.covered_um(self.to_um - self.from_um, times_s - self.start_s)


class BenchStage:
    """Commands return at once; the motion unfolds on the clock."""

    def __init__(
        self,
        mechanics: StageMechanics,
        clock: Clock,
        rng: np.random.Generator,
        lock: "threading.RLock",
    ) -> None:
        self.mechanics = mechanics
        self.profile = SpeedProfile(mechanics.speed_um_per_s, mechanics.acceleration_um_per_s2)
        self.homed = mechanics.homed
        self._clock, self._rng, self._lock = clock, rng, lock
        at_um = mechanics.axis_at_um
        self._moves = Timeline(_Move(-1e3, at_um, at_um, self.profile, 0.0, 0.0))

    @property
    def is_moving(self) -> bool:
        return self._clock.now_s() < self._moves.latest.end_s

    def encoder_um(self) -> float:
        move = self._moves.latest
        return move.from_um + float(move.covered_um(np.array(self._clock.now_s())))

    def start_move(self, target_um: float, profile: SpeedProfile | None = None) -> float:
        """Head for the target, or the limit switch before it. Returns the time of arrival."""
        low_um, high_um = self.mechanics.travel_um
        with self._lock:
            error_um = self.mechanics.repeatability_um * self._rng.standard_normal()
            return self._begin(min(max(target_um, low_um), high_um), profile, error_um)

    def stop(self) -> None:
        with self._lock:
            if self.is_moving:
                self._begin(None, None, self._moves.latest.error_um)

    def _begin(self, to_um: float | None, profile: SpeedProfile | None, error_um: float) -> float:
        now_s, previous = self._clock.now_s(), self._moves.latest
        covered_um = previous.covered_um(np.array(now_s))
        from_um = previous.from_um + float(covered_um)
        lag_um = float(self._lag_um(previous, covered_um))
        to_um = from_um if to_um is None else to_um
        move = _Move(now_s, from_um, to_um, profile or self.profile, lag_um, error_um)
        self._moves.set(now_s, move)
        return move.end_s

    def _lag_um(self, move: _Move, covered_um: NDArray) -> NDArray:
        return np.clip(move.lag_before_um - covered_um, 0, self.mechanics.backlash_um)

    def is_still(self, start_s: float, end_s: float) -> bool:
        _, move = self._moves.between(start_s, end_s)[-1]
        return move.end_s + _SETTLED_AFTER_DECAYS * self.mechanics.settling_s <= start_s

    def beam_um(self, times_s: NDArray) -> NDArray:
        """The beam's position at the sorter at ascending times."""
        carriage_um = np.empty(len(times_s))
        for since_s, move in self._moves.between(times_s[0], times_s[-1]):
            first = np.searchsorted(times_s, since_s)
            covered_um = move.covered_um(times_s[first:])
            rest_s = np.maximum(times_s[first:] - move.end_s, 0)
            ringing = np.exp(-rest_s / self.mechanics.settling_s)
            ringing *= np.sin(2 * math.pi * _RINGING_HZ * rest_s)
            carriage_um[first:] = (
                move.from_um
                + move.error_um
                + covered_um
                + self._lag_um(move, covered_um)
                + _RINGING_UM * ringing
            )
        return (carriage_um - self.mechanics.axis_at_um) * self.mechanics.beam_per_stage
