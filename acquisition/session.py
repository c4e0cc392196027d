"""A rig under command. The dashboard, the terminal and scripts all drive this one object."""

import itertools
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from typing import TYPE_CHECKING, Literal, Self

from ..config import plan
from ..config.analysis import AnalysisSettings
from ..config.errors import InputError, SpadelabError
from ..config.run import OutputSettings, RunConfig
from ..drivers.clock import Clock
from ..drivers.protocols import DriverContext
from ..simulators.bench.world import Bench
from .events import Connected, Listener, Notice, Outcome, Progress
from .live.live_rig import LiveRig
from .live.stream import Stream
from .live.subscriber import Subscriber
from .rig.assembly import Rig
from .sequencer.alerts import Alerts
from .sequencer.controls import Controls
from .sequencer.points import Point
from .sequencer.preflight import examine
from .sequencer.runner import Runner
from .sequencer.runs import RunReport, config_to_resume, make_safe, perform_run
from .sequencer.state import RunState, Task
from .sequencer.worker import Worker
from .storage.recording import Recording

if TYPE_CHECKING:
    from ..analysis.calibration import Calibration

Pace = Literal["realtime", "fast", "fast_until_scenes"]
"""Only a wholly simulated rig can go faster than real time."""

_STOP_AGAIN_AFTER_S = 0.1
_HELD = RunState.PAUSING, RunState.PAUSED, RunState.HOLDING

_open_sessions: set["Session"] = set()


def _close_all() -> None:
    for session in list(_open_sessions):
        session.close()


# `atexit` is too late: by then Python refuses the threads that make a rig safe and sync its files.
threading._register_atexit(_close_all)  # pyright: ignore[reportAttributeAccessIssue]


