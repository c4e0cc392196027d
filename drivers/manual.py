"""Shutters and attenuators that a person works, each change confirmed on the photodiodes."""

from collections.abc import Callable, Mapping
from typing import Generic, TypeVar

from pydantic import Field

from ..config.base import Settings
from ..config.channels import MODE_CHANNELS, TOTAL_POWER_CHANNELS
from ..config.units import Volts
from .errors import DeviceNeedsAttention, check_transmission, not_connected
from .protocols import DriverContext, Identity

_TRIES = 3
_LASER_DRIFT = 0.01  # of the light that stays on, while the operator is at work


class ManualOptions(Settings):
    """Anything worked by hand."""

    least_change_v: Volts = Field(default=0.01, gt=0)
    """Blocking or unblocking the source must change the light by more than this."""


class ManualShutterOptions(ManualOptions):
    """A beam block."""

    dark_below_v: Volts = Field(default=0.05, gt=0)
    """With less light than this, offsets included, both sources are blocked."""


class ManualAttenuatorOptions(ManualOptions):
    """A filter wheel or a half-wave plate."""

    tolerance: float = Field(default=0.02, gt=0, lt=1)
    """How far the transmission may be from the one asked for."""


_Options = TypeVar("_Options", bound=ManualOptions)


class _ManualDevice(Generic[_Options]):
    needs_operator = True
    _MODEL: str

    def __init__(self, options: _Options, context: DriverContext) -> None:
        self._options, self._context = options, context
        self._source = f"source {context.source}" if context.source else "the source"
        self._watched = ""
        self._connected = False

    def connect(self) -> Identity:
        self._connected = True
        return Identity(self._MODEL)

    def close(self) -> None:
        self._connected = False

    def _require_connection(self) -> None:
        if not self._connected:
            raise not_connected(self._context.name)

    def _level_v(self) -> float:
        self._watched, level_v = _total_light(self._context.read_light())
        return level_v

    def _changed(self, before_v: float, level_v: float, brighter: bool) -> bool:
        rise_v, darker_v = (
            (level_v - before_v, before_v) if brighter else (before_v - level_v, level_v)
        )
        return rise_v > self._options.least_change_v + _LASER_DRIFT * abs(darker_v)

    def _insist(self, request: str, objection: Callable[[float], str | None]) -> float:
        """Ask until the photodiodes agree, and return the light then."""
        complaint = None
        for _ in range(_TRIES):
            self._context.ask_operator(f"{complaint} {request}" if complaint else request)
            level_v = self._level_v()
            if not (complaint := objection(level_v)):
                return level_v
        raise DeviceNeedsAttention(
            f"{self._context.name}: not confirmed after {_TRIES} tries. {complaint} Check that "
            f"the laser is on and that the right beam is being handled."
        )

    def _see_change(self, request: str, before_v: float, brighter: bool) -> float:
        def objection(level_v: float) -> str | None:
            if self._changed(before_v, level_v, brighter):
                return None
            return (
                f"The light did not {'rise' if brighter else 'fall'}: {self._watched} went from "
                f"{before_v:.3f} V to {level_v:.3f} V."
            )

        return self._insist(request, objection)


def _total_light(light: Mapping[str, float]) -> tuple[str, float]:
    for channel in TOTAL_POWER_CHANNELS:
        if channel in light:
            return channel, light[channel]
    return "the sum of the modes", sum(light.get(channel, 0.0) for channel in MODE_CHANNELS)


class ManualShutter(_ManualDevice[ManualShutterOptions]):
    Options = ManualShutterOptions
    _MODEL = "manual shutter"
    _open: bool | None = None

    def is_open(self) -> bool:
        """It counts as open until it has been seen to close."""
        self._require_connection()
        return self._open is not False

    def set_open(self, is_open: bool) -> None:
        self._require_connection()
        if is_open == self._open:
            return
        was_open, self._open = self._open, None
        if was_open is None:
            self._set_from_unknown(is_open)
        else:
            self._see_change(self._request(is_open), self._level_v(), is_open)
        self._open = is_open

    def _set_from_unknown(self, is_open: bool) -> None:
        before_v = self._level_v()
        self._context.ask_operator(self._request(is_open))
        level_v = self._level_v()
        if self._changed(before_v, level_v, is_open):
            return
        if not is_open and abs(level_v) < self._options.dark_below_v:
            return
        # Either it stood right already or nothing was done. Only a change can tell which.
        request = f"As a check, {self._request(not is_open).lower()}"
        level_v = self._see_change(request, level_v, not is_open)
        self._see_change(self._request(is_open), level_v, is_open)

    def _request(self, is_open: bool) -> str:
        return f"{'Unblock' if is_open else 'Block'} {self._source}."


class ManualAttenuator(_ManualDevice[ManualAttenuatorOptions]):
    """Starts at the brightness used for calibration. Its source must be shining when it is set.

    Only changes in the light are used, so neither offsets nor the other source matter.
    """

    Options = ManualAttenuatorOptions
    _MODEL = "manual attenuator"
    _asked_for: float | None = 1.0
    _measured = 1.0
    _full_v: float | None = None

    def set_transmission(self, transmission: float) -> None:
        self._require_connection()
        check_transmission(self._context.name, transmission)
        if transmission == self._asked_for:
            return
        was, self._asked_for = self._asked_for, None
        level_v = self._level_v()
        # What the modes receive depends on where the beam stands, so it cannot be remembered.
        if was is None or self._full_v is None or self._watched not in TOTAL_POWER_CHANNELS:
            if was != 1:
                self._context.ask_operator(
                    f"Unblock {self._source} and set it to the brightness used for calibration."
                )
                level_v = self._level_v()
            request = f"Block {self._source} for a moment, to measure its full brightness."
            rest_v = self._see_change(request, level_v, brighter=False)
            self._full_v, verb = level_v - rest_v, f"Unblock {self._source} and set it"
        else:
            rest_v, verb = level_v - self._measured * self._full_v, f"Set {self._source}"
        self._measured = self._adjust(verb, transmission, rest_v, self._full_v)
        self._asked_for = transmission

    def _adjust(self, verb: str, transmission: float, rest_v: float, full_v: float) -> float:
        def objection(level_v: float) -> str | None:
            found = (level_v - rest_v) / full_v
            near = abs(found - transmission) <= self._options.tolerance
            return None if near else f"It is at {100 * found:.1f} %."

        request = (
            f"{verb} to {100 * transmission:.3g} % of the brightness used for calibration: "
            f"{self._watched} should read {rest_v + transmission * full_v:.3f} V."
        )
        return (self._insist(request, objection) - rest_v) / full_v
