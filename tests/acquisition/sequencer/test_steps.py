"""Each kind of step, on the simulated rig, against what the bench knows to be true."""

import numpy as np
import pytest
from scipy.stats import binomtest

from spadelab.acquisition.events import (
    CalibrationChanged,
    DeviceChanged,
    Finding,
    Mark,
    Notice,
    Request,
    ScanPoint,
    SceneResult,
    Update,
)
from spadelab.acquisition.rig.assembly import Rig
from spadelab.acquisition.sequencer.points import Point, points_of
from spadelab.acquisition.sequencer.preflight import examine
from spadelab.acquisition.storage.calibrations import load_calibration
from spadelab.config import plan
from spadelab.config.bench import Fault
from spadelab.config.errors import InputError, SpadelabError

from support.rigs import ALONE, PAIR, SHORT_SCAN, SLOW, config_for, connected, finished

SWEEP = {
    "step": "sweep",
    "separations": ["20 um", "-30 um"],
    "repeats": 3,
    "controls": 4,
    "duration": "0.1 s",
}
CHECK = {"step": "check", "dwell": "0.1 s"}


def test_a_scan_reads_each_source_alone_settled_and_from_one_side(tmp_path):
    bench = {"stages": {"backlash": "8 um", "settling": "4 ms"}}
    config = config_for(tmp_path, SHORT_SCAN | {"revisit_every": 5}, bench=bench)
    report, log, bench = finished(config)
    recording, hg10 = report.recording, 1
    marks = [mark for mark in log.of(Mark) if mark.kind in ("dark", "scan_point")]
    assert len(marks) == 4 * (2 + 15 + 3)
    for mark, point in zip(marks, log.of(ScanPoint), strict=True):
        samples = recording.samples(mark.sample, mark.sample + 1000).astype(float)
        assert point.mean["HG10"] == pytest.approx(samples[:, hg10].mean(), rel=1e-9)
        assert point.variance["HG10"] == pytest.approx(samples[:, hg10].var(ddof=1), rel=1e-9)
        if point.source:  # 8 µm of backlash would move the quadrant by 0.04
            true = bench.optics.response(bench.beams[point.source], np.array([point.position_um]))
            lit_v = samples.mean(axis=0) - bench.detectors.offsets_v
            assert lit_v[6] / lit_v[8] == pytest.approx(true[0, 6], abs=0.005)
    saved = load_calibration(report.folder / "calibration.json")
    assert saved.info.simulated and saved.info.gains["HG10"] == 20
    assert np.array_equal(saved.scan.readings, recording.calibration().scan.readings)


def test_a_reversed_and_scaled_stage_still_puts_the_beam_where_it_is_asked(tmp_path):
    arm = {"zero": "2 mm", "beam_per_stage": -0.4}
    arm |= {kind: {"driver": "simulated"} for kind in ("stage", "shutter")}
    bench = {"stages": {"beam_per_stage": -0.4}}
    config = config_for(tmp_path, SHORT_SCAN, PAIR, bench=bench, source_1=arm, source_2=arm)
    (result,) = finished(config)[0].recording.results()
    assert result["truth"]["separation_um"] == pytest.approx(30, abs=0.4)
    assert result["truth"]["power"] == pytest.approx(2, abs=0.03), "there are no attenuators"
    assert result["verdict"] == "two"


def test_a_scene_is_updated_ten_times_a_second_and_its_truth_is_measured(tmp_path):
    scene = PAIR | {"q": 0.3, "power": 0.8, "duration": "1 s", "measure_truth": True}
    report, log, _ = finished(config_for(tmp_path, SHORT_SCAN, scene))
    (result,) = report.recording.results()
    assert (result["verdict"], result["samples"]) == ("two", 10_000)
    assert np.diff([update.end for update in log.of(Update)]).tolist() == [1000] * 9
    for name, tolerance in {
        "separation_um": 0.4,
        "centroid_um": 0.3,
        "q": 0.01,
        "power": 0.02,
    }.items():
        assert result["measured"][name] == pytest.approx(result["truth"][name], abs=tolerance)


def test_a_scene_can_end_at_its_first_decision(tmp_path):
    scene = PAIR | {"duration": "60 s", "until_decided": True}
    report, log, _ = finished(config_for(tmp_path, SHORT_SCAN, scene))
    verdicts = [update.scene["verdict"] for update in log.of(Update)]
    assert verdicts[-1] == "two" and "two" not in verdicts[:-1]
    assert report.recording.results()[0]["samples"] == 1000 * len(verdicts)


def test_a_sweep_is_shuffled_with_controls_and_summed_up(tmp_path):
    _, log, _ = finished(config_for(tmp_path, SHORT_SCAN, SWEEP, **SLOW))
    shown = [scene.commanded["separation_um"] for scene in log.of(SceneResult)]
    assert sorted(shown) == [0] * 4 + [20] * 3 + [30] * 3
    assert np.count_nonzero(np.diff(shown)) > 2
    (finding,) = log.of(Finding)
    assert [(row["separation_um"], row["two"]) for row in finding.values["pairs"]] == [
        (20, 3),
        (30, 3),
    ]
    controls, exact = finding.values["controls"], binomtest(0, 4).proportion_ci()
    assert (controls["two"], controls["low"], controls["high"]) == pytest.approx((0, *exact))


