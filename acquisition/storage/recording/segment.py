"""One HDF5 file that is valid at every instant, whenever its writer dies.

h5py lays the file out with all its space allocated, and closes it. From then on it gets only
ordinary writes: data first, then the eight bytes that hold the dataset's length. No HDF5 library
state is ever in flight, and a reader sees exactly the rows that were written.
"""

import contextlib
import dataclasses
import errno
import os
import struct
import sys
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np
from h5py import h5d, h5o, h5p  # pyright: ignore[reportAttributeAccessIssue]

from ....config.files import name_anew, patiently
from ..migrations import RECORDING

SAMPLE_TYPE = np.dtype("<f4")
UNFINISHED = "unfinished"

_STATUS_TYPE = np.dtype("S12")
_HEADER_BYTES = 256
_METADATA_BYTES = 32_768
_COPY_BYTES = 1 << 22


@dataclass(frozen=True)
class Capacity:
    rows: int
    channels: int
    event_bytes: int
    block_rows: int

    @property
    def blocks(self) -> int:
        return self.rows // self.block_rows + 1

    @property
    def size_bytes(self) -> int:
        numbers = self.rows * self.channels + self.blocks
        return numbers * SAMPLE_TYPE.itemsize + self.event_bytes + 2 * _METADATA_BYTES


