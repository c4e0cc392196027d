"""One segment as it is found on disk: whole, cut off, or left behind by a power cut."""

import contextlib
import io
import os
import struct
import zlib
from collections.abc import Callable, Generator, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

import h5py
import numpy as np
from numpy.typing import NDArray

from ....config.errors import InputError, naming
from ...events import Block, Connected, Event, Gap, RunEnded, RunStarted, Unreadable
from ..migrations import RECORDING
from . import codec

T = TypeVar("T")

_BLOCKS_PER_READ = 100
_UNSYNCED_S = 3.0  # the most that a power cut can reach back, on a disk that keeps up
_LONGEST_FILE = 1 << 40
_TEXT_HEAP, _HEAP_HEADER = b"GCOL\x01", struct.Struct("<H6xQ")  # of the heap and of each entry
_H5PY_ERRORS = (
    OSError,
    LookupError,
    ValueError,
    TypeError,
    RuntimeError,
    ArithmeticError,
    AttributeError,
)


class _Padded(io.FileIO):
    """Goes on with zeros past its end, since HDF5 will not open a file that has been cut off.
    HDF5 takes no lock on it either, and does not know it for a file that it has open already."""

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        return (
            super().seek(_LONGEST_FILE) if whence == os.SEEK_END else super().seek(offset, whence)
        )

    def readinto(self, buffer: Any, /) -> int:
        view = memoryview(buffer).cast("B")
        read = super().readinto(view) or 0
        view[read:] = bytes(len(view) - read)
        if view[: len(_TEXT_HEAP)] == _TEXT_HEAP and read >= _HEAP_HEADER.size:
            self._check_heap(self.tell() - read)
        return len(view)

    def _check_heap(self, start: int) -> None:
        """HDF5 walks for ever through a heap of texts in which an entry's size has been lost."""

        def header(at: int) -> tuple[int, int]:
            self.seek(start + at)
            return _HEAP_HEADER.unpack(self.read(_HEAP_HEADER.size).ljust(_HEAP_HEADER.size, b"\0"))

        at, size = _HEAP_HEADER.size, header(0)[1]
        while at + _HEAP_HEADER.size <= size:
            number, length = header(at)
            step = _HEAP_HEADER.size + length + -length % 8 if number else length
            if not 0 < step <= size - at:
                raise OSError("its attributes are damaged")
            at += step


@contextlib.contextmanager
def _reading(path: Path, read: Callable[[Any, int], T]) -> Generator[T]:
    """What `read` makes of the open file and its size in bytes."""
    with naming(path), contextlib.ExitStack() as stack:
        try:
            raw = stack.enter_context(_Padded(path))
            file = stack.enter_context(h5py.File(raw, "r", rdcc_nbytes=0))
            made = read(file, os.fstat(raw.fileno()).st_size)
        except InputError:
            raise
        except _H5PY_ERRORS as error:
            raise InputError(f"not a readable recording: {error}") from None
        yield made


def opened(
    path: Path, cut_short: bool = False
) -> contextlib.AbstractContextManager["StoredSegment"]:
    """`cut_short` says that its writer may have stopped before its last rows reached the disk."""
    return _reading(path, lambda file, size: StoredSegment(path.name, file, size, cut_short))


def events_in(path: Path, kinds: tuple[type[Event], ...]) -> list[Event]:
    def read(file: Any, size_bytes: int) -> list[Event]:
        lines = file["events"][:size_bytes].tobytes().split(b"\n")
        return list(codec.decode_lines(lines, int(file.attrs["format_version"]), kinds))

    with _reading(path, read) as events:
        return events


