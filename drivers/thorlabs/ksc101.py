"""The Thorlabs KSC101 shutter cube."""

import time

from ..errors import DeviceNeedsAttention
from ..links import POLL_S
from ..protocols import DriverContext, Identity
from ..switched_shutter import ShutterOptions, SwitchedShutter
from . import apt
from .apt import CHANNEL, Bit, Frame, Message
from .apt_link import AptLink, CubeOptions


class Ksc101Options(CubeOptions, ShutterOptions):
    """A KSC101."""


class Ksc101(SwitchedShutter):
    """The cube reports its drive, not the blade: only the photodiodes can show darkness."""

    Options = Ksc101Options

    def __init__(self, options: Ksc101Options, context: DriverContext) -> None:
        self._options, self._name = options, context.name
        self.address = options.address
        self._link = AptLink(context.name, options, Message.KEEP_ALIVE)
        super().__init__(options, self._link.close)

    def connect(self) -> Identity:
        return self._link.open("KSC101")

    def is_open(self) -> bool:
        reply = self._link.ask(Frame(Message.ASK_BITS, CHANNEL), Message.BITS)
        return bool(apt.BITS.unpack(reply.payload)[1] & Bit.SHUTTER_OPEN)

    def _switch(self, is_open: bool) -> None:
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
            time.sleep(POLL_S)
