"""A PM100D with a germanium photodiode head, speaking SCPI."""

import math
import re
from collections import deque
from collections.abc import Callable

from ...drivers.links import EMULATOR_MARK
from ..bench.world import Bench
from .faults import LINK_FAULTS
from .server import LineEmulator

_WAVELENGTHS_NM = (700.0, 1800.0)
_HIGHEST_RANGE_W = 0.04
_OVER_RANGE = "9.9E37"
_QUEUED_ERRORS = 30


def _header(spec: str) -> re.Pattern[str]:
    """From SCPI's own notation: capitals are the short form, and brackets may be left out."""
    pattern = re.escape(spec).replace(r"\[", "(?:").replace(r"\]", ")?")
    return re.compile(":?" + re.sub("[a-z]+", r"(?:\g<0>)?", pattern), re.IGNORECASE)


class Pm100Emulator(LineEmulator):
    model = "PM100D"
    terminator = "\n"
    fault_kinds = (*LINK_FAULTS, "over_range")

    def __init__(self, bench: Bench) -> None:
        super().__init__()
        self._bench = bench
        self.sensor = "S122C,100001,01-JAN-2026,1,18,289"
        self.wavelength_nm, self.unit, self.averages = 1064.0, "W", 1
        self._range_w, self._auto_range = _HIGHEST_RANGE_W, True
        self._errors: deque[str] = deque(maxlen=_QUEUED_ERRORS)
        commands: dict[str, Callable[[str], object]] = {
            "*IDN?": lambda _: f"Thorlabs,{self.model},P0000001,2.4.0 {EMULATOR_MARK}",
            "*CLS": lambda _: self._errors.clear(),
            "*OPC?": lambda _: 1,
            "SYSTem:SENSor:IDN?": lambda _: self.sensor,
            "SYSTem:ERRor[:NEXT]?": lambda _: self._next_error(),
            "[SENSe:]CORRection:WAVelength": self._set_wavelength,
            "[SENSe:]CORRection:WAVelength?": self._wavelength,
            "[SENSe:]POWer[:DC]:UNIT": self._set_unit,
            "[SENSe:]POWer[:DC]:UNIT?": lambda _: self.unit,
            "[SENSe:]POWer[:DC]:RANGe[:UPPer]": self._set_range,
            "[SENSe:]POWer[:DC]:RANGe[:UPPer]?": lambda _: f"{self._range_w:E}",
            "[SENSe:]POWer[:DC]:RANGe:AUTO": self._set_auto_range,
            "[SENSe:]POWer[:DC]:RANGe:AUTO?": lambda _: int(self._auto_range),
            "[SENSe:]AVERage[:COUNt]": self._set_averages,
            "[SENSe:]AVERage[:COUNt]?": lambda _: self.averages,
            "CONFigure[:SCALar][:POWer]": lambda _: None,
            "MEASure[:SCALar][:POWer]?": lambda _: self._reading(),
            "READ?": lambda _: self._reading(),
        }
        self._commands = [(_header(spec), action) for spec, action in commands.items()]

    def _answer(self, line: str) -> str | None:
        header, _, argument = line.partition(" ")
        action = next((act for pattern, act in self._commands if pattern.fullmatch(header)), None)
        if action is None:
            self._errors.append('-113,"Undefined header"')
            return None
        try:
            reply = action(argument.strip().upper())
        except ValueError:
            self._errors.append('-222,"Data out of range"')
            return None
        return None if reply is None else str(reply)

    def _next_error(self) -> str:
        return self._errors.popleft() if self._errors else '+0,"No error"'

    def _reading(self) -> str:
        power_w = self._bench.power_w()
        range_w = _HIGHEST_RANGE_W if self._auto_range else self._range_w
        if power_w > range_w or self.faults.active("over_range"):
            return _OVER_RANGE
        return f"{power_w if self.unit == 'W' else 10 * math.log10(max(power_w, 1e-12) / 1e-3):E}"

    def _wavelength(self, which: str) -> str:
        ends_nm = {"MIN": _WAVELENGTHS_NM[0], "MAX": _WAVELENGTHS_NM[1]}
        return f"{ends_nm.get(which[:3], self.wavelength_nm):E}"

    def _set_wavelength(self, value: str) -> None:
        self.wavelength_nm = _within(value, *_WAVELENGTHS_NM)

    def _set_unit(self, value: str) -> None:
        if value not in ("W", "DBM"):
            raise ValueError(value)
        self.unit = value

    def _set_range(self, value: str) -> None:
        self._range_w, self._auto_range = _within(value, 0, _HIGHEST_RANGE_W), False

    def _set_auto_range(self, value: str) -> None:
        self._auto_range = value in ("1", "ON")

    def _set_averages(self, value: str) -> None:
        self.averages = round(_within(value, 1, 10_000))


def _within(text: str, low: float, high: float) -> float:
    if not low <= (value := float(text)) <= high:
        raise ValueError(text)
    return value
