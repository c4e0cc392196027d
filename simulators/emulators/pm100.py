"""A PM100D with a germanium photodiode head, speaking SCPI."""

import math
import re
from collections import deque
from collections.abc import Callable

from ...drivers.links import EMULATOR_MARK
from ..bench.world import Bench
from .faults import LINK_FAULTS
from .server import LineEmulator

_Action = Callable[[str], object]

_WAVELENGTHS_NM = (700.0, 1800.0)
_HIGHEST_RANGE_W = 0.04
_OVER_RANGE = "9.9E37"
_QUEUED_ERRORS, _MOST_AVERAGES = 30, 10_000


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
        self.range_w, self.auto_range = _HIGHEST_RANGE_W, 1
        self._errors: deque[str] = deque(maxlen=_QUEUED_ERRORS)
        commands: dict[str, _Action] = {
            "*IDN?": lambda _: f"Thorlabs,{self.model},P0000001,2.4.0 {EMULATOR_MARK}",
            "*CLS": lambda _: self._errors.clear(),
            "*OPC?": lambda _: 1,
            "SYSTem:SENSor:IDN?": lambda _: self.sensor,
            "SYSTem:ERRor[:NEXT]?": lambda _: self._next_error(),
            **self._setting("CORRection:WAVelength", "wavelength_nm", _within(*_WAVELENGTHS_NM)),
            "[SENSe:]CORRection:WAVelength?": self._wavelength,
            **self._setting("POWer[:DC]:UNIT", "unit", {"W": "W", "DBM": "DBM"}.__getitem__),
            **self._setting("POWer[:DC]:RANGe[:UPPer]", "range_w", _within(0, _HIGHEST_RANGE_W)),
            **self._setting("POWer[:DC]:RANGe:AUTO", "auto_range", lambda v: int(v in ("1", "ON"))),
            **self._setting("AVERage[:COUNt]", "averages", _within(1, _MOST_AVERAGES)),
            "CONFigure[:SCALar][:POWer]": lambda _: None,
            "MEASure[:SCALar][:POWer]?": lambda _: self._reading(),
            "READ?": lambda _: self._reading(),
        }
        self._commands = [(_header(spec), action) for spec, action in commands.items()]

    def _setting(self, spec: str, name: str, parse: _Action) -> dict[str, _Action]:
        def store(value: str) -> None:
            setattr(self, name, parse(value))
            self.auto_range &= name != "range_w"

        return {f"[SENSe:]{spec}": store, f"[SENSe:]{spec}?": lambda _: getattr(self, name)}

    def _answer(self, line: str) -> str | None:
        header, _, argument = line.partition(" ")
        action = next((act for pattern, act in self._commands if pattern.fullmatch(header)), None)
        if action is None:
            self._errors.append('-113,"Undefined header"')
            return None
        try:
            reply = action(argument.strip().upper())
        except (KeyError, ValueError):
            self._errors.append('-222,"Data out of range"')
            return None
        return None if reply is None else str(reply)

    def _next_error(self) -> str:
        return self._errors.popleft() if self._errors else '+0,"No error"'

    def _reading(self) -> str:
        power_w = self._bench.power_w()
        range_w = _HIGHEST_RANGE_W if self.auto_range else self.range_w
        if power_w > range_w or self.faults.active("over_range"):
            return _OVER_RANGE
        return f"{power_w if self.unit == 'W' else 10 * math.log10(max(power_w, 1e-12) / 1e-3):E}"

    def _wavelength(self, which: str) -> str:
        ends_nm = {"MIN": _WAVELENGTHS_NM[0], "MAX": _WAVELENGTHS_NM[1]}
        return f"{ends_nm.get(which[:3], self.wavelength_nm):E}"


def _within(low: float, high: float) -> _Action:
    def parse(text: str) -> float:
        if not low <= (value := float(text)) <= high:
            raise ValueError(text)
        return value

    return parse
