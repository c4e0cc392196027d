"""What spadelab asks of a device.

A driver is a class with an `Options` model, built as `Driver(options, context)`. Building it
contacts nothing, so a config can be checked with the rig switched off.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from ..config.channels import SignalUnit, SourceNumber
from .clock import Clock
from .errors import DeviceNeedsAttention

LARGEST_COUNT = 2.0**24  # in one sample: recordings keep no larger whole numbers


@dataclass(frozen=True)
class Identity:
    """What a device says about itself; stored with every recording."""

    model: str
    serial: str = ""
    firmware: str = ""
    simulated: bool = False
    details: Mapping[str, str | float] = field(default_factory=dict)

    def __str__(self) -> str:
        serial = self.serial and f"serial {self.serial}"
        firmware = self.firmware and f"firmware {self.firmware}"
        marked = "simulated" if self.simulated and "simulated" not in self.model else ""
        warning = str(self.details.get("warning", ""))
        return ", ".join(filter(None, (self.model, serial, firmware, marked, warning)))


def _nobody_to_ask(request: str) -> None:
    raise DeviceNeedsAttention(f"nobody is there to answer: {request}")


def _no_light_reading() -> Mapping[str, float]:
    raise DeviceNeedsAttention("the photodiodes are not being read")


@dataclass(frozen=True)
class DriverContext:
    """What the rig lends to a driver."""

    name: str
    """The device's place in the rig, such as 'stage 1', for messages."""
    clock: Clock = field(default_factory=Clock)
    source: SourceNumber | None = None
    ask_operator: Callable[[str], None] = _nobody_to_ask
    """Shows a request and blocks until the operator confirms it."""
    read_light: Callable[[], Mapping[str, float]] = _no_light_reading
    """Each digitizer channel's mean over the next 0.1 s, offsets included."""


@runtime_checkable
class Device(Protocol):
    """Two attributes are optional: `address`, which keeps a second spadelab off the device, and
    `needs_operator`, which keeps the device out of unattended runs."""

    def connect(self) -> Identity:
        """Contact the device, moving nothing. May be called again after `close`."""
        ...

    def close(self) -> None:
        """Let go of the device. Safe at any time, and more than once."""
        ...


def needs_operator(device: Device) -> bool:
    return getattr(device, "needs_operator", False)


@runtime_checkable
class Stage(Device, Protocol):
    """Positions are the stage's own, not the beam's."""

    @property
    def travel_um(self) -> tuple[float, float]:
        """The soft limits; known before `connect`."""
        ...

    def move_duration_s(self, distance_um: float) -> float:
        """How long a move should take; known before `connect`."""
        ...

    def is_homed(self) -> bool: ...

    def home(self) -> None:
        """Block until homed."""
        ...

    def position_um(self) -> float: ...

    def move_to(self, position_um: float) -> None:
        """Block until there. Refuses when not homed or beyond the soft limits."""
        ...

    def stop(self) -> None:
        """Halt, from any thread; a blocked `move_to` or `home` raises `MoveStopped`."""
        ...


@runtime_checkable
class Digitizer(Device, Protocol):
    """Samples all its channels on one hardware clock. Calls to it never overlap."""

    @property
    def channels(self) -> tuple[str, ...]: ...

    @property
    def unit(self) -> SignalUnit:
        """Of the sorter's ports: volts, or photons counted per sample. The rest are in volts."""
        ...

    @property
    def rate_hz(self) -> float:
        """The rate asked for until `connect`, the device's true rate after it."""
        ...

    @property
    def clip_v(self) -> Mapping[str, float]:
        """Per channel, the magnitude from which a sample counts as clipped."""
        ...

    @property
    def gains(self) -> Mapping[str, float]:
        """Each amplifier's setting. It scales nothing: it ties a calibration to these knobs."""
        ...

    def start(self) -> None: ...

    def read(self, rows: int) -> NDArray[np.floating]:
        """Block for exactly `rows` samples, as a new array of rows by channels."""
        ...

    def backlog(self) -> int:
        """Rows taken but not yet read."""
        ...

    def stop(self) -> None: ...


@runtime_checkable
class Shutter(Device, Protocol):
    def set_open(self, is_open: bool) -> None:
        """Block until the blade has moved. Closing may come from any thread."""
        ...

    def is_open(self) -> bool | None:
        """None if the device cannot tell until it has been set."""
        ...


@runtime_checkable
class Attenuator(Device, Protocol):
    def set_transmission(self, transmission: float) -> None:
        """Pass this share, from 0 to 1, of the brightness used for calibration."""
        ...


class QuadrantReading(NamedTuple):
    x_v: float
    y_v: float
    sum_v: float


@runtime_checkable
class QuadrantDetector(Device, Protocol):
    def read(self) -> QuadrantReading: ...


@runtime_checkable
class PowerMeter(Device, Protocol):
    def read_w(self) -> float: ...
