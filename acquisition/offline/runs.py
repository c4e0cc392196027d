"""A recording's scenes judged afresh, with other settings or another calibration if wanted."""

from collections.abc import Callable, Iterator
from pathlib import Path

from ...analysis.sensitivity import SensitivityReport
from ...analysis.streaming.windows import Case, Windower
from ...config.errors import InputError, naming
from ..events import Json
from ..storage.recording import Recording
from ..storage.scenes import SceneRecord
from .assessing import assessed
from .choices import Choices, sensitivity_of, warn
from .timelines import Start

_WITHOUT_SAMPLES = "This is the run's own verdict: the scene's samples are not to be found."


def analyze_run(path: Path, choices: Choices) -> Iterator[Json]:
    recording = Recording(path)
    for damage in recording.damage:
        warn(f"{recording.folder}: {damage}")
    if name := recording.unfinished_scene:
        warn(f"{recording.folder}: '{name}' is unfinished, and is left out; export has its samples")
    for case, (scene, report), assessment in assessed(cases(recording, choices), choices.processes):
        result = scene.to_json()
        if case and assessment:
            quality = scene.quality(recording.signals, case.discriminator)
            result = scene.to_json(case.to_json(assessment) | quality)
        else:
            result["notes"] = [*result["notes"], _WITHOUT_SAMPLES]
        yield {"file": str(path)} | result | ({"sensitivity": report.to_json()} if report else {})


def cases(
    recording: Recording, choices: Choices, wanted: Callable[[SceneRecord], bool] = bool
) -> Iterator[tuple[Case | None, tuple[SceneRecord, SensitivityReport | None]]]:
    """One for each scene, or each window of it. A scene without samples has no case."""
    signals = recording.signals
    if not recording.scenes:
        raise InputError(f"{recording.folder}: this run holds no scene")
    with naming(recording.folder):
        windower = Windower(
            signals.channels, signals.rate_hz, signals.clip_v, choices.window_s, choices.keep_rows
        )
    began = None  # the first scene, in which a given age holds
    for scene, pieces in recording.with_samples(wanted):
        if scene.rows < windower.fewest_rows and scene.outcome:
            warn(f"{recording.folder}: the samples of '{scene.name}' are not to be found")
            yield from [(None, (scene, None))] * (choices.window_s is None)
            continue
        own = scene.calibration and (scene.calibration.calibration, scene.calibration.timeline)
        calibration = choices.calibration or (own[0] if own else recording.calibration())
        with naming(recording.folder):
            discriminator = choices.discriminator(calibration, scene.analysis, signals.described())
            began = began or (
                scene.epoch_s,
                next(iter(scene.parts.values())).start / signals.rate_hz,
            )
            start = Start(began[0] - scene.epoch_s + began[1], (scene.epoch_s,), of_a_run=True)
            timeline = choices.timeline(calibration, start, own)
        seen = scene.outcome.result if scene.outcome and choices.window_s is None else None
        for window in windower.cut(pieces, one_scene=True):
            if (
                choices.window_s is None
                and scene.outcome
                and window.count < scene.outcome.result["samples"]
            ):
                warn(f"{recording.folder}: some samples of '{scene.name}' are missing")
            case = window.case(discriminator, timeline, seen)
            yield case, (scene, sensitivity_of(windower, window, case))
    if choices.window_s and (shortfall := windower.shortfall()):
        raise InputError(f"{recording.folder}: its longest scene {shortfall}")
