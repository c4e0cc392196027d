"""A scan table that names a file for each reading, such as a dwell's time tags."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .columns import FILE, FROM, POSITION, SAMPLES, SOURCE, TIME, TO, Column
from .samples import SampleTable
from .table import Chunk, Table
from .units import Unit, unit_of

MAX_LISTED = 100_000
_SLIVER = 1000  # a thousandth of a step is rounding


class ListedReadings(Table):
    """Each row is the mean of its file's samples, or of those from `from_s` to `to_s`."""

    def __init__(self, listing: Table, given: Unit | None) -> None:
        super().__init__(listing.name, listing.channel_map)
        self.row_word, self.headings = listing.row_word, listing.headings
        self.warnings, self.simulated = listing.warnings, listing.simulated
        self._listing, self._given = listing, given
        self._rows = rows = _whole(listing)
        by_file: dict[str, list[int]] = defaultdict(list)
        for row, index in enumerate(rows.values[FILE]):
            by_file[listing.files[int(index)]].append(row)
        kept = (TIME, SOURCE, POSITION)
        self.columns = {k: column for k, column in listing.columns.items() if k in kept}
        self.epochs_s, self.time_cells = listing.epochs_s, listing.time_cells

        count = len(rows.row_numbers)
        self._samples, self._own_s, self._unix_s = np.zeros((3, count))
        self._sums: dict[str, NDArray] = defaultdict(lambda: np.zeros(count))
        for name, places in by_file.items():
            self._add(Path(listing.name).parent / name.replace("\\", "/"), np.array(places))
        listing.refuse_cells(rows, (FILE,), self._samples == 0, "has no samples at these times")
        values = {name: sums / self._samples for name, sums in self._sums.items()}
        values[SAMPLES], self.columns[SAMPLES] = self._samples, Column(0, SAMPLES, None)
        if TIME not in self.columns:
            dated = np.isfinite(self._unix_s).all()
            if dated or len(by_file) == 1:
                values[TIME] = (self._own_s / self._samples) + (self._unix_s if dated else 0)
                self.columns[TIME] = Column(0, TIME, unit_of("s"))
                self.epochs_s = (0.0,) if dated else ()
        self._rows = Chunk({k: (rows.values | values)[k] for k in self.columns}, rows.row_numbers)

    def _add(self, path: Path, places: NDArray) -> None:
        file = SampleTable(path, self.channel_map, None, self._given)
        table = file.table
        if not self._sums:
            self.columns |= {name: table.columns[name] for name in file.channels}
            self.bin_s = 1 / file.rate_hz if file.unit == "counts" else None
        units = [
            (self.columns.get(k, table.columns[k]).unit, table.columns[k].unit)
            for k in file.channels
        ]
        same_bins = self.bin_s is None or np.isclose(self.bin_s * file.rate_hz, 1)
        if file.channels != self.channels or not same_bins or any(a != b for a, b in units):
            raise table.error("has other channels, units or bins than the scan's first file")
        endless = np.full(len(self._samples), np.inf)
        limits_s = [
            self._rows.values.get(k, sign * endless)[places] for k, sign in ((FROM, -1), (TO, 1))
        ]
        limits_s = np.where(np.isnan(limits_s), [[-np.inf], [np.inf]], limits_s)
        step_s = 1 / file.rate_hz
        for stretch in file.stretches():
            # Only samples, or bins, that lie wholly within the limits.
            starts = np.searchsorted(stretch.time_s, limits_s[0] - step_s / _SLIVER)
            stops = np.searchsorted(stretch.time_s, limits_s[1] - step_s + step_s / _SLIVER)
            for at in np.flatnonzero(stops > starts):
                rows, place = slice(starts[at], stops[at]), places[at]
                self._samples[place] += stops[at] - starts[at]
                self._own_s[place] += stretch.time_s[rows].sum()
                for name, total in zip(file.channels, stretch.samples[rows].sum(0), strict=True):
                    self._sums[name][place] += total
        self._unix_s[places] = table.epochs_s[0] if len(table.epochs_s) == 1 else np.nan
        self.simulated |= table.simulated
        self.warnings += [
            f"{path.name}: {text}" for text in table.warnings if "no photons" not in text
        ]

    def chunks(self) -> Iterator[Chunk]:
        return self.stored_chunks(self.columns)  # in base units already

    def stored_chunks(self, columns: dict[str, Column]) -> Iterator[Chunk]:
        yield self._rows


def _whole(listing: Table) -> Chunk:
    chunks = []
    for chunk in listing.start()[1]:
        chunks.append(chunk)
        if sum(len(each.row_numbers) for each in chunks) > MAX_LISTED:
            raise listing.error(f"lists more than the limit of {MAX_LISTED:,} readings")
    values = {k: np.concatenate([chunk.values[k] for chunk in chunks]) for k in listing.columns}
    return Chunk(values, np.concatenate([chunk.row_numbers for chunk in chunks]))
