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
_CHUNK_BINS = 2048
_MOST_TICKS_A_BIN = 2**62 // _CHUNK_BINS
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
        if not 1 <= bin_ticks < _MOST_TICKS_A_BIN:
            raise self.error(
                f"its clock's tick of {file.global_resolution:g} s does not suit the --rate"
            )
        flag = _SPECIAL * (not file.is_t3 and file.record_type != PtuRecordType.PicoHarpT2)
        first_bin = last_tick = 0

        def next_bins() -> tuple[NDArray, NDArray]:
            ends = np.round((first_bin + 1 + np.arange(_CHUNK_BINS)) * bin_ticks).astype(np.int64)
            return ends, np.zeros((_CHUNK_BINS, _INPUTS + 1), np.int64)

        ends, counts = next_bins()
        for records in self._records(file):
            tags = file.decode_records(records)
            offset = last_tick - int(tags["time"][0])
            last_tick, done = offset + int(tags["time"][-1]), 1
            if last_tick / bin_ticks > MAX_BINS:
                cause = f"spans more than the limit of {MAX_BINS:,} bins; lower the --rate"
                raise self.error(cause)
            while (done := _count(records, tags, flag, done, ends - offset, counts)) < len(tags):
                yield counts
                first_bin += _CHUNK_BINS
                ends, counts = next_bins()
        while whole := np.count_nonzero(ends <= last_tick):  # the last record's bin is not whole
            yield counts[:whole]
            first_bin += _CHUNK_BINS
            ends, counts = next_bins()

    def _records(self, file: PtuFile) -> Iterator[NDArray]:
        """ptufile starts its clock at zero for each piece, so each repeats the record before it."""
        left, last = file.number_records, 0
        with Path(self.name).open("rb") as stream:
            stream.seek(file.record_offset)
            while left > 0:
                records = np.empty(1 + min(left, CHUNK_RECORDS), np.uint32)
                count = stream.readinto(records[1:].data) // records.itemsize
                records[0] = last
                last, left = records[count], left - count
                if count < len(records) - 1 or not (left or records[-2:].any()):
                    self.warn(CUT_OFF)
                    left = 0
                yield records[: 1 + count]


@numba.njit(cache=True)
def _count(
    records: NDArray, tags: NDArray, sync_flag: int, start: int, ends: NDArray, counts: NDArray
) -> int:
    """Adds photons to the bins with these ends. Returns the place of the first beyond them."""
    row, end = 0, ends[0]
    for at in range(np.uint64(start), np.uint64(len(tags))):  # unsigned, indices need no test
        tag, record = tags[at], records[at]
        if tag.channel < 0 or record == 0:  # an overflow, a marker, or what a crash left
            continue
        while np.int64(tag.time) >= end:
            row += 1
            if row == len(ends):
                return int(at)
            end = ends[row]
        place = _INPUTS if record & sync_flag else tag.channel & _INPUTS - 1
        counts[np.uint64(row), np.uint64(place)] += 1
    return len(tags)
