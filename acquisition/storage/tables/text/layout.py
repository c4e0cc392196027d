"""How a text table is laid out, worked out from its first lines."""

import csv
import re
from collections.abc import Sequence
from typing import NamedTuple

from .....config.channels import CHANNELS
from ..cells import is_number, is_value
from ..columns import POSITION, SOURCE, TIME, ChannelMap, fold
from ..table import numbered
from ..units import SIGNAL_BASES, says_no_unit, unit_of

MAX_HEADER_LINE = 500
SPACES = " "  # as a separator: any run of white space
SEPARATORS = ("\t", ";", ",", "|", SPACES)
_SPACE_BEFORE_UNIT = re.compile(r" (?=[(\[])")
_KEY_AND_VALUE = re.compile(r"([^\W\d][^:=]*)[:=]\s*(.+)")
# A row that starts with one of these is a damaged row, not a comment.
_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0", "#VALUE", "#REF", "#NAME", "#NUM", "#NULL", "####")
_SIGNAL_UNIT_KEY = re.compile(r"(?:(vertical|y)|)units?(?:label)?")
_TIME_UNIT_KEY = re.compile(r"(horizontal|x|time)units?(label)?")
_NAMES_THE_CHANNELS = ("", "source", "channel", "channelname", "label")
_BESIDE = 3  # cells from a setting's name to the time, where settings stand beside the samples

# What the header says: each setting's cells, with its folded name in place of the first.
Settings = dict[str, list[str]]


class Layout(NamedTuple):
    separator: str
    headings: list[str]
    units: list[str]
    first_row: int  # index of the first line of samples
    settings: Settings


