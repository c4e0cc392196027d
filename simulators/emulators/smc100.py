"""Newport SMC100 or CONEX-CC controllers, chained on one cable."""

import math
import re
import time
from collections.abc import Mapping

from ...config.channels import SourceNumber
from ...drivers.links import EMULATOR_MARK
from ...drivers.motion import UM_PER_MM, SpeedProfile
from ..bench.world import Bench
from .faults import STAGE_FAULTS
from .motor import Motor
from .server import LineEmulator

_COMMAND = re.compile(r"(\d{0,2})([A-Z]{2})(.*)")
_RESTART_S = 0.1
_CEILING = SpeedProfile(speed_um_per_s=50_000, acceleration_um_per_s2=1e6)
_RESET, _AFTER_HOMING, _AFTER_MOVING = 0x0A, 0x0B, 0x0F  # three ways not to be referenced
_HOMING, _MOVING, _DISABLED = 0x1E, 0x28, 0x3C
_HOMED, _MOVED, _ENABLED = 0x32, 0x33, 0x34  # three ways to be ready
_READY = (_HOMED, _MOVED, _ENABLED)
_NOT_REFERENCED = (_RESET, _AFTER_HOMING, _AFTER_MOVING)
_REFUSAL_IN_STATE = {
    **dict.fromkeys(_NOT_REFERENCED, "H"),
    **dict.fromkeys(_READY, "K"),
    _DISABLED: "J",
    _HOMING: "L",
    _MOVING: "M",
}
_ERROR_TEXTS = {
    "@": "No error",
    "A": "Unknown command",
    "C": "Parameter missing or out of range",
    "G": "Displacement out of limits",
    **dict.fromkeys("HJKLM", "Command not allowed in this state"),
}


class _Refused(Exception):
    """Carries the error's letter."""


class Controller:
    """One address. Lengths on the wire are millimetres."""

    def __init__(self, motor: Motor, version: str) -> None:
        self.motor, self._version = motor, version
        self.error_bits = 0
        self._state = _HOMED if motor.stage.homed else _RESET
        self._error = "@"
        self._target_um = motor.stage.encoder_um()
        self._deaf_until_s = 0.0

    def tick(self) -> None:
        match self.motor.advance():
            case "arrived":
                self._state = _MOVED
            case "homed":
                self._state, self._target_um = _HOMED, self.motor.stage.encoder_um()
            case "limit_switch":
                self.error_bits |= 1 if self.motor.heading_back else 2
                self._lose_reference(_AFTER_MOVING)

    def obey(self, command: str, argument: str) -> str | None:
        """The value to answer with, if any. Commands that fail only leave an error letter."""
        if time.monotonic() < self._deaf_until_s:
            return None
        try:
            value = self._query(command, argument)
            if value is None:
                self._act(command, argument)
        except _Refused as refusal:
            self._error, value = str(refusal), None
        return value

    def _query(self, command: str, argument: str) -> str | None:
        stage, profile = self.motor.stage, self.motor.profile
        match command, argument:
            case "VE", _:
                return f" {self._version}"
            case "ID", "?":
                return "EMULATED25CC"
            case "TS", _:
                bits, self.error_bits = self.error_bits, 0
                return f"{bits:04X}{self._state:02X}"
            case "TE", _:
                error, self._error = self._error, "@"
                return error
            case "TB", _:
                letter = argument[:1] or self._error
                return f"{letter} {_ERROR_TEXTS.get(letter, 'Unknown error')}"
            case "TP" | "TH", _:
                if self._state in _NOT_REFERENCED:
                    raise _Refused("H")
                return _millimetres(stage.encoder_um())
            case "SL" | "SR", "?":
                return _millimetres(stage.mechanics.travel_um[command == "SR"])
            case "VA", "?":
                return _millimetres(profile.speed_um_per_s)
            case "AC", "?":
                return _millimetres(profile.acceleration_um_per_s2)
            case "PA", "?":
                return _millimetres(self._target_um)
        return None

    def _act(self, command: str, argument: str) -> None:
        motor = self.motor
        match command:
            case "RS":
                self._lose_reference(_RESET)
                motor.profile = motor.stage.profile
                self._deaf_until_s = time.monotonic() + _RESTART_S
            case "OR":
                self._require(*_NOT_REFERENCED)
                motor.home()
                self._state = _HOMING
            case "ST":
                self._require(_HOMING, _MOVING, _DISABLED, *_READY)
                motor.stop()
                self._target_um = motor.stage.encoder_um()
                self._state = {_HOMING: _AFTER_HOMING, _MOVING: _MOVED}.get(
                    self._state, self._state
                )
            case "PA" | "PR":
                self._require(*_READY)
                self._move(_micrometres(argument) + (self._target_um if command == "PR" else 0))
            case "VA":
                speed = self._setting(argument, _CEILING.speed_um_per_s)
                motor.profile = SpeedProfile(speed, motor.profile.acceleration_um_per_s2)
            case "AC":
                acceleration = self._setting(argument, _CEILING.acceleration_um_per_s2)
                motor.profile = SpeedProfile(motor.profile.speed_um_per_s, acceleration)
            case "MM":
                self._require(_DISABLED, *_READY)
                self._state = _ENABLED if _micrometres(argument) else _DISABLED
            case _:
                raise _Refused("A")

    def _move(self, target_um: float) -> None:
        low_um, high_um = self.motor.stage.mechanics.travel_um
        if not low_um <= target_um <= high_um:
            raise _Refused("G")
        self.motor.move(target_um)
        self._state, self._target_um = _MOVING, target_um

    def _setting(self, argument: str, ceiling: float) -> float:
        self._require(_DISABLED, *_READY)
        if not 1e-3 <= (value := _micrometres(argument)) <= ceiling:
            raise _Refused("C")
        return value

    def _require(self, *states: int) -> None:
        if self._state not in states:
            raise _Refused(_REFUSAL_IN_STATE[self._state])

    def _lose_reference(self, state: int) -> None:
        self.motor.stop()
        self.motor.stage.homed, self._state = False, state


def _millimetres(length_um: float) -> str:
    return f"{length_um / UM_PER_MM:.6f}".rstrip("0").removesuffix(".")


def _micrometres(argument: str) -> float:
    try:
        length_um = UM_PER_MM * float(argument)
    except ValueError:
        raise _Refused("C") from None
    if not math.isfinite(length_um):
        raise _Refused("C")
    return length_um


class Smc100Emulator(LineEmulator):
    """`sources` says whose stage is at each address."""

    model = "SMC100"
    terminator = "\r\n"
    fault_kinds = STAGE_FAULTS
    _VERSION = "SMC_CC - Controller-driver version 3.1.2"

    def __init__(self, bench: Bench, sources: Mapping[int, SourceNumber]) -> None:
        super().__init__()
        version = f"{self._VERSION} {EMULATOR_MARK}"
        self.controllers = {
            address: Controller(Motor(bench.stages[source], self.faults), version)
            for address, source in sources.items()
        }

    def _tick(self) -> None:
        for controller in self.controllers.values():
            controller.tick()

    def _answer(self, line: str) -> str | None:
        if (match := _COMMAND.fullmatch("".join(line.upper().split()))) is None:
            return None
        address, command, argument = match.groups()
        if not address and command == "ST":
            for controller in self.controllers.values():
                controller.obey(command, argument)
        controller = self.controllers.get(int(address or 0))
        value = controller.obey(command, argument) if controller else None
        return None if value is None else f"{int(address)}{command}{value}"


class ConexCcEmulator(Smc100Emulator):
    model = "CONEX-CC"
    _VERSION = "CONEX-CC 2.0.1"
