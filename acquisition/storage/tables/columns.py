"""Which column of a table is which, and in what unit."""

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ....config.channels import CHANNELS, MODE_CHANNELS
from ....config.errors import InputError, suggest
from .units import OTHER_SIGNAL_UNIT, SIGNAL_BASES, Unit, is_any_unit, says_no_unit, unit_of

TIME, SOURCE, POSITION, SAMPLES = "time_s", "source", "position_um", "samples"
DATE = "date"  # beside a column of times of day
FILE, FROM, TO = "file", "from_s", "to_s"  # where a scan's reading is kept, if not in its row

# A channel map as a user gives it: see `ChannelMap.of`.
Columns = Mapping[str, str | int] | Sequence[str] | str | os.PathLike | None

# The units that each column may be in, with any prefix.
_BASES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys((TIME, FROM, TO), ("s",)),
    **dict.fromkeys((SOURCE, SAMPLES, FILE, DATE), ()),
    POSITION: ("um",),
    **dict.fromkeys(CHANNELS, SIGNAL_BASES),
    **dict.fromkeys(MODE_CHANNELS, (*SIGNAL_BASES, "counts")),
}
_OTHER_STEMS = {"t": TIME, "timestamp": TIME, "datetime": TIME, "pos": POSITION}
_MAPPED_RANK, _STANDARD_RANK = 1, 3  # one more with a unit that does not fit; 0 if mapped whole
_BEFORE_NAME = re.compile(r",(?=[^,=]*=)")
_BRACKETS = re.compile(r"[(\[]([^()\[\]]{0,20})[)\]]")
_LAST_WORD = re.compile(r"[_/ ](?![aA]$)([^\W_]{1,12})$")  # 'Channel A' is not in amperes


def fold(text: str) -> str:
    """Letters and digits only, so that `Position (µm)` and `position_um` are one name."""
    text = unicodedata.normalize("NFKC", text).casefold()
    return "".join(filter(str.isalnum, text.replace("μ", "u").replace("\ufffd", "u")))


class _Meaning(NamedTuple):
    name: str
    unit: Unit | None = None  # as the channel map gives it


class _Match(NamedTuple):
    rank: int  # of several headings for one name, the lowest wins
    meaning: _Meaning
    unit_text: str = ""  # as the heading gives it


_STANDARD = {fold(re.sub("_(s|um)$", "", name)): _Meaning(name) for name in _BASES} | {
    stem: _Meaning(name) for stem, name in _OTHER_STEMS.items()
}
_STANDARD["xvalue"] = _Meaning(TIME, unit_of("s"))  # LabVIEW's name for its time column


class Column(NamedTuple):
    place: int
    heading: str
    unit: Unit | None


class ChannelMap:
    """A lab's headings for our columns, as in {"HG00": "ai0", "position_mm": "Stage"}.

    The columns of a table with no headings are called 1, 2, 3... An empty heading leaves the
    column out. Columns that the map does not find are looked for under their standard names.
    A name may be given several headings, for tables that call it differently.
    """

    def __init__(self, pairs: Iterable[tuple[str, str | int]] = ()) -> None:
        self.headings: dict[str, str] = {}
        self.left_out: set[str] = set()
        self._meanings: dict[str, _Meaning] = {}
        for key, heading in pairs:
            match, heading = _matched(key, _STANDARD, _STANDARD_RANK), str(heading)
            if match is None:
                raise InputError(f"channel map: '{key}' is no column; {suggest(key, _BASES)}")
            name = match.meaning.name
            meaning = _Meaning(name, _one_unit(match, key, ""))
            if not fold(heading):
                self.left_out.add(name)
                continue
            self.headings[name] = heading
            # Tables are read as UTF-8, so this is how a heading from Windows' code page looks.
            garbled = heading.encode("cp1252", "replace").decode(errors="replace")
            for spelling in {heading, heading if "?" in garbled else garbled}:
                if self._meanings.setdefault(fold(spelling), meaning) != meaning:
                    raise InputError(
                        f"channel map: '{key}={heading}' repeats a heading; if that is the "
                        "scan's, give it with --scan-map"
                    )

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
        for text in map(os.fspath, texts):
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

    def name_of(self, heading: str) -> str | None:
        match = self._match(heading)
        return match and match.meaning.name

    def heading_in(self, file_stem: str) -> str | None:
        """The one channel that a file's name gives, as F0000CH1 and run2_HG10 do."""
        found = {
            self.name_of(heading): heading
            for heading in (*CHANNELS, *self.headings.values())
            if self.name_of(heading) in CHANNELS and without_word(file_stem, heading) != file_stem
        }
        return found.popitem()[1] if len(found) == 1 else None

    def find(self, headings: Sequence[str], units: Sequence[str] = ()) -> dict[str, Column]:
        """The columns that we know, by standard name. `units` are those stated apart from them."""
        units = [*units, *[""] * len(headings)]
        matches = {at: match for at, text in enumerate(headings) if (match := self._match(text))}
        names = {at: match.meaning.name for at, match in matches.items()}
        # Oscilloscopes head their times 'x-axis' or 'Source', or with the unit alone.
        for at, heading in enumerate(headings) if TIME not in names.values() else ():
            if names.get(at, SOURCE) != SOURCE:
                break
            if _fits(stated := units[at] or heading * (at == 0), TIME):
                matches[at] = _Match(0, _Meaning(TIME, unit_of(stated)))
                break
        columns: dict[str, Column] = {}
        for place, match in sorted(matches.items(), key=lambda item: item[1].rank):
            name, heading = match.meaning.name, headings[place]
            if rival := columns.get(name):
                repeated = name == TIME and heading == rival.heading  # beside every channel
                if match.rank == matches[rival.place].rank and not repeated:
                    raise InputError(
                        f"columns '{rival.heading}' and '{heading}' could both be {name}; "
                        "rename one, or choose with a channel map"
                    )
            elif name not in self.left_out:
                columns[name] = Column(place, heading, _one_unit(match, heading, units[place]))
        return dict(sorted(columns.items(), key=lambda item: item[1].place))

    def _match(self, heading: str) -> _Match | None:
        if meaning := self._meanings.get(fold(heading)):
            return _Match(0, meaning, _unit_in(heading, meaning.name))
        mapped = _matched(heading, self._meanings, _MAPPED_RANK)
        return mapped or _matched(heading, _STANDARD, _STANDARD_RANK)


