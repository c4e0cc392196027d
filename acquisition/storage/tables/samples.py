"""Sample tables: one row per sample, or per bin of photon counts."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....config.channels import CHANNELS, SignalUnit
from .columns import POSITION, SOURCE, TIME, ChannelMap
from .opening import Contents, open_table
from .table import Chunk
from .timing import Pace, measure_pace

RATE_TOLERANCE = 0.02
_LEAST_UNLABELLED_RATE_HZ = 101  # at or below this, times with no unit may well be milliseconds
_CALENDAR_S = (1e9, 5e9)  # today, in seconds since 1970 or LabVIEW's 1904


class Stretch(NamedTuple):
    """Rows that follow each other in time. `hole_s` is the time lost just before them."""

    time_s: NDArray
    samples: NDArray
    row_numbers: NDArray
    hole_s: float


class SampleTable:
    """Opening it reads only the first block of rows. A cell with no value is NaN."""

    def __init__(
        self,
        data: Any,
        channel_map: ChannelMap | None = None,
        rate_hz: float | None = None,
        unit: SignalUnit | None = None,
        expected_unit: SignalUnit = "V",
    ) -> None:
        channel_map = channel_map or ChannelMap()
        self.table = table = open_table(data, channel_map)
        if SOURCE in table.columns and POSITION in table.columns:
            raise table.error(
                f"is read as a scan table, with the source in column "
                f"'{table.columns[SOURCE].heading}'; a scan goes after --calibration"
            )
        table.columns = {k: column for k, column in table.columns.items() if k in (TIME, *CHANNELS)}
        self._contents = contents = Contents(table, channel_map)
        self.channels = contents.channels
        self.unit = contents.signal_unit(unit, expected_unit)
        self._pace: Pace | None = None
        if TIME in contents:
            self._steps_s(contents.first, None)
            self._pace = measure_pace(contents.column(contents.first, TIME))
        self.rate_hz = self._settle_rate(rate_hz)

    def stretches(self) -> Iterator[Stretch]:
        """They can be read once."""
        contents, rows_before, last_s = self._contents, 0, None
        for block in contents.blocks():
            samples = contents.columns(block, self.channels)
            if self.unit == "counts":
                self._check_counts(block)
            if self._pace is None:
                time_s = (rows_before + np.arange(len(samples))) / self.rate_hz
                rows_before += len(samples)
                yield Stretch(time_s, samples, block.row_numbers, 0.0)
                continue
            time_s, steps_s = contents.column(block, TIME), self._steps_s(block, last_s)
            last_s = time_s[-1]
            self._warn_of_skips(block, self._pace.skips(steps_s))
            holes = self._pace.holes(steps_s)
            edges = sorted({0, *np.flatnonzero(holes), len(samples)})
            for rows in itertools.starmap(slice, itertools.pairwise(edges)):
                hole_s = float(steps_s[rows.start] * holes[rows.start])
                yield Stretch(time_s[rows], samples[rows], block.row_numbers[rows], hole_s)

    def _steps_s(self, block: Chunk, last_s: float | None) -> NDArray:
        time_s, refuse = self._contents.column(block, TIME), self._contents.refuse_cells
        refuse(block, (TIME,), ~np.isfinite(time_s), "the time is missing")
        steps_s = np.diff(time_s, prepend=time_s[0] if last_s is None else last_s)
        cause = "the time goes backwards; if several scenes were joined, give each its own file"
        refuse(block, (TIME,), steps_s < 0, cause)
        return steps_s

    def _warn_of_skips(self, block: Chunk, skips: NDArray) -> None:
        if skips.any():
            where = self.table.place(block.row_numbers[skips][0])
            self.table.warn("the times are uneven, or a few rows are missing", first_at=where)

    def _check_counts(self, block: Chunk) -> None:
        modes = self._contents.modes
        counts = self._contents.columns(block, modes)
        wrong = np.isfinite(counts) & ((counts < 0) | (counts != counts.round()))
        cause = "a photon count must be a whole number, zero or more: not a rate, nor volts"
        self._contents.refuse_cells(block, modes, wrong, cause)

    def _settle_rate(self, given_hz: float | None) -> float:
        table = self.table
        own_hz = self._pace.rate_hz if self._pace else table.rate_hz
        if own_hz is None:
            if given_hz is None:
                lack = "its times do not advance" if TIME in self._contents else "has no time_s"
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
        if self._pace and not table.columns[TIME].unit and own_hz < _LEAST_UNLABELLED_RATE_HZ:
            first = self._contents.column(self._contents.first, TIME)[0]
            if not _CALENDAR_S[0] < first < _CALENDAR_S[1]:
                raise table.error(f"its times have no unit. {self._unit_hint()}")
        return own_hz

    def _unit_hint(self) -> str:
        return (
            f"Give the unit of column '{self.table.columns[TIME].heading}' in its heading, as in "
            "time_s or time_ms, or leave the column out with --map time= and give the --rate"
        )
