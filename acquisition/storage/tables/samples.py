"""Sample tables: one row per sample, or per bin of photon counts."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....analysis.calibration import Calibration
from ....config.channels import CHANNELS, SignalUnit
from .columns import DATE, POSITION, SOURCE, TIME, ChannelMap
from .opening import open_table
from .signals import assume_unit, check_units, settle_unit
from .table import CALENDAR_S, Chunk
from .timing import HOLE_STEPS, Pace, measure_pace
from .units import Unit

RATE_TOLERANCE = 0.02  # between a stated rate and one measured from rounded times
_LEAST_UNLABELLED_RATE_HZ = 101  # at or below this, times with no unit may well be milliseconds
_LARGEST_TIME = 1e20  # in any unit; instruments write 9.9e37 for no value
_STAMP_JITTER_S = 0.02  # segments are stamped by Windows' clock, which ticks every 16 ms
_STEP_ROUNDING = 2e-3  # of a step that a header gives to six decimals


class Stretch(NamedTuple):
    """Rows that follow each other in time.

    `hole_s` is zero unless they begin another acquisition. Then it is the time since the row
    before: negative if the clock started again, and NaN if the file does not say.
    """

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
        unit: Unit | None = None,
        calibration: Calibration | None = None,
    ) -> None:
        self.table = table = open_table(data, channel_map or ChannelMap())
        if SOURCE in table.columns and POSITION in table.columns:
            raise table.error(
                f"is read as a scan table, with the source in column "
                f"'{table.columns[SOURCE].heading}'; a scan goes after --calibration"
            )
        table.columns = {k: v for k, v in table.columns.items() if k in (TIME, DATE, *CHANNELS)}
        if table.holds_time_tags:
            self._choose_bins(rate_hz, calibration)
        assume_unit(table, unit)
        self._first, self._chunks = table.start()
        self.channels = table.channels
        expected = calibration.scan.unit if calibration else "V"
        self.unit: SignalUnit = settle_unit(table, self._first, unit, expected)
        if calibration:
            check_units(table, calibration, unit)
        self._pace: Pace | None = None
        if TIME in table.columns:
            self._pace = measure_pace(time_s := self._times(self._first))
            if self._pace is None:
                self._refuse_going_back(self._first, np.diff(time_s, prepend=time_s[0]) < 0)
        self._tick_s = 1.0
        if table.in_ticks and self._pace and not table.columns[TIME].unit:
            if rate_hz is None:
                raise table.error("its times are ticks of an unknown clock; give the --rate")
            self._tick_s = self._pace.rate_hz / rate_hz
            self._pace = Pace(rate_hz, self._pace.tick_s * self._tick_s)
        self.rate_hz = self._settle_rate(rate_hz)
        self._segment = 0, math.nan  # the last one's first row, counted from 0, and its start

    def stretches(self, holes_expected: bool = False) -> Iterator[Stretch]:
        """They can be read once. Holes are expected in an exported scene, whose times are exact."""
        pace = self._pace or Pace(self.rate_hz, 1 / self.rate_hz)
        rows_before, first_s, last_s, shift_s = 0, None, None, 0.0
        for chunk in filter(None, map(self._without_blanks, self._chunks)):
            samples = chunk.stacked(self.channels)
            if self.unit == "counts":
                self._check_counts(chunk)
            if self._pace:
                own_s = self._times(chunk) * self._tick_s
            else:
                own_s = (rows_before + np.arange(len(samples))) / self.rate_hz
            first_s = own_s[0] if first_s is None else first_s
            steps_s = np.diff(own_s, prepend=own_s[0] if last_s is None else last_s)
            exact_holes = holes_expected & (steps_s > 1.5 / self.rate_hz)
            holes_s = np.where(pace.holes(np.abs(steps_s)) | exact_holes, steps_s, 0.0)
            jumps_s = np.zeros(len(samples))
            for row, pause_s in self._pauses(chunk, rows_before):
                # A column of times that runs on is believed, unless it hides a stated pause.
                if not self._pace or (
                    np.isfinite(pause_s) and (steps_s[row] < 0 or (pause_s and not holes_s[row]))
                ):
                    jumps_s[row] = 1 / self.rate_hz + np.nan_to_num(pause_s) - steps_s[row]
                    steps_s[row], holes_s[row] = 1 / self.rate_hz, pause_s
            restarts = (holes_s < 0) & ~pace.holes(own_s - first_s)
            self._refuse_going_back(chunk, (steps_s < 0) & ~restarts)
            self._warn_of_skips(chunk, pace.skips(steps_s) & ~exact_holes)
            time_s = own_s + shift_s + jumps_s.cumsum() if shift_s or jumps_s.any() else own_s
            rows_before, last_s = rows_before + len(samples), own_s[-1]
            shift_s += jumps_s.sum()
            edges = sorted({0, *np.flatnonzero(holes_s), len(samples)})
            for rows in itertools.starmap(slice, itertools.pairwise(edges)):
                if (hole_s := float(holes_s[rows.start])) and not holes_expected:
                    self._warn_of_hole(int(chunk.row_numbers[rows][0]), hole_s)
                yield Stretch(time_s[rows], samples[rows], chunk.row_numbers[rows], hole_s)

    def _choose_bins(self, rate_hz: float | None, calibration: Calibration | None) -> None:
        counted = calibration and calibration.scan.unit == "counts"
        if rate_hz is None and calibration and counted and calibration.info.bin_s is None:
            raise self.table.error(
                "its photons must be counted in bins as long as the scan's, which the calibration "
                "does not give; for bins of 1 ms say --rate 1kHz"
            )
        self.table.rate_hz = rate_hz or self.table.rate_hz

    def _without_blanks(self, chunk: Chunk) -> Chunk | None:
        """Oscilloscopes write times with no values at either end. They count as missing rows."""
        if not (self._pace and np.isnan(chunk.values[self.channels[0]]).any()):
            return chunk
        blank = np.isnan(chunk.stacked(self.channels)).all(axis=1)
        if blank.any():
            where = self.table.place(chunk.row_numbers[blank][0])
            self.table.warn("rows with no values are left out", where)
        return None if blank.all() else chunk.rows(np.flatnonzero(~blank))

    def _times(self, chunk: Chunk) -> NDArray:
        missing = ~(np.abs(chunk.values[TIME]) < _LARGEST_TIME)
        self.table.refuse_cells(chunk, (TIME,), missing, "the time is missing")
        return chunk.values[TIME]

    def _pauses(self, chunk: Chunk, rows_before: int) -> Iterator[tuple[int, float]]:
        """Each row at which a segment begins, and the pause before it by the segments' headers."""
        segments = self.table.segments
        while segments and segments[0][0] <= chunk.row_numbers[-1]:
            row_number, start_s = segments.popleft()
            row = int(np.searchsorted(chunk.row_numbers, row_number))
            first_row, last_start_s = self._segment
            if start_s == last_start_s:  # its writer only repeats the first header
                continue
            self._segment = rows_before + row, start_s
            if length_s := (rows_before + row - first_row) / self.rate_hz:
                pause_s = start_s - last_start_s - length_s
                slack_s = max(HOLE_STEPS / self.rate_hz, _STAMP_JITTER_S, _STEP_ROUNDING * length_s)
                yield row, 0.0 if abs(pause_s) <= slack_s else pause_s

    def _refuse_going_back(self, chunk: Chunk, wrong: NDArray) -> None:
        cause = "the time goes backwards; if several scenes were joined, give each its own file"
        self.table.refuse_cells(chunk, (TIME,), wrong, cause)

    def _warn_of_hole(self, row_number: int, hole_s: float) -> None:
        where = self.table.place(row_number)
        if math.isnan(hole_s):
            self.table.warn("another acquisition begins, and is analysed apart", where)
        else:
            where += f" (by {hole_s:g} s)"
            self.table.warn("the time jumps, so what follows is analysed apart", where)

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
        table = self.table
        dated = (
            table.time_cells.epochs_s or CALENDAR_S[0] < self._first.values[TIME][0] < CALENDAR_S[1]
        )
        return not (dated or table.time_cells.of_day or table.columns[TIME].unit)

    def _unit_hint(self) -> str:
        return (
            f"Give the unit of column '{self.table.columns[TIME].heading}' in its heading, as in "
            "time_s or time_ms, or leave the column out with --map time= and give the --rate"
        )
