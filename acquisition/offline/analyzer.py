"""Analysing data that is already there: tables, arrays and recorded runs."""

import functools
import os
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...analysis.calibration import Calibration
from ...analysis.discrimination import Assessment, Discriminator
from ...analysis.moments import Moments
from ...analysis.reasons import Reason
from ...analysis.sensitivity import SENSITIVITY_ROWS, sensitivity_report
from ...config.analysis import AnalysisSettings
from ...config.channels import SignalUnit
from ...config.errors import InputError
from ...config.problems import validate
from ..parallel import worker_count
from ..storage.calibrations import for_bins, load_calibration
from ..storage.tables.columns import ChannelMap, Columns, signal_unit
from ..storage.tables.opening import is_path, run_path
from ..storage.tables.samples import SampleTable
from ..storage.tables.table import DataWarning
from ..storage.tables.timing import positive_quantity
from ..storage.tables.windows import Window, windows
from .assessing import Job, assessed
from .results import Result, Results

Config = AnalysisSettings | str | os.PathLike | None

_OTHER_BINS = "if the scan's bins had another length, give it to `calibrate --scan-bin`"


class _Read(NamedTuple):
    """A table's window, as it was when read."""

    window: Window
    warnings: list[str]
    rival: Discriminator | None


def analyze(
    data: Any,
    calibration: Any = None,
    *,
    config: Config = None,
    window: str | float | None = None,
    rate: str | float | None = None,
    columns: Columns = None,
    unit: str | None = None,
    sensitivity: bool = False,
    workers: int | None = 1,
    **settings: Any,
) -> Results:
    """A result for each table or recorded scene, or for each window of it.

    data: a table's or a run's path, a data frame, a dict of columns, an array, or a list of these.
    calibration: a `Calibration`, or anything that `load_calibration` takes. A run has its own.
    config: a YAML file with an `analysis` block, or `AnalysisSettings`.
    window, rate: such as "0.1 s" and "10 kHz", or numbers in seconds and hertz.
    columns: a channel map, such as {"HG00": "Dev1/ai0"}.
    unit: "counts" for photon counts.
    sensitivity: also report how the verdict moves with the prior, the window and the quadrant.
    workers: processes to use on a long input, or None for one per core. For more than one, a
        script needs `if __name__ == "__main__":`.
    settings: keys of the `analysis` block as in YAML, such as model="paper" or prior={"q0": 0.05}.
    """
    analyzer = Analyzer(
        calibration, config, settings, window, rate, columns, unit, sensitivity, workers
    )
    items = data if isinstance(data, list | tuple | Iterator) else [data]
    return Results(result for item in items for result in analyzer.results(item))


