"""CSV, TSV and LabVIEW's text exports, read a chunk at a time."""

import csv
import itertools
import json
import math
import re
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ..spreadsheets import SIMULATED_MARK
from .cells import is_number, parse_number, parser_for
from .columns import POSITION, SOURCE, ChannelMap, Column
from .layout import MAX_HEADER_LINE, SPACES, find_layout, is_filler, split
from .parsers import parse_with_numpy, parse_with_pandas
from .table import Chunk, Table, shown

MAX_LINE_CHARACTERS = 100_000
CHUNK_CHARACTERS = 1 << 20
LARGE_BYTES = 25_000_000
_LINES_COMPARED, _CELLS_COMPARED = 200, 10
_LOST_EXPONENT = 8  # a number that loses its exponent of -1 grows tenfold, less its noise
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,\s']\d{3})+")
_LABVIEW_SEGMENT = re.compile(r"(Channels|Notes|Test_\w+|UUT_\w+)[\t,]|\*\*\*Start_Special")
_LABVIEW_SEGMENT_END = ("***End_of_Header***", "***End_Special***")


class TextTable(Table):
    row_word = "line"

    def __init__(self, path: Path, channel_map: ChannelMap) -> None:
        super().__init__(str(path), channel_map)
        self._path = path
        self._parse = parse_with_pandas if path.stat().st_size > LARGE_BYTES else parse_with_numpy
        head = next(self._line_chunks(), [])
        if not any(line.strip() for line in head):
            raise self.error("is empty")
        layout = find_layout(head, channel_map)
        if layout is None:
            raise self.error(
                f"has no table in its first {MAX_HEADER_LINE} lines: "
                "expected a line of column names, then rows of numbers"
            )
        self._separator, self._first_row = layout.separator, layout.first_row
        self.find_columns(layout.headings, layout.units)
        self._places = [column.place for column in self.columns.values()]

        preamble = head[: layout.first_row]
        self.simulated = any(x.strip('" ').lower().startswith(SIMULATED_MARK) for x in preamble)
        self._labview = head[0].startswith("LabVIEW Measurement")
        self._header_lines = set(preamble[-2 if layout.units else -1 :])
        self._in_segment_header = False
        for key, *steps in (split(line, self._separator) or [""] for line in preamble):
            if self._labview and key == "Delta_X" and steps and is_number(steps[0]):
                step_s = parse_number(steps[0].replace(",", "."))
                self.rate_hz = 1 / step_s if 0 < step_s < math.inf else None

        rows = [line for line in head[layout.first_row :][:_LINES_COMPARED] if not is_filler(line)]
        cells = [split(line, self._separator) for line in rows]
        self._refuse_grouped_thousands(cells)
        used = "".join(row[place] for row in cells for place in self._places if place < len(row))
        # Where both marks occur the comma might group thousands, so it is not taken for a point.
        self._decimal_comma = "," in used and "." not in used
        # Writers such as LabVIEW leave out a last column that is empty, in every row.
        named = len(self.headings)
        usual = statistics.mode(map(len, cells)) if cells else named
        self._least_width = max(min(usual, named - self._labview), max(self._places, default=0) + 1)
        self._most_width = max(usual, named)

    def stored_chunks(self, columns: dict[str, Column]) -> Iterator[Chunk]:
        self._read, self._places = columns, [column.place for column in columns.values()]
        next_line = 1
        for lines in self._line_chunks(check_ending=True):
            numbers = np.arange(next_line, next_line + len(lines))
            skip = self._first_row if next_line == 1 else 0
            next_line += len(lines)
            lines, numbers = lines[skip:], numbers[skip:]
            chunk = self._read_quickly(lines, numbers)
            if chunk is None:
                kept = [index for index, line in enumerate(lines) if self._is_row(line)]
                lines, numbers = [lines[index] for index in kept], numbers[kept]
                chunk = self._read_quickly(lines, numbers) or self._read_carefully(lines, numbers)
            if len(chunk.row_numbers):
                yield chunk

    def _line_chunks(self, check_ending: bool = False) -> Iterator[list[str]]:
        with self._path.open("rb") as file:
            encoding = json.detect_encoding(file.read(4))
        with self._path.open(encoding=encoding, errors="replace") as file:
            count, before = 0, []
            while text := file.read(CHUNK_CHARACTERS) + file.readline(MAX_LINE_CHARACTERS + 1):
                lines = text.removesuffix("\n").split("\n")
                if max(map(len, lines)) > MAX_LINE_CHARACTERS:
                    raise self.error(
                        f"is longer than the limit of {MAX_LINE_CHARACTERS:,} characters",
                        count + 1 + lines.index(max(lines, key=len)),
                    )
                count += len(lines)
                before = (before + lines[-_LINES_COMPARED:])[-_LINES_COMPARED:]
                if check_ending and not text.endswith("\n") and self._is_cut_off(before, count):
                    self.warn(f"line {count} looks cut off, and is left out")
                    lines.pop()
                yield lines

    def _is_cut_off(self, lines: list[str], count: int) -> bool:
        """Whether a last line that has no line end stops short, or in the middle of a number."""
        *above, line = lines[-(count - self._first_row) :]
        if count <= self._first_row or is_filler(line):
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
        largest = max(
            abs(parse_number(cell.replace(",", "."))) for cell in column[-_CELLS_COMPARED:]
        )
        value = abs(parse_number(last.replace(",", ".")))
        return not last.isdigit() and value > _LOST_EXPONENT * largest

    def _is_row(self, line: str) -> bool:
        if self._labview and (self._in_segment_header or _LABVIEW_SEGMENT.match(line)):
            self._in_segment_header = not line.startswith(_LABVIEW_SEGMENT_END)
            self.warn("the file has several LabVIEW segments, which are read as one")
            return False
        return not (is_filler(line) or line in self._header_lines)

    def _read_quickly(self, lines: list[str], numbers: np.ndarray) -> Chunk | None:
        """For lines that are all alike and all numbers. None for any others."""
        separator = self._separator
        if not lines or is_filler(lines[0]):
            return None
        if separator == SPACES:
            widths = {len(line.split()) for line in lines}
        else:
            widths = {n + 1 for n in set(map(str.count, lines, itertools.repeat(separator)))}
        first = split(lines[0], separator)
        if widths != {len(first)} or self._wrong_width(first):
            return None
        if 0 not in self._places and any(line.lstrip().startswith("#") for line in lines):
            return None  # a row put in a comment would otherwise be read
        if self._decimal_comma and separator != ",":
            lines = [line.replace(",", ".") for line in lines]
        converters = {
            column.place: parser_for(name)
            for name, column in self._read.items()
            if name in (SOURCE, POSITION) or not is_number(first[column.place])
        }
        try:
            values = self._parse(lines, separator, self._places, converters)
        except ValueError:
            return None
        # A row of bare separators comes back as NaN.
        if len(values) != len(lines) or np.isnan(values).all(axis=1).any():
            return None
        return Chunk(dict(zip(self._read, values.T, strict=True)), numbers)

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
                parse = parser_for(name)
                row.append(parse(cell.replace(",", ".") if self._decimal_comma else cell))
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
