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