class Session:
    """No method waits for a device, except `close`: work is queued, and gives a future.

    A failure comes out of its future as a `SpadelabError`. `attended` says whether someone is
    there to answer requests.
    """

    def __init__(self, config: RunConfig, pace: Pace = "realtime", attended: bool = True) -> None:
        self.config, self.pace, self._attended = config, pace, attended
        self.stream = Stream()
        context = DriverContext("rig", Clock(fast=True), None, self._ask, self._read_light)
        self.rig = Rig(config.rig, context, self.stream.publish)
        self._connected: Controls | None = None
        self._point: Point | None = None
        self._by_hand = itertools.count(1)
        self._subscribers: list[Subscriber] = []
        self._worker = Worker(self.rig.clock, self._end_task, self._disconnect)
        self._aside = ThreadPoolExecutor(1, "settings")
        _open_sessions.add(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def bench(self) -> Bench | None:
        """The simulated world, if any device is simulated."""
        return self.rig.bench

    @property
    def calibration(self) -> "Calibration | None":
        return self._connected and self._connected.live.calibration

    @property
    def calibration_age_s(self) -> float | None:
        reader = self._connected and self._connected.live.reader
        return reader and reader.calibration and reader.calibration.age_s(reader.time_s)

    @property
    def state(self) -> RunState | None:
        """Of the run in hand, or else of the next."""
        return next((run.state for run in self._runs), None)

    def subscribe(self, listener: Listener) -> None:
        """The listener gets the events in order, on a thread of its own."""
        self._subscribers.append(Subscriber(listener, self.stream))
        self.stream.subscribe(self._subscribers[-1])

    def connect(self, compile_kernels: bool = True) -> Future[Connected]:
        """Contact every device and start streaming. Nothing moves and nothing is recorded."""
        return self._worker.submit(Task(partial(self._connect, compile_kernels)))

    def run(
        self, steps: plan.Plan | None = None, output: OutputSettings | None = None
    ) -> Future[RunReport]:
        """Queue a recorded run of a plan; by default, of the config's."""
        changes = {"plan": steps or self.config.plan, "output": output or self.config.output}
        config = self.config.model_copy(update=changes)
        return self._worker.submit(Task(partial(self._run, config), is_run=True))

    def resume_run(self, earlier: Recording) -> Future[RunReport]:
        """Queue the unfinished part of an earlier run's plan, on this rig."""

        def rest() -> RunReport:
            config = config_to_resume(earlier).model_copy(update={"rig": self.config.rig})
            return self._run(config.with_output(notify=self.config.output.notify), earlier)

        return self._worker.submit(Task(rest, is_run=True))

    def do(self, *steps: plan.Step) -> Future[Outcome | None]:
        """Steps by hand, as one task. During a run, allowed only while paused or watching."""
        task = Task(partial(self._do, steps))
        with self._worker.lock:
            run, point = next(iter(self._worker.unfinished), None), self._point
            if run is None or not run.is_run or (point is None and run.state is RunState.RUNNING):
                return self._worker.submit(task)
            if run.state in _HELD or (point and point.watches):
                run.by_hand.append(task)
            else:
                task.future.set_exception(InputError("the rig is busy; pause the run first"))
        return task.future

    def pause(self) -> None:
        """The point in hand is dropped, and repeated on `resume`. Shutters stay as they are."""
        for run in self._runs[:1]:
            run.trigger("pause")

    def resume(self) -> None:
        for run in self._runs[:1]:
            run.trigger("resume")

    def answer(self) -> None:
        """Confirm the open request."""
        if self._connected:
            self._connected.answered.set()

    def note(self, text: str) -> None:
        self.stream.publish(Notice(level="note", text=text))

    def set_analysis(self, analysis: AnalysisSettings) -> Future[None]:
        """Takes effect at once, and is recorded."""
        return self._at_once(lambda: self._controls.live.set_analysis(analysis))

    def set_calibration(self, calibration: "Calibration") -> Future[None]:
        return self._at_once(lambda: self._controls.live.set_calibration(calibration))

    def abort(self, reason: str = "aborted by the operator") -> None:
        """End the work in hand: stages stop and shutters close. Queued work then goes on."""
        self._worker.abort(reason, self._halt)

    def stop(self, reason: str = "stopped by the operator") -> None:
        """The stop button: `abort`, and drop all queued work."""
        with self._worker.lock:
            for task in self._worker.unfinished:
                for waiting in (task, *task.by_hand):
                    waiting.future.cancel()
            self.abort(reason)

    def close(self, reason: str = "the program was closed") -> None:
        """Stop, leave the rig safe, finish the recording and let go of the devices."""
        if self._worker.unfinished:
            self.stop(reason)
        self._worker.close()
        self._aside.shutdown()
        while self._subscribers:
            self._subscribers.pop().close()
        _open_sessions.discard(self)

    @property
    def _controls(self) -> Controls:
        if self._connected is None:
            raise SpadelabError("the rig is not connected")
        return self._connected

    @property
    def _runs(self) -> list[Task]:
        return [task for task in self._worker.unfinished if task.is_run]

    def _at_once(self, work: Callable[[], None]) -> Future[None]:
        task = Task(work)
        self._aside.submit(task.perform)
        return task.future

    def _ask(self, text: str) -> None:
        self._controls.ask(text)

    def _read_light(self) -> Mapping[str, float]:
        return self._controls.read_light()

    def _halt(self, task: Task | None) -> None:
        """A move may begin just as the order comes, so the stop is repeated until work ends."""
        if self._connected is None:
            return
        problems = self.rig.halt()
        while task and self._point and not wait([task.future], _STOP_AGAIN_AFTER_S).done:
            self.rig.halt(close_shutters=False)
        for problem in problems if self._connected else ():
            self.stream.publish(Notice(level="error", text=f"could not be made safe: {problem}"))

    def _connect(self, compile_kernels: bool) -> Connected:
        if self._connected is None:
            if compile_kernels:  # before streaming starts, since compiling holds the interpreter
                from ..analysis.discrimination import warm_up

                label = "loading the evidence kernel, which compiles on first use"
                self.stream.publish(Progress(label=label, done_s=0.0, total_s=None))
                warm_up()
            self._worker.task.raise_if_stopping()
            self._set_pace(None)
            signals = self.rig.connect()
            try:
                live = LiveRig(self.rig, self.stream, signals, self.config.analysis)
            except Exception:
                self.rig.close()
                raise
            slow_scenes = self.pace == "fast_until_scenes"
            self._connected = Controls(live, self._worker, self._attended, slow_scenes)
            self.rig.report()
        return self._connected.live.signals

    def _disconnect(self) -> None:
        if (controls := self._connected) is None:
            return
        try:
            if controls.needs_making_safe:
                make_safe(controls)
            controls.live.close()
        finally:
            self._connected = None
            self.rig.close()

    def _run(self, config: RunConfig, earlier: Recording | None = None) -> RunReport:
        controls = self._controls
        config = config.model_copy(update={"analysis": controls.live.analysis})
        alerts = Alerts(config.output.notify, self.stream)
        self.stream.subscribe(alerts)
        try:
            report = perform_run(config, controls, self._begin_point, earlier)
        except Exception as error:
            alerts.send("failed", str(error))
            raise
        finally:
            self.stream.unsubscribe(alerts)
        alerts.send(report.status, report.reason)
        return report

    def _do(self, steps: tuple[plan.Step, ...]) -> Outcome | None:
        controls = self._controls
        config = self.config.model_copy(update={"plan": plan.Plan(steps=steps)})
        calibrated, key = controls.live.calibration is not None, f"by hand {next(self._by_hand)}"
        points = examine(config, self.rig, controls.attended, calibrated, key).points
        controls.outcomes.pop("", None)
        try:
            Runner(controls, points, self._begin_point).run()
        except Exception:
            self.rig.halt(close_shutters=controls.task.state is RunState.STOPPING)
            self.rig.report()
            raise
        finally:
            controls.mark("idle")
        return controls.outcomes.get("")

    def _begin_point(self, point: Point) -> None:
        self._point = point
        self._set_pace(point)

    def _end_task(self) -> None:
        self._point = None
        self._set_pace(None)
        if self._connected:
            self._connected.run, self._connected.earlier = None, {}
        for subscriber in self._subscribers:
            subscriber.catch_up()

    def _set_pace(self, point: Point | None) -> None:
        skipped = point is not None and not point.watches and self._controls.run is not None
        fast = self.pace == "fast" or (self.pace == "fast_until_scenes" and skipped)
        fast &= point is None or point.extra_s is not None  # with no end, it would fill the disk
        if (fast := fast and self.rig.all_simulated) != self.rig.clock.fast:
            self.rig.clock.set_fast(fast)
