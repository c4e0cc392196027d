"""Saving a calibration, and loading one from a file, a scan table or a run."""

import dataclasses
import datetime
import math
import os
from pathlib import Path
from typing import Any

from ...analysis.calibration import Calibration, CalibrationInfo
from ...config.errors import InputError, naming
from ...config.files import write_new
from .calibration_format import (
    calibration_text,
    calibration_to_json,
    read_calibration,
)
from .migrations import CALIBRATION
from .tables.columns import ChannelMap, Columns, signal_unit
from .tables.opening import is_path, run_path
from .tables.scans import read_scan
from .tables.signals import stated_units
from .tables.table import read_errors_named
from .tables.timing import positive_quantity


def save_calibration(calibration: Calibration, path: str | os.PathLike) -> Path:
    """Write a new file. It never replaces one, and gets its name only once it is whole."""
    return write_new(Path(path).expanduser(), calibration_text(calibration_to_json(calibration)))


def load_calibration(
    source: Any,
    columns: Columns = None,
    unit: str | None = None,
    scan_bin: str | float | None = None,
) -> Calibration:
    """From a scan table (a file or a data frame), a saved calibration, or a recorded run.

    `columns` and `unit` say how to read a scan table, as for `analyze`. For photon counts,
    `scan_bin` is the time that one of the scan's readings covers, such as "1 ms".
    """
    calibration = _load(source, columns, unit)
    bin_s = positive_quantity("scan bin", scan_bin, "s")
    if bin_s is None:
        return calibration
    if calibration.scan.unit != "counts":
        raise InputError("the scan bin is for photon counts, and this calibration is in volts")
    if not math.isclose(calibration.info.bin_s or bin_s, bin_s, rel_tol=1e-3):
        raise InputError(f"this calibration's bins are {calibration.info.bin_s:g} s long")
    return dataclasses.replace(calibration, info=dataclasses.replace(calibration.info, bin_s=bin_s))


def _load(source: Any, columns: Columns, unit: str | None) -> Calibration:
    if isinstance(source, Calibration):
        return source
    if run := run_path(source):
        from .recording import Recording

        return Recording(run).calibration()
    if is_path(source) and _is_saved(path := Path(source).expanduser()):
        with naming(path):
            return read_calibration(path)
    scan, table = read_scan(source, ChannelMap.of(columns), signal_unit(unit))
    info = CalibrationInfo(
        created=datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
        simulated=table.simulated,
        origin=Path(table.name).name,
        epochs_s=tuple(table.epochs_s),
        bin_s=table.bin_s,
        units=stated_units(table),
        clock=table.clock,
    )
    table.issue_warnings()
    with naming(table.name):
        return Calibration.fit(scan, info)


def _is_saved(path: Path) -> bool:
    if not path.is_file():
        return False
    with read_errors_named(path), path.open("rb") as file:
        return path.suffix.lower() == ".json" or CALIBRATION.name.encode() + b'"' in file.read(100)
