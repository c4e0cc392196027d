"""Which column of a table is which, and in what unit."""

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ....config.channels import CHANNELS, MODE_CHANNELS, SignalUnit
from ....config.errors import InputError, suggest

TIME, SOURCE, POSITION, SAMPLES = "time_s", "source", "position_um", "samples"

# A channel map as a user gives it: see `ChannelMap.of`.
Columns = Mapping[str, str | int] | Sequence[str] | str | os.PathLike | None

# Each unit's size in seconds, micrometres or volts, under its folded spellings.
_TIME_UNITS = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60}
_LENGTH_UNITS = {"um": 1.0, "micron": 1.0, "microns": 1.0, "mm": 1e3, "nm": 1e-3, "m": 1e6}
_VOLT_UNITS = {"v": 1.0, "volt": 1.0, "volts": 1.0, "mv": 1e-3, "uv": 1e-6}
COUNT_UNITS = {"counts": 1.0, "count": 1.0, "photons": 1.0}
_UNITS: dict[str, Mapping[str, float]] = {
    TIME: _TIME_UNITS,
    SOURCE: {},
    SAMPLES: {},
    POSITION: _LENGTH_UNITS,
    **dict.fromkeys(CHANNELS, _VOLT_UNITS),
    **dict.fromkeys(MODE_CHANNELS, _VOLT_UNITS | COUNT_UNITS),
}
_STEMS = {TIME: ("time", "t", "timestamp"), POSITION: ("position", "pos")}
_BEFORE_NAME = re.compile(r",(?=[^,=]*=)")
_TRAILING_UNIT = re.compile(r"(?:[(\[]([^()\[\]]{0,12})[)\]]|[_/ ]([^\W_]{1,12}))$")


def fold(text: str) -> str:
    """Letters and digits only, so that `Position (µm)` and `position_um` are one name."""
    text = unicodedata.normalize("NFKC", text).casefold()
    # A µ saved in a Windows code page reaches us as the replacement character.
    return "".join(filter(str.isalnum, text.replace("μ", "u").replace("\ufffd", "u")))


_MEANINGS = {
    fold(stem) + joint + unit: (name, unit)
    for name, units in _UNITS.items()
    for stem in _STEMS.get(name, (name,))
    for joint, unit in [("", ""), *((joint, unit) for unit in units for joint in ("", "in"))]
} | {"xvalue": (TIME, "s")}  # LabVIEW's name for its time column


class Column(NamedTuple):
    place: int
    heading: str
    unit: str  # folded; empty where the table does not say

    def scale(self, name: str) -> float:
        return _UNITS[name].get(self.unit, 1.0)


