"""Slow random wander of the lasers and amplifiers."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...config.bench import DriftSettings
from ...config.channels import CHANNELS, SOURCES


class DriftState(NamedTuple):
    """Deviations from nominal: the first three per source, the others per channel."""

    power: NDArray
    waist: NDArray
    pointing_um: NDArray
    gain: NDArray
    dark_v: NDArray


class Drift:
    """Independent Ornstein-Uhlenbeck processes, stepped exactly over any interval."""

    def __init__(self, settings: DriftSettings, rng: np.random.Generator) -> None:
        sizes = [len(SOURCES)] * 3 + [len(CHANNELS)] * 2
        spreads = [
            settings.power, settings.waist, settings.pointing_um, settings.gain, settings.dark_v
        ]  # fmt: skip
        ends = np.cumsum(sizes)
        self._parts = [slice(end - size, end) for end, size in zip(ends, sizes, strict=True)]
        self._spreads = np.repeat(spreads, sizes)
        self._correlation_s = settings.correlation_s
        self._rng = rng
        self._time_s = 0.0
        self._values = self._draw()

    def _draw(self) -> NDArray:
        return self._spreads * self._rng.standard_normal(len(self._spreads))

    def at(self, time_s: float) -> DriftState:
        """The state at `time_s`; an earlier time gets the latest state."""
        if time_s > self._time_s:
            kept = math.exp((self._time_s - time_s) / self._correlation_s)
            self._values = kept * self._values + math.sqrt(1 - kept**2) * self._draw()
            self._time_s = time_s
        return DriftState(*(self._values[part] for part in self._parts))
