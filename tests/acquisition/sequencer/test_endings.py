"""Pauses, faults, stalls and stops: the rig ends safe, and nothing measured is lost."""

import threading
import time

import numpy as np
import pytest

from spadelab.acquisition import Session, resume, run
from spadelab.acquisition.events import (
    Block,
    DeviceChanged,
    Gap,
    Mark,
    Notice,
    Progress,
    RunEnded,
    ScanPoint,
    SceneResult,
)
from spadelab.acquisition.live import subscriber
from spadelab.acquisition.live.engine import Engine
from spadelab.acquisition.rig.assembly import Rig
from spadelab.acquisition.rig.locks import lock_devices
from spadelab.acquisition.sequencer.state import RunState
from spadelab.acquisition.storage.recording.recorder import Recorder
from spadelab.config import plan
from spadelab.config.bench import Fault
from spadelab.config.errors import InputError, SpadelabError
from spadelab.drivers.errors import DeviceError
from spadelab.simulators.devices import SimulatedStage

from support.rigs import PAIR, SHORT_SCAN, SLOW, Log, config_for, connected, finished, until

SCAN_POINTS = 4 * (2 + 15)
DARKS = {"step": "dark", "dwell": "0.2 s", "repeats": 4}
LIGHT, WATCH = {"step": "light"}, {"step": "watch"}
FAR = {"step": "move", "source": 1, "to": "20 mm"}


def at_point(number):
    return lambda point: point.key == f"1/{number}"


def test_a_paused_point_is_repeated_and_the_scan_is_whole(tmp_path):
    def pause_then_resume(session, log):
        log.on(Mark, lambda mark: mark.kind == "scan_point", session.pause)
        log.on(Progress, lambda progress: progress.paused, session.resume)

    report, log, _ = finished(config_for(tmp_path, SHORT_SCAN), pause_then_resume)
    assert report.status == "complete" and len(log.of(ScanPoint)) == SCAN_POINTS
    assert [notice.text for notice in log.of(Notice)][:2] == ["paused", "resumed"]


def test_a_pause_before_the_first_point_holds_the_run_until_it_is_resumed(tmp_path):
    with Session(config_for(tmp_path, DARKS), "fast") as session:
        session.stream.subscribe(log := Log())
        paused = log.on(Progress, lambda progress: progress.paused)
        session.connect(compile_kernels=False)
        running = session.run()
        session.pause()
        assert paused.wait(60) and session.state is RunState.PAUSED
        session.do(plan.Attenuate(source=1, transmission=0.25)).result(60)
        assert session.bench.transmission(1) == 0.25 and not log.of(ScanPoint)
        session.resume()
        assert running.result(60).status == "complete" and len(log.of(ScanPoint)) == 4
        assert session.state is None


@pytest.mark.parametrize("error", [ValueError("my bug"), SystemExit("my bug")])
def test_a_faulty_listener_is_blamed_and_costs_no_sample(tmp_path, error):
    heard = []

    def spoiler(event):
        heard.append(event)
        if isinstance(event, Block):
            event.values[:] = 0
            raise error

    config = config_for(tmp_path, LIGHT, WATCH | {"duration": "1 s"})
    recording = run(config, listener=spoiler)
    assert np.array_equal(recording.samples(), run(config).samples())
    (notice,) = recording.events(Notice)
    assert "the listener spoiler failed" in notice.text and "my bug" in notice.text
    assert any(isinstance(event, RunEnded) for event in heard)


