"""Tables whose columns are arrays: .npy and TDMS files, data frames and dicts."""

import contextlib
import functools
import logging
import tokenize
from collections import Counter
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .cells import parser_for
from .columns import SOURCE, TIME, ChannelMap, Column, is_unit
from .table import MAX_COLUMNS, Chunk, Table, numbered, shown

CHUNK_ROWS = 50_000


class ArrayTable(Table):
    """A data frame, a dict of columns, a structured array, or a plain two-dimensional one."""

    def __init__(self, data: Any, channel_map: ChannelMap, name: str = "table") -> None:
        super().__init__(name, channel_map)
        self._data = data
        headings, arrays = self._columns()
        self.find_columns(headings)
        shapes = {arrays[column.place].shape for column in self.columns.values()}
        if len(shapes) > 1 or any(len(shape) != 1 for shape in shapes):
            raise self.error("its columns must be one-dimensional, and equally long")
        self._rows = shapes.pop()[0] if shapes else 0

    def _columns(self) -> tuple[list[str], list[NDArray]]:
        data = self._data
        if hasattr(data, "items"):
            items = list(data.items())
            if getattr(getattr(data, "index", None), "name", None):  # a frame indexed by time
                items.append((data.index.name, data.index))
            return [str(key) for key, _ in items], [np.asarray(values) for _, values in items]
        array = np.asarray(data)
        if array.dtype.names:
            return list(array.dtype.names), [array[name] for name in array.dtype.names]
        if array.ndim != 2:
            raise self.error(f"has the shape {array.shape}; expected rows and columns")
        by_column = array if array.shape[0] < array.shape[1] else array.T  # DAQs give either
        return numbered(min(len(by_column), MAX_COLUMNS + 1)), list(by_column[: MAX_COLUMNS + 1])

    def _pieces(self, places: list[int]) -> Iterator[list[NDArray]]:
        """Equally long pieces of these columns, in order."""
        arrays = self._columns()[1]
        for start in range(0, self._rows, CHUNK_ROWS):
            yield [arrays[place][start : start + CHUNK_ROWS] for place in places]

    def stored_chunks(self, columns: dict[str, Column]) -> Iterator[Chunk]:
        row = 1
        for pieces in self._pieces([column.place for column in columns.values()]):
            values = {k: self._as_numbers(v, k, row) for k, v in zip(columns, pieces, strict=True)}
            yield Chunk(values, np.arange(row, row := row + len(pieces[0])))

    def _as_numbers(self, values: NDArray, name: str, first_row: int) -> NDArray:
        if values.dtype.kind in "mM" and name == TIME:
            origin = np.datetime64(0, "s") if values.dtype.kind == "M" else np.timedelta64(0, "s")
            return (values - origin) / np.timedelta64(1, "s")
        if values.dtype.kind in "fiu" and name != SOURCE:
            return values.astype(float)
        parse, numbers = functools.cache(parser_for(name)), []
        for row, text in enumerate(values.astype(str).tolist(), first_row):
            try:
                numbers.append(parse(text))
            except ValueError as expected:
                raise self.error(f"{shown(text)} is not {expected}", row, name) from None
        return np.array(numbers)


class NpyTable(ArrayTable):
    def __init__(self, path: Path, channel_map: ChannelMap) -> None:
        super().__init__(None, channel_map, str(path))

    def _columns(self) -> tuple[list[str], list[NDArray]]:
        try:
            self._data = np.lib.format.open_memmap(self.name, mode="r")
        except (ValueError, EOFError, SyntaxError, OverflowError, tokenize.TokenError):
            cause = "is cut off, is damaged, or holds pickled objects, which are never loaded"
            raise self.error(cause) from None
        return super()._columns()

    def _pieces(self, places: list[int]) -> Iterator[list[NDArray]]:
        for start in range(0, self._rows, CHUNK_ROWS):
            arrays = self._columns()[1]  # mapped anew, so that pages already read leave memory
            yield [arrays[place][start : start + CHUNK_ROWS] for place in places]


class TdmsTable(ArrayTable):
    """A channel's heading is its name, or `group/name` where that is needed to tell it apart."""

    def __init__(self, path: Path, channel_map: ChannelMap) -> None:
        Table.__init__(self, str(path), channel_map)
        with self._opened() as file:
            channels = _channels(file)
            cut_off = file.file_status.incomplete_final_segment
        if not channels:
            raise self.error("is not a TDMS file with any channels")
        paths = [f"{channel.group_name}/{channel.name}" for channel in channels]
        repeats = Counter(channel.name for channel in channels)
        headings = [
            path if repeats[channel.name] > 1 or channel_map.knows(path) else channel.name
            for path, channel in zip(paths, channels, strict=True)
        ]
        units = [str(channel.properties.get("unit_string", "")) for channel in channels]
        self.find_columns(headings, [unit * is_unit(unit) for unit in units])

        used = [channels[column.place] for column in self.columns.values()]
        if cut_off:
            self.warn("the file is cut off; its whole rows are read")
        elif len({len(channel) for channel in used}) > 1:
            sizes = ", ".join(f"{channel.name} has {len(channel)}" for channel in used)
            raise self.error(f"its channels differ in length: {sizes}")
        steps_s = {channel.properties.get("wf_increment") for channel in used} - {None}
        if len(steps_s) > 1:
            raise self.error("its channels were sampled at different rates")
        if steps_s and isinstance(step_s := steps_s.pop(), float) and step_s > 0:
            self.rate_hz = 1 / step_s

    @contextlib.contextmanager
    def _opened(self) -> Generator[Any]:
        from nptdms import TdmsFile
        from nptdms.log import log_manager

        log_manager.set_level(logging.ERROR)  # a cut-off file gets our own warning
        # Given a stream, npTDMS ignores any .tdms_index, which may be stale after a crash.
        with Path(self.name).open("rb") as stream:
            try:
                yield TdmsFile.open(stream)
            except Exception as error:  # npTDMS has no exception type of its own
                raise self.error(f"is not a TDMS file that can be read ({error})") from None

    def _pieces(self, places: list[int]) -> Iterator[list[NDArray]]:
        with self._opened() as file:
            channels = [_channels(file)[place] for place in places]
            waiting: list[list[NDArray]] = [[] for _ in places]
            # In the file's own order: asking npTDMS for a slice rereads all that is around it.
            for stored in file.data_chunks():
                for channel, parts in zip(channels, waiting, strict=True):
                    if len(part := stored[channel.group_name][channel.name]):
                        parts.append(np.asarray(part[:]))
                if min(sum(map(len, parts)) for parts in waiting) >= CHUNK_ROWS:
                    yield from _whole_rows(waiting)
            yield from _whole_rows(waiting) if all(waiting) else ()


def _whole_rows(waiting: list[list[NDArray]]) -> Iterator[list[NDArray]]:
    """Takes out the rows that every column has."""
    arrays = [np.concatenate(parts) if len(parts) > 1 else parts[0] for parts in waiting]
    rows = min(map(len, arrays))
    waiting[:] = [[array[rows:]] for array in arrays]
    for start in range(0, rows, CHUNK_ROWS):
        yield [array[start : min(start + CHUNK_ROWS, rows)] for array in arrays]


def _channels(file: Any) -> list[Any]:
    return [channel for group in file.groups() for channel in group.channels()]
