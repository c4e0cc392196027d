"""A scan table that names a file for each reading, such as a dwell's time tags."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .arrays import ArrayTable, Variable
from .columns import DATE, FILE, FROM, SAMPLES, TIME, TO, ChannelMap
from .samples import SampleTable
from .table import Chunk, Table
from .units import Unit

MAX_LISTED = 100_000
_ROUNDING_STEPS = 1e-3


def listed_readings(listing: Table, given: Unit | None) -> Table:
    """Each row becomes the mean of its file's samples, or of those from `from_s` to `to_s`."""
    rows = _whole(listing)
    count, by_file = len(rows.row_numbers), defaultdict(list)
    for row, index in enumerate(rows.values[FILE]):
        by_file[listing.files[int(index)].replace("\\", "/")].append(row)
    limits_s = np.array([rows.values.get(name, np.full(count, np.nan)) for name in (FROM, TO)])
    limits_s = np.where(np.isnan(limits_s), [[-np.inf], [np.inf]], limits_s)

    sums: dict[str, NDArray] = defaultdict(lambda: np.zeros(count))
    epochs_s, kinds, units, bin_s = np.zeros(count), set(), {}, None
    for name, places in by_file.items():
        file = SampleTable(Path(listing.name).parent / name, listing.channel_map, None, given)
        table, bin_s = file.table, 1 / file.rate_hz if file.unit == "counts" else None
        units = {k: unit.base if (unit := table.columns[k].unit) else "" for k in file.channels}
        kinds.add((*units.items(), bin_s))
        if len(kinds) > 1:
            raise table.error("has other channels, units or bins than the scan's first file")
        _add(sums, file, places, limits_s[:, places])
        epochs_s[places] = table.epochs_s[0] if len(table.epochs_s) == 1 else np.nan
        listing.simulated |= table.simulated
        listing.warnings += [f"{name}: {text}" for text in table.warnings if "photons" not in text]
    samples = sums.pop(SAMPLES, np.zeros(count))
    listing.refuse_cells(rows, (FILE,), samples == 0, "has no samples at these times")

    values = {name: total / samples for name, total in sums.items()} | {SAMPLES: samples}
    if TIME not in listing.columns and np.isfinite(epochs_s).all():
        values[TIME], listing.epochs_s = values[TIME] + epochs_s, (0.0,)
    elif len(by_file) > 1:  # each file has a clock of its own
        del values[TIME]
    values |= {k: rows.values[k] for k in listing.columns.keys() - {DATE, FILE, FROM, TO, SAMPLES}}
    variables = [Variable(k, v, {"units": units.get(k, "")}) for k, v in values.items()]
    means = ArrayTable(listing.name, ChannelMap(), variables)
    means.warnings, means.simulated = listing.warnings, listing.simulated
    means.epochs_s, means.time_cells, means.bin_s = listing.epochs_s, listing.time_cells, bin_s
    return means


def _add(sums: dict[str, NDArray], file: SampleTable, places: list[int], limits_s: NDArray) -> None:
    """Of the samples, or bins, that lie wholly within each place's limits."""
    limits_s = limits_s + np.array([[-_ROUNDING_STEPS], [_ROUNDING_STEPS - 1]]) / file.rate_hz
    for time_s, samples, _, _ in file.stretches():
        starts, stops = np.searchsorted(time_s, limits_s)
        for at in np.flatnonzero(stops > starts):
            rows = slice(starts[at], stops[at])
            totals = stops[at] - starts[at], time_s[rows].sum(), *samples[rows].sum(axis=0)
            for name, total in zip((SAMPLES, TIME, *file.channels), totals, strict=True):
                sums[name][places[at]] += total


def _whole(listing: Table) -> Chunk:
    chunks = []
    for chunk in listing.start()[1]:
        chunks.append(chunk)
        if sum(len(each.row_numbers) for each in chunks) > MAX_LISTED:
            raise listing.error(f"lists more than the limit of {MAX_LISTED:,} readings")
    values = {k: np.concatenate([chunk.values[k] for chunk in chunks]) for k in listing.columns}
    return Chunk(values, np.concatenate([chunk.row_numbers for chunk in chunks]))
