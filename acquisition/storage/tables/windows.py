"""A sample table cut into windows, none of which spans a hole in its times."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ....analysis.moments import MomentAccumulator
from .samples import SampleTable, Stretch

MIN_SAMPLES = 2
FEW_SAMPLES = 30


class Window:
    """`kept` holds its first samples, for those who need more than their moments."""

    def __init__(self, table: SampleTable, start_s: float, keep_rows: int) -> None:
        self._table, self._keep_rows = table, keep_rows
        self.start_s = start_s
        self.sums = MomentAccumulator(table.channels, table.rate_hz)
        self.kept: list[NDArray] = []
        self.bad_cells: dict[str, str] = {}  # by channel, the place of the first with no number

    def add(self, stretch: Stretch, rows: slice) -> None:
        samples = stretch.samples[rows]
        if (room := self._keep_rows - self.sums.count) > 0:
            self.kept.append(samples[:room])
        self.sums.add(samples)
        bad = ~np.isfinite(samples)
        for column in np.flatnonzero(bad.any(axis=0)) if bad.any() else ():
            name = self._table.channels[column]
            row_number = stretch.row_numbers[rows][bad[:, column].argmax()]
            self.bad_cells.setdefault(name, self._table.table.place(row_number, name))


def windows(table: SampleTable, window_s: float | None, keep_rows: int = 0) -> Iterator[Window]:
    """With no `window_s`, all that lies between two holes is one window."""
    file, rate_hz = table.table, table.rate_hz
    length = math.inf if window_s is None else round(min(window_s * rate_hz, 1e18))
    # Counts bring their own noise, so one row of totals is enough.
    fewest, few = (1, 1) if table.unit == "counts" else (MIN_SAMPLES, FEW_SAMPLES)
    if length < fewest:
        raise file.error(
            f"a window of {window_s:g} s holds {length} sample(s) at {rate_hz:g} Hz, "
            f"and a verdict needs {fewest}"
        )
    least = fewest if window_s is None else length
    longest = 0
    for window in _cut(table, length, keep_rows):
        longest = max(longest, window.sums.count)
        if window.sums.count >= least:
            if window.sums.count < few:
                file.warn(f"fewer than {FEW_SAMPLES} samples are too few to tell their own noise")
            yield window
    if longest < least:
        needs = "a verdict" if window_s is None else f"a window of {window_s:g} s"
        raise file.error(
            f"has only {longest:,} sample(s) in a row, {longest / rate_hz:g} s at {rate_hz:g} Hz, "
            f"and {needs} needs {least:,}"
        )


def _cut(table: SampleTable, length: float, keep_rows: int) -> Iterator[Window]:
    window = None
    for stretch in table.stretches():
        if stretch.hole_s:
            where = f"{table.table.place(stretch.row_numbers[0])} (by {stretch.hole_s:g} s)"
            table.table.warn("the time jumps, so what follows is analysed apart", where)
            if window:
                yield window
            window = None
        row = 0
        while row < len(stretch.samples):
            window = window or Window(table, float(stretch.time_s[row]), keep_rows)
            stop = int(min(len(stretch.samples), row + length - window.sums.count))
            window.add(stretch, slice(row, stop))
            row = stop
            if window.sums.count == length:
                yield window
                window = None
    if window:
        yield window
