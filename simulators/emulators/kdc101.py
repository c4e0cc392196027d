"""A KDC101 with its actuator."""

import struct

from ...config.channels import SourceNumber
from ...drivers.motion import SpeedProfile
from ...drivers.thorlabs import apt
from ...drivers.thorlabs.apt import CHANNEL, Bit, Frame, Message
from ..bench.world import Bench
from .cube import CubeEmulator
from .faults import STAGE_FAULTS
from .motor import Motor

_ALWAYS_SET = Bit.MOTOR_CONNECTED | Bit.DIGITAL_INPUT | Bit.POWER_GOOD
_SERIALS_FROM = 27_000_000
_FORWARDS, _BACKWARDS = 0x10, 0x20
_FORWARD_SWITCH, _REVERSE_SWITCH = 0x1, 0x2
_SETTINGS = (Message.SET_VELOCITY, Message.SET_BACKLASH, Message.SET_HOMING)
_SET_JOG = 0x0416
_JOG = struct.Struct("<HHiiiiH")
# As a Z825 comes from the factory.
_BACKLASH_UM, _HOME_SPEED_UM_PER_S, _HOME_OFFSET_UM, _JOG_UM = 25.0, 1_000.0, 300.0, 100.0
_SHORTFALL_COUNTS = 2  # by which real moves were seen to miss


class Kdc101Emulator(CubeEmulator):
    model = "KDC101"
    fault_kinds = STAGE_FAULTS

    def __init__(
        self, bench: Bench, source: SourceNumber, counts_per_mm: float = apt.Z8_COUNTS_PER_MM
    ) -> None:
        super().__init__(_SERIALS_FROM + source)
        self._scale = scale = apt.ServoUnits(counts_per_mm)
        self.motor = Motor(bench.stages[source], self.faults)
        self.announces_move_ends = True
        """Some firmware never does."""
        self._muted = False
        speed = round(min(self.motor.profile.speed_um_per_s * scale.speed, 2**31 - 1))
        acceleration = round(self.motor.profile.acceleration_um_per_s2 * scale.acceleration)
        self.settings: dict[int, bytes] = {
            Message.SET_VELOCITY: apt.VELOCITY.pack(CHANNEL, 0, acceleration, speed),
            Message.SET_BACKLASH: apt.COUNTS.pack(CHANNEL, round(_BACKLASH_UM * scale.length)),
            Message.SET_HOMING: apt.HOMING.pack(
                CHANNEL,
                apt.HOME_IN_REVERSE,
                apt.REVERSE_SWITCH,
                round(_HOME_SPEED_UM_PER_S * scale.speed),
                round(_HOME_OFFSET_UM * scale.length),
            ),
            _SET_JOG: _JOG.pack(
                CHANNEL, 2, round(_JOG_UM * scale.length), 0, acceleration, speed, 2
            ),
        }
        """Payloads by the id that sets them; the next id asks for one, and the next answers."""

    def _obey(self, frame: Frame) -> None:
        match frame.id:
            case setting if setting in _SETTINGS:
                self.settings[setting] = frame.payload
            case request if request - 1 in self.settings:
                self._reply(Frame(request + 1, payload=self.settings[request - 1]))
            case Message.ASK_STATUS:
                self._report(self._status())
            case Message.ASK_BITS:
                self._reply(Frame(Message.BITS, payload=apt.BITS.pack(CHANNEL, self._bits())))
            case Message.ASK_POSITION:
                position = apt.COUNTS.pack(CHANNEL, self._counts())
                self._reply(Frame(Message.POSITION, payload=position))
            case Message.MUTE_MOVE_ENDS | Message.RESUME_MOVE_ENDS:
                self._muted = frame.id == Message.MUTE_MOVE_ENDS
            case Message.HOME if self._enabled:
                self._apply_speeds()
                self.motor.home()
            case Message.MOVE_TO | Message.MOVE_BY if self._enabled:
                _, counts = apt.COUNTS.unpack(frame.payload)
                self._move(counts + (self._counts() if frame.id == Message.MOVE_BY else 0))
            case Message.STOP:
                self.motor.stop()
                self._announce(self._status(Message.STOPPED))

    def _move(self, counts: int) -> None:
        self._apply_speeds()
        _, backlash = apt.COUNTS.unpack(self.settings[Message.SET_BACKLASH])
        end = max(counts - _SHORTFALL_COUNTS, min(counts, 0))
        legs = [counts - backlash, end] if counts < self._counts() and backlash else [end]
        self.motor.move(*(leg / self._scale.length for leg in legs))

    def _apply_speeds(self) -> None:
        scale = self._scale
        _, _, acceleration, speed = apt.VELOCITY.unpack(self.settings[Message.SET_VELOCITY])
        _, direction, _, home_speed, _ = apt.HOMING.unpack(self.settings[Message.SET_HOMING])
        self.motor.profile = SpeedProfile(speed / scale.speed, acceleration / scale.acceleration)
        finds_the_switch = direction == apt.HOME_IN_REVERSE
        self.motor.home_speed_um_per_s = finds_the_switch * home_speed / scale.speed

    def _tick(self) -> None:
        match self.motor.advance():
            case "arrived":
                self._announce(self._status(Message.MOVED))
            case "homed":
                self._announce(Frame(Message.HOMED, CHANNEL))
            case "limit_switch":
                self._announce(self._status(Message.STOPPED))
        super()._tick()

    def _announce(self, frame: Frame) -> None:
        if self.announces_move_ends and not self._muted:
            self._report(frame)

    def _counts(self) -> int:
        return round(self.motor.stage.encoder_um() * self._scale.length)

    def _bits(self) -> int:
        motor = self.motor
        bits = _ALWAYS_SET | self._enabled * Bit.ENABLED | motor.stage.homed * Bit.HOMED
        if motor.journey is not None:
            bits |= Bit.ACTIVE | (_BACKWARDS if motor.heading_back else _FORWARDS)
            bits |= (motor.journey == "homing") * Bit.HOMING
        if motor.on_limit_switch:
            bits |= _REVERSE_SWITCH if motor.heading_back else _FORWARD_SWITCH
        return bits

    def _status(self, message: Message = Message.STATUS) -> Frame:
        return Frame(message, payload=apt.STATUS.pack(CHANNEL, self._counts(), 0, 0, self._bits()))
