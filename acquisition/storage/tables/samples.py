"""Sample tables: one row per sample, or per bin of photon counts."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....config.channels import CHANNELS, SignalUnit
from .columns import POSITION, SOURCE, TIME, ChannelMap
from .opening import open_table, settle_unit
from .table import Chunk
from .timing import Pace, measure_pace

RATE_TOLERANCE = 0.02  # between a stated rate and one measured from rounded times
_LEAST_UNLABELLED_RATE_HZ = 101  # at or below this, times with no unit may well be milliseconds
_CALENDAR_S = (1e9, 5e9)  # today, in seconds since 1970 or LabVIEW's 1904


class Stretch(NamedTuple):
    """Rows that follow each other in time. `hole_s` is the time lost just before them."""

    time_s: NDArray
    samples: NDArray
    row_numbers: NDArray
    hole_s: float


class SampleTable:
    """Opening it reads only the first chunk of rows. A cell with no value is NaN."""

    def __init__(
        self,
        data: Any,
        channel_map: ChannelMap | None = None,
        rate_hz: float | None = None,
        unit: SignalUnit | None = None,
        expected_unit: SignalUnit = "V",
    ) -> None:
        self.table = table = open_table(data, channel_map or ChannelMap())
        if SOURCE in table.columns and POSITION in table.columns:
            raise table.error(
                f"is read as a scan table, with the source in column "
                f"'{table.columns[SOURCE].heading}'; a scan goes after --calibration"
            )
        table.columns = {k: column for k, column in table.columns.items() if k in (TIME, *CHANNELS)}
        self._first, self._chunks = table.start()
        self.channels = table.channels
        self.unit = settle_unit(table, self._first, unit, expected_unit)
        self._pace: Pace | None = None
        if TIME in table.columns:
            self._steps_s(self._first, None)
            self._pace = measure_pace(self._first.values[TIME])
        self.rate_hz = self._settle_rate(rate_hz)

    def stretches(self, holes_expected: bool = False) -> Iterator[Stretch]:
        """They can be read once."""
        rows_before, last_s = 0, None
        for chunk in self._chunks:
            samples = chunk.stacked(self.channels)
            if self.unit == "counts":
                self._check_counts(chunk)
            if self._pace is None:
                time_s = (rows_before + np.arange(len(samples))) / self.rate_hz
                rows_before += len(samples)
                yield Stretch(time_s, samples, chunk.row_numbers, 0.0)
                continue
            time_s, steps_s = chunk.values[TIME], self._steps_s(chunk, last_s)
            last_s = time_s[-1]
            self._warn_of_skips(chunk, self._pace.skips(steps_s))
            holes = self._pace.holes(steps_s)
            if holes.any() and not holes_expected:
                where = (
                    f"{self.table.place(chunk.row_numbers[holes][0])} (by {steps_s[holes][0]:g} s)"
                )
                self.table.warn("the time jumps, so what follows is analysed apart", where)
            edges = sorted({0, *np.flatnonzero(holes), len(samples)})
            for rows in itertools.starmap(slice, itertools.pairwise(edges)):
                hole_s = float(steps_s[rows.start] * holes[rows.start])
                yield Stretch(time_s[rows], samples[rows], chunk.row_numbers[rows], hole_s)

    def _steps_s(self, chunk: Chunk, last_s: float | None) -> NDArray:
        time_s, refuse = chunk.values[TIME], self.table.refuse_cells
        refuse(chunk, (TIME,), ~np.isfinite(time_s), "the time is missing")
        steps_s = np.diff(time_s, prepend=time_s[0] if last_s is None else last_s)
        cause = "the time goes backwards; if several scenes were joined, give each its own file"
        refuse(chunk, (TIME,), steps_s < 0, cause)
        return steps_s

    def _warn_of_skips(self, chunk: Chunk, skips: NDArray) -> None:
        if skips.any():
            where = self.table.place(chunk.row_numbers[skips][0])
            self.table.warn("the times are uneven, or a few rows are missing", first_at=where)

    def _check_counts(self, chunk: Chunk) -> None:
        modes = self.table.modes
        counts = chunk.stacked(modes)
        wrong = np.isfinite(counts) & ((counts < 0) | (counts != counts.round()))
        cause = "a photon count must be a whole number, zero or more: not a rate, nor volts"
        self.table.refuse_cells(chunk, modes, wrong, cause)

    def _settle_rate(self, given_hz: float | None) -> float:
        table = self.table
        own_hz = self._pace.rate_hz if self._pace else table.rate_hz
        if own_hz is None:
            if given_hz is None:
                lack = "its times do not advance" if TIME in table.columns else "has no time_s"
                example = "10kHz" + ", or 0.5Hz for counts over 2 s" * (self.unit == "counts")
                raise table.error(f"{lack}; give the sample rate, as in --rate {example}")
            return given_hz
        if given_hz is not None:
            if self._pace and not math.isclose(own_hz, given_hz, rel_tol=RATE_TOLERANCE):
                cause = f"its times give a rate of {own_hz:g} Hz, not {given_hz:g} Hz"
                raise table.error(f"{cause}. {self._unit_hint()}")
            # LabVIEW writes a step of 1 s where it was given none.
            if own_hz != 1 and not math.isclose(own_hz, given_hz, rel_tol=RATE_TOLERANCE):
                raise table.error(f"its header gives a rate of {own_hz:g} Hz, not {given_hz:g} Hz")
            return given_hz
        if not self._pace and own_hz == 1:
            raise table.error("its header has the default step of 1 s; give the --rate")
        if self._pace and own_hz < _LEAST_UNLABELLED_RATE_HZ and self._times_lack_a_unit():
            raise table.error(f"its times have no unit. {self._unit_hint()}")
        return own_hz

    def _times_lack_a_unit(self) -> bool:
        dated = _CALENDAR_S[0] < self._first.values[TIME][0] < _CALENDAR_S[1]
        return not (dated or self.table.columns[TIME].unit)

    def _unit_hint(self) -> str:
        return (
            f"Give the unit of column '{self.table.columns[TIME].heading}' in its heading, as in "
            "time_s or time_ms, or leave the column out with --map time= and give the --rate"
        )
