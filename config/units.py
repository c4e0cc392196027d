"""Quantities: typed with a unit in YAML and on the command line, plain floats everywhere else."""

import functools
import math
import re
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, PlainSerializer, ValidationInfo, WithJsonSchema

from .errors import InputError
from .spelling import with_decimal_point

if TYPE_CHECKING:
    import pint

# Validation context for text that a user typed, where a bare number has no agreed unit.
TYPED = {"typed": True}

_KINDS = {
    "um": "length",
    "nm": "length",
    "s": "time",
    "Hz": "rate",
    "V": "voltage",
    "W": "power",
    "um/s": "speed",
    "um/s^2": "acceleration",
    "MB": "size",
}
# pint's full registry takes a third of a second to load, and would accept "5 mile".
_DEFINITIONS = """
pico- = 1e-12 = p-
nano- = 1e-9 = n-
micro- = 1e-6 = u- = µ- = μ-
milli- = 1e-3 = m-
centi- = 1e-2 = c-
kilo- = 1e3 = k-
mega- = 1e6 = M-
giga- = 1e9 = G-
meter = [length] = m = metre
micron = 1e-6 * meter
second = [time] = s = sec
minute = 60 * second = min
hour = 60 * minute = h = hr
day = 24 * hour = d
hertz = 1 / second = Hz
volt = [voltage] = V
watt = [power] = W
ampere = [current] = A = amp
byte = [size] = B
"""
_NUMBER_AND_UNIT = re.compile(
    r"\s*(?P<number>[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?)\s*"
    r"(?P<unit>(?:[^\W\d²]+(?:\s*/\s*[^\W\d²]+(?:\^2|\*\*2|²)?)?)?)\s*"
)


@functools.cache
def _registry() -> "pint.UnitRegistry":
    import pint

    return pint.UnitRegistry(_DEFINITIONS.splitlines())  # pyright: ignore[reportArgumentType]


def parse_quantity(text: str, unit: str) -> float:
    """The value of text such as '19.63 um' in `unit`."""
    kind = _KINDS[unit]
    match = _NUMBER_AND_UNIT.fullmatch(text.replace("−", "-"))
    if match is None:
        raise InputError(f"'{text}' is not a {kind}; write a number and a unit, as in '5 {unit}'")
    number, given = match["number"], match["unit"]
    if not given:
        raise InputError(f"'{text}' has no unit; write it as in '{number} {unit}'")
    value = float(with_decimal_point(number)) * _scale(given, unit)
    if not math.isfinite(value):
        raise InputError(f"'{text}' is too large")
    return value if given == unit else float(f"{value:.15g}")


@functools.cache
def _scale(given: str, unit: str) -> float:
    if given == unit:
        return 1.0
    import pint

    try:
        return float(_registry().Quantity(1.0, given).to(unit).magnitude)
    except (pint.PintError, ValueError):
        raise InputError(f"'{given}' is not a unit of {_KINDS[unit]}, such as '{unit}'") from None


def in_base_unit(text: str) -> tuple[str, float] | None:
    """The base unit of a table's unit, such as 'mv' or 'seconds', and its size in that."""
    registry = _registry()
    for prefix, name, _ in registry.parse_unit_name(text, case_sensitive=False):
        one = registry.Quantity(1.0, prefix + name)
        for base in ("s", "um", "V", "W", "A"):
            if one.is_compatible_with(base):
                return base, float(f"{one.m_as(base):.15g}")
    return None


def _in_unit(unit: str) -> tuple[BeforeValidator, PlainSerializer, WithJsonSchema]:
    def read(value: Any, info: ValidationInfo) -> Any:
        if value is None:
            raise ValueError(f"has no value; write a {_KINDS[unit]}, as in '5 {unit}'")
        if isinstance(value, str) or info.context == TYPED:
            return parse_quantity(str(value), unit)
        return value

    def write(value: float) -> str:
        return f"{repr(float(value)).removesuffix('.0')} {unit}"

    schema = WithJsonSchema({"type": "string", "quantity": _KINDS[unit], "unit": unit})
    return BeforeValidator(read), PlainSerializer(write, when_used="json"), schema


Micrometres = Annotated[float, *_in_unit("um")]
Nanometres = Annotated[float, *_in_unit("nm")]
Seconds = Annotated[float, *_in_unit("s")]
Hertz = Annotated[float, *_in_unit("Hz")]
Volts = Annotated[float, *_in_unit("V")]
Watts = Annotated[float, *_in_unit("W")]
MicrometresPerSecond = Annotated[float, *_in_unit("um/s")]
MicrometresPerSecondSquared = Annotated[float, *_in_unit("um/s^2")]
Megabytes = Annotated[float, *_in_unit("MB")]
