"""The variables in the files of numpy, MATLAB, HDF5 and NetCDF. None of them loads a pickle."""

import contextlib
import functools
import math
import subprocess
import sys
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from .....config.errors import InputError
from ..arrays import ArrayTable, Variable
from ..columns import ChannelMap
from ..table import CUT_OFF, MAX_LOADED_BYTES, check_unpacked

_MAT_HEADER_BYTES, _MAT_TAG_BYTES, _MAT_COMPRESSED = 128, 8, 15
_PIECE_BYTES = 1 << 14  # which deflate can grow to 17 MB
_CACHE_BYTES = 1 << 25  # for each HDF5 dataset, so that a compressed chunk is unpacked once
_NETCDF_FILL = 9.969209968386869e36  # stands where nothing was written


class _Lazy:
    """An array that is fetched only when it is read."""

    def __init__(self, like: Any, fetch: Callable[[], Any]) -> None:
        self.shape, self.dtype, self._fetch = like.shape, like.dtype, fetch

    def __getitem__(self, index: Any) -> Any:
        return self._fetch()[index]


class ContainerTable(ArrayTable):
    def __init__(self, path: Path, channel_map: ChannelMap) -> None:
        with path.open("rb") as file:
            start = file.read(len(b"MATLAB 7.3"))
        suffix = path.suffix.lower()
        if suffix == ".npy":
            self.kind, variables = "a .npy file without pickled objects", self._npy(path)
        elif suffix == ".npz":
            self.kind, variables = "a .npz file", _npz(path)
        elif suffix == ".mat" and start != b"MATLAB 7.3" and not start.startswith(b"\x89HDF"):
            self.kind, variables = "a MATLAB file", _mat(path)
        elif start.startswith(b"CDF"):
            self.kind, variables = "a classic NetCDF file", _classic_netcdf(path)
        else:
            self.kind, variables = "an HDF5, NetCDF-4 or MATLAB 7.3 file", _hdf5(path)
        with warnings.catch_warnings(action="ignore"):  # scipy's, of variables that it skips
            super().__init__(str(path), channel_map, variables)

    def _npy(self, path: Path) -> Iterator[Variable]:
        try:
            array = npy.open_memmap(path, mode="r")
            shape, dtype, offset = array.shape, array.dtype, array.offset
            by_columns = not array.flags.c_contiguous
        except (ValueError, OSError):  # Windows raises the second for a file that is too short
            with path.open("rb") as file:
                old = npy.read_magic(file) == (1, 0)
                read_header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
                (shape, by_columns, dtype), offset = read_header(file), file.tell()
            rows = (path.stat().st_size - offset) // (dtype.itemsize * math.prod(shape[1:]))
            if by_columns or dtype.hasobject or not max(shape[1:], default=0) <= rows < shape[0]:
                raise
            shape = rows, *shape[1:]
            self.warn(CUT_OFF)

        def mapped() -> Any:  # anew each time, so that pages already read leave memory
            return np.memmap(path, dtype, "r", offset, shape, "F" if by_columns else "C")

        lone = len(shape) == 1 and not dtype.names
        yield Variable("value" * lone, _Lazy(mapped(), mapped))


def check_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        check_unpacked(path, sum(member.file_size for member in archive.infolist()))


def _npz(path: Path) -> Iterator[Variable]:
    check_archive(path)
    with np.load(path, allow_pickle=False) as archive:
        for name in archive:
            try:
                yield Variable(name, np.asarray(archive[name]))
            except ValueError as error:
                if "pickle" not in str(error):  # pickled notes beside the samples do no harm
                    raise


