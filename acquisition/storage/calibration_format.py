"""A calibration as JSON. It holds the scan's readings exactly, and loading fits them again."""

import dataclasses
import datetime
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ...analysis.calibration import Calibration, CalibrationInfo
from ...analysis.scan import Scan
from ...config.channels import CHANNELS
from ...config.errors import InputError
from ..events import CalibrationChanged
from .migrations import CALIBRATION

MAX_BYTES = 200_000_000
_ARRAYS = ("source", "position_um", "time_s", "readings", "variance", "samples", "clipped")


def calibration_to_json(calibration: Calibration) -> dict[str, Any]:
    scan, info = calibration.scan, calibration.info
    return {
        "format": CALIBRATION.name,
        "version": CALIBRATION.version,
        "info": _plain(vars(info)),
        "summary": summary_of(calibration),
        "scan": {"channels": list(scan.channels), "unit": scan.unit}
        | {name: _plain(getattr(scan, name)) for name in _ARRAYS},
    }


def summary_of(calibration: Calibration) -> dict[str, Any]:
    """For people, and for trends over many runs. Loading never reads it."""
    return _plain(
        {
            "range_um": calibration.range_um,
            "widths_um": calibration.widths_um,
            "zeros_um": [
                calibration.commanded_um(*each) for each in enumerate(calibration.nulls_um, 1)
            ],
            "rayleigh_limit_um": calibration.rayleigh_limit_um,
            "grade": calibration.grade.to_json(),
        }
    )


def calibration_from_json(saved: Any) -> Calibration:
    if not isinstance(saved, dict) or saved.get("format") != CALIBRATION.name:
        raise InputError("this is not a saved calibration")
    saved = CALIBRATION.upgraded(saved, saved.get("version"))
    try:
        scan, info = _scan_from(saved["scan"]), _info_from(saved["info"])
    except KeyError as key:
        raise InputError(f"the saved calibration is damaged: it has no {key}") from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"the saved calibration is damaged: {error}") from None
    return Calibration.fit(scan, info)


def read_calibration(path: Path) -> Calibration:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"a saved calibration has at most {MAX_BYTES // 10**6} MB")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    try:
        saved = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"is cut off or damaged: {error}") from None
    return calibration_from_json(saved)


def calibration_of(event: CalibrationChanged) -> Calibration:
    event.calibration = event.calibration or calibration_from_json(event.saved)
    return event.calibration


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
    if saved.get("created") is not None:
        datetime.datetime.fromisoformat(saved["created"]).timestamp()
    known = {field.name for field in dataclasses.fields(CalibrationInfo)}
    gains = {name: float(gain) for name, gain in saved["gains"].items()}
    info = CalibrationInfo(**{key: saved[key] for key in known & set(saved)})
    epochs_s = tuple(map(float, info.epochs_s))
    units = {name: str(unit) for name, unit in saved.get("units", {}).items()}
    return dataclasses.replace(info, gains=gains, units=units, epochs_s=epochs_s)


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


def calibration_text(saved: dict[str, Any]) -> str:
    return _laid_out(saved) + "\n"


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
