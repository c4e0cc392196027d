import csv
import shutil

import h5py
import numpy as np
import pytest

from spadelab.acquisition import analyze
from spadelab.acquisition.events import (
    Block,
    EngineOutput,
    Mark,
    RunStarted,
    SceneEnded,
    SceneResult,
    SettingsChanged,
    Update,
)
from spadelab.acquisition.live.engine import Engine
from spadelab.acquisition.live.live_rig import LiveRig
from spadelab.acquisition.replay import Player, Replay, Substitutes
from spadelab.acquisition.storage.calibrations import load_calibration
from spadelab.acquisition.storage.export import export
from spadelab.acquisition.storage.recording import Recording
from spadelab.config.analysis import AnalysisSettings
from spadelab.config.bench import Fault
from spadelab.config.errors import InputError

from support.reference_data import RELEASED
from support.rigs import ALONE, PAIR, SHORT_SCAN, Log, config_for, finished


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    """A run with slow readings, a gap in its second scene and a change of settings in its third."""
    names = ["HG00", "HG10", "HG20", "HG30", "power"]
    scenes = [ALONE | {"name": "=cmd|x"}, PAIR | {"duration": "1 s"}, PAIR | {"name": "last"}]
    config = config_for(
        tmp_path_factory.mktemp("runs"), SHORT_SCAN, *scenes,
        digitizer={"driver": "simulated", "options": {"channels": names}},
        quadrant={"driver": "simulated"},
    )  # fmt: skip

    def disturb(session, log):
        overflow, other = Fault(kind="overflow", at_s=0.33), AnalysisSettings(window_s=0.1)
        log.on(Mark, lambda mark: mark.name == "both", lambda: session.bench.inject(overflow))
        change = SettingsChanged(analysis=other.as_typed())
        log.on(
            Update, lambda _: len(log.of(SceneResult)) == 2, lambda: session.stream.publish(change)
        )

    report, log, _ = finished(config, disturb)
    assert report.status == "complete", report.reason
    return report.recording, log


def test_a_replay_reproduces_the_live_results_exactly(live):
    recording, log = live
    replay = Replay(recording)
    events = list(replay)
    again = [(e.end, e.window, e.scene) for e in events if isinstance(e, Update)]
    assert again == [(e.end, e.window, e.scene) for e in log.of(Update)]
    assert (replay.compared, replay.differing) == (len(again) + 6, 0) and len(again) == 16
    assert [e.to_json() for e in events if isinstance(e, SceneResult)] == recording.results()


def test_a_replay_computes_from_the_samples(live, tmp_path):
    copy = Recording(shutil.copytree(live[0].folder, tmp_path / "copy"))
    with h5py.File(copy.segments[-1], "r+") as file:
        file["samples"][:, 1] *= 1.5
    replay = Replay(copy)
    results = [event.to_json() for event in replay if isinstance(event, SceneResult)]
    assert replay.differing > 0 and results[-1] != copy.results()[-1]


def test_seeking_starts_from_the_scene_in_progress(live):
    recording, log = live
    start, seen = next(mark.sample for mark in log.of(Mark) if mark.name == "last"), Log()
    player = Player(recording, seen, speed=None)
    assert player.at_end.wait(100)
    seen.events.clear()
    player.seek(start / 10_000 + 0.2)
    assert player.at_end.wait(100)
    player.close()
    assert isinstance(seen.events[0], RunStarted) and seen.of(Block)[0].sample == start
    assert [update.scene for update in seen.of(Update)] == [u.scene for u in log.of(Update)[-3:]]


def test_reanalysis_agrees_with_the_live_run_and_takes_other_settings(live):
    recording = live[0]
    for again, first in zip(analyze(recording), recording.results(), strict=True):
        for key in ("scene", "verdict", "source", "samples", "start_s", "lost_samples", "truth"):
            assert again[key] == first[key]
        assert again["log_bayes_factor"] == pytest.approx(first["log_bayes_factor"], rel=1e-6)
    paper = analyze(recording, model="paper")[0]
    assert paper["hypotheses"] != recording.results()[0]["hypotheses"]


