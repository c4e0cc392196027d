"""Tables whose columns are arrays: data frames, dicts, and the variables of a container file."""

import functools
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .cells import TimeCells, from_local_s
from .columns import DATE, FILE, SOURCE, TIME, ChannelMap, Column
from .table import MAX_COLUMNS, Chunk, Table, damage_named, shown
from .timing import stated_rate_hz
from .units import unit_of

CHUNK_ROWS = 50_000
_UNIT_KEYS = ("units", "unit", "unit_string")


class Variable(NamedTuple):
    """`array` has a shape and a dtype, and can be indexed; it need not be in memory."""

    name: str
    array: Any
    attributes: Mapping[str, Any] = {}
    group: str = ""


class _Series(NamedTuple):
    name: str
    group: str
    rows: int
    read: Callable[[slice], NDArray]
    variable: Variable


class ArrayTable(Table):
    """A variable's heading is its name, or `group/name` where that is needed to tell it apart.

    The columns of a two-dimensional one are numbered, and its longer axis is time.
    """

    kind = "a table"
    dates_in_utc = False

    def __init__(self, name: str, channel_map: ChannelMap, variables: Iterable[Variable]) -> None:
        super().__init__(name, channel_map)
        with damage_named(name, self.kind):
            self._series, settings = [], {}
            for variable in variables:
                settings |= {key: _text(value) for key, value in variable.attributes.items()}
                if math.prod(variable.array.shape) == 1 and not variable.array.dtype.names:
                    settings[variable.name] = _text(variable.array[...])
                self._series += _series_in(variable) if len(self._series) <= MAX_COLUMNS else []
            if any(series.rows > 1 for series in self._series):
                self._series = [series for series in self._series if series.rows != 1]
            self.rate_hz = stated_rate_hz(settings)
            self._find_series()

    def _find_series(self) -> None:
        repeats = Counter(series.name for series in self._series)
        paths = [f"{series.group}/{series.name}".lstrip("/") for series in self._series]
        headings = [
            path if repeats[series.name] > 1 or self.channel_map.name_of(path) else series.name
            for path, series in zip(paths, self._series, strict=True)
        ]
        units = [_unit_text(series.variable).partition(" since ") for series in self._series]
        self.find_columns(headings, [unit for unit, _, _ in units])
        if TIME in self.columns and (since := units[self.columns[TIME].place][2]):
            start_s = (cells := TimeCells())(since)
            self.epochs_s = tuple(epoch_s + start_s for epoch_s in cells.epochs_s)

    def stored_chunks(self, columns: dict[str, Column]) -> Iterator[Chunk]:
        row = 1
        with damage_named(self.name, self.kind):
            for pieces in self._pieces(columns):
                values = {
                    name: self._as_numbers(piece, name, row) for name, piece in pieces.items()
                }
                rows = len(next(iter(values.values())))
                yield Chunk(values, np.arange(row, row + rows))
                row += rows

    def _pieces(self, columns: dict[str, Column]) -> Iterator[dict[str, NDArray]]:
        """Equally long pieces of these columns, in order."""
        used = {name: self._series[column.place] for name, column in columns.items()}
        for start in range(0, self._common_length(columns), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            yield {k: _unpacked(s.read(rows), s.variable.attributes) for k, s in used.items()}

    def _common_length(self, columns: dict[str, Column]) -> int:
        rows = {column.heading: self._series[column.place].rows for column in columns.values()}
        if len(set(rows.values())) > 1:
            sizes = ", ".join(f"{heading} has {count}" for heading, count in rows.items())
            raise self.error(f"its columns must be equally long: {sizes}")
        return max(rows.values())

    def _as_numbers(self, values: NDArray, name: str, first_row: int) -> NDArray:
        if values.dtype.kind in "mM" and name == TIME:
            origin = np.datetime64(0, "s") if values.dtype.kind == "M" else np.timedelta64(0, "s")
            time_s = (values - origin) / np.timedelta64(1, "s")
            self.columns[TIME] = self.columns[TIME]._replace(unit=unit_of("s"))
            if values.dtype.kind == "M" and first_row == 1 and np.isfinite(time_s[0]):
                whole_s = round(time_s[0])
                self.epochs_s = (0.0 if self.dates_in_utc else from_local_s(whole_s) - whole_s,)
            return time_s
        if values.dtype.kind in "fiu" and name not in (SOURCE, FILE, DATE):
            return values.astype(float)
        parse, numbers = functools.cache(self.parser_for(name)), []
        for row, text in enumerate(values.astype(str).tolist(), first_row):
            try:
                numbers.append(parse(text))
            except ValueError as expected:
                raise self.error(f"{shown(text)} is not {expected}", row, name) from None
        return np.array(numbers, float)


def variables_in(data: Any) -> Iterator[Variable]:
    """Of a data frame, a dict of columns, an xarray dataset or an array."""
    if not hasattr(data, "items"):
        yield Variable("", np.asarray(data))
        return
    items = [*data.items(), *getattr(data, "coords", {}).items()]
    if getattr(getattr(data, "index", None), "name", None):  # a frame indexed by time
        items.append((data.index.name, data.index))
    for key, values in items:
        own = getattr(values, "attrs", {}) if hasattr(values, "dims") else {}
        yield Variable(str(key), np.asarray(values), own)


def _series_in(variable: Variable) -> list[_Series]:
    name, array, _, group = variable
    shape, inner = array.shape, f"{group}/{name}".strip("/")
    axes = sorted(range(len(shape)), key=lambda axis: -shape[axis])
    if not shape or any(shape[axis] != 1 for axis in axes[2:]):
        return []

    def read(rows: slice, column: int = 0, field: str | None = None) -> NDArray:
        index = dict(zip(axes, (rows, column), strict=False))
        values = np.asarray(array[tuple(index.get(axis, 0) for axis in range(len(shape)))])
        return values[field] if field else values

    rows, width = shape[axes[0]], min(math.prod(shape[at] for at in axes[1:]), MAX_COLUMNS + 1)
    if array.dtype.names:
        fields = [field for field in array.dtype.names if not array.dtype[field].shape]
        readers = {field: functools.partial(read, field=field) for field in fields if width == 1}
    elif width == 1:
        return [_Series(name, group, rows, read, variable)]
    else:
        readers = {str(at + 1): functools.partial(read, column=at) for at in range(width)}
    return [_Series(key, inner, rows, reader, variable) for key, reader in readers.items()]


def _text(value: Any) -> str:
    array = np.asarray(value)
    item = array.item() if array.size == 1 else ""
    return item.decode(errors="replace") if isinstance(item, bytes) else str(item)


def _unit_text(variable: Variable) -> str:
    stated = {key.lower(): value for key, value in variable.attributes.items()}
    text = next((_text(stated[key]) for key in _UNIT_KEYS if key in stated), "")
    # Whole volts are a converter's codes, under a scale that we do not know.
    raw = variable.array.dtype.kind in "iu" and "scale_factor" not in stated
    return "" if raw and re.fullmatch("v|volts?", text.lower()) else text


def _unpacked(values: NDArray, attributes: Mapping[str, Any]) -> NDArray:
    """As the conventions of NetCDF have it, which many writers of HDF5 follow too."""
    if values.dtype.kind in "fiu":
        for key in ("_FillValue", "missing_value"):
            if key in attributes:
                values = np.where(np.isin(values, attributes[key]), np.nan, values)
        if "scale_factor" in attributes or "add_offset" in attributes:
            values = values.astype(float) * attributes.get("scale_factor", 1)
            values += attributes.get("add_offset", 0)
    return values
