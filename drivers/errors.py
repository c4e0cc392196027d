"""How a device fails. Each message says what happened and what to do about it."""

from ..config.errors import SpadelabError


class DeviceError(SpadelabError):
    """A fault that reconnecting may cure: silence, garbage, a pulled cable."""


class DeviceNeedsAttention(DeviceError):
    """A fault that a person must look at, so it is never retried: a limit switch, a wrong model."""


class MoveStopped(DeviceNeedsAttention):
    """`stop()` ended a move before it arrived."""


class SamplesLost(DeviceError):
    """The digitizer overran its buffer. `stop()` and `start()` resume it, after a gap."""


class OverRange(DeviceError):
    """One slow reading is unusable; the next may be fine."""


def not_connected(name: str) -> DeviceError:
    return DeviceError(f"{name}: not connected")


def not_homed(name: str) -> DeviceNeedsAttention:
    return DeviceNeedsAttention(
        f"{name}: not homed. Make sure that its whole travel is clear, then home it."
    )


def check_position(name: str, position_um: float, travel_um: tuple[float, float]) -> None:
    low_um, high_um = travel_um
    if not low_um <= position_um <= high_um:
        raise DeviceNeedsAttention(
            f"{name}: {position_um:g} um is beyond the soft limits, {low_um:g} to {high_um:g} um."
        )


def check_transmission(name: str, transmission: float) -> None:
    if not 0 <= transmission <= 1:
        raise DeviceNeedsAttention(f"{name}: {transmission:g} is not between 0 and 1")
