"""Feeds the stream to the mathematics of the Align view, on a thread of its own."""

import math
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from ...acquisition import events
from ...analysis.alignment import advice as alignment
from ...analysis.alignment.stability import AllanDeviation, noise_spectrum
from ...config.channels import FUNDAMENTAL, SOURCES

_BLOCKS_PER_READING = 2
_READINGS_PER_DARK = 10
_READINGS_OF_PEAK_HOLD = 10
_READINGS_AFTER_A_CHANGE = 3
_SPECTRUM_BLOCKS = 40
_SPECTRUM_ROWS = 20_000
# How far a dark level may be from the one assumed, with and without a measurement of it.
_DARK_DOUBT_V = {True: 1e-4, False: 4e-3}


@dataclass(frozen=True)
class Readout:
    mean: dict[str, float] = field(default_factory=dict)
    headroom: dict[str, float] = field(default_factory=dict)
    ratios: dict[str, float] = field(default_factory=dict)
    best: dict[str, float] = field(default_factory=dict)
    spot: tuple[float, float] | None = None
    has_darks: bool = False


class AlignmentMeter:
    """`readout` is replaced ten times a second, and may be read from any thread.

    Darks are taken by themselves whenever both shutters are closed; until then, the calibration's
    stand in.
    """

    def __init__(self) -> None:
        self.readout = Readout()
        self.start_again = False
        """Set to forget the best ratios and the Allan deviation."""
        self._signals: events.Connected | None = None
        self._blocks: deque[np.ndarray] = deque(maxlen=_SPECTRUM_BLOCKS)
        self._block_count = self._steady_readings = 0
        self._peaks: deque[np.ndarray] = deque(maxlen=_READINGS_OF_PEAK_HOLD)
        self._dark_readings: deque[dict[str, float]] = deque(maxlen=_READINGS_PER_DARK)
        self._dark: dict[str, float] = {}
        self._calibration: events.CalibrationChanged | None = None
        self._slow: dict[str, float] = {}
        self._open: dict[str, bool] = {}
        self._moving = False
        self._best: dict[tuple[bool | None, ...], dict[str, float]] = {}
        self._allan: tuple[tuple[str, ...], AllanDeviation, float] | None = None

    def take(self, event: events.Event) -> None:
        match event:
            case events.Block():
                self._blocks.append(event.values)
                self._block_count += 1
                if self._block_count % _BLOCKS_PER_READING == 0:
                    self._read()
            case events.SlowReading():
                self._slow |= event.values
            case events.Connected():
                self._signals = event
            case events.Mark():
                self._moving = event.kind in ("moving", "settling")
            case events.DeviceChanged(state={"open": is_open}):
                if self._open.get(event.device) != is_open:
                    self._open[event.device], self._steady_readings = is_open, 0
            case events.DeviceChanged(state={"transmission": _}):
                self._steady_readings = 0
            case events.ScanPoint(source=0, carried=False):
                self._take_dark(event.mean)
            case events.CalibrationChanged():
                self._calibration = event
            case events.Gap():
                self._steady_readings = self._block_count = 0

    def spectrum(self, channel: str) -> tuple[np.ndarray, np.ndarray] | None:
        """Of the latest unbroken samples. For a worker thread."""
        signals, steady = self._signals, self._steady_readings * _BLOCKS_PER_READING
        if signals is None or channel not in signals.channels or not steady:
            return None
        column = signals.channels.index(channel)
        series = np.concatenate([block[:, column] for block in self._blocks.copy()][-steady:])
        return noise_spectrum(series[-_SPECTRUM_ROWS:], signals.rate_hz)

    def allan(self) -> tuple[np.ndarray, dict[str, np.ndarray]] | None:
        """Of HG00 over its first value, and of each ratio, since the light last changed."""
        if (allan := self._allan) is None:
            return None
        times_s, deviations = allan[1].curve()
        return times_s, dict(zip(allan[0], deviations.T, strict=True))

    def _read(self) -> None:
        signals = self._signals
        assert signals is not None
        latest = [self._blocks[-index].T for index in range(_BLOCKS_PER_READING, 0, -1)]
        series = np.ascontiguousarray(np.concatenate(latest, axis=1), dtype=float)
        mean = dict(zip(signals.channels, series.mean(axis=1).tolist(), strict=True)) | self._slow
        self._peaks.append(np.abs(series).max(axis=1))
        peaks = dict(zip(signals.channels, np.max(self._peaks, axis=0).tolist(), strict=True))

        self._steady_readings = 0 if self._moving else self._steady_readings + 1
        steady = self._steady_readings > _READINGS_AFTER_A_CHANGE
        shutters = tuple(self._open.get(f"shutter {source}") for source in SOURCES)
        if steady and shutters == (False, False):
            self._take_dark(mean)
        else:
            self._dark_readings.clear()
        known = self._calibration and self._calibration.calibration
        if not self._dark and known and known.has_darks:
            self._take_dark(dict(zip(known.channels, known.offsets.tolist(), strict=True)))

        doubt = dark_doubt = _DARK_DOUBT_V[bool(self._dark)]
        if signals.unit == "counts":
            doubt = math.sqrt(max(mean.get(FUNDAMENTAL, 0.0), 0.0) / series.shape[1])
        ratios = alignment.mode_ratios(mean, self._dark, signals.gains, doubt)
        if self.start_again:
            self.start_again, self._best, self._allan = False, {}, None
        best = self._best.setdefault(shutters, {})
        if steady and ratios:
            best |= {name: min(ratio, best.get(name, ratio)) for name, ratio in ratios.items()}
            self._follow(
                mean[FUNDAMENTAL] - self._dark.get(FUNDAMENTAL, 0.0), ratios, series.shape[1]
            )
        else:
            self._allan = None
        self.readout = Readout(
            mean=mean,
            headroom={
                name: alignment.headroom(peaks[name], clip) for name, clip in signals.clip_v.items()
            },
            ratios=ratios,
            best=dict(best),
            spot=alignment.quadrant_spot(mean, self._dark, dark_doubt),
            has_darks=bool(self._dark),
        )

    def _take_dark(self, mean: dict[str, float]) -> None:
        if not self._dark:
            self.start_again = True  # ratios without darks cannot be compared with these
        self._dark_readings.append(mean)
        self._dark = {
            name: float(np.mean([each[name] for each in self._dark_readings if name in each]))
            for name in mean
        }

    def _follow(self, light: float, ratios: dict[str, float], rows: int) -> None:
        assert self._signals is not None
        names = (FUNDAMENTAL, *ratios)
        if self._allan is None or self._allan[0] != names:
            self._allan = names, AllanDeviation(len(names), rows / self._signals.rate_hz), light
        _, allan, first_light = self._allan
        allan.add([light / first_light, *ratios.values()])
