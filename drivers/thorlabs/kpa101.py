"""The Thorlabs KPA101 quadrant detector cube."""

import dataclasses
import struct

from ..errors import OverRange
from ..links import on_error
from ..protocols import DriverContext, Identity, QuadrantReading
from . import apt
from .apt import Frame, Message
from .apt_link import AptLink, CubeOptions

_MODES = {1: "monitor", 2: "open loop", 3: "closed loop", 4: "automatic"}


class Kpa101:
    """Only reads. Changing the cube's mode could move a mirror that it steers."""

    Options = CubeOptions

    def __init__(self, options: CubeOptions, context: DriverContext) -> None:
        self._name, self.address = context.name, options.address
        self._link = AptLink(context.name, options, Message.QUADRANT_KEEP_ALIVE)

    def connect(self) -> Identity:
        identity = self._link.open("KPA101")
        with on_error(self._link.close):
            (mode,) = self._ask(apt.MODE_SUB_ID, apt.QUADRANT_MODE)
        return dataclasses.replace(identity, details={"mode": _MODES.get(mode, str(mode))})

    def close(self) -> None:
        self._link.close()

    def read(self) -> QuadrantReading:
        x, y, total, _, _ = self._ask(apt.READINGS_SUB_ID, apt.QUADRANT_READINGS)
        if max(abs(x), abs(y)) >= apt.DIFFERENCE_FULL_SCALE or total == apt.SUM_FULL_SCALE:
            raise OverRange(f"{self._name}: over range. Put less light on the detector.")
        step_v = apt.QUADRANT_RANGE_V / apt.DIFFERENCE_FULL_SCALE
        sum_v = total * apt.QUADRANT_RANGE_V / apt.SUM_FULL_SCALE
        return QuadrantReading(x * step_v, y * step_v, sum_v)

    def _ask(self, sub_id: int, layout: struct.Struct) -> tuple[int, ...]:
        def fits(frame: Frame) -> bool:
            return len(frame.payload) == layout.size and layout.unpack(frame.payload)[0] == sub_id

        reply = self._link.ask(Frame(Message.ASK_QUADRANT, sub_id), Message.QUADRANT, fits)
        return layout.unpack(reply.payload)[1:]
