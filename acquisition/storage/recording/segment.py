"""One HDF5 file that is valid at every instant, whenever its writer dies.

h5py lays the file out with all its space allocated, and closes it. From then on it gets only
ordinary writes: data first, then the eight bytes that hold the dataset's length. No HDF5 library
state is ever in flight, and a reader sees exactly the rows that were written.
"""

import os
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np
from h5py import h5d, h5o, h5p  # pyright: ignore[reportAttributeAccessIssue]

from ....config.files import name_anew
from ..migrations import RECORDING

SAMPLE_TYPE = np.dtype("<f4")
UNFINISHED = "unfinished"

_STATUS_TYPE = np.dtype("S12")
_HEADER_BYTES = 256
_METADATA_BYTES = 65_536
_COPY_BYTES = 1 << 22


@dataclass(frozen=True)
class Capacity:
    rows: int
    channels: int
    event_bytes: int

    @property
    def size_bytes(self) -> int:
        return self.rows * self.channels * SAMPLE_TYPE.itemsize + self.event_bytes + _METADATA_BYTES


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
        self._draft = path.with_suffix(".part")
        self._status = UNFINISHED
        try:
            # HDF5 can crash on a failed write, so a plain file finds out first if there is room.
            with self._draft.open("wb") as probe:
                _allocate(probe, capacity.size_bytes)
            self._lay_out()
        except OSError:
            self._draft.unlink(missing_ok=True)
            raise

    def _lay_out(self) -> None:
        capacity = self._capacity
        with h5py.File(self._draft, "w", libver="earliest", locking=False) as file:
            file.attrs.update({"format": RECORDING.name, "format_version": RECORDING.version})
            file.attrs.update(self._attributes)
            status = file.create_dataset("status", data=np.array(UNFINISHED, _STATUS_TYPE))
            self._status_at = status.id.get_offset()
            self.events = _GrowingDataset(file, "events", (capacity.event_bytes,), np.uint8)
            shape = (capacity.rows, capacity.channels)
            self.samples = _GrowingDataset(file, "samples", shape, SAMPLE_TYPE)
        self._open(self._draft)
        try:
            _allocate(self._file, self._draft.stat().st_size)
            self.events.attach(self._file)
            self.samples.attach(self._file)
        except OSError:
            self._file.close()
            raise

    def publish(self) -> None:
        self._file.close()  # Windows renames no open file
        name_anew(self._draft, self.path)
        self._open(self.path)

    def _open(self, path: Path) -> None:
        self._file = self.events._file = self.samples._file = path.open("r+b")

    def set_status(self, status: str) -> None:
        _write_at(self._file, self._status_at, np.array(status, _STATUS_TYPE).tobytes())
        self._status = status

    def duplicate_handle(self) -> int:
        """For another thread to sync and close."""
        return os.dup(self._file.fileno())

    def close(self) -> None:
        self._file.close()

    def close_trimmed(self) -> None:
        """Swap in a copy without the unused room. If that cannot be done, this file stays."""
        rows, event_bytes = max(1, self.samples.length), max(1, self.events.length)
        try:
            with self._file:
                copy = Segment(
                    self.path,
                    Capacity(rows, self._capacity.channels, event_bytes),
                    self._attributes,
                )
                with copy._file:
                    self.events.copy_to(copy.events)
                    self.samples.copy_to(copy.samples)
                    copy.set_status(self._status)
                    os.fsync(copy._file.fileno())
            self._draft.replace(self.path)
        except OSError:
            self._draft.unlink(missing_ok=True)


def _write_at(file: BinaryIO, offset: int, data: bytes | memoryview) -> None:
    file.seek(offset)
    file.write(data)
    file.flush()


def _allocate(file: BinaryIO, size_bytes: int) -> None:
    """Take the disk space now, so that no later write can find the disk full."""
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(file.fileno(), 0, size_bytes)
    else:
        file.truncate(size_bytes)
