"""CSV and its kin, read a chunk at a time."""

import csv
import functools
import math
import os
import re
import statistics
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ...spreadsheets import SIMULATED_MARK
from ..cells import is_number, is_value, parse_number
from ..columns import DATE, FILE, POSITION, SOURCE, TIME, ChannelMap, Column, fold
from ..table import Chunk, Table, shown
from ..timing import stated_rate_hz
from ..units import unit_of
from .layout import MAX_HEADER_LINE, SPACES, find_layout, is_filler, split
from .lines import MAX_LINE_CHARACTERS
from .parsers import parse_with_numpy, parse_with_pandas, parsed_ahead

_MOST_THREADS = 4
_LINES_COMPARED, _CELLS_COMPARED = 200, 10
_LOST_EXPONENT = 8  # a number that loses its exponent of -1 grows tenfold, less its noise
_TEXTS = (SOURCE, POSITION, FILE, DATE)  # a dark has no number in these
_COMMENT = re.compile(r"^[ \t]*[#%]", re.MULTILINE)
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,\s']\d{3})+")

# Gives the text in pieces of whole lines, each time that it is called. It may warn.
Texts = Callable[[Callable[[str], None]], Iterator[str]]


class TextTable(Table):
    row_word = "line"
    unwritten_columns = 0  # that have a heading, but are left off the end of every row

    def __init__(
        self, name: str, channel_map: ChannelMap, texts: Texts, large: bool = False
    ) -> None:
        super().__init__(name, channel_map)
        self._texts, self._large = texts, large
        wanted = MAX_HEADER_LINE + _LINES_COMPARED
        head = self._lines(next(texts(self.warn), "").rstrip("\0"), 1, wanted)
        if not any(line.strip() for line in head):
            raise self.error("is empty")
        layout = find_layout(head, channel_map)
        if layout is None:
            raise self.error(
                f"has no table in its first {MAX_HEADER_LINE} lines: "
                "expected a line of column names, then rows of numbers"
            )
        self.layout, self._separator = layout, layout.separator
        self.find_columns(layout.headings, layout.units)
        self._places = [column.place for column in self.columns.values()]
        self.rate_hz = stated_rate_hz({key: cells[1] for key, cells in layout.settings.items()})

        preamble = head[: layout.first_row]
        self.simulated = any(x.strip('" ').lower().startswith(SIMULATED_MARK) for x in preamble)
        self._header_lines = set(preamble)
        labels = {line.partition(self._separator)[0] for line in preamble if line[:1].isalpha()}
        self._labels = labels - {self.headings[0]}

        rows = [line for line in head[layout.first_row :][:_LINES_COMPARED] if not is_filler(line)]
        cells = [row for line in rows if any(map(is_value, row := split(line, self._separator)))]
        self._refuse_grouped_thousands(cells)
        self._refuse_other_times(cells[:2])
        used = [row[place] for row in cells for place in self._places if place < len(row)]
        marks = "".join(filter(is_number, used))
        # Where both marks occur the comma might group thousands, so it is not taken for a point.
        self._decimal_comma = "," in marks and "." not in marks
        named = len(self.headings)
        usual = statistics.mode(map(len, cells)) if cells else named
        written = min(usual, named - self.unwritten_columns)
        self._least_width = max(written, max(self._places, default=0) + 1)
        self._most_width = max(usual, named)

    def stored_chunks(self, columns: dict[str, Column]) -> Iterator[Chunk]:
        self._read, self._places = columns, [column.place for column in columns.values()]
        threads = min(os.cpu_count() or 1, _MOST_THREADS) if self._large else 1
        number, before = self.layout.first_row + 1, ""
        for text, parsed in parsed_ahead(self._parse_quickly, self._bodies(), threads):
            if parsed and (chunk := self._converted(parsed, number + np.arange(len(parsed[0])))):
                number += len(chunk.row_numbers)
            else:
                lines = self._lines(text, number)
                numbers, number = number + np.arange(len(lines)), number + len(lines)
                if not text.endswith("\n") and self._is_cut_off([*before.split("\n"), *lines]):
                    self.warn(f"line {number - 1} looks cut off, and is left out")
                    lines.pop()
                chunk = self._sifted(lines, numbers)
            before = text
            if len(chunk.row_numbers):
                yield chunk

    def _bodies(self) -> Iterator[str]:
        """The text below the header, less the zeros that a crash can leave at its end."""
        skipped = self.layout.first_row
        for text in self._texts(self.warn):
            text, skipped = "".join(text.split("\n", skipped)[skipped:]) if skipped else text, 0
            if text.endswith("\0"):
                self.warn("the file ends in zeros, as after a crash; its whole rows are read")
                yield text[: text.rfind("\n", 0, text.index("\0")) + 1] or "\n"
                return
            yield text or "\n"

    def _lines(self, text: str, first_number: int, most: int = -1) -> list[str]:
        lines = text.removesuffix("\n").split("\n", most)[: most if most > 0 else None]
        if len(longest := max(lines, key=len)) > MAX_LINE_CHARACTERS:
            cause = f"is longer than the limit of {MAX_LINE_CHARACTERS:,} characters"
            raise self.error(cause, first_number + lines.index(longest))
        return lines

    def _is_cut_off(self, lines: list[str]) -> bool:
        """Whether a last line that has no line end stops short, or in the middle of a number."""
        *above, line = lines[-_LINES_COMPARED:]
        if is_filler(line):
            return False
        cells = split(line, self._separator)
        if len(cells) < self._least_width or line.count('"') % 2:
            return True
        if len(cells) - 1 not in self._places:
            return False
        rows = [split(line, self._separator) for line in above]
        column = [row[-1] for row in rows if len(row) == len(cells) and is_number(row[-1])]
        if not column:
            return False
        last = cells[-1]
        if not is_number(last) or len(last) < min(map(len, column)):
            return True
        # 1.25e-05 cut to 1.25 is long enough, but far larger than the values before it.
        *earlier, value = (
            abs(parse_number(cell.replace(",", "."))) for cell in (*column[-_CELLS_COMPARED:], last)
        )
        return not last.isdigit() and value > _LOST_EXPONENT * max(earlier)

    def _sifted(self, lines: list[str], numbers: NDArray) -> Chunk:
        """For lines of which some are not rows, or not plain numbers."""
        kept = [at for at, line in enumerate(lines) if self._is_row(line, int(numbers[at]))]
        lines, numbers = [lines[at] for at in kept], numbers[kept]
        parsed = self._parse_quickly("\n".join([*lines, ""]))
        chunk = self._converted(parsed, numbers) if parsed else None
        return chunk or self._read_carefully(lines, numbers)

    def _is_row(self, line: str, number: int) -> bool:
        """A header that comes again begins another acquisition."""
        if line not in self._header_lines:
            return not (is_filler(line) or self._is_setting(line))
        if split(line.lstrip("#%"), self._separator) == self.headings:
            self.segments.append((number, math.nan))
        return False

    def _is_setting(self, line: str) -> bool:
        """One of the header's, with another value. Headings, units and rates must not change."""
        label = line.partition(self._separator)[0]
        if label not in self._labels or SOURCE in self.columns:  # a scan's rows may begin with text
            return False
        return not ("unit" in fold(label) or unit_of(label) or stated_rate_hz({label: "1"}))

    def _parse_quickly(self, text: str) -> list[NDArray] | None:
        """For whole lines that are all alike; None for any others. Threads share this."""
        separator, line = self._separator, text[: text.find("\n") + 1]
        if not text.endswith("\n") or len(line) > MAX_LINE_CHARACTERS or is_filler(line[:-1]):
            return None
        first = split(line, separator)
        if self._wrong_width(first) or "\0" in text:  # pandas takes a NUL for the end of its cell
            return None
        if 0 not in self._places and ("#" in text or "%" in text) and _COMMENT.search(text):
            return None  # a row put in a comment would otherwise be read
        mark = "," if self._decimal_comma and separator != "," else "."
        types = {
            at.place: float if is_number(first[at.place]) and name not in _TEXTS else object
            for name, at in self._read.items()
        }
        parse = parse_with_pandas if self._large else parse_with_numpy
        try:
            return parse(text, separator, mark, len(first), types)
        except ValueError:
            return None

    def _converted(self, parsed: list[NDArray], numbers: NDArray) -> Chunk | None:
        values = dict(zip(self._read, parsed, strict=True))
        try:
            for name, column in values.items():
                if column.dtype == object:
                    parse = self._cell_parser(name)
                    parse = parse if name == TIME else functools.cache(parse)
                    values[name] = np.fromiter(map(parse, column), float, len(column))
        except (ValueError, TypeError):
            return None
        # A row of bare separators comes back as NaN.
        first, *others = values.values()
        empty = np.isnan(first)
        if empty.any() and np.isnan([column[empty] for column in (first, *others)]).all(0).any():
            return None
        return Chunk(values, numbers)

    def _cell_parser(self, name: str) -> Callable[[str], float]:
        parse = self.parser_for(name)
        if self._decimal_comma and name != FILE:
            return lambda cell: parse(cell.replace(",", "."))
        return parse

    def _read_carefully(self, lines: list[str], numbers: np.ndarray) -> Chunk:
        if self._separator == SPACES:
            lines = [" ".join(line.split()) for line in lines]
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=True)
        values, row_numbers, consumed = [], [], 0
        try:
            for cells in reader:
                values.append(self._parse_row(cells, numbers[consumed]))
                row_numbers.append(numbers[consumed])
                consumed = reader.line_num
        except csv.Error:
            raise self.error("has a quotation mark out of place", numbers[consumed]) from None
        return Chunk(dict(zip(self._read, np.array(values).T, strict=False)), np.array(row_numbers))

    def _parse_row(self, cells: list[str], line_number: int) -> list[float]:
        if self._wrong_width(cells):
            cause = f"has {len(cells)} cells, but the table has {len(self.headings)} columns"
            if self._separator == "," and len(cells) > len(self.headings):
                cause += "; with decimal commas, separate the cells by semicolons or tabs"
            raise self.error(cause, line_number)
        row = []
        for name, column in self._read.items():
            cell = cells[column.place]
            try:
                row.append(self._cell_parser(name)(cell))
            except ValueError as expected:
                cause = f"{shown(cell)} is not {expected}"
                if is_number(cell) and "," in cell:
                    cause += "; write every number of the table with the same decimal mark"
                raise self.error(cause, line_number, name) from None
        return row

    def _wrong_width(self, cells: Sequence[str]) -> bool:
        """A missing or extra cell could put every later value under the wrong heading."""
        overflows = any(map(str.strip, cells[len(self.headings) :]))
        return overflows or not self._least_width <= len(cells) <= self._most_width

    def _refuse_other_times(self, rows: list[list[str]]) -> None:
        """Where each channel has its own column of times, they must start together."""
        heading = self.columns[TIME].heading if TIME in self.columns else None
        places = [at for at, each in enumerate(self.headings) if each == heading]
        cells = [row[at] for row in rows for at in places if at < len(row) and is_number(row[at])]
        if len(cells) == 2 * len(places) > 2:
            *first, second = [parse_number(x.replace(",", ".")) for x in cells[: len(places) + 1]]
            if max(first) - min(first) > abs(second - first[0]):
                raise self.error(f"its channels were not sampled together; they start at {first}")

    def _refuse_grouped_thousands(self, rows: list[list[str]]) -> None:
        """Among whole numbers, 1,992 or 1.992 may well be a count of 1992."""
        places = [self.columns[name].place for name in self.modes]
        cells = [row[place] for row in rows for place in places if place < len(row)]
        marked = [cell for cell in cells if not cell.isdigit()]
        if 0 < len(marked) < len(cells) and all(map(_GROUPED.fullmatch, marked)):
            raise self.error(
                f"{shown(marked[0])} stands among whole numbers, so its mark may group thousands; "
                "save the table with no separators of thousands"
            )
