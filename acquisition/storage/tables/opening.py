"""Choosing the reader for a table, and what both kinds of table are checked for."""

import contextlib
import itertools
import os
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....config.channels import CHANNELS, MODE_CHANNELS, SignalUnit
from ....config.errors import InputError
from .arrays import ArrayTable, NpyTable, TdmsTable
from .columns import COUNT_UNITS, POSITION, TIME, ChannelMap
from .table import Chunk, Table
from .text import TextTable

_READERS = {".npy": NpyTable, ".tdms": TdmsTable}
_UNREAD = {".xlsx", ".xls", ".ods", ".mat", ".npz", ".pkl", ".zip", ".gz", ".parquet"}


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def run_path(data: Any) -> Path | None:
    """Where the run is, if `data` means one. Asking a `Recording` would cost the import of h5py."""
    if not is_path(data):
        folder = getattr(data, "folder", None)
        return folder if isinstance(folder, Path) else None
    path = Path(data).expanduser()
    return path if path.is_dir() or path.suffix.lower() in (".h5", ".hdf5") else None


@contextlib.contextmanager
def read_errors_named(name: object) -> Generator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror or error}") from None


def open_table(data: Any, channel_map: ChannelMap) -> Table:
    if not is_path(data):
        return ArrayTable(data, channel_map)
    path = Path(data).expanduser()
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(
            f"{path}: {'is not an ordinary file' if path.exists() else 'no such file'}"
        )
    if suffix in _UNREAD:
        raise InputError(f"{path}: {suffix} tables are not read; save it as CSV, TDMS or .npy")
    with read_errors_named(path):
        return _READERS.get(suffix, TextTable)(path, channel_map)


class Contents:
    """A table's rows, less the columns that hold nothing in its first block."""

    def __init__(self, table: Table, channel_map: ChannelMap) -> None:
        self.table = table
        if not any(name in table.columns for name in MODE_CHANNELS):
            raise table.lacks("any mode", "HG00")
        self._rest = self._read()
        first = next(self._rest, None)
        if first is None:
            raise table.error("has column names, but no rows")
        self.first = first
        self._places = {name: place for place, name in enumerate(table.columns)}
        for name, place in list(self._places.items()):
            if name != POSITION and np.isnan(first.values[:, place]).all():
                del self._places[name]
                if name != TIME:
                    table.warn(f"column '{table.columns[name].heading}' is empty, and is left out")
        for name, heading in channel_map.headings.items():
            if name in CHANNELS and name not in table.columns:
                table.warn(f"has no column '{heading}', which the channel map gives for {name}")
        self.channels: tuple[str, ...] = tuple(name for name in CHANNELS if name in self)
        self.modes = tuple(name for name in MODE_CHANNELS if name in self)

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def blocks(self) -> Iterator[Chunk]:
        """Every row, once."""
        return itertools.chain([self.first], self._rest)

    def column(self, block: Chunk, name: str) -> NDArray:
        return block.values[:, self._places[name]]

    def columns(self, block: Chunk, names: tuple[str, ...]) -> NDArray:
        return block.values[:, [self._places[name] for name in names]]

    def signal_unit(self, given: SignalUnit | None, expected: SignalUnit = "V") -> SignalUnit:
        """Volts or counts: as the user or the headings say, or else as expected."""
        units = {self.table.columns[name].unit for name in self.modes} - {""}
        stated = {"counts" if unit in COUNT_UNITS else "V" for unit in units} | {given} - {None}
        if len(stated) > 1:
            raise self.table.error("its modes are said to be both in volts and in counts")
        if stated:
            return "counts" if "counts" in stated else "V"
        modes = self.columns(self.first, self.modes)
        modes = modes[np.isfinite(modes).all(axis=1)]
        if expected == "V" and (modes == modes.round()).all() and (modes != modes[:1]).any():
            raise self.table.error(
                "holds only whole numbers. If they are photon counts say --unit counts; "
                "if they are analogue readings, such as ADC codes, say --unit V"
            )
        return expected

    def refuse_cells(
        self, block: Chunk, names: tuple[str, ...], wrong: NDArray, cause: str
    ) -> None:
        """Raise for the first cell of these columns that is marked wrong."""
        if wrong.any():
            row, column = np.argwhere(wrong.reshape(len(wrong), -1))[0]
            raise self.table.error(cause, int(block.row_numbers[row]), names[column])

    def _read(self) -> Iterator[Chunk]:
        with read_errors_named(self.table.name):
            yield from self.table.blocks()
