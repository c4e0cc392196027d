"""The Thorlabs KDC101 DC servo cube."""

import dataclasses
from typing import Self

from pydantic import Field, model_validator

from ...config.units import Micrometres, MicrometresPerSecond
from ..errors import DeviceNeedsAttention
from ..links import on_error
from ..polled_stage import END_MARGIN_UM, PolledStage, StageOptions, StageState
from ..protocols import DriverContext, Identity
from . import apt
from .apt import CHANNEL, Bit, Frame, Message
from .apt_link import AptLink, CubeOptions

_ABRUPTLY = 1
_FAULTS = {
    Bit.POSITION_ERROR: "a position error",
    Bit.OVERHEATING: "overheating",
    Bit.SUPPLY_FAULT: "a supply fault",
    Bit.ENCODER_FAULT: "an encoder fault",
    Bit.OVERCURRENT: "an overcurrent",
    Bit.GENERAL_ERROR: "an unspecified error",
}


class Kdc101Options(CubeOptions, StageOptions):
    """A KDC101; the defaults suit the Z825B, Z925B and MTS25-Z8."""

    counts_per_mm: float = Field(default=apt.Z8_COUNTS_PER_MM, ge=1000, le=1e6)
    """The actuator's encoder scale. Older manuals give 34304, which is 0.73 % off."""
    speed_um_per_s: MicrometresPerSecond = Field(default=2_200.0, ge=1, le=50_000)
    """Top speed."""
    home_speed_um_per_s: MicrometresPerSecond = Field(default=1_000.0, ge=1, le=50_000)
    """Homing speed."""
    backlash_um: Micrometres = Field(default=25.0, ge=0, le=END_MARGIN_UM / 2)
    """A move backwards overshoots by this much and returns forwards; 0 turns that off."""

    @model_validator(mode="after")
    def _clear_of_the_switches(self) -> Self:
        low_um, high_um = self.limits_um
        if low_um < END_MARGIN_UM or high_um > self.length_um - END_MARGIN_UM:
            raise ValueError(
                f"`travel` must keep {END_MARGIN_UM:g} um clear of the limit switches, "
                f"at 0 and at the `length` of {self.length_um:g} um"
            )
        return self


class Kdc101(PolledStage):
    Options = Kdc101Options

    def __init__(self, options: Kdc101Options, context: DriverContext) -> None:
        super().__init__(context.name, options)
        self._options, self.address = options, options.address
        self._scale = apt.ServoUnits(options.counts_per_mm)
        self._link = AptLink(context.name, options, Message.KEEP_ALIVE, self._note)
        self._ending: int | None = None
        self._reported_fault = ""

    def connect(self) -> Identity:
        options, scale = self._options, self._scale
        identity = self._link.open("KDC101")
        acceleration = round(options.acceleration_um_per_s2 * scale.acceleration)
        speed = round(options.speed_um_per_s * scale.speed)
        velocity = apt.VELOCITY.pack(CHANNEL, 0, max(acceleration, 1), speed)
        backlash = apt.COUNTS.pack(CHANNEL, round(options.backlash_um * scale.length))
        with on_error(self._link.close):
            self._link.send(Frame(Message.RESUME_MOVE_ENDS))
            self._set("speed and acceleration", Message.SET_VELOCITY, velocity)
            self._set("backlash", Message.SET_BACKLASH, backlash)
        saved = {"counts_per_mm", "speed_um_per_s", "acceleration_um_per_s2", "backlash_um"}
        return dataclasses.replace(identity, details=options.model_dump(include=saved))

    def move_duration_s(self, distance_um: float) -> float:
        if distance_um >= 0:
            return self._profile.duration_s(distance_um)
        backlash_um = self._options.backlash_um
        return sum(map(self._profile.duration_s, (distance_um - backlash_um, backlash_um)))

    def _set(self, what: str, message: Message, payload: bytes) -> None:
        """Settings are not acknowledged. The next two ids ask for one and answer with it."""
        self._link.send(Frame(message, payload=payload))
        if self._link.ask(Frame(message + 1, CHANNEL), message + 2).payload != payload:
            raise DeviceNeedsAttention(
                f"{self._name}: the cube did not take the {what}. Check these options against "
                "the actuator's data sheet."
            )

    def _status(self) -> apt.Status:
        reply = self._link.ask(Frame(Message.ASK_STATUS, CHANNEL), Message.STATUS)
        return apt.Status.decode(reply.payload)

    def _state(self) -> StageState:
        ending = self._ending  # taken first, so that the status is no older than the ending
        counts, bits = self._status()
        obstacle = "the cube reported a stop" if ending == Message.STOPPED else ""
        if bits & (Bit.LIMIT_SWITCH | Bit.SOFT_LIMIT):
            obstacle = "it is on a limit switch"
        faults = [fault for bit, fault in _FAULTS.items() if bits & bit]
        return StageState(
            position_um=counts / self._scale.length,
            homed=bool(bits & Bit.HOMED),
            moving=bool(bits & (Bit.MOVING | Bit.JOGGING | Bit.HOMING)),
            announced_end=ending in (Message.MOVED, Message.HOMED),
            obstacle=obstacle,
            fault=self._reported_fault or ", ".join(faults),
        )

    def _note(self, frame: Frame) -> None:
        if frame.id in (Message.MOVED, Message.HOMED, Message.STOPPED):
            self._ending = frame.id
        elif frame.id == Message.FAULT:
            self._reported_fault = f"fault {frame.param1}"
        elif frame.id == Message.FAULT_TEXT:
            _, code, text = apt.FAULT_TEXT.unpack(frame.payload)
            self._reported_fault = f"fault {code} ({apt.text(text)!r})"

    def _set_off(self, command: Frame) -> None:
        if not self._status().bits & Bit.ENABLED:
            self._link.send(Frame(Message.SET_ENABLED, CHANNEL, apt.ON))
        self._ending, self._reported_fault = None, ""
        self._link.send(command)

    def _start_move(self, position_um: float) -> None:
        counts = round(position_um * self._scale.length)
        self._set_off(Frame(Message.MOVE_TO, payload=apt.COUNTS.pack(CHANNEL, counts)))

    def _prepare_homing(self) -> None:
        # Cubes turn up with no homing speed, or the wrong direction. Their offset defines zero,
        # so that stays.
        found = self._link.ask(Frame(Message.ASK_HOMING, CHANNEL), Message.HOMING)
        *_, offset = apt.HOMING.unpack(found.payload)
        speed = round(self._options.home_speed_um_per_s * self._scale.speed)
        wanted = apt.HOMING.pack(CHANNEL, apt.HOME_IN_REVERSE, apt.REVERSE_SWITCH, speed, offset)
        self._set("homing speed and direction", Message.SET_HOMING, wanted)

    def _start_homing(self) -> None:
        self._set_off(Frame(Message.HOME, CHANNEL))

    def _halt(self) -> None:
        self._link.send(Frame(Message.STOP, CHANNEL, _ABRUPTLY))

    def _disconnect(self) -> None:
        self._link.close()
