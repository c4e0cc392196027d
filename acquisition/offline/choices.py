"""What an analyst has chosen, checked once and then applied to any number of inputs."""

import functools
import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...analysis.calibration import Calibration
from ...analysis.discrimination import Discriminator, Signals
from ...analysis.sensitivity import SENSITIVITY_ROWS, SensitivityReport, sensitivity_report
from ...analysis.streaming.timeline import Timeline
from ...analysis.streaming.windows import Case, Window, Windower
from ...config.analysis import AnalysisSettings
from ...config.errors import InputError, naming
from ...config.problems import validate
from ...config.units import parse_quantity
from ..events import Json
from ..parallel import worker_count
from ..storage.calibrations import load_calibration
from ..storage.tables.columns import ChannelMap, Columns, signal_unit
from ..storage.tables.table import DataWarning
from ..storage.tables.timing import positive_quantity
from .timelines import ReferenceTable, Start, from_clocks, same_scan

Config = AnalysisSettings | str | os.PathLike | None

_MOST_AGE_S = 100 * 365.25 * 86_400


class Choices:
    """The arguments are those of `analyze`; `changes` are its keys of the `analysis` block."""

    def __init__(
        self,
        calibration: Any = None,
        config: Config = None,
        changes: Mapping[str, Any] | None = None,
        window: str | float | None = None,
        rate: str | float | None = None,
        columns: Columns = None,
        unit: str | None = None,
        sensitivity: bool = False,
        workers: int | None = 1,
        age: str | float | None = None,
        references: Any = None,
        scan_columns: Columns = None,
    ) -> None:
        self.processes = worker_count(workers)
        self.window_s = positive_quantity("window", window, "s")
        self.rate_hz = positive_quantity("rate", rate, "Hz")
        self._age_s = _age_s(age)
        if sensitivity and window is not None:
            raise InputError("the sensitivity report tries its own windows; leave out the window")
        self.keep_rows = SENSITIVITY_ROWS * sensitivity
        self.channel_map = ChannelMap.of(columns)
        self.unit = signal_unit(unit)
        if isinstance(config, str | os.PathLike):
            from ...config.loading import load_analysis_settings

            config = load_analysis_settings(os.fspath(config))
        self._configured, self._changes = config, changes or {}
        self._settings({})
        self._latest: tuple[object, Discriminator] | None = None
        self.calibration: Calibration | None = None
        if calibration is not None:
            self.calibration = load_calibration(calibration, scan_columns or columns, unit)
            for check in self.calibration.grade.checks:
                if check.level == "poor":
                    warn(f"the calibration is poor: {check.text}")
        self._references = None
        if references is not None:
            counted = self.calibration and self.calibration.scan.unit == "counts"
            given = signal_unit("counts") if counted else self.unit
            self._references = ReferenceTable(references, self.channel_map, given)
        self.load_calibration = functools.cache(load_calibration)

    def timeline(
        self,
        calibration: Calibration,
        start: Start,
        own: tuple[Calibration, Timeline] | None = None,
    ) -> Timeline:
        """A recorded scene's `own` holds for the calibration that it was taken with."""
        found = own[1] if own and same_scan(own[0], calibration) else None
        if self._age_s is None:
            found = found or from_clocks(calibration, start)
        else:
            scan_ended_s, references = start.time_s - self._age_s, found.references if found else ()
            shift_s = found.scan_ended_s - scan_ended_s if found else 0.0
            found = Timeline(
                scan_ended_s, True, [replace(r, age_s=r.age_s + shift_s) for r in references]
            )
        if self._references is None:
            return found
        return found._replace(
            references=self._references.references(calibration, found.scan_ended_s, start)
        )

    def discriminator(self, calibration: Calibration, own: Json, signals: Signals) -> Discriminator:
        key = calibration, own, signals
        if self._latest is None or self._latest[0] != key:
            self._latest = key, Discriminator.for_signals(calibration, self._settings(own), signals)
        return self._latest[1]

    def _settings(self, own: Json) -> AnalysisSettings:
        """For data that bring their `own`. A key of `prior` or `estimation` replaces that alone."""
        if self._configured and not self._changes:
            return self._configured
        typed = self._configured.as_typed() if self._configured else dict(own)
        for key, value in self._changes.items():
            both_blocks = isinstance(value, Mapping) and isinstance(typed.get(key), dict)
            typed[key] = typed[key] | dict(value) if both_blocks else value
        return validate(AnalysisSettings, typed, at=("analysis",))


def _age_s(age: str | float | None) -> float | None:
    with naming("age"):
        age_s = parse_quantity(age, "s") if isinstance(age, str) and age.strip() != "0" else age
        if age_s is not None and not 0 <= float(age_s) <= _MOST_AGE_S:
            raise InputError(f"must be from zero to 100 years, not {age}")
    return None if age_s is None else float(age_s)


def warn(text: str) -> None:
    warnings.warn(text, DataWarning, stacklevel=4)


def sensitivity_of(windower: Windower, window: Window, case: Case) -> SensitivityReport | None:
    """None unless it was asked for, and the window shows one scene."""
    if not window.kept or case.changes:
        return None
    judge = case.discriminator
    samples = windower.channels, np.concatenate(window.kept), windower.rate_hz, windower.clip_v
    return sensitivity_report(
        judge.calibration, judge.settings, *samples, case.moments, case.timing
    )
