"""The unit that a table states for a column, in the spellings that instruments use."""

import functools
import re
import unicodedata
from typing import NamedTuple

from numpy.typing import NDArray

from ....config.units import in_base_unit

SIGNAL_BASES = ("V", "W", "A")
_WORDS: dict[str, tuple[str, float]] = {
    # Spelt here because loading the unit library takes longer than reading a small table.
    **{base.lower(): (base, 1.0) for base in ("s", "um", *SIGNAL_BASES)},
    **dict.fromkeys(("volt", "volts"), ("V", 1.0)),
    **dict.fromkeys(("count", "counts", "photons"), ("counts", 1.0)),
    "dbm": ("W", 1e-3),
}
OTHER_SIGNAL_UNIT = re.compile(r"db\w?|[km]?cps|.*/s|%|°.|.?v(rms|pp)|lux", re.IGNORECASE)
_NO_UNIT = re.compile(r"|-+|1|a\.?u\.?|arb.*|none|value|sequence")


class Unit(NamedTuple):
    text: str
    base: str  # s, um, V, W, A or counts
    scale: float

    @property
    def decibels(self) -> bool:
        return self.text == "dBm"

    def converted(self, values: NDArray) -> NDArray:
        values = 10 ** (values / 10) if self.decibels else values
        return values if self.scale == 1 else values * self.scale

    def same_as(self, other: "Unit") -> bool:
        return (self[1:], self.decibels) == (other[1:], other.decibels)


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).strip(" ()[]").removeprefix("in ")
    # A µ saved in a Windows code page reaches us as the replacement character.
    return text.replace("μ", "u").replace("\ufffd", "u")


@functools.lru_cache(1024)
def unit_of(text: str) -> Unit | None:
    """Letter case is ignored: no photodiode gives megavolts."""
    text = _plain(text)
    lower = text.lower()
    found = _WORDS.get(lower) or (in_base_unit(lower) if lower.isalpha() else None)
    return Unit("dBm" if lower == "dbm" else text, found[0], found[1]) if found else None


def says_no_unit(text: str) -> bool:
    return bool(_NO_UNIT.fullmatch(_plain(text).lower()))


def is_any_unit(text: str) -> bool:
    """Tells a unit that we cannot convert, such as lux, from a label such as 'left'."""
    import pint

    text = _plain(text)
    if OTHER_SIGNAL_UNIT.fullmatch(text):
        return True
    return text.isalpha() and bool(pint.get_application_registry().parse_unit_name(text))