class ChannelMap:
    """A lab's headings for our columns, as in {"HG00": "ai0", "position_mm": "Stage"}.

    The columns of a table with no headings are called 1, 2, 3... An empty heading leaves the
    column out. Columns that the map does not find are looked for under their standard names.
    """

    def __init__(self, pairs: Iterable[tuple[str, str | int]] = ()) -> None:
        self.headings: dict[str, str] = {}
        self.left_out: set[str] = set()
        self._meanings: dict[str, tuple[str, str]] = {}
        for key, heading in pairs:
            if fold(key) not in _MEANINGS:
                raise InputError(f"channel map: '{key}' is no column; {suggest(key, _UNITS)}")
            name, unit = _MEANINGS[fold(key)]
            folded = fold(str(heading))
            if name in self.headings or name in self.left_out or folded in self._meanings:
                raise InputError(f"channel map: '{key}={heading}' repeats a name or a heading")
            if folded:
                self.headings[name] = str(heading)
                self._meanings[folded] = name, unit
            else:
                self.left_out.add(name)

    @classmethod
    def of(cls, columns: Columns) -> "ChannelMap":
        """From a dict, a YAML file of `name: heading` lines, or texts such as `HG00=ai0,HG10=ai1`.

        Names with no heading take the columns in order, so `time_s,,HG00` skips the second.
        """
        if columns is None or isinstance(columns, Mapping):
            return cls((columns or {}).items())
        texts = [os.fspath(columns)] if isinstance(columns, str | os.PathLike) else columns
        pairs: list[tuple[str, str | int]] = []
        number = 0
        for text in texts:
            if "=" not in text and text.lower().endswith((".yaml", ".yml")):
                pairs += _read_pairs(Path(text).expanduser())
            elif "=" in text:
                entries = (entry.partition("=") for entry in _BEFORE_NAME.split(text))
                pairs += [(key, heading.strip()) for key, _, heading in entries]
            else:
                names = text.split(",")
                pairs += [(key, at) for at, key in enumerate(names, number + 1) if key.strip()]
                number += len(names)
        return cls(pairs)

    def knows(self, heading: str) -> bool:
        return self._mapped(heading) is not None or fold(heading) in _MEANINGS

    def find(self, headings: Sequence[str], units: Sequence[str] = ()) -> dict[str, Column]:
        """The columns that we know, by standard name. `units` is the row of units, if any."""
        mapped = [self._mapped(heading) for heading in headings]
        taken = self.left_out | {meaning[0] for meaning in mapped if meaning}
        columns: dict[str, Column] = {}
        for place, heading in enumerate(headings):
            meaning = mapped[place] or _MEANINGS.get(fold(heading))
            if meaning is None or (meaning[0] in taken and not mapped[place]):
                continue
            name, unit = meaning
            if name in columns:
                if fold(heading) == "xvalue":  # LabVIEW can repeat it beside every channel
                    continue
                raise InputError(
                    f"columns '{columns[name].heading}' and '{heading}' could both be {name}; "
                    "rename one, or choose with a channel map"
                )
            stated = {unit, _unit_in(heading, name)}
            if place < len(units) and _UNITS[name]:
                stated.add(fold(units[place]))
            columns[name] = Column(place, heading, _one_unit(name, heading, stated - {""}))
        return columns

    def _mapped(self, heading: str) -> tuple[str, str] | None:
        if not self._meanings:
            return None
        bare = _TRAILING_UNIT.sub("", heading) if heading.endswith((")", "]")) else heading
        return self._meanings.get(fold(heading)) or self._meanings.get(fold(bare))


def _read_pairs(path: Path) -> list[tuple[str, str | int]]:
    from ....config.document import Document

    values = Document.read(path).values
    if not isinstance(values, dict) or any(isinstance(v, dict | list) for v in values.values()):
        raise InputError(f"{path}: a channel map has only lines such as 'HG00: Dev1/ai0'")
    return [(key, "" if heading is None else heading) for key, heading in values.items()]


def signal_unit(text: str | None) -> SignalUnit | None:
    if text is None:
        return None
    if fold(text) in COUNT_UNITS:
        return "counts"
    if _VOLT_UNITS.get(fold(text)) == 1:
        return "V"
    raise InputError(f"the unit must be V or counts, not '{text}'")


def is_unit(text: str) -> bool:
    return any(fold(text) in units for units in _UNITS.values())


def _unit_in(heading: str, name: str) -> str:
    match = _TRAILING_UNIT.search(heading.rstrip())
    unit = fold(match[1] or match[2] or "") if match else ""
    return unit if unit in _UNITS[name] else ""


def _one_unit(name: str, heading: str, stated: set[str]) -> str:
    known = _UNITS[name]
    for unit in stated:
        if unit not in known:
            raise InputError(
                f"column '{heading}' is in '{unit}'; expected one of: {', '.join(known)}"
            )
    if len({(known[unit], unit in COUNT_UNITS) for unit in stated}) > 1:
        raise InputError(
            f"column '{heading}' is said to be in both {' and '.join(sorted(stated))}; "
            "make its heading, its row of units and the channel map agree"
        )
    return min(stated, default="")