def test_a_stuck_listener_misses_samples_but_no_result(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(subscriber, "MOST_WAITING_READINGS", 20)
    heard, go_on = Log(), threading.Event()
    session, log = connected(config_for(tmp_path, DARKS | {"dwell": "2 s"}))
    with session:
        session.subscribe(lambda event: (go_on.wait(60), heard(event)))
        log.on(RunEnded, action=go_on.set)
        recording = session.run().result(60).recording
    assert (recording.status, recording.gaps) == ("complete", []) and recording.rows > 80_000
    assert len(heard.of(Block)) <= 20 and len(heard.of(ScanPoint)) == 4
    assert "is too slow" in caplog.text


def test_stop_halts_a_move_and_drops_queued_work(tmp_path):
    session, _ = connected(config_for(tmp_path, LIGHT, FAR), "realtime")
    with session:
        running, queued = session.run(), session.run()
        stage = session.bench.stages[1]
        until(lambda: stage.encoder_um() > 2100)
        session.stop("the button")
        report = running.result(60)
        assert queued.cancelled() and not stage.is_moving and stage.encoder_um() < 20_000
        assert not session.bench.shutter_is_open(1)
    assert report.recording.ending == ("aborted", "the button")


def test_an_aborted_scan_and_sweep_resume_from_their_last_finished_point(tmp_path):
    sweep = {"step": "sweep", "separations": ["30 um"], "repeats": 4, "controls": 2}
    config = config_for(tmp_path, SHORT_SCAN, sweep | {"duration": "0.1 s"}, **SLOW)
    first, _, _ = finished(config, lambda s, log: log.on(ScanPoint, at_point(20), s.abort))
    untouched = [path.read_bytes() for path in first.recording.segments]

    session, log = connected(config)
    with session:
        log.on(SceneResult, lambda scene: scene.key == "2/3", session.abort)
        second = session.resume_run(first.recording).result(200)
    points = log.of(ScanPoint)
    assert [point.carried for point in points] == [True] * 21 + [False] * (SCAN_POINTS - 21)
    assert (np.diff([point.time_s for point in points]) > 0).all()

    last = resume(second.folder)
    assert (first.status, second.status, last.status) == ("aborted", "aborted", "complete")
    assert [scene.carried for scene in last.events(SceneResult)] == [True] * 3 + [False] * 3
    assert sorted(result["verdict"] for result in last.results()) == ["one"] * 2 + ["two"] * 4
    assert [path.read_bytes() for path in first.recording.segments] == untouched
    with pytest.raises(InputError, match="is complete"):
        resume(last.folder)


@pytest.mark.parametrize(
    ("kind", "duration_s", "status", "said"),
    [
        ("stage_disconnect", 2.0, "complete", "reconnected; repeating"),
        ("stage_disconnect", None, "failed", "stage 1: no reply"),
        ("limit_switch", None, "failed", "limit switch"),
        ("digitizer_disconnect", 2.0, "complete", "digitizer: recovered"),
        ("digitizer_disconnect", None, "failed", "the device is gone"),
        ("overflow", None, "complete", "overflowed"),
    ],
)
def test_a_device_fault_ends_in_a_recovery_or_a_clear_failure(
    tmp_path, kind, duration_s, status, said
):
    def inject(session, log):
        fault = Fault(kind=kind, duration_s=duration_s, at_s=0.01)
        log.on(ScanPoint, at_point(5), lambda: session.bench.inject(fault))

    report, _, _ = finished(config_for(tmp_path, SHORT_SCAN), inject)
    recording = report.recording
    assert recording.status == status
    assert said in " ".join([recording.ending[1], *(n.text for n in recording.events(Notice))])
    if status == "complete":
        assert len(list(recording.events(ScanPoint))) == SCAN_POINTS


def test_a_gap_keeps_the_time_axis_true_and_is_never_averaged_over_unnoticed(tmp_path):
    def unplug(session, log):
        fault = Fault(kind="digitizer_disconnect", at_s=0.06, duration_s=1.0)
        overflow = Fault(kind="overflow", at_s=0.06)
        log.on(Mark, lambda mark: mark.kind == "scan_point", lambda: session.bench.inject(fault))
        log.on(Mark, lambda mark: mark.kind == "scene", lambda: session.bench.inject(overflow))

    report, log, bench = finished(config_for(tmp_path, SHORT_SCAN, PAIR), unplug)
    in_scan, in_scene = log.of(Gap)
    assert report.recording.duration_s == pytest.approx(bench.clock.now_s(), abs=0.7)
    assert in_scan.lost > 10_000
    assert sum(mark.kind in ("dark", "scan_point") for mark in log.of(Mark)) > SCAN_POINTS
    assert report.recording.results()[0]["lost_samples"] == in_scene.lost


def test_a_point_is_repeated_if_its_shutter_closed_by_itself(tmp_path):
    def power_cut(session, log):
        log.on(Mark, lambda m: m.kind == "scan_point", lambda: session.bench.set_shutter(1, False))

    report, log, _ = finished(config_for(tmp_path, SHORT_SCAN), power_cut)
    assert report.status == "complete"
    assert all(point.mean["HG00"] > 3 for point in log.of(ScanPoint) if point.source)


def test_a_slow_stop_cannot_close_a_shutter_on_the_next_run(tmp_path, monkeypatch):
    halt = Rig.halt

    def late(rig, close_shutters=True):
        time.sleep(0.5 * (threading.current_thread().name == "stop"))
        return halt(rig, close_shutters)

    monkeypatch.setattr(Rig, "halt", late)
    session, log = connected(config_for(tmp_path, LIGHT, WATCH | {"duration": "1 s"}), "realtime")
    with session:
        log.on(Mark, lambda mark: mark.kind == "watch", session.abort)
        _, second = session.run(), session.run()
        assert second.result(60).recording.samples(3000, 10_000)[:, 0].min() > 3


def test_one_failing_clean_up_step_does_not_skip_the_rest(tmp_path, monkeypatch):
    def broken(stage):
        raise DeviceError(f"{stage.name}: stuck")

    monkeypatch.setattr(SimulatedStage, "stop", broken)
    report, _, _ = finished(config_for(tmp_path, LIGHT))
    assert report.recording.status == "failed"
    assert "stage 1: stuck" in report.reason and "stage 2: stuck" in report.reason


def test_a_bug_in_the_engine_fails_the_run_and_keeps_its_data(tmp_path, monkeypatch):
    handle = Engine.handle

    def buggy(engine, event):
        if isinstance(event, Block) and event.sample == 3000:
            raise ZeroDivisionError("bug")
        handle(engine, event)

    monkeypatch.setattr(Engine, "handle", buggy)
    report, _, _ = finished(config_for(tmp_path, LIGHT, DARKS))
    assert report.recording.ending == ("failed", "the engine failed: ZeroDivisionError: bug")
    assert report.recording.rows > 3000


def test_a_stalled_engine_disk_and_view_cost_no_sample(tmp_path, monkeypatch):
    def stalling(handle):
        def stalled(*arguments):
            if isinstance(arguments[-1], Block) and arguments[-1].sample == 2000:
                time.sleep(5)
            handle(*arguments)

        return stalled

    monkeypatch.setattr(Engine, "handle", stalling(Engine.handle))
    monkeypatch.setattr(Recorder, "handle", stalling(Recorder.handle))
    small_buffer = {"driver": "simulated", "options": {"buffer": "3 s"}}
    config = config_for(tmp_path, WATCH | {"duration": "5.5 s"}, digitizer=small_buffer)
    session, _ = connected(config, "realtime")
    with session:
        session.subscribe(stalling(lambda event: None))
        recording = session.run().result(100).recording
    assert (recording.status, recording.gaps) == ("complete", []) and recording.rows >= 55_000


def test_moves_by_hand_are_allowed_while_watching_and_refused_while_measuring(tmp_path):
    session, log = connected(config_for(tmp_path, DARKS | {"dwell": "60 s"}), "realtime")
    with session:
        session.do(plan.Move(source=2, by_um=7)).result(60)
        measuring = log.on(Mark, lambda mark: mark.kind == "dark")
        session.run()
        assert measuring.wait(60)
        with pytest.raises(InputError, match="busy"):
            session.do(plan.Move(source=2, by_um=7)).result(60)
        watching = log.on(Mark, lambda mark: mark.kind == "watch")
        watch = session.run(plan.Plan(steps=(plan.Watch(),)))
        session.abort()
        assert watching.wait(60)
        again = log.on(Mark, lambda mark: mark.kind == "watch")
        session.do(plan.Move(source=2, by_um=7)).result(60)
        assert again.wait(60)
        session.abort()
        recording = watch.result(60).recording
    assert recording.status == "complete"
    positions = [
        c.state.get("position_um") for c in recording.events(DeviceChanged) if c.device == "stage 2"
    ]
    assert (positions[0], positions[-1]) == pytest.approx((7, 14))


def test_closing_a_session_closes_a_shutter_opened_by_hand(tmp_path):
    session, _ = connected(config_for(tmp_path))
    with session:
        session.do(plan.Light(sources=(2,))).result(60)
        assert session.bench.shutter_is_open(2)
    assert not session.bench.shutter_is_open(2)


def test_a_device_in_use_cannot_be_claimed_until_it_is_let_go(tmp_path):
    port, refusals = str(tmp_path / "COM3"), []

    def second():
        try:
            with lock_devices({"stage 2": port.lower()}):
                pass
        except SpadelabError as error:
            refusals.append(str(error))

    with lock_devices({"stage 1": port, "shutter 1": port}):
        other = threading.Thread(target=second)
        other.start()
        other.join()
    second()
    assert len(refusals) == 1 and "stage 2: in use by another spadelab" in refusals[0]
