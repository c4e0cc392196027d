"""The Thorlabs KSC101 shutter cube."""

import contextlib
import threading
import time

from pydantic import Field

from ...config.units import Seconds
from ..errors import DeviceError, DeviceNeedsAttention
from ..protocols import DriverContext, Identity
from . import apt
from .apt import CHANNEL, Bit, Frame, Message
from .apt_link import AptLink, CubeOptions

_POLL_S = 0.01


class Ksc101Options(CubeOptions):
    """A KSC101."""

    blade_time_s: Seconds = Field(default=0.03, ge=0, le=10)
    """How long the blade takes to move."""


class Ksc101:
    """The cube reports its drive, not the blade: only the photodiodes can show darkness."""

    Options = Ksc101Options

    def __init__(self, options: Ksc101Options, context: DriverContext) -> None:
        self._options, self._name = options, context.name
        self.address = options.address
        self._link = AptLink(context.name, options, Message.KEEP_ALIVE)
        self._switching = threading.Lock()
        self._opened_by_us = False

    def connect(self) -> Identity:
        return self._link.open("KSC101")

    def close(self) -> None:
        if self._opened_by_us:
            with contextlib.suppress(DeviceError):
                self.set_open(False)
        self._link.close()

    def is_open(self) -> bool:
        reply = self._link.ask(Frame(Message.ASK_BITS, CHANNEL), Message.BITS)
        return bool(apt.BITS.unpack(reply.payload)[1] & Bit.SHUTTER_OPEN)

    def set_open(self, is_open: bool) -> None:
        with self._switching:
            self._opened_by_us |= is_open
            # In any other mode the cube would go on to switch the shutter by itself.
            self._link.send(Frame(Message.SET_SHUTTER_MODE, CHANNEL, apt.MANUAL_SHUTTER_MODE))
            if is_open:
                self._link.send(Frame(Message.SET_ENABLED, CHANNEL, apt.ON))
            self._link.send(Frame(Message.SET_SHUTTER, CHANNEL, apt.ON if is_open else apt.OFF))
            deadline_s = time.monotonic() + self._options.timeout_s
            while self.is_open() != is_open:
                if time.monotonic() > deadline_s:
                    raise DeviceNeedsAttention(
                        f"{self._name}: did not {'open' if is_open else 'close'}. Check the "
                        "cube's key switch, its interlock plug and the shutter's cable."
                    )
                time.sleep(_POLL_S)
            self._opened_by_us = is_open
            time.sleep(self._options.blade_time_s)