@pytest.mark.parametrize(
    ("fault", "if_stale", "status", "calibrations"),
    [
        (None, "stop", "complete", 1),
        ("gain", "stop", "failed", 1),
        ("gain", "recalibrate", "complete", 2),
    ],
)
def test_a_check_notices_a_stale_calibration(tmp_path, fault, if_stale, status, calibrations):
    def knob_turned(session, log):
        turn = Fault(kind="gain", channel="HG10", size=0.2)
        log.on(CalibrationChanged, action=lambda: fault and session.bench.inject(turn))

    config = config_for(tmp_path, SHORT_SCAN, CHECK | {"if_stale": if_stale}, ALONE, **SLOW)
    report, log, _ = finished(config, knob_turned)
    assert (report.status, log.of(Finding)[0].values["stale"]) == (status, bool(fault))
    assert len(list(report.folder.glob("calibration*.json"))) == calibrations
    assert [r["verdict"] for r in report.recording.results()] == ["one"] * (status == "complete")


def test_warm_up_waits_for_the_drift_to_end_and_gives_up_in_time(tmp_path):
    step = {"step": "warm_up", "interval": "1 s", "timeout": "20 s"}
    settling = [{"kind": "gain", "channel": "power", "size": 0.05, "duration": "2.9 s"}]
    report, _, _ = finished(config_for(tmp_path, step, bench={"faults": settling}, **SLOW))
    assert report.status == "complete" and 6 <= report.recording.duration_s <= 8
    restless = {"drift": {"power": 0.1, "correlation": "1 s"}}
    report, _, _ = finished(config_for(tmp_path, step, bench=restless, **SLOW))
    assert report.status == "failed" and "has not settled" in report.reason


@pytest.mark.parametrize("true_scale", [1.0, 1.414])
def test_the_scale_of_a_stage_is_measured_whatever_the_crosstalk(tmp_path, true_scale):
    reach = f"{600 / true_scale} um"
    step = {"step": "scale", "dwell": "50 ms", "range": [f"-{reach}", reach]}
    bench = {"stages": {"beam_per_stage": true_scale}, "crosstalk": 0.002}
    report, log, _ = finished(config_for(tmp_path, step, bench=bench, **SLOW))
    first = log.of(Finding)[0].values
    assert first["adopt"] == {"source": 1, "beam_per_stage": pytest.approx(true_scale, rel=0.005)}
    assert first["quadrant"]["waist_um"] == pytest.approx(340 / true_scale, rel=0.01)
    if true_scale != 1:
        assert report.status == "failed" and "beam_per_stage measures 1.4" in report.reason


def test_centring_finds_the_null(tmp_path):
    bench = {"stages": {"axis_at": "2.042 mm"}, "crosstalk": 0}
    _, log, bench = finished(config_for(tmp_path, {"step": "centre", "source": 2}, bench=bench))
    assert log.of(Finding)[0].values["null_um"] == pytest.approx(42, abs=0.3)
    assert log.of(Finding)[0].values["adopt"]["zero"].startswith(("2041.", "2042."))
    assert bench.truth().positions_um[1] == pytest.approx(0, abs=0.4)


def test_stages_are_homed_only_when_asked(tmp_path):
    move, bench = {"step": "move", "source": 1, "to": "5 um"}, {"stages": {"homed": False}}
    with pytest.raises(SpadelabError, match="stage 1: not homed"):
        finished(config_for(tmp_path, move, bench=bench))
    home = {"step": "home", "sources": [1]}
    _, _, bench = finished(config_for(tmp_path, home, move, bench=bench))
    assert [stage.encoder_um() for stage in bench.stages.values()] == pytest.approx([2005, 2000])
    assert not bench.stages[2].homed


def test_a_scene_set_by_hand_keeps_nothing_of_the_attenuators_before_it(tmp_path):
    session, _ = connected(config_for(tmp_path))
    with session:
        session.do(plan.Arrange(q=0.1, power=0.5)).result(60)
        session.do(plan.Arrange(separation_um=20, sources=(2,))).result(60)
        assert session.bench.truth().to_json()["source"] == 2
        session.do(plan.Light()).result(60)
        truth = session.bench.truth().to_json()
    assert (truth["q"], truth["power"]) == pytest.approx((0.5, 1), abs=0.02)
    assert truth["separation_um"] == pytest.approx(20, abs=0.5)


def test_a_new_step_is_its_keys_and_one_function(tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "STEP_TYPES", dict(plan.STEP_TYPES))

    class Greet(plan.Step):
        step: str = "greet"
        whom: str

    @points_of.register
    def greet(step: Greet, context):
        yield Point("greeting", lambda controls: controls.notify(f"hello {step.whom}"))

    report, log, _ = finished(config_for(tmp_path, {"step": "greet", "whom": "rig"}))
    assert [notice.text for notice in log.of(Notice)] == ["hello rig"]
    assert report.recording.config().plan.steps == (Greet(whom="rig"),)


