"""Places a calibration, and a lab's references, on the clock of data that are already there."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...analysis.calibration import Calibration
from ...analysis.calibration.ageing import NIGHT_S, Reference, references_in
from ...analysis.streaming.timeline import Timeline
from ...config.channels import FUNDAMENTAL
from ...config.errors import InputError, naming
from ..storage.ages import scan_dates_s
from ..storage.calibration_format import calibration_to_json
from ..storage.tables.columns import ChannelMap
from ..storage.tables.scans import read_scan
from ..storage.tables.signals import check_units
from ..storage.tables.timing import clock_offset_s
from ..storage.tables.units import Unit

_NEAR_ZERO_S = 1.0  # a clock that reads less at a table's first row was started for that table
_OTHER_CLOCK_S = 1e8  # three years: times further apart are on different kinds of clock


class Start(NamedTuple):
    """When data begin on their own clock, and the Unix time at which that reads zero, if known."""

    time_s: float
    epochs_s: Sequence[float] = ()
    of_a_run: bool = False  # then references may also give seconds from the run's start
    clock: str = ""  # as a table has it


def from_clocks(calibration: Calibration, start: Start) -> Timeline:
    unknown = Timeline(start.time_s - NIGHT_S, known=False)
    first_s, last_s = calibration.start_time_s, calibration.end_time_s
    if first_s is None or last_s is None:
        return unknown
    scan_epochs_s = [date_s - last_s for date_s in scan_dates_s(calibration_to_json(calibration))]
    if (offset_s := clock_offset_s(scan_epochs_s, start.epochs_s)) is not None:
        # Drift is as large before a scan as after it.
        before_s = first_s + offset_s - start.time_s
        return Timeline(start.time_s - before_s if before_s > 0 else last_s + offset_s)
    undated = not (scan_epochs_s or start.epochs_s) and start.clock == calibration.info.clock
    later = 0 < start.time_s - first_s < _OTHER_CLOCK_S and abs(start.time_s) >= _NEAR_ZERO_S
    return Timeline(last_s) if undated and later else unknown


def same_scan(first: Calibration, second: Calibration) -> bool:
    one, other = (c.scan.readings[:, c.channels.index(FUNDAMENTAL)] for c in (first, second))
    return one.shape == other.shape and np.allclose(one, other, equal_nan=True)


class ReferenceTable:
    """A scan table of later readings, on the data's clock."""

    def __init__(self, data: Any, channel_map: ChannelMap, unit: Unit | None) -> None:
        self._unit = unit
        self._scan, self._table = read_scan(data, channel_map, unit)
        self._table.issue_warnings()
        if self._scan.time_s is None:
            raise self._table.error("references need a column of times, on the data's clock")

    def references(
        self, calibration: Calibration, scan_ended_s: float, start: Start
    ) -> list[Reference]:
        table, scan = self._table, self._scan
        if scan.unit != calibration.scan.unit:
            raise table.error(
                f"is in {scan.unit}, but the calibration is in {calibration.scan.unit}"
            )
        check_units(table, calibration, self._unit)
        with naming(table.name):
            offset_s = clock_offset_s(table.epochs_s, start.epochs_s)
            if offset_s is None and (table.epochs_s or (start.epochs_s and not start.of_a_run)):
                raise InputError(
                    "references must be on the data's clock, but only one of the two has dates"
                )
        return references_in(calibration.in_frame(scan), scan_ended_s - (offset_s or 0.0))
