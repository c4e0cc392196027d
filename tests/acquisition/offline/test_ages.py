"""Where a result's `calibration_age_s` comes from, and references that a lab brings."""

import datetime
import json

import numpy as np
import pandas as pd
import pytest

from spadelab.acquisition import (
    InputError,
    Recording,
    analyze,
    load_calibration,
    run,
    save_calibration,
)
from spadelab.acquisition.events import ScanPoint

from support.reference_data import RELEASED
from support.rigs import SHORT_SCAN, config_for, connected
from support.simulated_rigs import POSITIONS_UM, new_rig
from support.verdict_study import CHANNELS

HOUR_S = 3600
LIGHT = {"step": "light", "sources": [1]}
LOOK = {"step": "watch", "duration": "0.1 s"}


def scan_frame(scan):
    frame = pd.DataFrame(scan.readings, columns=scan.channels)
    return frame.assign(time_s=scan.time_s, source=scan.source, position_um=scan.position_um)


def scene_frame(samples, start_s):
    return pd.DataFrame(samples, columns=CHANNELS).assign(
        time_s=start_s + np.arange(len(samples)) / 1e4
    )


def dated(frame, zero):
    times = pd.Timestamp(zero) + pd.to_timedelta(frame.time_s, "s")
    return frame.drop(columns="time_s").assign(time=times.dt.strftime("%Y-%m-%dT%H:%M:%S.%f"))


@pytest.fixture(scope="module")
def lab():
    rig = new_rig(identical_beams=True)
    scan = scan_frame(rig.scan(POSITIONS_UM, passes=2, darks=3, dwell_s=0.1))
    return rig, scan, load_calibration(scan), rig.single(1, 0.0).samples


def test_a_tables_age_comes_from_its_clock_or_from_the_user(lab):
    _, scan, calibration, samples = lab
    end_s = scan.time_s.max()
    for start_s, options, age_s in [
        (end_s + HOUR_S, {}, HOUR_S),
        (end_s / 2, {}, 0),
        (0, {}, None),
        (1.8e9, {}, None),
        (0, {"age": "2 h"}, 2 * HOUR_S),
        (end_s + HOUR_S, {"age": "0 s"}, 0),
    ]:
        (result,) = analyze(scene_frame(samples, start_s), calibration, **options)
        assert result.calibration_age_s == (age_s and pytest.approx(age_s))
    windows = analyze(scene_frame(samples, 0), calibration, age=10, window=0.05)
    assert [each.calibration_age_s for each in windows] == [10, 10.05]
    assert "10 s old" in repr(windows) and "unknown age" in repr(
        analyze(scene_frame(samples, 0), calibration)
    )
    for wrong in ("8", "-1 h", "1e30 s", float("nan")):
        with pytest.raises(InputError, match="age: "):
            analyze(scene_frame(samples, 0), calibration, age=wrong)


def test_dates_give_the_age_also_through_a_saved_calibration(lab, tmp_path):
    _, scan, undated, samples = lab
    dated(scan, "2027-03-01 18:00").to_csv(tmp_path / "scan.csv", index=False)
    saved = save_calibration(load_calibration(tmp_path / "scan.csv"), tmp_path / "saved.json")
    for zero, age_s in [
        ("2027-03-02 08:00", 14 * HOUR_S - scan.time_s.max()),
        ("2027-03-01 15:00", 3 * HOUR_S + scan.time_s.min()),
    ]:
        dated(scene_frame(samples, 0), zero).to_csv(tmp_path / "scene.csv", index=False)
        (result,) = analyze(tmp_path / "scene.csv", saved)
        assert result.calibration_age_s == pytest.approx(age_s, abs=0.01)
    assert analyze(tmp_path / "scene.csv", undated)[0].calibration_age_s is None


def test_a_labs_references_resolve_what_an_old_calibration_cannot(lab):
    rig, _, calibration, _ = lab
    rig.wait(8 * HOUR_S)
    rows = []

    def visit():
        for source in (0, 1, 2):
            time_s = rig.bench.clock.now_s()
            mean = rig.shine({source: (0.0, 1.0)} if source else {}, 0.2).samples.mean(axis=0)
            rows.append([time_s + 0.1, source, 0.0, *mean])

    visit()
    start_s = rig.bench.clock.now_s()
    scene = scene_frame(rig.pair(0, 7, duration_s=1.0).samples, start_s)
    visit()
    references = pd.DataFrame(rows, columns=["time_s", "source", "position_um", *CHANNELS])
    (without,), (found,) = (analyze(scene, calibration, references=r) for r in (None, references))
    assert (without.verdict, without.references) == ("undecided", 0)
    assert (found.verdict, found.references) == ("two", 6)
    assert found.separation_um["low"] < 7 < found.separation_um["high"]
    with pytest.raises(InputError, match="references need a column of times"):
        analyze(scene, calibration, references=references.drop(columns="time_s"))


def test_a_runs_ages_follow_its_samples_and_then_dates(tmp_path):
    digitizer = {"driver": "simulated", "options": {"rate": "1 kHz"}}
    steps = (
        SHORT_SCAN,
        {"step": "wait", "duration": "20 s"},
        {"step": "dark", "repeats": 2},
        LIGHT,
        LOOK,
    )
    config = config_for(tmp_path, *steps, digitizer=digitizer)
    session, _ = connected(config)
    with session:
        first = session.run().result(200).recording
        second = session.run(config.with_plan(steps=config.plan.steps[-2:]).plan).result(200)
    ended_s = list(first.events(ScanPoint))[-3].time_s
    (result,), (later,) = first.results(), second.recording.results()
    assert result["calibration_age_s"] == pytest.approx(result["start_s"] - ended_s)
    assert later["calibration_age_s"] == pytest.approx(first.duration_s - ended_s, abs=1)
    assert result["references"] == later["references"] == 2, "the darks count, also in the next run"

    saved = json.loads((first.folder / "calibration.json").read_text("utf-8"))
    yesterday = datetime.datetime.now().astimezone() - datetime.timedelta(hours=5)
    saved["info"]["created"] = yesterday.isoformat()
    (tmp_path / "old.json").write_text(json.dumps(saved))
    loading = {"plan": {"calibration": str(tmp_path / "old.json")}, "bench": {"age": "3 h"}}
    recording = run(config_for(tmp_path, LOOK, digitizer=digitizer, **loading))
    for each in (recording.results()[0], analyze(recording)[0], recording.info()["scenes"][0]):
        assert each["calibration_age_s"] == pytest.approx(8 * HOUR_S, abs=60)


def test_a_version_1_run_gets_its_ages():
    recording = Recording(RELEASED / "run-1")
    ended_s = max(point.time_s for point in recording.events(ScanPoint))
    for results in (recording.results(), analyze(recording)):
        ages_s = [result["start_s"] - ended_s for result in results]
        assert [result["calibration_age_s"] for result in results] == pytest.approx(ages_s)