def test_watching_moves_nothing(tmp_path):
    _, log, _ = finished(config_for(tmp_path, {"step": "watch", "duration": "1 s"}))
    assert not any(change.state.get("moving") for change in log.of(DeviceChanged))


def test_a_prompt_waits_for_the_operator(tmp_path):
    def answer(session, log):
        log.on(Request, action=session.answer)

    config = config_for(tmp_path, {"step": "prompt", "message": "Lights off"})
    report, log, _ = finished(config, answer)
    assert report.status == "complete"
    assert [request.text for request in log.of(Request)] == ["Lights off", None]


def test_slow_readings_join_the_scan_and_the_verdict(tmp_path):
    modes = {"driver": "simulated", "options": {"channels": ["HG00", "HG10", "HG20", "HG30"]}}
    slow = {"quadrant": {"driver": "simulated"}, "power_meter": {"driver": "simulated"}}
    config = config_for(tmp_path, SHORT_SCAN, PAIR | {"duration": "1 s"}, digitizer=modes, **slow)
    report, log, _ = finished(config)
    assert all(2 <= point.samples["quad_x"] < 10 for point in log.of(ScanPoint))
    assert {"quad_x", "power"} <= set(report.recording.calibration().channels)
    assert report.recording.results()[0]["verdict"] == "two"


def test_the_estimated_duration_and_size_are_close(tmp_path):
    config = config_for(
        tmp_path,
        SHORT_SCAN | {"dwell": "0.3 s", "passes": 1},
        SWEEP | {"repeats": 2, "controls": 2},
        settle="0.2 s",
    )
    outlook, recording = examine(config, Rig(config.rig)), finished(config)[0].recording
    assert outlook.duration_s == pytest.approx(recording.duration_s, rel=0.15)
    size_mb = sum(path.stat().st_size for path in recording.segments) / 1e6
    assert outlook.size_mb == pytest.approx(size_mb, rel=0.2)


OFTEN_CHECKED = {"repeats": 20_000, "check_every": 1}
BARE = {"zero": "2 mm", "stage": {"driver": "simulated"}, "shutter": {"driver": "manual"}}


@pytest.mark.parametrize(
    ("steps", "changes", "expected"),
    [
        ([PAIR], {}, "needs a calibration"),
        ([SHORT_SCAN, PAIR | {"q": 0.3}], {"source_2": BARE}, "source 2 has no attenuator"),
        ([SHORT_SCAN], {"source_2": BARE, "plan": {"unattended": True}}, "operator at shutter 2"),
        ([{"step": "prompt", "message": "?"}], {"plan": {"unattended": True}}, "is unattended"),
        ([SHORT_SCAN, SWEEP | {"centroids": ["24 mm"]}], {}, "centroids: .* beyond the travel"),
        ([{"step": "move", "source": 1, "to": "-1995 um"}], {}, "from -1990 to 23000"),
        (
            [SHORT_SCAN, CHECK | {"positions": ["1 um"] * 20_000}, SWEEP | OFTEN_CHECKED],
            {},
            "at most 500,000 readings",
        ),
        ([], {"quadrant": {"driver": "simulated"}}, "the digitizer has quad_x"),
        ([], {"plan": {"calibration": "absent.json"}}, "plan.calibration: .*absent.json"),
    ],
)
def test_a_plan_that_cannot_work_is_refused_before_it_starts(tmp_path, steps, changes, expected):
    config = config_for(tmp_path, *steps, **changes)
    with pytest.raises(InputError, match=expected):
        examine(config, Rig(config.rig))


def test_a_saved_calibration_is_reused_but_not_with_other_gains(tmp_path):
    saved = {"calibration": str(finished(config_for(tmp_path, SHORT_SCAN))[0].folder)}
    assert (
        finished(config_for(tmp_path, PAIR, plan=saved))[0].recording.results()[0]["verdict"]
        == "two"
    )
    with pytest.raises(InputError, match="HG10"):
        finished(
            config_for(tmp_path, PAIR, plan=saved, bench={"detectors": {"gains": {"HG10": 9}}})
        )
    counting = config_for(tmp_path, PAIR, plan=saved, digitizer={"driver": "simulated_photons"})
    with pytest.raises(InputError, match=r"plan.calibration: .* in V, .* in counts"):
        examine(counting, Rig(counting.rig))


def test_a_counting_calibration_serves_bins_of_another_length(tmp_path):
    def counter(rate):
        options = {"rate": rate, "dark_rate": "100 kHz"}
        return {"driver": "simulated_photons", "options": options}

    scan = SHORT_SCAN | {"dwell": "0.5 s"}
    saved = {
        "calibration": str(
            finished(config_for(tmp_path, scan, digitizer=counter("1 kHz")))[0].folder
        )
    }
    report, _, _ = finished(config_for(tmp_path, ALONE, plan=saved, digitizer=counter("250 Hz")))
    (result,) = report.recording.results()
    assert result["verdict"] != "misfit" and result["hypotheses"]["source_1"]["posterior"] > 0.5
