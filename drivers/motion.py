"""The trapezoidal speed profile, from which deadlines and simulated moves are both derived."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

UM_PER_MM = 1000


@dataclass(frozen=True)
class SpeedProfile:
    speed_um_per_s: float
    acceleration_um_per_s2: float

    def _ramp_s(self, distance_um: float) -> float:
        return min(
            self.speed_um_per_s / self.acceleration_um_per_s2,
            math.sqrt(abs(distance_um) / self.acceleration_um_per_s2),
        )

    def duration_s(self, distance_um: float) -> float:
        ramp_s = self._ramp_s(distance_um)
        return ramp_s and ramp_s + abs(distance_um) / (self.acceleration_um_per_s2 * ramp_s)

    def covered_um(self, distance_um: float, elapsed_s: NDArray) -> NDArray:
        """How much of a signed distance has been covered at each time."""
        ramp_s, total_s = self._ramp_s(distance_um), self.duration_s(distance_um)
        rising_s = np.clip(elapsed_s, 0, ramp_s)
        falling_s = np.clip(elapsed_s - (total_s - ramp_s), 0, ramp_s)
        after_rise_s = np.clip(elapsed_s, ramp_s, total_s) - ramp_s
        covered_um = (rising_s**2 - falling_s**2) / 2 + ramp_s * after_rise_s
        return math.copysign(self.acceleration_um_per_s2, distance_um) * covered_um
