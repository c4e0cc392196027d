"""Choosing the reader for a table, and telling tables from runs."""

import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ....config.channels import FUNDAMENTAL
from ....config.errors import InputError
from .arrays import ArrayTable, variables_in
from .binary.containers import ContainerTable
from .columns import POSITION, ChannelMap, without_word
from .joined import JoinedTable
from .table import Table, read_errors_named
from .text.kinds import open_text, open_workbook
from .text.lines import COMPRESSED

_HDF5 = {".h5", ".hdf5"}
_CONTAINERS = {".npy", ".npz", ".mat", ".nc", ".nc4", ".cdf", ".hdf", *_HDF5}
_WORKBOOKS = {".xlsx", ".xlsm"}
_BINARY = {".tdms", ".ptu", *_CONTAINERS, *_WORKBOOKS}
_IN_FOLDERS = {".csv", ".tsv", ".txt", ".dat", ".lvm", *COMPRESSED, *_BINARY}
_UNREAD = {".xls", ".ods", ".pkl", ".pickle", ".parquet", ".zst", ".7z", ".tar", ".wfm", ".isf"}
MAX_JOINED = 100


class Together(NamedTuple):
    """Files that each hold some of the channels of one table."""

    paths: tuple[Path, ...]

    def __str__(self) -> str:
        return " + ".join([str(self.paths[0]), *(path.name for path in self.paths[1:])])


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def run_path(data: Any) -> Path | None:
    """Where the run is, if `data` means one. Asking a `Recording` would cost the import of h5py."""
    if not is_path(data):
        folder = getattr(data, "folder", None)
        return folder if isinstance(folder, Path) else None
    path = Path(data).expanduser()
    if not path.is_dir():
        return path if _is_recording(path) else None
    tables = _tables_in(path)
    return path if not tables or any(map(_is_recording, tables)) else None


def _is_recording(path: Path) -> bool:
    if path.suffix.lower() not in _HDF5:
        return False
    if path.name.startswith("segment-"):
        return True
    import h5py

    try:
        with h5py.File(path, "r") as file:
            return "run_id" in file.attrs
    except Exception:  # the table's reader says what is wrong with it
        return False


def _tables_in(folder: Path) -> list[Path]:
    with read_errors_named(folder):
        paths = [path for path in folder.iterdir() if not path.name.startswith((".", "~$"))]
        return sorted(path for path in paths if path.suffix.lower() in _IN_FOLDERS)


def grouped(items: Iterable[Any], channel_map: ChannelMap) -> Iterator[Any]:
    """The inputs, with the files that only make a table together as one."""
    for are_paths, run in itertools.groupby(items, is_path):
        if are_paths:
            yield from _grouped_files(list(run), channel_map)
        else:
            yield from run


def _grouped_files(items: list[Any], channel_map: ChannelMap) -> list[Any]:
    if len(items) < 2:
        return items
    held: dict[int, tuple[str, ...]] = {}  # the channels of each table; none once it is joined
    for index, item in enumerate(items):
        if Path(item).expanduser().is_file() and not run_path(item):
            with contextlib.suppress(InputError):  # it is reported in its turn
                table = open_table(item, channel_map)
                if table.channels and POSITION not in table.columns:
                    held[index] = table.channels
    names = [name for channels in held.values() for name in channels]
    groups: dict[Any, list[int]] = {}
    for index, channels in held.items():
        path = Path(items[index])
        if len(set(names)) == len(names):
            groups.setdefault(None, []).append(index)
        elif len(channels) == 1:  # several acquisitions: their names differ only in the channel
            stem = without_word(path.stem, channel_map.heading_in(path.stem) or path.stem)
            groups.setdefault((path.parent, stem), []).append(index)
    for first, *others in groups.values():
        if others and len({held[at] for at in (first, *others)}) > len(others):
            items[first] = Together(tuple(Path(items[at]) for at in (first, *others)))
            held |= dict.fromkeys(others, ())
    return [item for index, item in enumerate(items) if held.get(index, True)]


def open_table(data: Any, channel_map: ChannelMap, scan: bool = False) -> Table:
    """`scan` says which kind of table is wanted from a file that can hold several."""
    if isinstance(data, Together):
        return JoinedTable(str(data), [open_table(path, channel_map) for path in data.paths])
    if not is_path(data):
        return ArrayTable("table", channel_map, variables_in(data))
    path = Path(data).expanduser()
    if path.is_dir():
        return _open_folder(path, channel_map)
    suffix = path.suffix.lower()
    if not path.is_file():
        cause = "is not an ordinary file" if path.exists() else "no such file"
        raise InputError(f"{path}: {cause}")
    if suffix in _UNREAD:
        raise InputError(f"{path}: {suffix} tables are not read; save it as CSV, .xlsx or HDF5")
    if suffix in COMPRESSED and Path(path.stem).suffix.lower() in _BINARY | _UNREAD:
        raise InputError(f"{path}: only text is read from {suffix} files; unpack it first")
    with read_errors_named(path):
        if suffix == ".tdms":
            from .binary.tdms import TdmsTable

            return TdmsTable(path, channel_map)
        if suffix == ".ptu":
            from .binary.time_tags import TimeTagTable

            return TimeTagTable(path, channel_map)
        if suffix in _WORKBOOKS:
            return open_workbook(path, channel_map, scan)
        return (ContainerTable if suffix in _CONTAINERS else open_text)(path, channel_map)


def _open_folder(folder: Path, channel_map: ChannelMap) -> Table:
    paths, tables, errors = _tables_in(folder), [], []
    if len(paths) > MAX_JOINED:
        raise InputError(f"{folder}: holds over {MAX_JOINED} tables; name them, as in FOLDER/*.csv")
    for path in filter(Path.is_file, paths):
        try:
            tables.append(open_table(path, channel_map))
        except InputError as error:  # such as notes, or an oscilloscope's settings
            errors.append(error)
    parts = [table for table in tables if table.channels and POSITION not in table.columns]
    if not parts:
        lack = tables[0].lacks("any mode", FUNDAMENTAL) if tables else None
        raise lack or next(iter(errors), InputError(f"{folder}: holds no recording and no table"))
    joined = JoinedTable(str(folder), parts)
    for error in errors:
        joined.warn(f"a file is left out: {error}")
    return joined
