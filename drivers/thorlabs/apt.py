"""Thorlabs' APT protocol as bytes: frames, message ids and payload layouts. No port is opened."""

import enum
import struct
from typing import NamedTuple, Self

from ..motion import UM_PER_MM

HOST = 0x01
CUBE = 0x50
CHANNEL = 1
ON, OFF = 1, 2

_HEADER = struct.Struct("<HBBBB")
_HAS_PAYLOAD = 0x80
_LONGEST_PAYLOAD = 255
# Captured cubes answer from CUBE to HOST. Other clients also expect these: no address at all,
# a rack, or its first bay.
_OTHER_REPLY_ROUTES = {(to, by) for to in (HOST, 0x00) for by in (CUBE, 0x00, 0x11, 0x21)}
_SERVO_PERIOD_S = 2048 / 6e6
_FIXED_POINT = 2**16  # speeds and accelerations have 16 bits of fraction
Z8_COUNTS_PER_MM = 34554.96  # 512 counts a turn, geared down 67.49 times


class Message(enum.IntEnum):
    ASK_INFO = 0x0005
    INFO = 0x0006
    START_STREAM = 0x0011
    STOP_STREAM = 0x0012
    FAULT = 0x0080
    FAULT_TEXT = 0x0081
    SET_ENABLED = 0x0210
    ASK_ENABLED = 0x0211
    ENABLED = 0x0212
    ASK_POSITION = 0x0411
    POSITION = 0x0412
    SET_VELOCITY = 0x0413
    ASK_VELOCITY = 0x0414
    VELOCITY = 0x0415
    ASK_BITS = 0x0429
    BITS = 0x042A
    SET_BACKLASH = 0x043A
    ASK_BACKLASH = 0x043B
    BACKLASH = 0x043C
    SET_HOMING = 0x0440
    ASK_HOMING = 0x0441
    HOMING = 0x0442
    HOME = 0x0443
    HOMED = 0x0444
    MOVE_BY = 0x0448
    MOVE_TO = 0x0453
    MOVED = 0x0464
    STOP = 0x0465
    STOPPED = 0x0466
    MUTE_MOVE_ENDS = 0x046B
    RESUME_MOVE_ENDS = 0x046C
    ASK_STATUS = 0x0490
    STATUS = 0x0491
    KEEP_ALIVE = 0x0492
    SET_SHUTTER_MODE = 0x04C0
    ASK_SHUTTER_MODE = 0x04C1
    SHUTTER_MODE = 0x04C2
    SET_SHUTTER = 0x04CB
    ASK_SHUTTER = 0x04CC
    SHUTTER = 0x04CD
    SET_QUADRANT = 0x0870
    ASK_QUADRANT = 0x0871
    QUADRANT = 0x0872
    ASK_QUADRANT_STATUS = 0x0880
    QUADRANT_STATUS = 0x0881
    QUADRANT_KEEP_ALIVE = 0x0882


class Bit(enum.IntFlag):
    """Status bits. Sources disagree on which bit of a pair is forwards, so pairs are one flag."""

    SHUTTER_OPEN = 0x1
    LIMIT_SWITCH = 0x3
    SOFT_LIMIT = 0xC
    MOVING = 0x30
    JOGGING = 0xC0
    MOTOR_CONNECTED = 0x100
    HOMING = 0x200
    HOMED = 0x400
    POSITION_ERROR = 0x4000
    OVERHEATING = 0x20000
    SUPPLY_FAULT = 0x40000
    DIGITAL_INPUT = 0x100000
    ENCODER_FAULT = 0x2000000
    OVERCURRENT = 0x4000000
    POWER_GOOD = 0x10000000
    ACTIVE = 0x20000000
    GENERAL_ERROR = 0x40000000
    ENABLED = 0x80000000


INFO = struct.Struct("<i8sH4B48s12xHHH")
COUNTS = struct.Struct("<Hi")
BITS = struct.Struct("<HI")
STATUS = struct.Struct("<HihhI")
VELOCITY = struct.Struct("<Hiii")  # channel, least speed, acceleration, top speed
HOMING = struct.Struct("<HHHii")  # channel, direction, switch, speed, offset
FAULT_TEXT = struct.Struct("<HH64s")
QUADRANT_READINGS = struct.Struct("<HhhHhh")  # sub-id, x, y, sum, two feedback outputs
QUADRANT_MODE = struct.Struct("<HH")