class Analyzer:
    """One set of choices, checked at once and then applied to any number of inputs."""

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
    ) -> None:
        self._processes = worker_count(workers)
        self._window_s = positive_quantity("window", window, "s")
        self._rate_hz = positive_quantity("rate", rate, "Hz")
        if sensitivity and window is not None:
            raise InputError("the sensitivity report tries its own windows; leave out the window")
        self._sensitivity = sensitivity
        self._channel_map = ChannelMap.of(columns)
        self._unit: SignalUnit | None = signal_unit(unit)
        self._changes, self._configured = changes or {}, config is not None
        self.settings = _changed(_settings_in(config), self._changes)
        self.calibration: Calibration | None = None
        if calibration is not None:
            self.calibration = load_calibration(calibration, columns, unit)
            _warn_if_poor(self.calibration)
        self._discriminators: dict[tuple[tuple[str, ...], float], Discriminator] = {}

    def results(self, data: Any) -> Iterator[Result]:
        run = run_path(data)
        return self._of_run(run) if run else self._of_table(data)

    def _of_table(self, data: Any) -> Iterator[Result]:
        calibration = self.calibration
        if calibration is None:
            name = data if is_path(data) else "table"
            raise InputError(f"{name}: a table needs a calibration; give one with --calibration")
        expected = calibration.scan.unit
        table = SampleTable(data, self._channel_map, self._rate_hz, self._unit, expected)
        file = table.table
        try:
            if table.unit != expected:
                raise file.error(f"is in {table.unit}, but the calibration is in {expected}")
            discriminator = self._discriminator(calibration, table)
            if self._wants_quadrant(calibration) and "quad_x" not in table.channels:
                file.warn("has no quad_x, so the calibration's quadrant goes unused")
            for job, assessment in assessed(self._jobs(table, discriminator), self._processes):
                yield self._result(table, job, assessment)
        finally:
            file.issue_warnings()

    def _discriminator(self, calibration: Calibration, table: SampleTable) -> Discriminator:
        key = table.channels, 1 / table.rate_hz if table.unit == "counts" else 0.0
        if key not in self._discriminators:
            try:
                rebinned = for_bins(calibration, key[1]) if key[1] else calibration
                made = Discriminator(rebinned, self.settings, table.channels)
            except InputError as error:
                raise table.table.error(str(error)) from None
            self._discriminators[key] = made
        return self._discriminators[key]

    def _wants_quadrant(self, calibration: Calibration) -> bool:
        settings = self.settings
        by_default = settings.model == "robust" and settings.use_quadrant and not settings.channels
        return by_default and "quad_x" in calibration.channels

    def _jobs(self, table: SampleTable, discriminator: Discriminator) -> Iterator[Job[_Read]]:
        for window in windows(table, self._window_s, SENSITIVITY_ROWS * self._sensitivity):
            moments, rival = window.sums.moments(), None
            if table.unit == "counts" and (rival := _if_bins_differ(discriminator, moments)):
                table.table.warn(f"its counts per bin are far from the scan's; {_OTHER_BINS}")
            yield Job(discriminator, moments, _Read(window, list(table.table.warnings), rival))

    def _result(self, table: SampleTable, job: Job[_Read], assessment: Assessment) -> Result:
        file, (discriminator, moments, (window, warned, rival)) = table.table, job
        if rival and assessment.decided and rival.assess(moments).verdict != assessment.verdict:
            assessment = assessment.overruled("undecided", Reason("unknown_bins"))
        result = Result(file=file.name, start_s=round(window.start_s, 9))
        result |= assessment.to_json()
        used = (*discriminator.channels, "power")  # the paper's model divides by the power
        places = [at for name, at in window.bad_cells.items() if name in used]
        if result.verdict == "misfit" and places:
            result["reason"] += f" There is no number at {places[0]}."
        result |= {
            "rate_hz": table.rate_hz,
            "channels": list(discriminator.channels),
            "simulated": file.simulated or discriminator.calibration.info.simulated,
            "warnings": warned,
        }
        if self._sensitivity:
            choices = discriminator.calibration, discriminator.settings
            samples = table.channels, np.concatenate(window.kept), table.rate_hz
            result["sensitivity"] = sensitivity_report(*choices, *samples, whole=moments).to_json()
        return result

    def _of_run(self, path: Path) -> Iterator[Result]:
        from ..storage.recording import Recording
        from .reanalysis import analyze_recording

        settings = self.settings if self._configured else None
        if self._changes and settings is None:
            recorded = validate(AnalysisSettings, Recording(path).run.config["analysis"])
            settings = _changed(recorded, self._changes)
        reports = _sensitivities(path, self.calibration, settings)
        choices = self.calibration, settings, self._window_s
        for result in analyze_recording(path, *choices, self._processes):
            yield Result(result, sensitivity=next(reports)) if self._sensitivity else Result(result)


def _sensitivities(
    path: Path, calibration: Calibration | None, settings: AnalysisSettings | None
) -> Iterator[dict[str, Any]]:
    """One for each scene of a run that has samples."""
    from ..storage.recording import Recording
    from .reanalysis import recorded_scenes, scene_sensitivity

    recording = Recording(path)
    for scene in recorded_scenes(recording):
        if report := scene_sensitivity(recording, scene, calibration, settings):
            yield report.to_json()


def _if_bins_differ(discriminator: Discriminator, moments: Moments) -> Discriminator | None:
    """Counts far from the scan's mean another brightness, or else bins of another length."""
    calibration = discriminator.calibration
    if calibration.info.bin_s is not None:
        return None
    scanned = np.nanmax(calibration.scan.readings[:, calibration.channels.index("HG00")])
    counted = moments.mean[moments.channels.index("HG00")]
    if not counted > 0 or scanned / 3 <= counted <= 3 * scanned:
        return None
    return _with_bins_scaled(discriminator, 2 ** (round(8 * np.log2(counted / scanned)) / 8))


@functools.lru_cache(maxsize=16)
def _with_bins_scaled(discriminator: Discriminator, ratio: float) -> Discriminator:
    rebinned = for_bins(load_calibration(discriminator.calibration, scan_bin=1.0), ratio)
    return Discriminator(rebinned, discriminator.settings, discriminator.data_channels)


def _settings_in(config: Config) -> AnalysisSettings:
    if config is None or isinstance(config, AnalysisSettings):
        return config or AnalysisSettings()
    from ...config.loading import load_analysis_settings

    return load_analysis_settings(os.fspath(config))


def _changed(settings: AnalysisSettings, changes: Mapping[str, Any]) -> AnalysisSettings:
    """A key of `prior` or `estimation` replaces that key alone."""
    if not changes:
        return settings
    typed = settings.as_typed()
    for key, value in changes.items():
        both_blocks = isinstance(value, Mapping) and isinstance(typed.get(key), dict)
        typed[key] = typed[key] | dict(value) if both_blocks else value
    return validate(AnalysisSettings, typed, at=("analysis",))


def _warn_if_poor(calibration: Calibration) -> None:
    for check in calibration.grade.checks:
        if check.level == "poor":
            warnings.warn(f"the calibration is poor: {check.text}", DataWarning, stacklevel=4)
