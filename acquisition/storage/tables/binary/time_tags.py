"""PicoQuant's .ptu files: photons' times, decoded by ptufile and counted in bins."""

import logging
from collections.abc import Iterator
from datetime import UTC
from pathlib import Path

import numba
import numpy as np
from numpy.typing import NDArray
from ptufile import PtuFile, PtuRecordType

from .....config.errors import InputError
from ..cells import from_local_s
from ..columns import ChannelMap, Column
from ..table import CUT_OFF, Chunk, Table, damage_named, numbered

BIN_S = 1e-3  # unless the user gives a rate
MAX_BINS = 100_000_000
CHUNK_RECORDS = 1 << 16  # decoded, they fit in the processor's cache
_CHUNK_BINS = 4096
_INPUTS = 64
_SPECIAL = 1 << 31  # ptufile gives a T2 record of the sync input as a photon on the first
_KIND = "a PicoQuant file of time tags"
_EVENTS_DROPPED = 0x80


class TimeTagTable(Table):
    """A row for each whole bin. The inputs are headed 1, 2, 3... and `sync`."""

    row_word = "bin"
    holds_time_tags = True

    def __init__(self, path: Path, channel_map: ChannelMap) -> None:
        super().__init__(str(path), channel_map)
        self.rate_hz = 1 / BIN_S
        logging.getLogger("ptufile").setLevel(logging.CRITICAL)  # what matters gets our own words
        with damage_named(path, _KIND), PtuFile(path) as file:
            if created := file.datetime:
                self.epochs_s = (from_local_s(created.replace(tzinfo=UTC).timestamp()),)
            if (file.measurement_warnings or 0) & _EVENTS_DROPPED:
                self.warn("the counter says that it dropped events")
        self.find_columns([*numbered(_INPUTS), "sync"], ["counts"] * (_INPUTS + 1))

    def lacks(self, what: str, example: str) -> InputError:
        return self.error(
            f"has no column for {what}, as it holds only time tags. For samples, say which input "
            "has which mode, as in --map HG00=1,HG10=2. For a scan, name the file in a table "
            "with the columns source, position_um and file"
        )

    def stored_chunks(self, columns: dict[str, Column]) -> Iterator[Chunk]:
        row, totals = 1, dict.fromkeys(columns, 0)
        with damage_named(self.name, _KIND), PtuFile(self.name) as file:
            for counts in self._binned(file):
                values = {name: counts[:, at.place].astype(float) for name, at in columns.items()}
                totals = {name: total + values[name].sum() for name, total in totals.items()}
                yield Chunk(values, np.arange(row, row + len(counts)))
                row += len(counts)
        if row == 1:
            raise self.error("its time tags span less than one bin")
        for name in (name for name, total in totals.items() if not total):
            self.warn(f"input {columns[name].heading} has no photons; inputs are counted from 1")

    def _binned(self, file: PtuFile) -> Iterator[NDArray]:
        bin_ticks = 1 / ((self.rate_hz or 1) * file.global_resolution)
        if not bin_ticks >= 1:
            raise self.error(
                f"its clock ticks every {file.global_resolution:g} s; lower the --rate"
            )
        flagged = not file.is_t3 and file.record_type != PtuRecordType.PicoHarpT2
        counts = np.zeros((_CHUNK_BINS, _INPUTS + 1), np.int64)
        first_bin = last_tick = 0
        for records, tags, offset in self._decoded(file):
            last_tick, done = offset + int(tags["time"][-1]), 1
            if last_tick / bin_ticks > MAX_BINS:
                raise self.error(
                    f"spans more than the limit of {MAX_BINS:,} bins; lower the --rate"
                )
            fields = records, tags["time"].view(np.int64), tags["channel"], _SPECIAL * flagged
            while (done := _count(*fields, done, offset, first_bin, bin_ticks, counts)) < len(tags):
                yield counts
                counts, first_bin = np.zeros(counts.shape, np.int64), first_bin + len(counts)
        # The bin of the last record is not whole.
        for start in range(first_bin, whole := int(last_tick / bin_ticks), len(counts)):
            yield counts[: whole - start]
            counts = np.zeros(counts.shape, np.int64)

    def _decoded(self, file: PtuFile) -> Iterator[tuple[NDArray, NDArray, int]]:
        """Records, their tags, and the ticks to add to those.

        ptufile starts each call's clock at zero, so each piece begins with the last record of
        the one before, whose time is known.
        """
        left, last, last_tick = file.number_records, np.zeros(1, np.uint32), 0
        with Path(self.name).open("rb") as stream:
            stream.seek(file.record_offset)
            while left > 0:
                records = np.empty(1 + min(left, CHUNK_RECORDS), np.uint32)
                count = stream.readinto(records[1:].data) // records.itemsize
                records[:1], left = last, left - count
                if count < len(records) - 1 or not (left or records[-2:].any()):
                    self.warn(CUT_OFF)
                    left = 0
                records = records[: 1 + count]
                tags = file.decode_records(records)
                offset = last_tick - int(tags["time"][0])
                yield records, tags, offset
                last, last_tick = records[-1:], offset + int(tags["time"][-1])


@numba.njit(cache=True, nogil=True)
def _count(
    records: NDArray,
    ticks: NDArray,
    inputs: NDArray,
    sync_flag: int,
    start: int,
    offset: int,
    first_bin: int,
    bin_ticks: float,
    counts: NDArray,
) -> int:
    """Adds photons to `counts`, and returns the place of the first that lies beyond them."""
    row, end = 0, 0
    for at in range(start, len(ticks)):
        if inputs[at] < 0 or records[at] == 0:  # an overflow, a marker, or what a crash left
            continue
        tick = ticks[at] + offset
        if tick >= end:
            row = max(int(tick / bin_ticks) - first_bin, 0)
            if row >= len(counts):
                return at
            end = int((first_bin + row + 1) * bin_ticks)
        counts[row, _INPUTS if records[at] & sync_flag else inputs[at] % _INPUTS] += 1
    return len(ticks)
