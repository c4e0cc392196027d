"""Ranges, repeats, thinned waits, scenes taken again, and the user's command."""

import datetime
import json
import sys

import numpy as np
import pytest

from spadelab.acquisition import Replay, resume, run
from spadelab.acquisition.events import Block, Finding, Mark, Request, ScanPoint, SceneResult
from spadelab.acquisition.rig.assembly import Rig
from spadelab.acquisition.sequencer.preflight import examine
from spadelab.acquisition.sequencer.runs import config_to_resume
from spadelab.acquisition.sequencer.steps.observing import sweep_scenes
from spadelab.config import plan
from spadelab.config.bench import Fault
from spadelab.config.errors import InputError
from spadelab.config.problems import validate

from support.rigs import SHORT_SCAN, config_for, finished, until

SLOW = {"digitizer": {"driver": "simulated", "options": {"rate": "1 kHz"}}}
DARK = {"step": "dark", "dwell": "0.1 s", "repeats": 1}
CHECK = {"step": "check", "dwell": "0.1 s"}


def test_a_sweep_takes_ranges_and_covers_power_and_duration():
    typed = {
        "separations": {"from": "1 um", "to": "0,1 mm", "count": 5, "spacing": "LOG"},
        "qs": {"From": "0,2", "to": 0.8, "count": 4},
        "powers": [0.5, 1],
        "durations": {"from": "100 ms", "to": "1 s", "count": 2},
    }
    sweep = validate(plan.Sweep, typed | {"repeats": 1, "controls": 0})
    assert sweep.separations_um == pytest.approx(np.geomspace(1, 100, 5))
    assert sweep.qs == pytest.approx(np.linspace(0.2, 0.8, 4))
    assert validate(plan.Sweep, sweep.as_typed()) == sweep
    scenes = sweep_scenes(sweep, [1])
    assert len({scene.name for scene in scenes}) == len(scenes) == 5 * 4 * 2 * 2
    assert {(s.power, s.duration_s) for s in scenes} == {(0.5, 0.1), (0.5, 1), (1, 0.1), (1, 1)}


def spread(**changes):
    return {"step": "sweep", "separations": {"from": "0 um", "to": "9 um", "count": 3} | changes}


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (spread(spacing="log"), "separations.spacing: .* zero"),
        (spread(count=10**9), "separations.count: .* 2 to 1000"),
        (spread(to=9), "separations: .*no unit"),
        (spread(step="1 um"), "a range has the keys"),
        ({"step": "repeat", "steps": [DARK]}, "give 'times', 'until' or both"),
        ({"step": "repeat", "until": 7, "steps": [DARK]}, "until: '7' is not a time of day"),
        ({"step": "repeat", "times": 2, "steps": [{"step": "watch"}]}, "cannot be repeated"),
        ({"step": "repeat", "times": 2, "steps": [DARK, CHECK]}, r"1\].steps\[2\]: needs a cal"),
    ],
)
def test_a_bad_range_or_repeat_is_refused_at_its_key(tmp_path, step, expected):
    with pytest.raises(InputError, match=expected):
        examine(config := config_for(tmp_path, step), Rig(config.rig))


def test_rounds_keep_their_interval_and_only_the_waits_are_thinned(tmp_path):
    step = {"step": "repeat", "times": 3, "every": "30 s", "steps": [DARK]}
    config = config_for(tmp_path, step, **SLOW)
    report, log, _ = finished(config)
    recording, points = report.recording, log.of(ScanPoint)
    assert np.diff([point.time_s for point in points]) == pytest.approx([30, 30], abs=0.2)
    expected_s = examine(config, Rig(config.rig)).duration_s
    assert recording.duration_s == pytest.approx(expected_s, rel=0.02)
    assert recording.gaps == [] and recording.rows < 6000 < 60_000 < log.of(Block)[-1].sample

    kept = {e.sample: e.values for e in recording.stream() if isinstance(e, Block)}
    live = {block.sample: block.values for block in log.of(Block)}
    assert all(np.array_equal(values, live[sample]) for sample, values in kept.items())
    darks = [mark for mark in log.of(Mark) if mark.kind == "dark"]
    assert all({mark.sample, mark.sample + 50} <= set(kept) for mark in darks)
    assert sum(isinstance(event, Block) for event in Replay(recording)) == len(kept)


def test_a_repeat_ends_at_its_time_of_day_also_when_resumed(tmp_path):
    end = (datetime.datetime.now() + datetime.timedelta(seconds=80)).replace(second=0)
    step = {"step": "repeat", "until": f"{end:%H:%M}", "every": "8 s", "steps": [DARK]}
    config = config_for(tmp_path, step, **SLOW)
    first, _, _ = finished(
        config, lambda s, log: log.on(ScanPoint, lambda p: p.key == "1/2/1/0", s.abort)
    )
    last = resume(first.folder)
    points = list(last.events(ScanPoint))
    assert [point.carried for point in points] == [True, True] + [False] * (len(points) - 2)
    began = datetime.datetime.fromisoformat(last.run.started)
    (finding,) = last.events(Finding)
    left_s = (datetime.datetime.fromisoformat(finding.values["ends"]) - began).total_seconds()
    assert finding.carried and left_s - 8.5 < last.duration_s < left_s + 0.5 < 81


@pytest.mark.parametrize("if_stale", ["recalibrate", "stop", "continue"])
def test_scenes_since_the_last_good_check_are_doubted_and_taken_again(tmp_path, if_stale):
    def knob_turned(session, log):
        turn = Fault(kind="gain", channel="HG10", size=0.2)
        log.on(SceneResult, lambda s: s.key == "3/3", lambda: session.bench.inject(turn))

    sweep = {"step": "sweep", "separations": ["30 um"], "repeats": 4, "controls": 0}
    sweep |= {"duration": "0.1 s", "check_every": 2}
    config = config_for(tmp_path, SHORT_SCAN, CHECK | {"if_stale": if_stale}, sweep, **SLOW)
    report, _, _ = finished(config, knob_turned)
    recording = resume(report.folder) if if_stale == "stop" else report.recording
    again = 2 * (if_stale != "continue")
    doubted = [result.get("doubted", False) for result in recording.results()]
    assert doubted == [False, False, True, True] + [False] * again
    assert list(recording.events(Finding))[-1].values["pairs"][0]["two"] == 2 + again


def test_the_users_command_hears_of_requests_and_endings_and_is_never_stored(tmp_path):
    script = (
        "import json, os, sys; told = [os.environ['SPADELAB_' + k] for k in ('EVENT', 'MESSAGE', "
        "'RUN')]\n"
        "open(os.path.join(sys.argv[1], told[0]), 'w').write(json.dumps(told + sys.argv[2:]))"
    )
    config = config_for(tmp_path, {"step": "prompt", "message": "$(lights) off; now"}, **SLOW)
    config = config.with_output(notify=(sys.executable, "-c", script, str(tmp_path), "a b; c"))
    report, _, _ = finished(config, lambda session, log: log.on(Request, action=session.abort))
    asked = until(lambda: (path := tmp_path / "request").exists() and path.read_text())
    assert json.loads(asked) == ["request", "$(lights) off; now", str(report.folder), "a b; c"]
    assert json.loads((tmp_path / "aborted").read_text())[1] == report.reason

    recording = report.recording
    assert recording.run.config["output"]["notify"] == []
    recording.run.config["output"]["notify"] = ["planted"]
    assert recording.config().output.notify == config_to_resume(recording).output.notify == ()
    with pytest.raises(InputError, match=r"output.notify: there is no program"):
        run(config.with_plan(steps=()).with_output(notify=("no such program",)))
