"""Calibrations on disk. A saved one holds the scan's readings exactly, and loading refits them."""

import dataclasses
import datetime
import json
import math
import os
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ...analysis.calibration import Calibration, CalibrationInfo
from ...analysis.scan import Scan
from ...config.channels import CHANNELS
from ...config.errors import InputError
from .tables.columns import ChannelMap, Columns, signal_unit
from .tables.opening import is_path, read_errors_named, run_path
from .tables.scans import read_scan
from .tables.timing import positive_quantity

FORMAT = "spadelab calibration"
VERSION = 1
MAX_BYTES = 200_000_000
_ARRAYS = ("source", "position_um", "time_s", "readings", "variance", "samples", "clipped")


def calibration_to_json(calibration: Calibration) -> dict[str, Any]:
    scan, info = calibration.scan, calibration.info
    return {
        "format": FORMAT,
        "version": VERSION,
        "info": _plain(vars(info)),
        "summary": summary_of(calibration),
        "scan": {"channels": list(scan.channels), "unit": scan.unit}
        | {name: _plain(getattr(scan, name)) for name in _ARRAYS},
    }


def summary_of(calibration: Calibration) -> dict[str, Any]:
    """For people. Loading never reads it."""
    return _plain(
        {
            "range_um": calibration.range_um,
            "widths_um": calibration.widths_um,
            "rayleigh_limit_um": calibration.rayleigh_limit_um,
            "grade": calibration.grade.to_json(),
        }
    )


def calibration_from_json(saved: Any) -> Calibration:
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise InputError("this is not a saved calibration")
    version = saved.get("version")
    if isinstance(version, int) and version > VERSION:
        raise InputError(
            f"the calibration has format version {version}, and this spadelab reads up to "
            f"{VERSION}; upgrade spadelab"
        )
    try:
        if version != VERSION:
            raise ValueError("it has no valid version")
        scan, info = _scan_from(saved["scan"]), _info_from(saved["info"])
    except KeyError as key:
        raise InputError(f"the saved calibration is damaged: it has no {key}") from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"the saved calibration is damaged: {error}") from None
    return Calibration.fit(scan, info)


def save_calibration(calibration: Calibration, path: str | os.PathLike) -> Path:
    """Write a new file. It never replaces one, and gets its name only once it is whole."""
    path = Path(path).expanduser()
    text = _laid_out(calibration_to_json(calibration)) + "\n"
    draft = path.parent / f".{uuid.uuid4().hex}.part"
    try:
        with draft.open("x", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        _name_anew(draft, path)
    except FileExistsError:
        raise InputError(f"{path}: already exists, and is left as it is") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None
    finally:
        if draft.exists():
            draft.unlink()
    return path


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


def for_bins(calibration: Calibration, bin_s: float) -> Calibration:
    """As if its photons had been counted in bins of this length, since background is per bin."""
    scan, info = calibration.scan, calibration.info
    if info.bin_s is None or math.isclose(info.bin_s, bin_s, rel_tol=1e-3):
        return calibration
    ratio = bin_s / info.bin_s
    rebinned = dataclasses.replace(
        scan,
        readings=scan.readings * ratio,
        variance=None if scan.variance is None else scan.variance * ratio,
        samples=None if scan.samples is None else np.ceil(scan.samples / ratio),
    )
    return Calibration.fit(rebinned, dataclasses.replace(info, bin_s=bin_s))


def _load(source: Any, columns: Columns, unit: str | None) -> Calibration:
    if isinstance(source, Calibration):
        return source
    if run := run_path(source):
        from .recording import Recording

        return Recording(run).calibration()
    if is_path(source) and _is_saved(path := Path(source).expanduser()):
        return _load_saved(path)
    scan, table = read_scan(source, ChannelMap.of(columns), signal_unit(unit))
    info = CalibrationInfo(
        created=datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
        simulated=table.simulated,
        origin=Path(table.name).name,
    )
    table.issue_warnings()
    try:
        return Calibration.fit(scan, info)
    except InputError as error:
        raise table.error(str(error)) from None


def _is_saved(path: Path) -> bool:
    if not path.is_file():
        return False
    with read_errors_named(path), path.open("rb") as file:
        return path.suffix.lower() == ".json" or FORMAT.encode() + b'"' in file.read(100)


def _load_saved(path: Path) -> Calibration:
    with read_errors_named(path):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: a saved calibration has at most {MAX_BYTES // 10**6} MB")
        content = path.read_bytes()
    try:
        saved = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is cut off or damaged: {error}") from None
    try:
        return calibration_from_json(saved)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _scan_from(saved: Mapping[str, Any]) -> Scan:
    if unknown := [name for name in saved["channels"] if name not in CHANNELS]:
        raise ValueError(f"{unknown[0]!r} is not a channel")
    if saved["unit"] not in ("V", "counts"):
        raise ValueError("its unit is neither V nor counts")
    for name in ("source", "position_um", "readings"):
        if saved[name] is None:
            raise KeyError(name)
    return Scan(saved["channels"], unit=saved["unit"], **{name: saved[name] for name in _ARRAYS})


def _info_from(saved: Mapping[str, Any]) -> CalibrationInfo:
    if not isinstance(saved["simulated"], bool):
        raise ValueError("'simulated' is neither true nor false")
    if (bin_s := saved.get("bin_s")) is not None and not 0 < bin_s < math.inf:
        raise ValueError("'bin_s' is not above zero")
    known = {field.name for field in dataclasses.fields(CalibrationInfo)}
    gains = {name: float(gain) for name, gain in saved["gains"].items()}
    info = CalibrationInfo(**{key: saved[key] for key in known & set(saved)})
    return dataclasses.replace(info, gains=gains)


def _plain(value: Any) -> Any:
    """As strict JSON holds it: lists for arrays, and null for NaN."""
    if isinstance(value, np.ndarray):
        return np.where(np.isfinite(value), value.astype(object), None).tolist()  # pyright: ignore
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value


def _laid_out(value: Any, indent: str = "") -> str:
    """JSON with each key, and each row of a table, on a line of its own."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        lines = [
            f"{inner}{json.dumps(key)}: {_laid_out(item, inner)}" for key, item in value.items()
        ]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], list | dict):
        return "[\n" + ",\n".join(inner + json.dumps(row) for row in value) + f"\n{indent}]"
    return json.dumps(value)


def _name_anew(draft: Path, path: Path) -> None:
    try:
        path.hardlink_to(draft)  # unlike a rename, this fails if the name is taken
    except OSError:  # or if the disk has no links, as with a memory stick
        if os.path.lexists(path):
            raise FileExistsError from None
        draft.rename(path)
