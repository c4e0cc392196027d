"""Results, scans and samples as xarray datasets and pandas frames, with names and units."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from ..analysis.calibration import Calibration
from ..analysis.scan import Scan
from ..config.channels import describe
from ..config.errors import InputError
from .events import Gap, SlowReading
from .offline.results import Result, Results
from .storage.recording import Recording

Data = Recording | Calibration | Scan | Mapping[str, Any] | Sequence[Mapping[str, Any]]

_UNITS = {"um": "µm", "s": "s", "hz": "Hz", "deg": "degree"}
_ROWS_PER_READ = 1_000_000  # bounds the memory that a strided selection takes


def to_dataset(data: Data, scene: int | None = None) -> xr.Dataset:
    """Of results, of a calibration's scan, or of a run's samples, which are read only when used.
    `scene` picks the samples of one of the run's scenes, counted from 0."""
    match data:
        case Recording():
            return _samples(data, scene)
        case Calibration():
            return _scan(data.in_frame(data.scan)).assign_attrs(simulated=int(data.info.simulated))
        case Scan():
            return _scan(data)
    frame = to_frame(data).rename_axis("result")
    tabular = [name for name in frame if not any(isinstance(v, list) for v in frame[name])]
    dataset = xr.Dataset(
        {name: _with_unit(name, "result", _plain(frame[name])) for name in tabular}
    )
    return dataset.assign_attrs(simulated=int("simulated" in frame and any(frame["simulated"])))


def to_frame(data: Data, scene: int | None = None) -> pd.DataFrame:
    """As `to_dataset`, but in memory, and without a run's slow channels."""
    if not isinstance(data, Recording | Calibration | Scan):
        return Results(map(Result, [data] if isinstance(data, Mapping) else data)).to_frame()
    dataset = to_dataset(data, scene).drop_dims("slow_reading", errors="ignore")
    frame = dataset.to_dataframe()
    units = {name: each.attrs.get("units") for name, each in dataset.variables.items()}
    frame.attrs = {**dataset.attrs, "units": units}
    return frame.set_index("time_s") if isinstance(data, Recording) else frame


def _plain(column: Any) -> np.ndarray:
    """In a type that NetCDF can hold: a missing number is NaN, and a missing text is empty."""
    if any(isinstance(value, str) for value in column):
        return column.fillna("").to_numpy(str)
    return column.to_numpy(float, na_value=np.nan) if column.isna().any() else column.to_numpy()


def _with_unit(name: str, dimension: str, values: Any, unit: str | None = None) -> xr.Variable:
    suffixes = [part.rpartition("_")[2] for part in name.split(".") if "_" in part]
    unit = unit or next(filter(None, map(_UNITS.get, suffixes)), None)
    has_unit = unit and not name.endswith(".content")  # the share that an interval holds
    return xr.Variable(dimension, values, {"units": unit} if has_unit else {})


def _unit_of(channel: str, unit: str, slow: bool) -> str:
    units = describe(channel).units
    return units[-1] if slow or unit not in units else unit


def _scan(scan: Scan) -> xr.Dataset:
    slow = np.zeros(len(scan.channels), bool)
    if scan.samples is not None and scan.samples.ndim == 2:
        slow = scan.samples.max(axis=0) < scan.samples.max()
    channels = {
        name: _with_unit(name, "reading", values, _unit_of(name, scan.unit, is_slow))
        for name, values, is_slow in zip(scan.channels, scan.readings.T, slow, strict=True)
    }
    places = {name: getattr(scan, name) for name in ("source", "position_um", "time_s")}
    coordinates = {k: _with_unit(k, "reading", v) for k, v in places.items() if v is not None}
    return xr.Dataset(channels, coordinates)


class _OnDemand(BackendArray):
    def __init__(self, length: int, dtype: type, at: Callable[[np.ndarray], np.ndarray]) -> None:
        self.shape, self.dtype, self._at = (length,), np.dtype(dtype), at

    def __getitem__(self, key: Any) -> np.ndarray:
        support = indexing.IndexingSupport.OUTER_1VECTOR
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any]) -> np.ndarray:
        (wanted,) = key
        indices = np.arange(*wanted.indices(self.shape[0])) if isinstance(wanted, slice) else wanted
        return self._at(np.atleast_1d(indices)).reshape(np.shape(indices))


def _stretches(recording: Recording, scene: int | None) -> np.ndarray:
    """The first sample index, first row and number of rows of each unbroken stretch."""
    stretches, sample, row = [], 0, 0
    for gap in recording.events(Gap):
        stretches.append((sample, row, gap.sample - sample))
        sample, row = gap.next_sample, row + gap.sample - sample
    stretches.append((sample, row, recording.rows - row))
    if scene is None:
        return np.array(stretches).T
    if not -len(scenes := recording.scenes) <= scene < len(scenes) or not scenes[scene].parts:
        raise InputError(f"{recording.folder}: holds no samples of a scene number {scene}")
    return np.array(
        [
            (start, row + start - sample, int(end) - start)
            for part in scenes[scene].parts.values()
            for sample, row, rows in stretches
            if (start := max(sample, part.start)) < (end := min(sample + rows, part.end))
        ]
    ).T


def _samples(recording: Recording, scene: int | None) -> xr.Dataset:
    signals, (first_samples, first_rows, counts) = recording.signals, _stretches(recording, scene)
    ends = np.cumsum(counts)

    def counted_from(firsts: np.ndarray, indices: np.ndarray) -> np.ndarray:
        stretch = np.searchsorted(ends, indices, side="right")
        return firsts[stretch] + indices - (ends - counts)[stretch]

    def read(column: int, indices: np.ndarray) -> np.ndarray:
        rows, values = counted_from(first_rows, indices), [np.empty(0, np.float32)]
        for near in np.split(rows, np.flatnonzero(np.diff(rows // _ROWS_PER_READ)) + 1):
            if len(near):
                values.append(recording.samples(near[0], near[-1] + 1)[near - near[0], column])
        return np.concatenate(values)

    def lazy(name: str, dtype: type, at: Callable, unit: str) -> xr.Variable:
        values = indexing.LazilyIndexedArray(_OnDemand(int(ends[-1]), dtype, at))
        return _with_unit(name, "sample", values, unit)

    variables = {
        name: lazy(name, np.float32, partial(read, column), _unit_of(name, signals.unit, False))
        for column, name in enumerate(signals.channels)
    }
    times = lazy("time_s", float, lambda at: counted_from(first_samples, at) / signals.rate_hz, "s")
    coordinates = {"time_s": times}
    if signals.slow_channels:
        slow = [
            each
            for each in recording.events(SlowReading)
            if scene is None
            or np.any((first_samples <= each.sample) & (each.sample < first_samples + counts))
        ]
        times_s = [each.sample / signals.rate_hz for each in slow]
        coordinates["slow_time_s"] = _with_unit("slow_time_s", "slow_reading", times_s)
        for name in signals.slow_channels:
            values = [each.values.get(name, np.nan) for each in slow]
            variables[name] = _with_unit(name, "slow_reading", values, _unit_of(name, "V", True))
    about = {"run": recording.folder.name, "started": recording.run.started}
    about |= {"rate_hz": signals.rate_hz, "simulated": int(signals.simulated)}
    return xr.Dataset(variables, coordinates, about)
