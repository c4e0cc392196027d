"""How a text table is laid out, worked out from its first lines."""

import csv
import re
from collections.abc import Sequence
from typing import NamedTuple

from .cells import is_number
from .columns import ChannelMap, fold, is_unit
from .table import numbered

MAX_HEADER_LINE = 500
SPACES = " "  # as a separator: any run of white space
_SEPARATORS = ("\t", ";", ",", "|", SPACES)
_SPACE_BEFORE_UNIT = re.compile(r" (?=[(\[])")
# A row that starts with one of these is a damaged row, not a comment.
_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0", "#VALUE", "#REF", "#NAME", "#NUM", "#NULL", "####")


class Layout(NamedTuple):
    separator: str
    headings: list[str]
    units: list[str]
    first_row: int  # index of the first line below the header


def split(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == SPACES else line
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def is_filler(line: str) -> bool:
    """An empty row, a row of bare separators, or a comment."""
    text = line.strip(' \t;,|"\xa0\0\x1a`')
    return not text or (text.startswith("#") and not text.startswith(_SPREADSHEET_ERRORS))


def find_layout(lines: Sequence[str], channel_map: ChannelMap) -> Layout | None:
    """The header is the line with the most names that we know, above the first row of numbers."""
    lines = lines[:MAX_HEADER_LINE]
    best, most = None, 1
    for index, line in enumerate(lines):
        if _numbers_in(line):
            if best is not None:
                break
            continue
        for separator in _SEPARATORS:
            headings = _headings(line, separator)
            known = len({fold(heading) for heading in headings if channel_map.knows(heading)})
            # A comment that lists the channels loses to the real header below it.
            if known > most or (known == most and best and index >= best.first_row):
                best, most = Layout(separator, headings, [], index + 1), known
    return _with_units(best, lines) if best else _unknown_layout(lines)


def _headings(line: str, separator: str) -> list[str]:
    line = line.lstrip("#%")  # numpy writes its header as a comment
    if separator == SPACES:
        line = _SPACE_BEFORE_UNIT.sub("", " ".join(line.split()))
    return split(line, separator)


def _numbers_in(line: str) -> tuple[str, int] | None:
    """The separator and the width, if the line is a row of data."""
    for separator in _SEPARATORS:
        if separator not in line:
            continue
        cells = split(line, separator)
        filled = [cell for cell in cells if cell and fold(cell) != "dark"]
        if len(filled) >= 2 and all(map(is_number, filled)):
            return separator, len(cells)
    return None


def _with_units(layout: Layout, lines: Sequence[str]) -> Layout:
    below = lines[layout.first_row : layout.first_row + 1]
    cells = split(below[0], layout.separator) if below else []
    if any(map(is_unit, cells)) and not any(map(is_number, cells)):
        return layout._replace(units=cells, first_row=layout.first_row + 1)
    return layout


def _unknown_layout(lines: Sequence[str]) -> Layout | None:
    """No name is known: take the line above the first row of numbers, or number the columns."""
    above = ""
    for index, line in enumerate(lines):
        if row := _numbers_in(line):
            separator, width = row
            headings = _headings(above, separator)
            headings = headings if len(headings) >= width else numbered(width)
            return Layout(separator, headings, [], index)
        if line.strip():
            above = line
    return None