def split(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == SPACES else line
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def is_filler(line: str) -> bool:
    """An empty row, a row of bare separators, or a comment."""
    text = line.strip(' \t;,|"\xa0\0\x1a`')
    return not text or (text.startswith(("#", "%")) and not text.startswith(_SPREADSHEET_ERRORS))


def find_layout(lines: Sequence[str], channel_map: ChannelMap) -> Layout | None:
    lines = lines[:MAX_HEADER_LINE]
    if beside := _settings_beside(lines):
        return beside
    found = _known_header(lines, channel_map) or _unknown_header(lines)
    if found is None:
        return None
    separator, headings, first_row = found
    names = [channel_map.name_of(heading) for heading in headings]
    above = split(lines[first_row - 2], separator) if first_row > 1 else []
    units = above if len(above) == len(headings) and all(map(unit_of, above)) else []
    numbers_at = next((at for at in range(first_row, len(lines)) if _numbers_in(lines[at])), 0)
    # Where the headings are just one of the settings, others may follow them.
    more = fold(headings[0]) in _NAMES_THE_CHANNELS and POSITION not in names
    for index in range(first_row, len(lines)):
        cells = split(lines[index], separator)
        key = fold("".join(cells[:1]))
        if _are_units(cells, headings) and not units:
            units, first_row = cells, index + 1
        elif (
            key
            and not is_value(cells[0])
            and ((more and index < numbers_at) or _SIGNAL_UNIT_KEY.fullmatch(key))
        ):
            first_row = index + 1
        elif not is_filler(lines[index]):
            break
    settings = settings_in(lines[:first_row], separator)
    settings |= {fold(k): [k, v] for k, v in zip(headings, units, strict=False) if is_number(v)}
    units = ["" if is_number(unit) else unit for unit in units] + [""] * len(headings)
    stated = units_in(settings, headings, names)
    units = [
        own if unit_of(own) else other or own for own, other in zip(units, stated, strict=False)
    ]
    return Layout(separator, headings, units, first_row, settings)


def settings_in(lines: Sequence[str], separator: str) -> Settings:
    """From lines such as `Sample Interval,1e-4` and cells such as `tInc = 1e-4`."""
    settings: Settings = {}
    for line in lines:
        cells = split(line.lstrip("#% "), "\t" if separator == SPACES else separator)
        if len(cells) > 1:
            settings[fold(cells[0])] = cells
        for place, cell in enumerate(cells):
            if pair := _KEY_AND_VALUE.fullmatch(cell):
                settings[fold(pair[1])] = [pair[1], pair[2], *(cells[1:] if place == 0 else ())]
    return settings


def units_in(settings: Settings, headings: list[str], names: list[str | None]) -> list[str]:
    """Each column's unit, as far as the settings give one: to each, to all, or as `CH1:V`."""
    units = [""] * len(headings)
    for key, cells in settings.items():
        filled = [cell for cell in cells[1:] if cell]
        if filled and (match := _SIGNAL_UNIT_KEY.fullmatch(key)):
            named = {fold(k): v for k, v in re.findall(r"(\w+):\s*(\S+)", " ".join(filled))}
            by_place = filled if len(filled) == len(headings) else cells + [""] * len(headings)
            for place, (heading, name) in enumerate(zip(headings, names, strict=True)):
                text = filled[0] if len(filled) == 1 else by_place[place] if place else ""
                if named:
                    text = named.get(fold(heading), text.rpartition(":")[2] * (len(named) == 1))
                unit = unit_of(text)
                # A bare 'Units' might be about anything.
                sure = match[1] or (unit and unit.base in SIGNAL_BASES)
                if sure and (name in CHANNELS or (name is None and place)):
                    units[place] = text
        elif filled and _TIME_UNIT_KEY.fullmatch(key):
            place = names.index(TIME) if TIME in names else 0
            if names[place] in (TIME, SOURCE, None) and fold(headings[place]) != "x":
                units[place] = filled[0]
    return units


def _known_header(
    lines: Sequence[str], channel_map: ChannelMap
) -> tuple[str, list[str], int] | None:
    """The line with the most names that we know, above the first row of numbers."""
    best, most = None, 1
    for index, line in enumerate(lines):
        if row := _numbers_in(line):
            if best is None:
                continue
            # LabOne puts commas between its headings, and semicolons between its numbers.
            return (row[0], *best[1:]) if best[0] not in line and row[1] == len(best[1]) else best
        for separator in SEPARATORS:
            headings = _headings(line, separator)
            names = {channel_map.name_of(heading) for heading in headings} - {None}
            known = len(names) if names & {*CHANNELS, POSITION} else 0
            # A comment that lists the channels loses to the real header below it.
            if known > most or (known == most and best and index >= best[2]):
                best, most = (separator, headings, index + 1), known
    return best


def _unknown_header(lines: Sequence[str]) -> tuple[str, list[str], int] | None:
    """Take the line above the first row of numbers and its units, or number the columns."""
    above: list[int] = []
    for index, line in enumerate(lines):
        if row := _numbers_in(line):
            separator, width = row
            *_, upper, lower = [[], [], *(_headings(lines[at], separator) for at in above[-2:])]
            timed = (unit := unit_of("".join(lower[:1]))) and unit.base == "s"
            if len(lower) >= width and (timed or "Sequence" in lower) and _are_units(lower, upper):
                if len(upper) >= width and not any(
                    "." in cell for cell in upper if is_number(cell)
                ):
                    return separator, upper, above[-1]
                return separator, numbered(width), above[-1]
            return separator, lower if len(lower) >= width else numbered(width), index
        if line.strip():
            above.append(index)
    return None


def _settings_beside(lines: Sequence[str]) -> Layout | None:
    """Tektronix puts each channel's settings in columns to the left of its times and values."""
    top = next((at for at, line in enumerate(lines) if "record length" in line.lower()), None)
    for separator in () if top is None else SEPARATORS[:-1]:
        first = split(lines[top or 0], separator)
        starts = [at for at, cell in enumerate(first) if fold(cell) == "recordlength"]
        pairs = [first[at + _BESIDE : at + _BESIDE + 2] for at in starts]
        if pairs and all(len(pair) == 2 and all(map(is_number, pair)) for pair in pairs):
            headings, units = [""] * len(first), [""] * len(first)
            rows, settings = [split(line, separator) for line in lines], {}
            for at in starts:
                settings = {fold(row[at]): row[at : at + 2] for row in rows if len(row) > at + 1}
                said = {key: cells[1] for key, cells in settings.items()}
                columns = slice(at + _BESIDE, at + _BESIDE + 2)
                headings[columns] = "time", said.get("source") or "value"
                units[columns] = said.get("horizontalunits", "s"), said.get("verticalunits", "")
            return Layout(separator, headings, units, top or 0, settings)
    return None


def _are_units(cells: list[str], headings: list[str]) -> bool:
    """Rigol also gives the first time and the step in its row of units."""
    under = [*map(fold, headings), *[""] * len(cells)]
    if any(
        is_value(cell) and under[at] not in ("start", "increment") for at, cell in enumerate(cells)
    ):
        return False
    if cells and (cells[0].endswith(":") or "unit" in cells[0].lower()):  # a setting
        return False
    filled = [cell for cell in cells if cell and not is_number(cell)]
    known = [cell for cell in filled if unit_of(cell) or says_no_unit(cell)]
    return 2 * len(known) > len(filled) or (bool(known) and len(filled) > 2)


def _headings(line: str, separator: str) -> list[str]:
    line = line.lstrip("#%")  # numpy writes its header as a comment
    if separator == SPACES:
        line = _SPACE_BEFORE_UNIT.sub("", " ".join(line.split()))
    return split(line, separator)


def _numbers_in(line: str) -> tuple[str, int] | None:
    """The separator and the width, if the line is a row of data."""
    for separator in SEPARATORS:
        if separator not in line:
            continue
        cells = split(line, separator)
        filled = [cell for cell in cells if cell and fold(cell) != "dark"]
        lone = len(filled) == 1 and separator == "\t" and not cells[0]  # LabVIEW's, with no X
        if (
            (len(filled) >= 2 or lone)
            and all(map(is_value, filled))
            and any(map(is_number, filled))
        ):
            return separator, len(cells)
    return None
