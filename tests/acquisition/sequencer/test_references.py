"""References around scenes, centring, and the one frame, against what the bench knows."""

import numpy as np
import pytest

from spadelab.acquisition import Replay, analyze
from spadelab.acquisition.events import Mark, ReferenceRead
from spadelab.acquisition.rig.assembly import Rig
from spadelab.acquisition.sequencer.preflight import examine
from spadelab.config.analysis import AnalysisSettings
from spadelab.config.errors import InputError

from support.rigs import ALONE, PAIR, SHORT_SCAN, SLOW, config_for, connected, finished

ARM = {"zero": "2 mm"} | {k: {"driver": "simulated"} for k in ("stage", "shutter", "attenuator")}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    config = config_for(tmp_path_factory.mktemp("scan"), SHORT_SCAN, **SLOW)
    return {"calibration": str(finished(config)[0].folder)}


def order_of(log):
    """D for a dark, 1 and 2 for the sources alone, and S for a part of a scene."""
    scenes = [
        m for m in log.events if isinstance(m, ReferenceRead) or getattr(m, "kind", "") == "scene"
    ]
    return "".join("S" if isinstance(each, Mark) else "D12"[each.source] for each in scenes)


def test_both_sources_are_read_at_the_centre_of_light_and_neighbours_share(tmp_path, saved):
    unequal = PAIR | {"q": 0.25, "centroid": "-5 um"}  # its light is centred on 2.5 µm
    steps = unequal, unequal, ALONE
    report, log, _ = finished(config_for(tmp_path, *steps, plan=saved, **SLOW))
    assert order_of(log) == "12D12S21D" + "S21D" + "D12S21D"
    lit = [each.position_um for each in log.of(ReferenceRead) if each.source]
    assert lit[2:] == pytest.approx([2.5] * 6 + [-16] * 4, abs=0.8)
    assert [result["verdict"] for result in report.recording.results()] == ["two", "two", "one"]


def test_a_long_scene_is_centred_and_alternates_and_reads_the_same_again(tmp_path, saved):
    scene = PAIR | {"separation": "6 um", "centroid": "35 um", "centre": True, "duration": "7 s"}
    config = config_for(tmp_path, scene, plan=saved, bench={"age": "8 h"}, **SLOW)
    report, log, _ = finished(config)
    recording = report.recording
    (result,), null_um = recording.results(), np.mean(recording.calibration().nulls_um)
    parts = order_of(log).count("S")
    assert parts > 1 and order_of(log) == "12D12" + "S21D" * parts
    assert (result["verdict"], result["samples"]) == ("two", 14_000)
    assert result["calibration_age_s"] == pytest.approx(8 * 3600, abs=120)
    assert result["truth"]["centroid_um"] == pytest.approx(null_um, abs=1)
    true_um = result["truth"]["separation_um"]
    assert result["separation_um"]["estimate"] == pytest.approx(true_um, abs=0.3)
    assert true_um == pytest.approx(6, abs=1), "each beam strays by 0.25 µm rms over a night"
    commanded = result["commanded"]
    assert (commanded["centroid_um"], commanded["separation_um"]) == (35, 6)
    assert commanded["centred_by_um"] == pytest.approx(null_um - 35, abs=1)

    replay = Replay(recording)
    assert list(replay) and replay.compared and not replay.differing
    assert analyze(recording)[0].separation_um == result["separation_um"]


def test_a_wrong_zero_enters_no_separation(tmp_path):
    steps = [PAIR | {"separation": f"{d} um", "measure_truth": True} for d in (0, 20)]
    check, wrong = {"step": "check", "dwell": "0.1 s"}, ARM | {"zero": "2008 um"}
    report, _, _ = finished(config_for(tmp_path, SHORT_SCAN, check, *steps, source_2=wrong, **SLOW))
    together, apart = report.recording.results()
    assert together["truth"]["separation_um"] < 0.5 and together["verdict"] != "two"
    found_um = [apart[key]["separation_um"] for key in ("truth", "measured")]
    assert [*found_um, apart["separation_um"]["estimate"]] == pytest.approx([20] * 3, abs=0.6)


def test_references_are_not_taken_when_off_or_for_the_paper_model_or_a_watch(tmp_path, saved):
    watch = {"step": "watch", "duration": "0.2 s"}
    off = config_for(tmp_path, ALONE | {"references": "off"}, watch, plan=saved, **SLOW)
    paper = config_for(tmp_path, ALONE, plan=saved, **SLOW)
    for config in (off, paper.model_copy(update={"analysis": AnalysisSettings(model="paper")})):
        assert list(examine(config, Rig(config.rig)).reach_um) == [1]
        _, log, bench = finished(config)
        assert order_of(log) == "S" and bench.stages[2].encoder_um() == 2000


def test_the_dry_run_counts_references_and_checks_their_travel(tmp_path, saved):
    def checked(step=ALONE, **rig):
        return examine(config := config_for(tmp_path, step, plan=saved, **rig), Rig(config.rig))

    assert checked().reach_um[2] == pytest.approx((-120, 120), abs=1)
    assert checked().duration_s > checked(ALONE | {"references": "off"}).duration_s + 8 * 0.2
    assert list(checked(source_2=ARM | {"attenuator": {"driver": "manual"}}).reach_um) == [1]
    with pytest.raises(InputError, match="beyond the travel of stage 2"):
        checked(source_2=ARM | {"zero": "15 um"})


def test_only_the_scene_itself_takes_real_time_in_the_dashboard(tmp_path, saved):
    session, _ = connected(config_for(tmp_path, PAIR, plan=saved, **SLOW), "fast_until_scenes")
    paces = set()
    session.stream.subscribe(
        lambda event: isinstance(event, Mark) and paces.add((event.kind, session.rig.clock.fast))
    )
    with session:
        assert session.run().result(100).status == "complete"
    assert {pace for pace in paces if pace[0] in ("reference", "scene")} == {
        ("reference", True),
        ("scene", False),
    }