READINGS_SUB_ID, MODE_SUB_ID = 3, 7
HOME_IN_REVERSE, REVERSE_SWITCH = 2, 1
MANUAL_SHUTTER_MODE = 1
QUADRANT_RANGE_V, DIFFERENCE_FULL_SCALE, SUM_FULL_SCALE = 10.0, 32767, 65535

# With no sync byte and no checksum, a known length is the best evidence of a true header.
_PAYLOAD_SIZES: dict[int, int] = {
    Message.INFO: INFO.size,
    Message.FAULT_TEXT: FAULT_TEXT.size,
    Message.BITS: BITS.size,
    **dict.fromkeys([Message.POSITION, Message.SET_BACKLASH, Message.BACKLASH], COUNTS.size),
    **dict.fromkeys([Message.MOVE_TO, Message.MOVE_BY], COUNTS.size),
    **dict.fromkeys([Message.STATUS, Message.MOVED, Message.STOPPED], STATUS.size),
    **dict.fromkeys([Message.SET_VELOCITY, Message.VELOCITY], VELOCITY.size),
    **dict.fromkeys([Message.SET_HOMING, Message.HOMING], HOMING.size),
}
# Zeros are common inside payloads, so the other routes count only for ids that a cube sends.
_KNOWN = {*_PAYLOAD_SIZES, Message.HOMED, Message.QUADRANT}


class Frame(NamedTuple):
    """A short frame has two parameters; a long one has a payload instead."""

    id: int
    param1: int = 0
    param2: int = 0
    payload: bytes = b""

    def encode(self, destination: int = CUBE, source: int = HOST) -> bytes:
        if not self.payload:
            return _HEADER.pack(self.id, self.param1, self.param2, destination, source)
        high, low = divmod(len(self.payload), 256)
        return _HEADER.pack(self.id, low, high, destination | _HAS_PAYLOAD, source) + self.payload


class FrameParser:
    """Finds frames in a stream that is cut anywhere, skipping bytes that cannot start one."""

    def __init__(self, destination: int = HOST, source: int = CUBE) -> None:
        self._route = (destination, source)
        self._other_routes = _OTHER_REPLY_ROUTES if destination == HOST else set()
        self._pending = bytearray()
        self._frame_size = _HEADER.size
        self.skipped_bytes = 0

    @property
    def missing_bytes(self) -> int:
        """How much can be read without waiting beyond the end of the next frame."""
        return self._frame_size - len(self._pending)

    def feed(self, data: bytes) -> list[Frame]:
        pending, frames = self._pending, []
        pending += data
        self._frame_size = _HEADER.size
        while len(pending) >= _HEADER.size:
            message, param1, param2, destination, source = _HEADER.unpack_from(pending)
            size = param1 + 256 * param2 if destination & _HAS_PAYLOAD else 0
            route = (destination & ~_HAS_PAYLOAD, source)
            expected_size = _PAYLOAD_SIZES.get(message, min(size, _LONGEST_PAYLOAD))
            ours = route == self._route or (route in self._other_routes and message in _KNOWN)
            if not ours or size != expected_size:
                del pending[0]
                self.skipped_bytes += 1
            elif len(pending) < _HEADER.size + size:
                self._frame_size += size
                break
            else:
                payload = bytes(pending[_HEADER.size : _HEADER.size + size])
                frames.append(
                    Frame(message, payload=payload) if size else Frame(message, param1, param2)
                )
                del pending[: _HEADER.size + size]
        return frames


def text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode("ascii", "replace").strip()


class Info(NamedTuple):
    serial: str
    model: str
    firmware: str
    notes: str

    @classmethod
    def decode(cls, payload: bytes) -> Self:
        serial, model, _, minor, interim, major, _, notes, *_ = INFO.unpack(payload)
        return cls(str(serial), text(model), f"{major}.{interim}.{minor}", text(notes))


class Status(NamedTuple):
    counts: int
    bits: int

    @classmethod
    def decode(cls, payload: bytes) -> Self:
        _, counts, _, _, bits = STATUS.unpack(payload)
        return cls(counts, bits)


class ServoUnits(NamedTuple):
    """A DC servo cube's own units, per µm, µm/s and µm/s²."""

    counts_per_mm: float

    @property
    def length(self) -> float:
        return self.counts_per_mm / UM_PER_MM

    @property
    def speed(self) -> float:
        return self.length * _SERVO_PERIOD_S * _FIXED_POINT

    @property
    def acceleration(self) -> float:
        return self.speed * _SERVO_PERIOD_S
