"""Scan tables: one row per reading of a source at a position, or of the dark."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....analysis.scan import DARK, Scan
from ....config.channels import SignalUnit
from .columns import FILE, FROM, POSITION, SAMPLES, SOURCE, TIME, TO, ChannelMap
from .listed import listed_readings
from .opening import open_table
from .signals import assume_unit, settle_unit
from .table import Chunk, Table
from .units import Unit

MAX_EXACT_ROWS = 100_000
MAX_READINGS = 500_000
_MOST_ROWS_POOLED = 1_000  # so that drift within a long dwell still shows
_LARGEST_READING = 1e15  # instruments write far larger numbers, such as 9.9e37, for an overload
_DISTINCT_TIMES = 0.9  # of the rows, at least, on a clock that never restarts


class _Rows(NamedTuple):
    source: NDArray
    position_um: NDArray
    time_s: NDArray
    samples: NDArray
    readings: NDArray
    variance: NDArray  # among the rows that were pooled


def read_scan(
    data: Any, channel_map: ChannelMap | None = None, given: Unit | None = None
) -> tuple[Scan, Table]:
    """The readings, and the table for what it says of itself.

    Past `MAX_EXACT_ROWS`, neighbouring rows of one source and position are averaged.
    """
    table = open_table(data, channel_map or ChannelMap(), scan=True)
    for name, what in ((SOURCE, "the source (1, 2 or dark)"), (POSITION, "the position")):
        if name not in table.columns:
            raise table.lacks(f"{what}, which a calibration scan needs", name)
    if not table.columns[POSITION].unit:
        heading = table.columns[POSITION].heading
        raise table.error(
            f"column '{heading}' has no unit; head it position_um or position_mm, "
            f'or say --map "position_um={heading}"'
        )
    if table.channels:
        table.columns = {k: v for k, v in table.columns.items() if k not in (FILE, FROM, TO)}
    elif FILE in table.columns:
        table = listed_readings(table, given)
    if table.in_ticks:  # of an unknown length, so they tell no more than the rows' order
        table.columns.pop(TIME, None)
    assume_unit(table, given)
    first, chunks = table.start()
    spelt = table.time_cells.of_day or table.epochs_s
    if TIME in table.columns and not (table.columns[TIME].unit or spelt):
        table.warn(f"column '{table.columns[TIME].heading}' has no unit, and is taken as seconds")
    unit = settle_unit(table, first, given)

    parts: list[_Rows] = []
    rows = pooled_parts = 0
    for chunk in chunks:
        parts.append(_checked(table, chunk, unit))
        rows += len(chunk.row_numbers)
        if rows > MAX_EXACT_ROWS:
            parts[pooled_parts:] = map(_pooled, parts[pooled_parts:])
            pooled_parts = len(parts)
            if sum(len(part.source) for part in parts) > MAX_READINGS:
                raise table.error(
                    f"has more than the limit of {MAX_READINGS:,} separate readings; "
                    "average the samples of each dwell, or round their positions"
                )
    whole = _Rows(*map(np.concatenate, zip(*parts, strict=True)))
    timed = TIME in table.columns and not _clock_restarts(whole)
    if TIME in table.columns and not timed:
        table.epochs_s = ()
        table.warn("the time starts again, so the rows' own order is used")
    scan = Scan(
        channels=table.channels,
        source=whole.source,
        position_um=whole.position_um,
        readings=whole.readings,
        time_s=whole.time_s if timed else None,
        samples=whole.samples if SAMPLES in table.columns or pooled_parts else None,
        variance=whole.variance if pooled_parts and SAMPLES not in table.columns else None,
        unit=unit,
    )
    return scan, table


def _checked(table: Table, chunk: Chunk, unit: SignalUnit) -> _Rows:
    def column(name: str, default: float) -> NDArray:
        if name not in table.columns:
            return np.full(len(chunk.row_numbers), default)
        values = chunk.values[name]
        table.refuse_cells(chunk, (name,), ~np.isfinite(values), "has no value")
        return values

    source, time_s, samples = column(SOURCE, DARK), column(TIME, 0.0), column(SAMPLES, 1.0)
    position_um = np.where(source == DARK, np.nan, chunk.values[POSITION])
    readings = chunk.stacked(table.channels)
    for names, wrong, cause in (
        ((POSITION,), (source != DARK) & ~np.isfinite(position_um), "only a dark has no position"),
        ((SAMPLES,), (samples < 1) | (samples % 1 > 0), "must be a whole number, 1 or more"),
        (table.channels, np.abs(readings) > _LARGEST_READING, "is too large to be a reading"),
        (
            table.modes,
            (readings[:, : len(table.modes)] < 0) & (unit == "counts"),
            "a photon count cannot be negative",
        ),
    ):
        table.refuse_cells(chunk, names, wrong, cause)
    if np.isnan(readings).any():
        row, place = np.argwhere(np.isnan(readings))[0]
        where = table.place(int(chunk.row_numbers[row]), table.channels[place])
        table.warn("cells with no value are left out", first_at=where)
    return _Rows(source, position_um, time_s, samples, readings, np.zeros_like(readings))


def _clock_restarts(rows: _Rows) -> bool:
    """Rows may come in any order, but times that often recur show a clock that was reset."""
    goes_back = (np.diff(rows.time_s) < 0).any()
    return bool(goes_back and len(np.unique(rows.time_s)) < _DISTINCT_TIMES * len(rows.time_s))


def _pooled(rows: _Rows) -> _Rows:
    moved = np.diff(np.nan_to_num(rows.position_um), prepend=np.nan) != 0
    gaps = np.isnan(rows.readings)
    new = (
        moved
        | (np.diff(rows.source, prepend=-1) != 0)
        | np.diff(gaps, axis=0, prepend=False).any(1)
    )
    new[::_MOST_ROWS_POOLED] = True
    starts = np.flatnonzero(new)
    samples = np.add.reduceat(rows.samples, starts)
    mean = np.add.reduceat(rows.readings * rows.samples[:, None], starts) / samples[:, None]
    squares = np.add.reduceat((rows.readings - mean[np.cumsum(new) - 1]) ** 2, starts)
    return _Rows(
        source=rows.source[starts],
        position_um=rows.position_um[starts],
        time_s=np.add.reduceat(rows.time_s * rows.samples, starts) / samples,
        samples=samples,
        readings=mean,
        variance=squares / np.where(samples > 1, samples - 1, np.nan)[:, None],
    )