class StoredSegment:
    def __init__(self, name: str, file: Any, size_bytes: int, cut_short: bool) -> None:
        if file.attrs.get("format") != RECORDING.name:
            raise InputError("an HDF5 file, but not a spadelab recording")
        self.name, self._cut_short = name, cut_short
        self.version = int(file.attrs["format_version"])
        self.run = cast(RunStarted, codec.decode(file.attrs["run"].encode(), self.version))
        self.signals = cast(Connected, codec.decode(file.attrs["signals"].encode(), self.version))
        self.index, self.first_sample = int(file.attrs["segment"]), int(file.attrs["first_sample"])
        self.continued = file["status"][()] == b"continued"
        # The events' length comes first: a writer adds no event before the rows that precede it.
        self._events, self._samples = file["events"], file["samples"]
        self._checksums = file.get("checksums")
        self._event_bytes, self._rows_present, self._checksums_present = (
            _present(each, size_bytes) for each in (self._events, self._samples, self._checksums)
        )
        if self._samples.shape[1:] != (len(self.signals.channels),) or self._samples.dtype != "<f4":
            raise ValueError("its samples are not those of its channels")
        self._rows_claimed = _present(self._samples, _LONGEST_FILE)

    @cached_property
    def rows(self) -> int:
        """Those up to where the file was cut off, or a power cut struck."""
        block_rows, present = self.signals.block_rows, self._rows_present
        end = present - present % block_rows * (present < self._rows_claimed)
        reach = round(_UNSYNCED_S * self.signals.rate_hz / block_rows + 1) * block_rows
        while self._cut_short and end:
            first = max(end - end % block_rows - reach, 0)
            missing = [row for row, values in self._blocks(first, end) if values is None]
            end = missing[0] if missing else end
            if missing[:1] != [first]:
                break
        return end

    def read(self, first_row: int, end_row: int) -> NDArray:
        """Rows that never reached the disk are NaN."""
        block_rows, width = self.signals.block_rows, len(self.signals.channels)
        first, end = max(first_row, 0), min(end_row, self.rows)
        blocks = [
            np.full((block_rows, width), np.nan, np.float32) if values is None else values
            for _, values in self._blocks(
                first - first % block_rows, min(end + -end % block_rows, self.rows)
            )
        ]
        whole = np.concatenate([np.empty((0, width), np.float32), *blocks])
        return whole[first % block_rows :][: max(end - first, 0)]

    def _blocks(self, first_row: int, end_row: int) -> Iterator[tuple[int, NDArray | None]]:
        """Rows that never reached the disk read as zeros, but so can a counter in the dark. The
        block's checksum tells which it is. Version 1 has none, and there only volts are doubted."""
        block_rows = self.signals.block_rows
        doubted = self._checksums is not None or (self._cut_short and self.signals.unit == "V")
        for first in range(first_row, end_row, _BLOCKS_PER_READ * block_rows):
            rows = self._samples[first : min(first + _BLOCKS_PER_READ * block_rows, end_row)]
            for at in range(0, len(rows), block_rows):
                values = rows[at : at + block_rows]
                spoilt = doubted and self._has_false_zeros((first + at) // block_rows, values)
                yield first + at, None if spoilt else values

    def _has_false_zeros(self, block: int, values: NDArray) -> bool:
        if values[:, 0].all() and values[-1, -1]:
            return False
        if self._checksums is None:
            return not values.any(axis=1).all()
        return block >= len(self._stored_sums) or self._stored_sums[block] != zlib.crc32(
            values.data
        )

    @cached_property
    def _stored_sums(self) -> NDArray:
        return self._checksums[: self._checksums_present]

    @cached_property
    def _lines(self) -> list[bytes]:
        return self._events[: self._event_bytes].tobytes().split(b"\n")

    @cached_property
    def damaged_lines(self) -> list[int]:
        """Counted from 1."""
        lines = enumerate(self._lines, 1)
        return [n for n, line in lines if line and not codec.is_intact(line, self.version)]

    @property
    def cut_off(self) -> bool:
        return self._event_bytes < len(self._events) or self._rows_present < self._rows_claimed

    @cached_property
    def last_event(self) -> Event | None:
        return next(codec.decode_lines(reversed(self._lines), self.version, (Event,)), None)

    def events(
        self,
        only: tuple[type[Event], ...],
        skip: tuple[type[Event], ...],
        next_sample: int | None,
        adjoins: bool,
    ) -> list[Event]:
        """With every gap, and one for the rows that are missing at its end.

        `next_sample` is where the next segment that can be read begins, and that one `adjoins`
        unless some are missing between.
        """
        found = list(codec.decode_lines(self._lines, self.version, (*only, Gap), skip))
        head, rows_left = self.first_sample, self.rows
        events: list[Event] = []
        for event in self._with_forgotten_gap(found, next_sample if adjoins else None):
            if isinstance(event, Gap):
                if not 0 <= event.sample - head <= rows_left:
                    continue
                head, rows_left = event.next_sample, rows_left - (event.sample - head)
            events.append(event)
        head += rows_left
        end = max(
            head + self._rows_claimed - self.rows, self.last_event.sample if self.last_event else 0
        )
        if lost := (end if next_sample is None else next_sample) - head:
            gap = Unreadable(
                sample=head,
                lost=max(lost, 0),
                cause=f"what follows in or after {self.name} is missing",
            )
            events.insert(
                sum(event.sample <= head and not isinstance(event, RunEnded) for event in events),
                gap,
            )
        return events

    def _with_forgotten_gap(self, events: list[Event], next_sample: int | None) -> list[Event]:
        """If a gap's own line is damaged, all later samples would pass for earlier ones."""
        end = next_sample or (self.last_event.sample if self.last_event else 0)
        gaps = [event for event in events if isinstance(event, Gap)]
        lost = end - self.first_sample - self._rows_claimed - sum(gap.lost for gap in gaps)
        for number in self.damaged_lines if lost > 0 else ():
            if codec.may_be_a_gap(self._lines[number - 1]):
                earlier = codec.decode_lines(reversed(self._lines[:number]), self.version, (Event,))
                sample = next((event.next_sample for event in earlier), self.first_sample)
                gap = Gap(sample=sample, lost=lost, cause="its record is damaged")
                return sorted([*events, gap], key=lambda event: event.sample)
        return events

    def stream(self, events: list[Event], blocks_from: int) -> Iterator[Event]:
        """The blocks among those events."""
        head, row, block_rows = self.first_sample, 0, self.signals.block_rows
        for event in (*events, None):
            due = max(min(self.rows - row, self.rows if event is None else event.sample - head), 0)
            passed = min(due, max(0, blocks_from - head) // block_rows * block_rows)
            for at, values in self._blocks(row + passed, row + due):
                sample = head + at - row
                if values is None:
                    yield Unreadable(
                        sample=sample, lost=block_rows, cause=f"{self.name} is damaged"
                    )
                else:
                    yield Block(sample=sample, values=values)
            head, row = head + due, row + due
            if event is not None:
                head += event.lost if isinstance(event, Gap) else 0
                yield event


def _present(dataset: Any, size_bytes: int) -> int:
    """How many of a dataset's rows lie within the file."""
    if dataset is None or not (rows := len(dataset)):
        return 0
    if not dataset.chunks or dataset.id.get_num_chunks() > 1 or dataset.compression:
        return rows  # another program has packed it anew
    room_bytes = max(size_bytes - dataset.id.get_chunk_info(0).byte_offset, 0)
    return min(rows, dataset.chunks[0], room_bytes * rows // dataset.nbytes)
