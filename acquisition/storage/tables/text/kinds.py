"""The kinds of text table that need more than the general rules, and the choice among them."""

import functools
import io
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .....config.errors import InputError
from ..arrays import ArrayTable, Variable
from ..cells import TimeCells, is_number, parse_number
from ..columns import POSITION, TIME, ChannelMap, Column
from ..table import CALENDAR_S, CUT_OFF, Chunk, Table, check_unpacked
from .layout import MAX_HEADER_LINE, Settings, is_filler, settings_in, split
from .lines import file_texts, sheet_names, sheet_texts
from .reader import TextTable

LARGE_BYTES = 10_000_000  # from here on, pandas' speed is worth its import
MAX_SHEETS = 20
_TITLE_CHARACTERS = 2_000  # above the header
_BYTES_PER_CHARACTER = 20  # of memory, while it is read
_SEGMENT_START = re.compile(r"(Channels|Notes|Test_\w+|UUT_\w+)[\t,]")
_FIELD_ROWS = re.compile(r"chunk.?([;,\t])\W*timestamp\W+size\W+fieldname", re.IGNORECASE)


def open_text(path: Path, channel_map: ChannelMap) -> Table:
    start = next(file_texts(path, lambda warning: None), "")
    if match := _FIELD_ROWS.search(start, 0, _TITLE_CHARACTERS):
        return LabOneTable(path, channel_map, match[1])
    kind = LabviewTable if start.startswith("LabVIEW Measurement") else TextTable
    texts = functools.partial(file_texts, path)
    return kind(str(path), channel_map, texts, path.stat().st_size > LARGE_BYTES)


def open_workbook(path: Path, channel_map: ChannelMap, scan: bool) -> Table:
    """The first sheet that holds the kind of table that is wanted."""
    tables: dict[str, Table] = {}
    refusal = InputError(f"{path}: has no worksheet")
    for title in sheet_names(path)[:MAX_SHEETS]:
        try:
            texts = functools.partial(sheet_texts, path, title)
            tables[title] = TextTable(str(path), channel_map, lambda _, texts=texts: texts())
            tables[title].row_word = f"sheet '{title}', row"
        except InputError as error:
            refusal = error
    if not tables:
        raise refusal
    fitting = [k for k, v in tables.items() if v.columns and (POSITION in v.columns) == scan]
    first, *others = [title for title in fitting if tables[title].modes] or [*fitting, *tables][:1]
    if others:
        tables[first].warn(f"only sheet '{first}' is read, and not {str(others)[1:-1]}")
    return tables[first]


class LabviewTable(TextTable):
    """A .lvm file: segments, each under a header with its own units and starting time."""

    unwritten_columns = 1  # Comment

    def stored_chunks(self, columns: dict[str, Column]) -> Iterator[Chunk]:
        self._header: list[str] | None = None
        self._special, self._headers = False, 0
        self._origin: tuple[float, float] | None = None
        self._begin_segment(self.layout.settings, self.layout.first_row + 1)
        rows = 0
        for chunk in super().stored_chunks(columns):
            rows += len(chunk.row_numbers)
            yield chunk
        stated = self._cells(self.layout.settings, "samples")[:1]
        size = int(stated[0]) if stated and stated[0].isdecimal() else 0
        if self._headers == 1 and 1 < size < rows and TIME not in self.columns:
            self.warn(
                f"its {rows:,} rows are {math.ceil(rows / size):,} blocks of {size:,} under one "
                "header, which gives no times for them, so they are read as one. If there were "
                f"pauses between them, judge each with --window {size / (self.rate_hz or 1):g}s"
            )

    def _is_row(self, line: str, number: int) -> bool:
        if self._special or line.startswith("***Start_Special"):
            self._special = not line.startswith("***End_Special")
            return False
        if self._header is None and not _SEGMENT_START.match(line):
            if line.startswith("X_Value") and line not in self._header_lines:
                raise self.error("this segment has other channels than the first", number)
            return not (is_filler(line) or line in self._header_lines)
        self._header = [*(self._header or [])[-MAX_HEADER_LINE:], line]
        if line.startswith("***End_of_Header"):
            self._begin_segment(settings_in(self._header, self.layout.separator), number)
            self._header = None
        return False

    def _cells(self, settings: Settings, key: str) -> list[str]:
        """What a setting says for each channel in use."""
        cells = settings.get(key, [])
        places = [self.columns[name].place for name in self.channels]
        return [cells[place] for place in places if place < len(cells) and cells[place]]

    def _begin_segment(self, settings: Settings, number: int) -> None:
        self._headers += 1
        for key, what in (("yunitlabel", "units"), ("deltax", "rates")):
            if self._cells(settings, key) not in ([], self._cells(self.layout.settings, key)):
                raise self.error(f"this segment has other {what} than the first", number)
        if len(set(self._cells(settings, "deltax"))) > 1:
            raise self.error("its channels were sampled at different rates")
        starts_s, cells = {}, TimeCells()
        dates, times, offsets = (self._cells(settings, key) for key in ("date", "time", "x0"))
        offsets = offsets or ["0"] * len(times)
        for name, date, time, x0 in zip(self.channels, dates, times, offsets, strict=False):
            try:
                time_s = cells(f"{date} {time}") + cells.epochs_s[0]
                offset_s = parse_number(x0.replace(",", "."))
                if not abs(offset_s) < CALENDAR_S[1]:
                    raise ValueError
            except (ValueError, IndexError):
                raise self.error("the segment's date, time or X0 cannot be read", number) from None
            first_s, first_offset_s = self._origin = self._origin or (time_s, offset_s)
            # Writers advance the time, or X0, or both alike.
            advance_s = time_s - first_s or offset_s - first_offset_s
            starts_s[self.columns[name].heading] = first_s + advance_s
        self.refuse_staggered(starts_s)
        self.segments.append((number, next(iter(starts_s.values()), math.nan)))


class LabOneTable(ArrayTable):
    """Zurich Instruments' LabOne: a line for each field of each acquisition, or 'chunk'."""

    kind = "a table from LabOne"

    def __init__(self, path: Path, channel_map: ChannelMap, separator: str) -> None:
        super().__init__(str(path), channel_map, self._fields(path, separator))
        self.in_ticks = True

    def _fields(self, path: Path, separator: str) -> Iterator[Variable]:
        text = io.StringIO()
        for piece in file_texts(path, self.warn):
            text.write(piece)
            check_unpacked(path, _BYTES_PER_CHARACTER * text.tell())
        chunks: dict[str, dict[str, NDArray]] = defaultdict(dict)
        lines = text.getvalue().rstrip("\0").split("\n")
        for number, line in enumerate(lines, 1):
            chunk, _, size, field, *cells = [*split(line, separator), "", "", "", ""]
            if not (is_number(chunk) and is_number(size) and field):
                continue
            cells = [cell.replace(",", ".") for cell in cells[: int(float(size))]]
            if len(cells) == float(size) and cells[-1]:
                chunks[chunk][field] = np.array(cells)
            elif number < len(lines):
                raise self.error(f"line {number} has fewer values than its size says")
            else:
                self.warn(CUT_OFF)
        names = next(iter(chunks.values()), {}).keys()
        whole, row = [chunk for chunk in chunks.values() if chunk.keys() >= names], 1
        if len(whole) < len(chunks):
            self.warn(CUT_OFF)
        for chunk in whole:  # the rate of the clock that stamps them is not in the file
            self.segments.append((row, math.nan))
            row += max(map(len, chunk.values()))
        for name in names:
            yield Variable(name, np.concatenate([chunk[name] for chunk in whole]))
