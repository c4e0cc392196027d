"""In-process devices on the simulated bench, one for each protocol."""

import threading
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray
from pydantic import Field, field_validator

from ..config.base import Settings
from ..config.channels import CHANNELS, ChannelName, SignalUnit, SourceNumber
from ..config.units import Hertz, Seconds
from ..drivers.errors import (
    DeviceError,
    DeviceNeedsAttention,
    MoveStopped,
    SamplesLost,
    check_position,
    check_transmission,
    not_connected,
    not_homed,
)
from ..drivers.protocols import DriverContext, Identity, QuadrantReading
from .bench.world import Bench

_POLL_S = 0.05  # how soon a moving stage notices a fault
_BLADE_TIME_S = 0.01
_CLIP_SHARE = 0.999  # of the converter's range


@dataclass(frozen=True, kw_only=True)
class BenchContext(DriverContext):
    """The context that a `SimulatedDevice` is built with."""

    bench: Bench


class SimulatedDevice:
    Options: type[Settings] = Settings
    model = "simulated device"
    simulated = True

    def __init__(self, options: Any, context: BenchContext) -> None:
        self.options = options
        self.name = context.name
        self.source: SourceNumber = context.source or 1
        self.bench = context.bench
        self.clock = context.bench.clock
        self._connected = False

    def connect(self) -> Identity:
        self._check_cable()
        self._connected = True
        return Identity(self.model, simulated=True)

    def close(self) -> None:
        self._connected = False

    def _check_cable(self) -> None:
        """Raises while a fault has cut this device off."""

    def _check_link(self) -> None:
        self._check_cable()
        if not self._connected:
            raise not_connected(self.name)


class SimulatedStage(SimulatedDevice):
    model = "simulated stage"

    def __init__(self, options: Settings, context: BenchContext) -> None:
        super().__init__(options, context)
        self._stage = self.bench.stages[self.source]
        self.travel_um = self._stage.mechanics.travel_um
        self._stopped = threading.Event()

    def move_duration_s(self, distance_um: float) -> float:
        return self._stage.profile.duration_s(distance_um)

    def is_homed(self) -> bool:
        self._check_link()
        return self._stage.homed

    def home(self) -> None:
        self._check_link()
        self._stage.homed = False
        self._travel_to(self.travel_um[0])
        self._stage.homed = True

    def position_um(self) -> float:
        self._check_link()
        return self._stage.encoder_um()

    def move_to(self, position_um: float) -> None:
        if not self.is_homed():
            raise not_homed(self.name)
        check_position(self.name, position_um, self.travel_um)
        self._travel_to(position_um)

    def stop(self) -> None:
        self._stopped.set()
        self._stage.stop()

    def _travel_to(self, position_um: float) -> None:
        self._stopped.clear()
        arrival_s = self._stage.start_move(position_um)
        while self.clock.now_s() < arrival_s and not self._stopped.is_set():
            self.clock.sleep_until(min(arrival_s, self.clock.now_s() + _POLL_S))
            self._check_cable()
            if self.bench.faults("limit_switch", self.source):
                self._stage.stop()
                raise DeviceNeedsAttention(
                    f"{self.name}: ran into a limit switch; clear the obstacle and home it"
                )
        if self._stopped.is_set():
            self._stage.stop()
            raise MoveStopped(f"{self.name}: stopped before it arrived")

    def _check_cable(self) -> None:
        if self.bench.faults("stage_disconnect", self.source):
            raise DeviceError(f"{self.name}: no reply; check its cable and power")


class SamplingOptions(Settings):
    """A simulated digitizer."""

    rate_hz: Hertz = Field(default=10_000.0, ge=100, le=2e6)
    """Samples per second on each channel."""
    channels: tuple[ChannelName, ...] = Field(default=CHANNELS, min_length=1)
    """The signals wired to it."""
    buffer_s: Seconds = Field(default=10.0, gt=0)
    """Samples left unread for longer are lost."""

    @field_validator("channels")
    @classmethod
    def _once_each(cls, channels: tuple[ChannelName, ...]) -> tuple[ChannelName, ...]:
        if len(set(channels)) < len(channels):
            raise ValueError("a channel is named twice")
        return channels


class SimulatedDigitizer(SimulatedDevice):
    Options = SamplingOptions
    options: SamplingOptions
    model = "simulated digitizer"
    unit: SignalUnit = "V"
    _next_sample_s: float | None = None

    def __init__(self, options: SamplingOptions, context: BenchContext) -> None:
        super().__init__(options, context)
        self.channels, self.rate_hz = options.channels, options.rate_hz
        detectors = self.bench.detectors
        self.clip_v = dict.fromkeys(self.channels, _CLIP_SHARE * detectors.settings.range_v)
        self.gains = {name: detectors.gains[name] for name in self.channels}

    def start(self) -> None:
        self._check_link()
        self.bench.detectors.restart()
        self._next_sample_s = self.clock.now_s()

    def read(self, rows: int) -> NDArray:
        start_s = self._started_s()
        if self.backlog() > self.options.buffer_s * self.rate_hz:
            raise SamplesLost(f"{self.name}: its buffer overflowed")
        self.clock.sleep_until(start_s + rows / self.rate_hz)
        self._check_link()
        if self.bench.faults("overflow"):
            self.bench.clear_faults("overflow")
            raise SamplesLost(f"{self.name}: its buffer overflowed")
        self._next_sample_s = start_s + rows / self.rate_hz
        return self._sample(start_s, rows)

    def backlog(self) -> int:
        return max(0, int((self.clock.now_s() - self._started_s()) * self.rate_hz))

    def stop(self) -> None:
        self._next_sample_s = None

    def _sample(self, start_s: float, rows: int) -> NDArray:
        return self.bench.sample(start_s, rows, self.rate_hz, self.channels)

    def _started_s(self) -> float:
        if self._next_sample_s is None:
            raise DeviceError(f"{self.name}: not started")
        return self._next_sample_s

    def _check_cable(self) -> None:
        if self.bench.faults("digitizer_disconnect"):
            raise DeviceError(f"{self.name}: the device is gone; check its cable")


class SimulatedShutter(SimulatedDevice):
    model = "simulated shutter"

    def set_open(self, is_open: bool) -> None:
        self._check_link()
        self.bench.set_shutter(self.source, is_open)
        # Closing may come from any thread, and must not wait for fast time to move on.
        if is_open:
            self.clock.sleep(_BLADE_TIME_S)

    def is_open(self) -> bool:
        self._check_link()
        return self.bench.shutter_is_open(self.source)


class SimulatedAttenuator(SimulatedDevice):
    model = "simulated attenuator"

    def set_transmission(self, transmission: float) -> None:
        self._check_link()
        check_transmission(self.name, transmission)
        self.bench.set_transmission(self.source, transmission)


class SimulatedQuadrant(SimulatedDevice):
    model = "simulated quadrant reader"

    def read(self) -> QuadrantReading:
        self._check_link()
        return QuadrantReading(*self.bench.quadrant_v())


class SimulatedPowerMeter(SimulatedDevice):
    model = "simulated power meter"

    def read_w(self) -> float:
        self._check_link()
        return self.bench.power_w()