def _mat(path: Path) -> Iterator[Variable]:
    from scipy.io import matlab

    size, unchecked = path.stat().st_size, False
    check_unpacked(path, size)
    if matlab.matfile_version(str(path))[0] == 1:
        with path.open("rb") as file:
            for _, alone in matlab.varmats_from_mat(file):
                alone.seek(_MAT_HEADER_BYTES)
                if _MAT_COMPRESSED in alone.read(_MAT_TAG_BYTES)[:4]:
                    inflater = zlib.decompressobj()
                    while size <= MAX_LOADED_BYTES and (piece := alone.read(_PIECE_BYTES)):
                        size += len(inflater.decompress(piece))
                else:
                    unchecked = True
                check_unpacked(path, size)
    # Compression brings a checksum. Without one, damage can crash scipy: let it crash elsewhere.
    trial = [sys.executable, "-P", "-c", "import sys, scipy.io; scipy.io.loadmat(sys.argv[1])"]
    if unchecked and subprocess.run([*trial, path], capture_output=True).returncode:
        raise ValueError("scipy cannot read it")

    def walk(fields: dict[str, Any], group: str) -> Iterator[Variable]:
        for name, value in fields.items():
            if isinstance(value, dict):
                yield from walk(value, f"{group}/{name}".lstrip("/"))
            elif not name.startswith("__") and isinstance(value, np.ndarray | int | float):
                yield Variable(name, np.atleast_1d(value), group=group)

    yield from walk(matlab.loadmat(str(path), simplify_cells=True), "")


def _classic_netcdf(path: Path) -> Iterator[Variable]:
    from scipy.io import netcdf_file

    check_unpacked(path, path.stat().st_size)
    with path.open("rb") as stream, netcdf_file(stream, mmap=False) as file:
        yield Variable("", np.zeros(()), vars(file)["_attributes"])
        for name, variable in file.variables.items():
            attributes = {"_FillValue": _NETCDF_FILL} | vars(variable)["_attributes"]
            yield Variable(name, variable.data, attributes)


def _hdf5(path: Path) -> Iterator[Variable]:
    import h5py

    def plain_attributes(item: Any) -> dict[str, Any]:
        attributes = {}
        for key in item.attrs:
            with contextlib.suppress(OSError, TypeError):  # of a type that h5py cannot read
                dtype = item.attrs.get_id(key).dtype
                if dtype.kind in "fiuS" or h5py.check_string_dtype(dtype):  # others can crash HDF5
                    attributes[key] = item.attrs[key]
        return attributes

    def checked(dataset: Any) -> Any:
        if dataset.chunks:
            check_unpacked(path, math.prod(dataset.chunks) * dataset.dtype.itemsize)
            chunks = math.prod(
                -(-n // c) for n, c in zip(dataset.shape, dataset.chunks, strict=True)
            )
            whole = dataset.id.get_num_chunks() >= chunks
        else:
            whole = dataset.id.get_storage_size() > 0
        if not whole or dataset.external or dataset.is_virtual:
            raise InputError(
                f"{path}: some of '{dataset.name}' was never written, or is kept in other files"
            )
        return dataset

    # It closes when its last dataset is dropped. Links to other files are not followed.
    file, items = h5py.File(path, "r", rdcc_nbytes=_CACHE_BYTES), []
    file.visititems(lambda name, item: items.append((name, item)))
    for full_name, item in [("", file), *items]:
        group, _, name = full_name.rpartition("/")
        attributes = plain_attributes(item)
        if not isinstance(item, h5py.Dataset):
            yield Variable("", np.zeros(()), attributes)
        elif not (
            item.shape is None
            or full_name.startswith("#")  # MATLAB's own
            or attributes.get("MATLAB_class") == b"char"
            or b"not a netCDF variable" in np.asarray(attributes.get("NAME", b"")).tobytes()
        ):
            if item.dtype.kind == "f" and float(item.fillvalue) == _NETCDF_FILL:
                attributes.setdefault("_FillValue", item.fillvalue)
            fetch = functools.cache(functools.partial(checked, item))
            written = math.prod(item.shape) > 1 or item.id.get_storage_size() > 0
            yield from [Variable(name, _Lazy(item, fetch), attributes, group)] * written