def without_word(text: str, word: str) -> str:
    before = r"(?<![^\W\d_])" if word[:1].isalpha() else r"(?<![^\W_])"
    return re.sub(rf"{before}{re.escape(word)}(?![^\W_])", "", text, flags=re.IGNORECASE)


def _fits(unit_text: str, name: str) -> bool:
    unit = unit_of(unit_text) if _BASES[name] else None
    return unit is not None and unit.base in _BASES[name]


def _matched(heading: str, meanings: Mapping[str, _Meaning], rank: int) -> _Match | None:
    """A heading that is one of these, alone or followed by a unit."""
    bracket = _BRACKETS.search(heading)
    if bracket and (meaning := meanings.get(fold(heading.replace(bracket[0], "")))):
        match = _Match(rank + (not _fits(bracket[1], meaning.name)), meaning, bracket[1])
        return match if _BASES[meaning.name] or rank < _STANDARD_RANK else None
    folded = fold(heading)
    for stem, meaning in meanings.items():
        if folded.startswith(stem):
            rest = folded.removeprefix(stem)
            if not rest or _fits(rest := rest.removeprefix("in"), meaning.name):
                typed = heading.rstrip()[-len(rest) :]  # for messages: mW, not mw
                return _Match(rank, meaning, typed if rest and fold(typed) == rest else rest)
    return None


def _unit_in(heading: str, name: str) -> str:
    """Of a heading that the map gives whole, in which brackets may also hold a label."""
    for text in _BRACKETS.findall(heading):
        if unit_of(text) or is_any_unit(text):
            return text
    word = _LAST_WORD.search(heading.rstrip())
    return (
        word[1] if word and (_fits(word[1], name) or OTHER_SIGNAL_UNIT.fullmatch(word[1])) else ""
    )


def _one_unit(match: _Match, heading: str, stated_apart: str) -> Unit | None:
    """A unit from the channel map stands in for one that we cannot convert."""
    name, unit = match.meaning
    for text in (match.unit_text, stated_apart) if _BASES[name] else ():
        if _fits(text, name) and (stated := unit_of(text)):
            if unit and not unit.same_as(stated):
                raise InputError(
                    f"column '{heading}' is said to be in both "
                    f"{' and '.join(sorted((unit.text, stated.text)))}; "
                    "make its heading, its row of units and the channel map agree"
                )
            unit = stated
        elif not (match.meaning.unit or says_no_unit(text)):
            if _BASES[name] == ("s",) and not is_any_unit(text):
                continue  # a remark, such as UTC
            example = f"{re.sub('_(s|um)$', '', name)}_{_BASES[name][0]}"
            raise InputError(
                f"column '{heading}' is in '{text}', which cannot be converted to "
                f"{' or '.join(_BASES[name])}. If that is not its unit, give the true one, as in "
                f'--map "{example}={heading}", or leave the column out with --map {name}='
            )
    return unit


def _read_pairs(path: Path) -> list[tuple[str, str | int]]:
    from ....config.document import Document

    values = Document.read(path).values
    if not isinstance(values, dict) or any(isinstance(v, dict | list) for v in values.values()):
        raise InputError(f"{path}: a channel map has only lines such as 'HG00: Dev1/ai0'")
    return [(key, "" if heading is None else heading) for key, heading in values.items()]


def signal_unit(text: str | None) -> Unit | None:
    """What the user says that channels with no unit of their own are in."""
    if text is not None and not _fits(text, MODE_CHANNELS[0]):
        raise InputError(f"the unit must be counts, or one such as V, mV, W or A, not '{text}'")
    return None if text is None else unit_of(text)
