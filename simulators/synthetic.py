"""Scans and scenes straight from the bench, with no threads or files: for studies and figures."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..config.bench import BenchSettings
from ..config.channels import CHANNELS, SOURCES, SourceNumber
from ..drivers.clock import Clock
from .bench.world import Bench, Truth

_RUN_UP_UM = 10.0
_SETTLE_S = 0.25


class SyntheticScan(NamedTuple):
    """One row per dwell. Source 0 is a dark, whose position is NaN."""

    channels: tuple[str, ...]
    time_s: NDArray
    source: NDArray
    position_um: NDArray
    readings: NDArray
    variance: NDArray
    samples: NDArray


class SyntheticScene(NamedTuple):
    samples: NDArray
    truth: Truth


class SyntheticRig:
    """Time passes with every move and dwell, so later scenes have drifted from the scan."""

    def __init__(
        self,
        settings: BenchSettings | None = None,
        channels: Sequence[str] = CHANNELS,
        rate_hz: float = 10_000.0,
    ) -> None:
        self.bench = Bench(settings, Clock(fast=True))
        self.channels = tuple(channels)
        self.rate_hz = rate_hz

    def wait(self, duration_s: float) -> None:
        self.bench.clock.sleep(duration_s)

    def scan(
        self,
        positions_um: Sequence[float] | NDArray = tuple(range(-150, 151, 5)),
        passes: int = 3,
        darks: int = 5,
        dwell_s: float = 1.0,
    ) -> SyntheticScan:
        """Each pass scans both sources in turn, with `darks` dark dwells before each."""
        rows = []
        for source in SOURCES * passes:
            visits = [(0, np.nan)] * darks + [(source, float(x)) for x in positions_um]
            for lit, position_um in visits:
                samples = self.shine({source: (position_um, 1.0)} if lit else {}, dwell_s).samples
                moments = samples.mean(axis=0), samples.var(axis=0, ddof=1), len(samples)
                rows.append((self.bench.clock.now_s(), lit, position_um, *moments))
        return SyntheticScan(self.channels, *map(np.array, zip(*rows, strict=True)))

    def single(
        self, source: SourceNumber, position_um: float, power: float = 1.0, duration_s: float = 0.1
    ) -> SyntheticScene:
        return self.shine({source: (position_um, power)}, duration_s)

    def pair(
        self,
        centroid_um: float,
        separation_um: float,
        q: float = 0.5,
        power: float = 1.0,
        duration_s: float = 0.1,
    ) -> SyntheticScene:
        """Source 1 has the share `q`, and is on the left unless the separation is negative."""
        first = (centroid_um - separation_um / 2, q * power)
        second = (centroid_um + separation_um / 2, (1 - q) * power)
        return self.shine({1: first, 2: second}, duration_s)

    def shine(
        self, lit: dict[SourceNumber, tuple[float, float]], duration_s: float
    ) -> SyntheticScene:
        """Samples with each lit source at its (position in µm, power), and the others blocked."""
        bench = self.bench
        for source in SOURCES:
            bench.set_shutter(source, source in lit)
        for source, (position_um, power) in lit.items():
            bench.set_transmission(source, power)
            stage = bench.stages[source]
            target_um = stage.mechanics.axis_at_um + position_um / stage.mechanics.beam_per_stage
            if target_um <= stage.encoder_um():
                bench.clock.sleep_until(stage.start_move(target_um - _RUN_UP_UM))
            bench.clock.sleep_until(stage.start_move(target_um))
        self.wait(_SETTLE_S)
        bench.detectors.restart()
        rows = round(duration_s * self.rate_hz)
        samples = bench.sample(bench.clock.now_s(), rows, self.rate_hz, self.channels)
        self.wait(duration_s)
        return SyntheticScene(samples, bench.truth())