class _GrowingDataset:
    """A dataset stored as one chunk, which may be longer than the dataset itself."""

    def __init__(self, file: h5py.File, name: str, shape: tuple[int, ...], dtype: Any) -> None:
        layout = h5p.create(h5p.DATASET_CREATE)
        layout.set_alloc_time(h5d.ALLOC_TIME_EARLY)
        dataset = file.create_dataset(
            name, shape, dtype, chunks=shape, maxshape=shape, fill_time="never", dcpl=layout
        )
        self.capacity, self.length = shape[0], 0
        self._shape = shape
        self._item_bytes = dataset.nbytes // shape[0]
        self._data_at = dataset.id.get_chunk_info(0).byte_offset
        self._length_at = h5o.get_info(dataset.id).addr

    def attach(self, file: BinaryIO) -> None:
        """Find the length in the object header. The earliest file format has no checksum on it:
        its dataspace message holds the dimensions, then their maxima."""
        self._file = file
        file.seek(self._length_at)
        dimensions = struct.pack(f"<{2 * len(self._shape)}Q", *self._shape, *self._shape)
        self._length_at += file.read(_HEADER_BYTES).index(dimensions)
        self.append(b"")

    @property
    def room(self) -> int:
        return self.capacity - self.length

    def append(self, data: bytes | memoryview) -> None:
        added = memoryview(data).nbytes // self._item_bytes
        if added > self.room:
            raise OverflowError("the segment is full")
        _write_at(self._file, self._data_at + self.length * self._item_bytes, data)
        _write_at(self._file, self._length_at, struct.pack("<Q", self.length + added))
        self.length += added

    def copy_to(self, other: "_GrowingDataset") -> None:
        step = max(1, _COPY_BYTES // self._item_bytes)
        for first in range(0, self.length, step):
            self._file.seek(self._data_at + first * self._item_bytes)
            other.append(self._file.read(min(step, self.length - first) * self._item_bytes))


class Segment:
    """Made under a temporary name; `publish` gives it its own once it is valid."""

    def __init__(self, path: Path, capacity: Capacity, attributes: Mapping[str, Any]) -> None:
        self.path = path
        self._capacity, self._attributes = capacity, attributes
        self._status = UNFINISHED
        try:
            self._draft.unlink(missing_ok=True)  # one that was left may be a link to the segment
            # HDF5 can crash on a failed write, so a plain file finds out first if there is room.
            with self._draft.open("xb") as probe:
                _allocate(probe, capacity.size_bytes)
            self._lay_out()
        except OSError:
            self._draft.unlink(missing_ok=True)
            raise

    @property
    def _draft(self) -> Path:
        return self.path.with_suffix(".part")

    def _lay_out(self) -> None:
        capacity = self._capacity
        # With all that describes the file at its start, one that is cut off can still be read.
        front_bytes = _METADATA_BYTES + 2 * len(str(self._attributes))
        options = {"libver": "earliest", "locking": False, "meta_block_size": front_bytes}
        with h5py.File(self._draft, "w", **options) as file:
            file.attrs.update({"format": RECORDING.name, "format_version": RECORDING.version})
            file.attrs.update(self._attributes)
            status = file.create_dataset("status", data=np.array(UNFINISHED, _STATUS_TYPE))
            self._status_at = status.id.get_offset()
            self.events = _GrowingDataset(file, "events", (capacity.event_bytes,), np.uint8)
            self._checksums = _GrowingDataset(file, "checksums", (capacity.blocks,), "<u4")
            shape = (capacity.rows, capacity.channels)
            self.samples = _GrowingDataset(file, "samples", shape, SAMPLE_TYPE)
        self._open(self._draft)
        try:
            _allocate(self._file, self._draft.stat().st_size)
            for dataset in self._datasets:
                dataset.attach(self._file)
        except OSError:
            self._file.close()
            raise

    @property
    def _datasets(self) -> tuple[_GrowingDataset, ...]:
        return self.events, self._checksums, self.samples

    def publish(self) -> None:
        with self._file:  # Windows renames no open file
            os.fsync(self._file.fileno())
        name_anew(self._draft, self.path)
        self._open(self.path)

    def _open(self, path: Path) -> None:
        self._file = patiently(lambda: path.open("r+b", buffering=0))
        for dataset in self._datasets:
            dataset._file = self._file

    def add_block(self, values: np.ndarray) -> None:
        self._checksums.append(struct.pack("<I", zlib.crc32(values.data)))
        self.samples.append(values.data)

    def whereabouts(self) -> Path | None:
        """Where the open file is now. None if it has been deleted, or the system does not say."""
        path, handle = self.path, self._file.fileno()
        with contextlib.suppress(OSError):
            if not path.exists() and sys.platform == "linux":
                path = Path(f"/proc/self/fd/{handle}").readlink()
            elif not path.exists() and sys.platform == "darwin":
                import fcntl

                path = Path(
                    os.fsdecode(fcntl.fcntl(handle, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
                )
            return path if path.name == self.path.name and path.exists() else None

    def set_status(self, status: str) -> None:
        self._status = status
        _write_at(self._file, self._status_at, np.array(status, _STATUS_TYPE).tobytes())

    def duplicate_handle(self) -> int:
        """For another thread to sync and close."""
        return os.dup(self._file.fileno())

    def close(self) -> None:
        self._file.close()

    def copy(self, trimmed: bool) -> "Segment":
        """Not yet published. A trimmed one has no unused room."""
        used = {"rows": max(1, self.samples.length), "event_bytes": max(1, self.events.length)}
        capacity = dataclasses.replace(self._capacity, **used if trimmed else {})
        copy = Segment(self.path, capacity, self._attributes)
        try:
            for own, other in zip(self._datasets, copy._datasets, strict=True):
                own.copy_to(other)
            copy.set_status(self._status)
        except OSError:
            copy.close()
            raise
        return copy

    def close_trimmed(self) -> None:
        """Swap in a trimmed copy. If that cannot be done, this file stays."""
        try:
            with self._file:
                copy = self.copy(trimmed=True)
            with copy._file:
                os.fsync(copy._file.fileno())
            patiently(lambda: self._draft.replace(self.path))
        except OSError:
            with contextlib.suppress(OSError):
                self._draft.unlink()


def _write_at(file: BinaryIO, offset: int, data: bytes | memoryview) -> None:
    file.seek(offset)
    if file.write(data) != memoryview(data).nbytes:
        raise OSError(errno.EIO, "only part of a write was taken")


def _allocate(file: BinaryIO, size_bytes: int) -> None:
    """Take the disk space now, so that no later write can find the disk full."""
    if sys.platform == "win32":  # where `truncate` would write every zero
        import ctypes
        import msvcrt

        file.seek(size_bytes)
        if not ctypes.windll.kernel32.SetEndOfFile(
            ctypes.c_void_p(msvcrt.get_osfhandle(file.fileno()))
        ):
            raise ctypes.WinError()
    elif hasattr(os, "posix_fallocate"):
        os.posix_fallocate(file.fileno(), 0, size_bytes)
    else:
        file.truncate(size_bytes)
