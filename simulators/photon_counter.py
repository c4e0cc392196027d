"""Photon counters on the sorter's ports: Poisson light, dark counts, dead time and afterpulses."""

import math

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator

from ..config.bench import BenchSettings
from ..config.channels import MODE_CHANNELS, ChannelName, SignalUnit, SourceNumber
from ..config.units import Hertz, Seconds
from ..drivers.protocols import LARGEST_COUNT
from .bench.world import Bench
from .devices import BenchContext, SamplingOptions, SimulatedDigitizer
from .synthetic import SyntheticRig, SyntheticScene

_LONGEST_DRIFT_STEP_S = 0.25
_ROUND_SHARE, _MOST_ROUNDS = 0.75, 4
_LEAST_DEAD_TIMES = 3  # left for the last round; with fewer, the one before could overrun the bin


class CountingOptions(SamplingOptions):
    """Simulated photon counters."""

    rate_hz: Hertz = Field(default=1_000.0, ge=100, le=2e6)
    """Counting bins per second."""
    channels: tuple[ChannelName, ...] = Field(default=MODE_CHANNELS, min_length=1)
    """The ports that have a counter, and any other signals, which are sampled in volts."""
    photon_rate_hz: Hertz = Field(default=2e6, gt=0, le=1e9)
    """Photons detected per second from one unattenuated source, over all ports."""
    dark_rate_hz: Hertz = Field(default=100.0, ge=0, le=1e7)
    """Dark counts per second of each counter."""
    dead_time_s: Seconds = Field(default=0.0, ge=0, le=1e-5)
    """How long a counter is blind after each count."""
    afterpulsing: float = Field(default=0.0, ge=0, le=0.5)
    """The chance that a count, true or false, is followed by a false one as its dead time ends."""

    @field_validator("channels")
    @classmethod
    def _some_counter(cls, channels: tuple[ChannelName, ...]) -> tuple[ChannelName, ...]:
        if not set(channels) & set(MODE_CHANNELS):
            raise ValueError(f"name at least one of {', '.join(MODE_CHANNELS)}")
        return channels


def clicks(rates_hz: NDArray, options: CountingOptions, rng: np.random.Generator) -> NDArray:
    """Counts in one bin for each rate of photons, without drawing every photon.

    Photons are Poissonian in the time that the counter is live. Each round spends some live
    time, and takes that and the dead time that it caused off what is left of the bin. The last
    round is not corrected so, which adds a few per cent to the variance if the counter is blind
    for a third of the time.
    """
    dead_s, lone = options.dead_time_s, 1 - options.afterpulsing
    left = np.ones(rates_hz.shape)
    counts = np.zeros(rates_hz.shape, np.int64)
    least = _LEAST_DEAD_TIMES * dead_s * options.rate_hz
    rounds = min(_MOST_ROUNDS, int(math.log(least, 1 - _ROUND_SHARE))) if dead_s else 0
    for share in [_ROUND_SHARE] * rounds + [1.0]:
        live = share * left.clip(min=0) / (1 + rates_hz * dead_s / lone)
        found = rng.poisson(rates_hz * live / options.rate_hz)
        if options.afterpulsing:
            found[found > 0] += rng.negative_binomial(found[found > 0], lone)
        counts += found
        left -= live + found * dead_s * options.rate_hz
    return counts


def count_photons(bench: Bench, options: CountingOptions, start_s: float, rows: int) -> NDArray:
    """Bins by channels. A `gain` fault changes a counter's efficiency."""
    counted = np.isin(options.channels, MODE_CHANNELS)
    ports = [MODE_CHANNELS.index(name) for name in options.channels if name in MODE_CHANNELS]
    others = [name for name in options.channels if name not in MODE_CHANNELS]
    samples, shares = np.empty((rows, len(counted))), np.empty((rows, len(MODE_CHANNELS)))
    times_s = start_s + np.arange(rows) / options.rate_hz
    step = math.ceil(_LONGEST_DRIFT_STEP_S * options.rate_hz)
    for first in range(0, rows, step):
        part = slice(first, first + step)
        shares[part] = bench.mode_powers(times_s[part])
        if others:
            volts = bench.sample(times_s[first], len(times_s[part]), options.rate_hz, others)
            samples[part, ~counted] = volts
    for fault in bench.faults("gain", time_s=start_s):
        if fault.channel in MODE_CHANNELS:
            shares[:, MODE_CHANNELS.index(fault.channel)] *= 1 + fault.size
    rates_hz = options.photon_rate_hz * shares[:, ports].clip(min=0) + options.dark_rate_hz
    samples[:, counted] = np.minimum(clicks(rates_hz, options, bench.photon_rng), LARGEST_COUNT)
    return samples


class SimulatedPhotonCounter(SimulatedDigitizer):
    Options = CountingOptions
    options: CountingOptions  # pyright: ignore[reportIncompatibleVariableOverride]
    model = "simulated photon counter"
    unit: SignalUnit = "counts"

    def __init__(self, options: CountingOptions, context: BenchContext) -> None:
        super().__init__(options, context)
        for name in set(self.channels) & set(MODE_CHANNELS):
            self.clip_v[name] = LARGEST_COUNT
            del self.gains[name]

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
