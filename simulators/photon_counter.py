"""Photon-counting detectors on the sorter's ports: Poisson light plus dark counts."""

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator

from ..config.bench import BenchSettings
from ..config.channels import MODE_CHANNELS, ChannelName, SignalUnit, SourceNumber
from ..config.units import Hertz
from .bench.world import Bench
from .devices import BenchContext, SamplingOptions, SimulatedDigitizer
from .synthetic import SyntheticRig, SyntheticScene

_FULL_REGISTER = 2.0**24
_LONGEST_DRIFT_STEP_S = 0.25


class CountingOptions(SamplingOptions):
    """Simulated photon counters, with no dead time or afterpulsing."""

    rate_hz: Hertz = Field(default=1_000.0, ge=100, le=2e6)
    """Counting bins per second."""
    channels: tuple[ChannelName, ...] = Field(default=MODE_CHANNELS, min_length=1)
    """The ports that have a counter."""
    photon_rate_hz: Hertz = Field(default=2e6, gt=0, le=1e9)
    """Photons detected per second from one unattenuated source, over all ports."""
    dark_rate_hz: Hertz = Field(default=100.0, ge=0, le=1e7)
    """Dark counts per second of each counter."""

    @field_validator("channels")
    @classmethod
    def _modes_only(cls, channels: tuple[ChannelName, ...]) -> tuple[ChannelName, ...]:
        if not set(channels) <= set(MODE_CHANNELS):
            raise ValueError(f"photons are counted only on {', '.join(MODE_CHANNELS)}")
        return channels


def count_photons(bench: Bench, options: CountingOptions, start_s: float, rows: int) -> NDArray:
    """Counts, bins by channels. A `gain` fault changes a counter's efficiency."""
    times_s = start_s + np.arange(rows) / options.rate_hz
    step = round(_LONGEST_DRIFT_STEP_S * options.rate_hz)
    shares = np.empty((rows, len(MODE_CHANNELS)))
    for first in range(0, rows, step):
        shares[first : first + step] = bench.mode_powers(times_s[first : first + step])
    for fault in bench.faults("gain", time_s=start_s):
        if fault.channel in MODE_CHANNELS:
            shares[:, MODE_CHANNELS.index(fault.channel)] *= 1 + fault.size
    shares = shares[:, [MODE_CHANNELS.index(name) for name in options.channels]].clip(min=0)
    expected = (options.photon_rate_hz * shares + options.dark_rate_hz) / options.rate_hz
    return np.minimum(bench.photon_rng.poisson(expected), _FULL_REGISTER)


class SimulatedPhotonCounter(SimulatedDigitizer):
    Options = CountingOptions
    options: CountingOptions  # pyright: ignore[reportIncompatibleVariableOverride]
    model = "simulated photon counter"
    unit: SignalUnit = "counts"

    def __init__(self, options: CountingOptions, context: BenchContext) -> None:
        super().__init__(options, context)
        self.clip_v, self.gains = dict.fromkeys(self.channels, _FULL_REGISTER), {}

    def _sample(self, start_s: float, rows: int) -> NDArray:
        return count_photons(self.bench, self.options, start_s, rows)


class SyntheticCountingRig(SyntheticRig):
    """Scans and scenes in counts per bin."""

    def __init__(
        self, settings: BenchSettings | None = None, options: CountingOptions | None = None
    ) -> None:
        self.options = options or CountingOptions()
        super().__init__(settings, self.options.channels, self.options.rate_hz)

    def shine(
        self, lit: dict[SourceNumber, tuple[float, float]], duration_s: float
    ) -> SyntheticScene:
        super().shine(lit, 0.0)
        rows = round(duration_s * self.rate_hz)
        counts = count_photons(self.bench, self.options, self.bench.clock.now_s(), rows)
        self.wait(duration_s)
        return SyntheticScene(counts, self.bench.truth())
