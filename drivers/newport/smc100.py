"""Newport's SMC100 and CONEX-CC motion controllers, which share one command set."""

import contextlib
import re
import time

from pydantic import Field

from ..errors import DeviceError, DeviceNeedsAttention
from ..links import EMULATOR_MARK, on_error
from ..motion import UM_PER_MM
from ..polled_stage import PolledStage, StageOptions, StageState
from ..protocols import DriverContext, Identity
from ..visa_link import NUMBER, Dialect, VisaLink, VisaOptions

_NOT_REFERENCED = range(0x0A, 0x12)
_HOMING = (0x1E, 0x1F)
_MOVING = (0x28, 0x46, 0x47)
_READY = range(0x32, 0x39)
_DISABLED = range(0x3C, 0x40)
_JUST_HOMED, _DISABLED_BY_A_FAULT = 0x32, 0x3D
_END_SWITCHES = 0x003
_FAULTS = {
    0x004: "the peak current limit",
    0x008: "the RMS current limit",
    0x010: "a short circuit",
    0x020: "a following error",
    0x040: "a homing timeout",
    0x080: "a wrong stage",
    0x100: "a low supply voltage",
    0x200: "the output power limit",
}
_REFUSALS = {
    "A": "it does not know the command",
    "C": "the value is out of range for this stage",
    "F": "it does not know the stage",
    "G": "the target is beyond its own limits",
    "H": "it is not homed",
    "I": "it is in its configuration state",
    "J": "it is disabled",
    "L": "it is homing",
    "M": "it is moving",
    "N": "the position is beyond its own limits",
}
_FARTHEST_UM = 1e7  # no stage is so long, so only a damaged reply says more
_RESTART_S, _RESTART_POLL_S = 10.0, 0.15


class NewportOptions(VisaOptions, StageOptions):
    """An SMC100 or a CONEX-CC; the default speeds suit the slowest actuators."""

    port: str = Field(min_length=1)
    """Such as COM4, /dev/ttyUSB0, or a VISA name like TCPIP::HOST::PORT::SOCKET."""
    address: int = Field(default=1, ge=1, le=31)
    """Which controller, where several are chained on one port."""

    @property
    def resource(self) -> str:
        if "::" in self.port:
            return self.port
        return f"ASRL{re.sub(r'(?i)^COM', '', self.port)}::INSTR"


class Smc100(PolledStage):
    Options = NewportOptions
    _MODEL, _VERSION_BEGINS, _BAUD_RATE = "SMC100", "SMC", 57_600

    def __init__(self, options: NewportOptions, context: DriverContext) -> None:
        super().__init__(context.name, options)
        self._options, self.address = options, options.resource
        dialect = Dialect(
            "\r\n",
            if_missing="Check the cable, the controller's power and `port`.",
            if_silent=f"Check the controller's power, `port`, and that it is an {self._MODEL} "
            f"at address {options.address}.",
            baud_rate=self._BAUD_RATE,
        )
        self._link = VisaLink(context.name, options.resource, options, dialect)
        self._error_bits = 0
        self._pace_is_set = False

    def connect(self) -> Identity:
        self._pace_is_set = False
        self._link.open()
        with on_error(self._link.close):
            version = self._ask("VE", ".+")
            if not version.upper().startswith(self._VERSION_BEGINS):
                raise DeviceNeedsAttention(
                    f"{self._name}: {self._options.port} answers {version!r}, so it is no "
                    f"{self._MODEL}. Correct `driver` or `port`."
                )
            stage = self._ask("ID?", ".*")
        saved = self._options.model_dump(
            include={"address", "speed_um_per_s", "acceleration_um_per_s2"}
        )
        return Identity(self._MODEL, stage, version, EMULATOR_MARK in version, saved)

    def _ask(self, query: str, value: str) -> str:
        address = self._options.address
        reply = rf"0?{address}{query.removesuffix('?')}\s*({value})"
        return self._link.ask(f"{address}{query}", reply)[1]

    def _send(self, command: str) -> None:
        self._link.send(f"{self._options.address}{command}")

    def _command(self, command: str) -> None:
        """Commands never answer, so ask for the error, having first cleared any older one."""
        with self._link.lock:
            self._ask("TE", "[@A-Z]")
            self._send(command)
            letter = self._ask("TE", "[@A-Z]")
        if letter != "@":
            raise DeviceNeedsAttention(
                f"{self._name}: the controller refused {command}: "
                f"{_REFUSALS.get(letter, 'see its manual')} (error {letter}). Check `travel`, "
                "`speed` and `acceleration` against the stage's data sheet, then home it."
            )

    def _state_code(self) -> int:
        with self._link.lock:
            reply = self._ask("TS", "[0-9A-Fa-f]{6}")
            self._error_bits |= int(reply[:4], 16)  # reading clears them in the controller
        return int(reply[4:], 16)

    def _state(self) -> StageState:
        code = self._state_code()
        homed = code in _READY or code in _MOVING or code in _DISABLED
        try:
            position_um = UM_PER_MM * float(self._ask("TP", NUMBER)) if homed else None
        except DeviceError:
            # A limit switch may have tripped since, and then the position goes unanswered.
            if (code := self._state_code()) not in _NOT_REFERENCED:
                raise
            homed, position_um = False, None
        if position_um is not None and not abs(position_um) < _FARTHEST_UM:
            raise DeviceError(f"{self._name}: unreadable position. Try another cable.")
        faults = [fault for bit, fault in _FAULTS.items() if self._error_bits & bit]
        return StageState(
            position_um,
            # After a following error the position is not to be trusted.
            homed=homed and code != _DISABLED_BY_A_FAULT,
            moving=code in _MOVING or code in _HOMING,
            announced_end=code in _READY,
            obstacle="it hit a limit switch" if self._error_bits & _END_SWITCHES else "",
            fault=", ".join(faults),
        )

    def _start_move(self, position_um: float) -> None:
        code = self._state_code()
        if code in _DISABLED:
            self._command("MM1")
        self._error_bits = 0
        # A reset forgets these, and they are refused until the stage is homed again.
        if code == _JUST_HOMED or not self._pace_is_set:
            self._command(f"VA{self._options.speed_um_per_s / UM_PER_MM:.6f}")
            self._command(f"AC{self._options.acceleration_um_per_s2 / UM_PER_MM:.6f}")
            self._pace_is_set = True
        self._command(f"PA{position_um / UM_PER_MM:.6f}")

    def _prepare_homing(self) -> None:
        """Only a controller that is not referenced will home, and only a reset makes it so."""
        if self._state_code() in _NOT_REFERENCED:
            return
        self._send("RS")
        deadline_s = time.monotonic() + _RESTART_S
        while time.monotonic() < deadline_s:
            time.sleep(_RESTART_POLL_S)
            with contextlib.suppress(DeviceError):  # it is deaf while it restarts
                if self._state_code() in _NOT_REFERENCED:
                    return
        raise DeviceError(f"{self._name}: did not come back from a reset. Power-cycle it.")

    def _start_homing(self) -> None:
        self._error_bits = 0
        self._command("OR")

    def _halt(self) -> None:
        self._send("ST")

    def _disconnect(self) -> None:
        self._link.close()


class ConexCc(Smc100):
    _MODEL, _VERSION_BEGINS, _BAUD_RATE = "CONEX-CC", "CONEX-CC", 921_600
