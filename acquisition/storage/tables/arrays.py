"""Tables whose columns are arrays: .npy and TDMS files, data frames and dicts."""

import contextlib
import logging
import tokenize
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .cells import parser_for
from .columns import SOURCE, TIME, ChannelMap, is_unit
from .table import MAX_COLUMNS, Chunk, Table, numbered, shown

BLOCK_ROWS = 50_000

# Gives the rows `start` to `stop` of the column at a place. Each column is read in order.
ColumnReader = Callable[[int, int, int], NDArray]


class ArrayTable(Table):
    """A data frame, a dict of columns, a structured array, or a plain two-dimensional one."""

    def __init__(self, data: Any, channel_map: ChannelMap, name: str = "table") -> None:
        super().__init__(name)
        headings, self._arrays = self._columns_of(data)
        self.find_columns(channel_map, headings)
        shapes = {self._arrays[column.place].shape for column in self.columns.values()}
        if len(shapes) > 1 or any(len(shape) != 1 for shape in shapes):
            raise self.error("its columns must be one-dimensional, and equally long")
        self._rows = shapes.pop()[0] if shapes else 0

    def _columns_of(self, data: Any) -> tuple[list[str], list[NDArray]]:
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

    @contextlib.contextmanager
    def _reading(self) -> Generator[ColumnReader]:
        yield lambda place, start, stop: self._arrays[place][start:stop]

    def raw_blocks(self) -> Iterator[Chunk]:
        with self._reading() as read:
            for start in range(0, self._rows, BLOCK_ROWS):
                stop = min(start + BLOCK_ROWS, self._rows)
                values = [
                    self._as_numbers(read(column.place, start, stop), name, start + 1)
                    for name, column in self.columns.items()
                ]
                yield Chunk(np.column_stack(values), np.arange(start + 1, stop + 1))

    def _as_numbers(self, values: NDArray, name: str, first_row: int) -> NDArray:
        if values.dtype.kind in "mM" and name == TIME:
            origin = np.datetime64(0, "s") if values.dtype.kind == "M" else np.timedelta64(0, "s")
            return (values - origin) / np.timedelta64(1, "s")
        if values.dtype.kind in "fiu" and name != SOURCE:
            return values.astype(float)
        parse = parser_for(name)
        texts, first, inverse = np.unique(values.astype(str), True, True)
        numbers = np.empty(len(texts))
        for index in np.argsort(first):
            text = str(texts[index])
            try:
                numbers[index] = parse(text)
            except ValueError as expected:
                cause = f"{shown(text)} is not {expected}"
                raise self.error(cause, first_row + int(first[index]), name) from None
        return numbers[inverse]


class NpyTable(ArrayTable):
    def __init__(self, path: Path, channel_map: ChannelMap) -> None:
        self._path, self.name = path, str(path)
        super().__init__(self._mapped(), channel_map, str(path))
        self._arrays = []

    def _mapped(self) -> NDArray:
        try:
            return np.lib.format.open_memmap(self._path, mode="r")
        except (ValueError, EOFError, SyntaxError, OverflowError, tokenize.TokenError):
            cause = "is cut off, is damaged, or holds pickled objects, which are never loaded"
            raise self.error(cause) from None

    @contextlib.contextmanager
    def _reading(self) -> Generator[ColumnReader]:
        # Mapped anew each time, so that the pages already read do not stay in memory.
        yield lambda place, start, stop: self._columns_of(self._mapped())[1][place][start:stop]


class TdmsTable(ArrayTable):
    """A channel's heading is its name, or `group/name` where that is needed to tell it apart."""

    def __init__(self, path: Path, channel_map: ChannelMap) -> None:
        Table.__init__(self, str(path))
        self._path = path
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
        self.find_columns(channel_map, headings, [unit * is_unit(unit) for unit in units])

        used = [channels[column.place] for column in self.columns.values()]
        lengths = {len(channel) for channel in used}
        if cut_off:
            self.warn("the file is cut off; its whole rows are read")
        elif len(lengths) > 1:
            sizes = ", ".join(f"{channel.name} has {len(channel)}" for channel in used)
            raise self.error(f"its channels differ in length: {sizes}")
        self._rows = min(lengths, default=0)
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
        with self._path.open("rb") as stream:
            with self._damage_reported():
                file = TdmsFile.open(stream)
            yield file

    @contextlib.contextmanager
    def _damage_reported(self) -> Generator[None]:
        try:
            yield
        except Exception as error:  # npTDMS has no exception type of its own
            raise self.error(f"is not a TDMS file that can be read ({error})") from None

    @contextlib.contextmanager
    def _reading(self) -> Generator[ColumnReader]:
        with self._opened() as file:
            channels, chunks = _channels(file), file.data_chunks()
            waiting: dict[int, list[NDArray]] = {
                column.place: [] for column in self.columns.values()
            }

            # In the file's own order: asking npTDMS for a slice rereads all the chunk around it.
            def read(place: int, start: int, stop: int) -> NDArray:
                rows = sum(map(len, waiting[place]))
                while rows < stop - start:
                    with self._damage_reported():
                        chunk = next(chunks)
                        for at, parts in waiting.items():
                            part = np.asarray(chunk[channels[at].group_name][channels[at].name][:])
                            parts += [part] if len(part) else []
                            rows += len(part) * (at == place)
                parts = waiting[place]
                values = parts[0] if len(parts) == 1 else np.concatenate(parts)
                waiting[place] = [values[stop - start :]] if rows > stop - start else []
                return values[: stop - start]

            yield read


def _channels(file: Any) -> list[Any]:
    return [channel for group in file.groups() for channel in group.channels()]