def test_no_window_spans_a_gap_and_a_partial_one_is_dropped(live):
    recording = live[0]
    (gap,) = recording.gaps
    results = analyze(recording, window=0.13)
    assert {result["samples"] for result in results} == {1300}
    assert [r["scene"] for r in results] == ["=cmd|x"] * 2 + ["both"] * 7 + ["last"] * 2
    for start in (round(result["start_s"] * 10_000) for result in results):
        assert start + 1300 <= gap.sample or start >= gap.sample + gap.lost
    with pytest.raises(InputError, match=r"longest scene has only.*window of 1e\+30 s"):
        analyze(recording, window="1e30s")


def test_an_export_holds_the_same_numbers_and_keeps_text_as_text(live, tmp_path):
    recording = live[0]
    export(recording, tmp_path)
    table = np.loadtxt(tmp_path / "samples.csv", delimiter=",", skiprows=2)
    assert np.array_equal(table[:, 1:].astype(np.float32), recording.samples())
    assert table[-1, 0] == pytest.approx(recording.duration_s - 1e-4)
    scan = load_calibration(tmp_path / "scan.csv")
    assert scan.info.simulated
    assert scan.scan.readings.sum() == pytest.approx(recording.calibration().scan.readings.sum())
    rows = list(csv.DictReader((tmp_path / "results.csv").read_text("utf-8").splitlines()[1:]))
    assert [(row["scene"], row["verdict"]) for row in rows[:2]] == [
        ("'=cmd|x", "one"),
        ("both", "two"),
    ]
    with pytest.raises(InputError, match="already exists"):
        export(recording, tmp_path)


def test_a_recording_of_format_version_1_opens_whole():
    recording = Recording(RELEASED / "run-1")
    assert (recording.status, recording.rows) == ("complete", len(recording.samples()))
    assert [result["verdict"] for result in recording.results()] == ["one", "two"]
    assert [result["verdict"] for result in analyze(recording)] == ["one", "two"]
    assert recording.config().plan.steps[0].step == "scan"
    assert sum(len(e.values) for e in Replay(recording) if isinstance(e, Block)) == recording.rows


def test_a_late_engine_leaves_out_live_verdicts_and_files_the_same_results(live):
    def outputs(is_late):
        emitted = []
        engine = Engine(emitted.append, is_late)
        for event in live[0].stream((EngineOutput,)):
            engine.handle(event)
        return [each for each in emitted if each.recorded]

    punctual, late = outputs(lambda _: False), outputs(lambda event: event.sample % 3000 < 2000)
    assert len(punctual) / 4 < len(late) < 3 * len(punctual) / 4
    assert late == [each for each in punctual if each in late]
    ended = [[each for each in some if isinstance(each, SceneEnded)] for some in (punctual, late)]
    assert ended[0] == ended[1]


def test_a_run_whose_engine_was_late_replays_without_a_difference(live, tmp_path, monkeypatch):
    monkeypatch.setattr(LiveRig, "_is_late", lambda self, event: event.sample % 3000 < 2000)
    start = {"calibration": str(live[0].folder)}
    report, log, _ = finished(config_for(tmp_path, PAIR | {"duration": "1 s"}, plan=start))
    replay = Replay(report.recording)
    assert len([e for e in replay if isinstance(e, Update)]) > len(log.of(Update)) > 0
    assert (replay.compared, replay.differing) == (len(log.of(Update)) + len(log.of(SceneEnded)), 0)


def test_a_replay_is_judged_again_as_analyze_would(live):
    recording, paper = live[0], AnalysisSettings(model="paper")
    other = Substitutes(SettingsChanged(analysis=paper.as_typed()))
    again = [e.result for e in Replay(recording, 0, other) if isinstance(e, SceneResult)]
    expected = analyze(recording.folder, model="paper")
    factors = [[r["log_bayes_factor"] for r in rs] for rs in (again, expected, recording.results())]
    assert factors[0] == pytest.approx(factors[1])
    assert factors[0] != pytest.approx(factors[2])
