"""A recording's scenes analysed afresh, with other settings or another calibration."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ...analysis.moments import MomentAccumulator
from ...analysis.sensitivity import SENSITIVITY_ROWS, SensitivityReport, sensitivity_report
from ...config.analysis import AnalysisSettings
from ...config.errors import InputError
from ...config.problems import validate
from ..events import (
    JUDGED_MARKS,
    Block,
    CalibrationChanged,
    EngineOutput,
    Gap,
    Json,
    Mark,
    SceneResult,
    SettingsChanged,
    SlowReading,
)
from ..live.engine import discriminator_for
from ..storage.calibration_format import calibration_of
from ..storage.recording import Recording
from .assessing import Job, assessed

if TYPE_CHECKING:
    from ...analysis.calibration import Calibration

_ROWS_PER_PIECE = 50_000


@dataclass
class RecordedScene:
    """`pieces` gives its samples, slow readings and gaps, once, and only until the next scene."""

    name: str
    start: int
    settings: AnalysisSettings
    calibration_event: CalibrationChanged | None
    outcome: SceneResult | None
    """None if the scene was cut short."""
    pieces: Iterator[Block | SlowReading | Gap] = field(repr=False)


def recorded_scenes(recording: Recording) -> Iterator[RecordedScene]:
    """Each has the settings and the calibration that were in force when it began."""
    outcomes = {done.number: done for done in recording.events(SceneResult) if not done.carried}
    events = recording.stream(skip=(EngineOutput,))
    settings, calibration, mark = AnalysisSettings(), None, None

    def until_next_mark(wanted: float) -> Iterator[Block | SlowReading | Gap]:
        nonlocal settings, calibration, mark
        mark = None
        for event in events:
            match event:
                case Mark():
                    mark = event
                    return
                case SettingsChanged():
                    settings = validate(AnalysisSettings, event.analysis)
                case CalibrationChanged():
                    calibration = event
                case Block() if wanted > 0:
                    event.values = event.values[: int(min(wanted, len(event.values)))]
                    wanted -= len(event.values)
                    yield event
                case SlowReading(steady=True) | Gap() if wanted > 0:
                    yield event

    pieces = until_next_mark(0)
    while True:
        for _ in pieces:
            pass
        if (begun := mark) is None:
            return
        wanted = (begun.samples or np.inf) if begun.kind in JUDGED_MARKS else 0
        outcome = outcomes.get(begun.number)
        if begun.until_decided and outcome and not outcome.result["changes"]:
            wanted = outcome.result["samples"]
        pieces = until_next_mark(wanted)
        if wanted:
            yield RecordedScene(begun.name, begun.sample, settings, calibration, outcome, pieces)


class _Window:
    """Blocks are gathered before they are added, since adding costs per call, not per row."""

    def __init__(self, recording: Recording, start: int) -> None:
        signals = recording.signals
        self.start, self.rows, self.lost = start, 0, 0
        self.sums = MomentAccumulator(signals.channels, signals.rate_hz, signals.clip_v)
        self._gathered: list[NDArray] = []

    def add(self, values: NDArray) -> None:
        self._gathered.append(values)
        self.rows += len(values)
        if self.rows - self.sums.count >= _ROWS_PER_PIECE:
            self.flushed()

    def flushed(self) -> "_Window":
        if self._gathered:
            self.sums.add(np.concatenate(self._gathered))
            self._gathered.clear()
        return self


def _windows(recording: Recording, scene: RecordedScene, rows: float) -> Iterator[_Window]:
    """No window spans a gap, unless it is the whole scene. A partial last one is dropped."""
    window = _Window(recording, scene.start)
    for piece in scene.pieces:
        if isinstance(piece, SlowReading):
            window.sums.add_slow(piece.values)
        elif isinstance(piece, Gap) and np.isinf(rows):
            window.lost += piece.lost
        elif isinstance(piece, Gap):
            window = _Window(recording, piece.sample + piece.lost)
        else:
            values = piece.values
            while len(values) >= rows - window.rows:
                taken = int(rows - window.rows)
                window.add(values[:taken])
                yield window.flushed()
                window, values = _Window(recording, window.start + window.rows), values[taken:]
            window.add(values)
    if np.isinf(rows) and window.rows:
        yield window.flushed()


def analyze_recording(
    path: str | Path,
    calibration: "Calibration | None" = None,
    settings: AnalysisSettings | None = None,
    window_s: float | None = None,
    processes: int = 1,
) -> Iterator[Json]:
    """A result per scene or per window. What is not given is taken from the recording."""
    for job, assessment in assessed(_jobs(path, calibration, settings, window_s), processes):
        place, described, quality = job.about
        yield place | described.to_json(assessment.to_json() | quality)


def _jobs(
    path: str | Path,
    calibration: "Calibration | None",
    settings: AnalysisSettings | None,
    window_s: float | None,
) -> Iterator[Job[tuple[Json, SceneResult, Json]]]:
    recording = Recording(path)
    signals, found = recording.signals, 0
    rows = np.inf if window_s is None else round(window_s * signals.rate_hz)
    if rows < 2:
        raise InputError(f"{path}: a window of {window_s:g} s holds fewer than 2 samples")
    judged_with, discriminator = None, None
    for scene in recorded_scenes(recording):
        used = calibration or _calibration_for(recording, scene), settings or scene.settings
        if discriminator is None or used != judged_with:
            try:
                judged_with, discriminator = used, discriminator_for(*used, signals)
            except InputError as error:
                raise InputError(f"{path}: {error}") from None
        described = scene.outcome or SceneResult(number=0, name=scene.name, result={})
        simulated = signals.simulated or used[0].info.simulated
        for window in _windows(recording, scene, rows):
            found += 1
            place = {"file": str(path), "start_s": window.start / signals.rate_hz}
            quality = {"lost_samples": window.lost, "simulated": simulated}
            yield Job(discriminator, window.sums.moments(), (place, described, quality))
    if not found:
        whole = "scene" if window_s is None else f"scene as long as the window of {window_s:g} s"
        raise InputError(f"{path}: this run holds no {whole}")


def scene_sensitivity(
    recording: Recording,
    scene: RecordedScene,
    calibration: "Calibration | None" = None,
    settings: AnalysisSettings | None = None,
) -> SensitivityReport | None:
    """None for a scene without samples."""
    signals, kept = recording.signals, []
    whole = MomentAccumulator(signals.channels, signals.rate_hz, signals.clip_v)
    for piece in scene.pieces:
        if isinstance(piece, SlowReading):
            whole.add_slow(piece.values)
        elif isinstance(piece, Block):
            kept += [piece.values] * (whole.count < SENSITIVITY_ROWS)
            whole.add(piece.values)
    if not kept:
        return None
    choices = calibration or _calibration_for(recording, scene), settings or scene.settings
    samples = signals.channels, np.concatenate(kept), signals.rate_hz, signals.clip_v
    return sensitivity_report(*choices, *samples, whole.moments())


def _calibration_for(recording: Recording, scene: RecordedScene) -> "Calibration":
    if scene.calibration_event is None:
        return recording.calibration()
    return calibration_of(scene.calibration_event)
