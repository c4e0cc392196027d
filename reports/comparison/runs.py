"""Several runs side by side: their verdicts, overlaid and pooled, and the trends of their rig."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...acquisition.events import (
    CalibrationChanged,
    Connected,
    Finding,
    Json,
    RunEnded,
    RunStarted,
    SceneResult,
)
from ...acquisition.storage.ages import scan_dates_s, unix_s
from ...acquisition.storage.calibration_format import calibration_from_json, summary_of
from ...acquisition.storage.recording import Recording, find_runs
from ...acquisition.storage.recording.reader import outline
from ...acquisition.storage.scenes import SceneReader
from ...analysis.inference.hypotheses import VERDICTS
from ...config.errors import InputError

MOST_REFITTED = 8  # calibrations, spread evenly; their reach takes a fit and a forecast each
TRENDS = ("crosstalk_floor", "width_1_um", "width_2_um", "zero_1_um", "zero_2_um", "reach_um")
_RUNS_PER_JOB = 50
_OF_A_RESULT = (
    "scene", "verdict", "samples", "start_s", "log_bayes_factor", "separation_um", "changes",
    "doubted", "commanded", "measured", "truth",
)  # fmt: skip

Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


@dataclass
class RunSummary:
    folder: Path
    run_id: str
    started: str
    status: str
    simulated: bool
    results: list[Json]
    carried: list[bool]
    """For each result, whether it was taken by a run that this one resumes."""
    calibrations: list[Json]
    """The numbers of each that it made or used, with its `scanned_s` in Unix time."""

    def to_json(self) -> Json:
        tally = Counter(result["verdict"] for result in self.results)
        about = {"run": str(self.folder), "started": self.started, "status": self.status}
        about |= {"simulated": self.simulated, "scenes": len(self.results)}
        last = self.calibrations[-1] if self.calibrations else {}
        return about | {each: tally[each] for each in VERDICTS} | {k: last.get(k) for k in TRENDS}


@dataclass
class Comparison:
    runs: list[RunSummary] = field(default_factory=list)
    """Oldest first."""
    problems: list[str] = field(default_factory=list)

    @property
    def simulated(self) -> bool:
        return any(run.simulated for run in self.runs)

    def pooled(self) -> list[Json]:
        """Every scene once, though a copy of a run or a resumed run repeats some."""
        seen, results = set(), []
        for run in {run.run_id: run for run in self.runs}.values():
            for result, carried in zip(run.results, run.carried, strict=True):
                mark = result["scene"], result["start_s"], result["log_bayes_factor"]
                results += [result] * (not (carried and mark in seen))
                seen.add(mark)
        return results

    def calibrations(self) -> list[Json]:
        """Each once, oldest first."""
        found = {c["identity"]: c for run in self.runs for c in run.calibrations}
        return sorted(found.values(), key=lambda each: each["scanned_s"])


def compare(paths: Iterable[str | Path], parallel_map: Map = map) -> Comparison:
    """A path may also be a folder of runs. Runs that cannot be read are named in `problems`."""
    expanded = (Path(path).expanduser() for path in paths)
    folders = [run for path in expanded for run in find_runs(path) or [path]]
    batches = [folders[at : at + _RUNS_PER_JOB] for at in range(0, len(folders), _RUNS_PER_JOB)]
    parallel_map = parallel_map if len(batches) > 2 else map
    read = list(itertools.chain.from_iterable(parallel_map(_summaries, batches)))
    runs = {each.folder.resolve(): each for each in read if isinstance(each, RunSummary)}
    found = Comparison(
        sorted(runs.values(), key=lambda run: unix_s(run.started)),
        [each for each in read if isinstance(each, str)],
    )
    known = found.calibrations()
    places = np.unique(np.linspace(0, len(known) - 1, min(len(known), MOST_REFITTED)).round())
    chosen = [known[int(at)] for at in places]
    jobs = [each["place"] for each in chosen]
    refitted = dict(
        zip((c["identity"] for c in chosen), parallel_map(_refitted, jobs), strict=True)
    )
    for each in (each for run in found.runs for each in run.calibrations):
        each |= refitted.get(each["identity"], {})
    return found


class _Place(NamedTuple):
    run: Path
    number: int


def _summaries(folders: Sequence[Path]) -> list[RunSummary | str]:
    found: list[RunSummary | str] = []
    for folder in folders:
        try:
            found.append(_summary(folder))
        except InputError as error:
            found.append(str(error))
    return found


def _summary(path: Path) -> RunSummary:
    events, reader = (
        outline(path, Connected, CalibrationChanged, SceneResult, Finding),
        SceneReader(),
    )
    for event in events:
        reader.take(event)
    run, ended = events[0], events[-1]
    if not (isinstance(run, RunStarted) and reader.signals):
        raise InputError(f"{path}: the start of this run is damaged")
    outcomes = [scene.outcome for scene in reader.scenes if scene.outcome]
    results = [outcome.to_json() for outcome in outcomes]
    calibrations = [event.saved for event in events if isinstance(event, CalibrationChanged)]
    return RunSummary(
        path if path.is_dir() else path.parent,
        run.run_id,
        run.started,
        ended.status if isinstance(ended, RunEnded) else Recording(path).status,
        reader.signals.simulated or any(result.get("simulated") for result in results),
        [{key: result.get(key) for key in _OF_A_RESULT} for result in results],
        [outcome.carried for outcome in outcomes],
        [
            _numbers(saved.get("summary", {}))
            | {
                "identity": repr((saved["scan"]["readings"][-1], saved["info"].get("created"))),
                "scanned_s": (scan_dates_s(saved) or [unix_s(run.started)])[0],
                "place": _Place(path, number),
            }
            for number, saved in enumerate(calibrations)
        ],
    )


def _numbers(summary: Json) -> Json:
    checks = {check["name"]: check["value"] for check in summary.get("grade", {}).get("checks", ())}
    numbers = {"crosstalk_floor": checks.get("crosstalk floor")}
    for name in ("width", "zero"):
        pair = summary.get(f"{name}s_um", (None, None))
        numbers |= {f"{name}_{source}_um": value for source, value in enumerate(pair, 1)}
    return numbers


def _refitted(place: _Place) -> Json:
    from ...analysis.planning.reach import reach

    recording = Recording(place.run)
    try:
        calibration = calibration_from_json(
            list(recording.events(CalibrationChanged))[place.number].saved
        )
        discriminator = recording.signals.discriminator(calibration, recording.config().analysis)
    except InputError:
        return {}
    reach_um = reach(discriminator, 0.0, recording.signals.rate_hz).after_new_scan_um
    return _numbers(summary_of(calibration)) | {
        "reach_um": reach_um if math.isfinite(reach_um) else None
    }
