"""Choosing the reader for a table, and telling volts from counts."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from ....config.channels import SignalUnit
from ....config.errors import InputError
from .arrays import ArrayTable, NpyTable, TdmsTable
from .columns import COUNT_UNITS, ChannelMap
from .table import Chunk, Table, read_errors_named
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


def open_table(data: Any, channel_map: ChannelMap) -> Table:
    if not is_path(data):
        return ArrayTable(data, channel_map)
    path = Path(data).expanduser()
    suffix = path.suffix.lower()
    if not path.is_file():
        cause = "is not an ordinary file" if path.exists() else "no such file"
        raise InputError(f"{path}: {cause}")
    if suffix in _UNREAD:
        raise InputError(f"{path}: {suffix} tables are not read; save it as CSV, TDMS or .npy")
    with read_errors_named(path):
        return _READERS.get(suffix, TextTable)(path, channel_map)


def settle_unit(
    table: Table, first: Chunk, given: SignalUnit | None, expected: SignalUnit = "V"
) -> SignalUnit:
    """Volts or counts: as the user or the headings say, or else as expected."""
    units = {table.columns[name].unit for name in table.modes} - {""}
    stated = {"counts" if unit in COUNT_UNITS else "V" for unit in units} | {given} - {None}
    if len(stated) > 1:
        raise table.error("its modes are said to be both in volts and in counts")
    if stated:
        return "counts" if "counts" in stated else "V"
    modes = first.stacked(table.modes)
    modes = modes[np.isfinite(modes).all(axis=1)]
    if expected == "V" and (modes == modes.round()).all() and (modes != modes[:1]).any():
        raise table.error(
            "holds only whole numbers. If they are photon counts say --unit counts; "
            "if they are analogue readings, such as ADC codes, say --unit V"
        )
    return expected
