"""What Thorlabs' K-Cubes have in common, and the two simple ones: KSC101 and KPA101."""

import abc
import time
from typing import ClassVar

from ...config.channels import SourceNumber
from ...drivers.links import EMULATOR_MARK
from ...drivers.thorlabs import apt
from ...drivers.thorlabs.apt import CHANNEL, Bit, Frame, Message
from ..bench.world import Bench
from .faults import LINK_FAULTS
from .server import SerialEmulator

_STREAM_PERIOD_S = 0.1
_FRAMES_PER_KEEP_ALIVE = 50
_KSC101_SERIALS_FROM, _KPA101_SERIAL = 68_000_000, 69_000_001
# What a real KDC101 sent: its type and firmware; then its hardware, state and channels.
_FIRMWARE, _HARDWARE = (16, 11, 2, 2, 0), (3, 0, 1)


class CubeEmulator(SerialEmulator):
    keep_alive: ClassVar[Message] = Message.KEEP_ALIVE

    def __init__(self, serial: int) -> None:
        super().__init__()
        self.serial = serial
        self.streaming = False
        self.needs_keep_alive = True
        """Some cubes stop sending status after 50 frames with no keep-alive; others never do."""
        self._enabled = True
        self._unacknowledged = 0
        self._next_status_s = 0.0
        self._forget_input()

    @abc.abstractmethod
    def _obey(self, frame: Frame) -> None:
        """Unknown messages get no answer."""

    def _status(self) -> Frame | None:
        """What the status stream carries."""

    def _forget_input(self) -> None:
        self._parser = apt.FrameParser(destination=apt.CUBE, source=apt.HOST)

    def _reply(self, frame: Frame) -> None:
        self._send(frame.encode(destination=apt.HOST, source=apt.CUBE))

    def _report(self, frame: Frame | None) -> None:
        """Send one of the frames that the keep-alive pays for."""
        if self.needs_keep_alive and self._unacknowledged >= _FRAMES_PER_KEEP_ALIVE:
            return
        if frame is not None:
            self._unacknowledged += 1
            self._reply(frame)

    def _tick(self) -> None:
        if self.streaming and time.monotonic() >= self._next_status_s:
            self._next_status_s = time.monotonic() + _STREAM_PERIOD_S
            self._report(self._status())

    def _receive(self, data: bytes) -> None:
        for frame in self._parser.feed(data):
            match frame.id:
                case Message.ASK_INFO:
                    self._reply(Frame(Message.INFO, payload=self._info()))
                case Message.START_STREAM | Message.STOP_STREAM:
                    self.streaming = frame.id == Message.START_STREAM
                case self.keep_alive:
                    self._unacknowledged = 0
                case Message.SET_ENABLED:
                    self._enabled = frame.param2 == apt.ON
                case Message.ASK_ENABLED:
                    self._reply(
                        Frame(Message.ENABLED, CHANNEL, apt.ON if self._enabled else apt.OFF)
                    )
                case _:
                    self._obey(frame)

    def _info(self) -> bytes:
        notes = f"{self.model} {EMULATOR_MARK}".encode()
        return apt.INFO.pack(self.serial, self.model.encode(), *_FIRMWARE, notes, *_HARDWARE)


class Ksc101Emulator(CubeEmulator):
    model = "KSC101"

    def __init__(self, bench: Bench, source: SourceNumber) -> None:
        super().__init__(_KSC101_SERIALS_FROM + source)
        self._bench = bench
        self._source: SourceNumber = source
        self.mode = apt.MANUAL_SHUTTER_MODE
        self.key_turned = True

    def _obey(self, frame: Frame) -> None:
        is_open = self._bench.shutter_is_open(self._source)
        match frame.id:
            case Message.SET_SHUTTER_MODE:
                self.mode = frame.param2
            case Message.ASK_SHUTTER_MODE:
                self._reply(Frame(Message.SHUTTER_MODE, CHANNEL, self.mode))
            case Message.SET_SHUTTER:
                may_open = self.key_turned and self.mode == apt.MANUAL_SHUTTER_MODE
                self._bench.set_shutter(self._source, may_open and frame.param2 == apt.ON)
            case Message.ASK_SHUTTER:
                # A real unit says 0 for closed, where the manual says 2.
                self._reply(Frame(Message.SHUTTER, CHANNEL, int(is_open)))
            case Message.ASK_BITS:
                bits = is_open * Bit.SHUTTER_OPEN | self._enabled * Bit.ENABLED
                self._reply(Frame(Message.BITS, payload=apt.BITS.pack(CHANNEL, bits)))


class Kpa101Emulator(CubeEmulator):
    model = "KPA101"
    keep_alive = Message.QUADRANT_KEEP_ALIVE
    fault_kinds = (*LINK_FAULTS, "over_range")

    def __init__(self, bench: Bench) -> None:
        super().__init__(_KPA101_SERIAL)
        self._bench = bench
        self.mode = 1

    def _obey(self, frame: Frame) -> None:
        match frame.id, frame.param1:
            case Message.ASK_QUADRANT, apt.READINGS_SUB_ID:
                self._reply(Frame(Message.QUADRANT, payload=self._readings()))
            case Message.ASK_QUADRANT, apt.MODE_SUB_ID:
                mode = apt.QUADRANT_MODE.pack(apt.MODE_SUB_ID, self.mode)
                self._reply(Frame(Message.QUADRANT, payload=mode))
            case Message.SET_QUADRANT, _ if len(frame.payload) == apt.QUADRANT_MODE.size:
                sub_id, mode = apt.QUADRANT_MODE.unpack(frame.payload)
                self.mode = mode if sub_id == apt.MODE_SUB_ID else self.mode
            case Message.ASK_QUADRANT_STATUS, _:
                self._reply(self._status())

    def _status(self) -> Frame:
        mode_bits = {2: 2, 3: 4}.get(self.mode, 1).to_bytes(4, "little")
        return Frame(Message.QUADRANT_STATUS, payload=self._readings()[2:] + mode_bits)

    def _readings(self) -> bytes:
        *differences, total = (v / apt.QUADRANT_RANGE_V for v in self._bench.quadrant_v())
        x, y = (round(apt.DIFFERENCE_FULL_SCALE * min(max(d, -1), 1)) for d in differences)
        total = 1 if self.faults.active("over_range") else min(max(total, 0), 1)
        return apt.QUADRANT_READINGS.pack(
            apt.READINGS_SUB_ID, x, y, round(apt.SUM_FULL_SCALE * total), 0, 0
        )
