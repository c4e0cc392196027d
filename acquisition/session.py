"""A rig under command. The dashboard, the terminal and scripts all drive this one object."""

import atexit
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, Literal, Self

from ..config import plan
from ..config.analysis import AnalysisSettings
from ..config.errors import InputError, SpadelabError
from ..config.run import OutputSettings, RunConfig
from ..drivers.clock import Clock
from ..drivers.protocols import DriverContext
from ..simulators.bench.world import Bench
from .events import Connected, Notice, Outcome, Progress
from .live.live_rig import LiveRig
from .live.stream import Listener, Stream
from .rig.assembly import Rig
from .sequencer.controls import Controls
from .sequencer.points import Point
from .sequencer.preflight import examine
from .sequencer.runner import Runner
from .sequencer.runs import RunReport, config_to_resume, make_safe, perform_run
from .sequencer.worker import Worker
from .storage.recording import Recording

if TYPE_CHECKING:
    from ..analysis.calibration import Calibration

Pace = Literal["realtime", "fast", "fast_until_scenes"]
"""Only a wholly simulated rig can go faster than real time."""
ManualStep = plan.Home | plan.Move | plan.Light | plan.Centre

_STOP_AGAIN_AFTER_S = 0.1


class Session:
    """No method waits for a device, except `close`: work is queued, and gives a future.

    A failure comes out of its future as a `SpadelabError`. Listeners get every event, and must
    return at once. `attended` says whether someone is there to answer requests.
    """

    def __init__(self, config: RunConfig, pace: Pace = "realtime", attended: bool = True) -> None:
        self.config, self.pace, self._attended = config, pace, attended
        self.stream = Stream()
        context = DriverContext("rig", Clock(fast=True), None, self._ask, self._read_light)
        self.rig = Rig(config.rig, context, self.stream.publish)
        self._connected: Controls | None = None
        self._point: Point | None = None
        self._worker = Worker(self.rig.clock, self._disconnect)
        self._orders, self._lock = self._worker.orders, self._worker.lock
        self._aside = ThreadPoolExecutor(1, "settings")
        atexit.register(self.close)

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

    def subscribe(self, listener: Listener) -> None:
        self.stream.subscribe(listener)

    def connect(self, compile_kernels: bool = True) -> Future[Connected]:
        """Contact every device and start streaming. Nothing moves and nothing is recorded."""
        return self._worker.submit(partial(self._connect, compile_kernels))

    def run(
        self, steps: plan.Plan | None = None, output: OutputSettings | None = None
    ) -> Future[RunReport]:
        """Queue a recorded run of a plan; by default, of the config's."""
        changes = {"plan": steps or self.config.plan, "output": output or self.config.output}
        return self._worker.submit(lambda: self._run(self.config.model_copy(update=changes)))

    def resume_run(self, earlier: Recording) -> Future[RunReport]:
        """Queue the unfinished part of an earlier run's plan, on this rig."""

        def rest() -> RunReport:
            config = config_to_resume(earlier).model_copy(update={"rig": self.config.rig})
            return self._run(config, earlier)

        return self._worker.submit(rest)

    def do(self, *steps: ManualStep) -> Future[Outcome | None]:
        """Steps by hand, as one job. During a run, allowed only while paused or watching."""
        with self._lock:
            if self._point is None:
                return self._worker.submit(partial(self._do, steps))
            future, job = self._worker.prepare(partial(self._do, steps))
            if self._orders.paused or (self._point.judged and not self._point.exposures):
                self._orders.errands.append(job)
            else:
                future.set_exception(InputError("the rig is busy; pause the run first"))
            return future

    def pause(self) -> None:
        """The point in hand is dropped, and repeated on `resume`. Shutters stay as they are."""
        self._orders.paused = self._point is not None

    def resume(self) -> None:
        self._orders.paused = False

    def answer(self) -> None:
        """Confirm the open request."""
        self._orders.answered.set()

    def note(self, text: str) -> None:
        self.stream.publish(Notice(level="note", text=text))

    def set_analysis(self, analysis: AnalysisSettings) -> Future[None]:
        """Takes effect at once, and is recorded."""
        future, job = self._worker.prepare(lambda: self._controls.live.set_analysis(analysis))
        self._aside.submit(job)
        return future

    def set_calibration(self, calibration: "Calibration") -> Future[None]:
        future, job = self._worker.prepare(lambda: self._controls.live.set_calibration(calibration))
        self._aside.submit(job)
        return future

    def abort(self, reason: str = "aborted by the operator") -> None:
        """End the work in hand: stages stop and shutters close. Queued work then goes on."""
        self._worker.abort(reason, self._halt)

    def stop(self, reason: str = "stopped by the operator") -> None:
        """The stop button: `abort`, and drop all queued work."""
        with self._lock:
            self._worker.cancel_waiting()
            self.abort(reason)

    def close(self, reason: str = "the program was closed") -> None:
        """Stop, leave the rig safe, finish the recording and let go of the devices."""
        if self._worker.busy:
            self.stop(reason)
        self._worker.close()
        self._aside.shutdown()
        atexit.unregister(self.close)

    @property
    def _controls(self) -> Controls:
        if self._connected is None:
            raise SpadelabError("the rig is not connected")
        return self._connected

    def _ask(self, text: str) -> None:
        self._controls.ask(text)

    def _read_light(self) -> Mapping[str, float]:
        return self._controls.read_light()

    def _halt(self) -> None:
        """A move may begin just as the order comes, so the stop is repeated until work ends."""
        if self._connected is None:
            return
        rig, orders = self.rig, self._orders
        problems = rig.halt()
        while not self._worker.idle.wait(_STOP_AGAIN_AFTER_S):
            with self._lock:
                if orders.abort_reason is None or self._point is None:
                    break
            rig.halt(close_shutters=False)
        for problem in problems if self._connected else ():
            self.stream.publish(Notice(level="error", text=f"could not be made safe: {problem}"))

    def _connect(self, compile_kernels: bool) -> Connected:
        if self._connected is None:
            if compile_kernels:  # before streaming starts, since compiling holds the interpreter
                from ..analysis.discrimination import warm_up

                label = "loading the evidence kernel, which compiles on first use"
                self.stream.publish(Progress(label=label, done_s=0.0, total_s=None))
                warm_up()
            self._orders.raise_if_aborted()
            self._set_pace(None)
            signals = self.rig.connect()
            try:
                live = LiveRig(self.rig, self.stream, signals, self.config.analysis)
            except Exception:
                self.rig.close()
                raise
            self._connected = Controls(live, self._orders, self._attended)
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
        try:
            return perform_run(config, controls, self._begin_point, earlier)
        finally:
            controls.run = None
            self._end_points()

    def _do(self, steps: tuple[ManualStep, ...]) -> Outcome | None:
        controls, outer = self._controls, self._point
        config = self.config.model_copy(update={"plan": plan.Plan(steps=steps)})
        points = examine(config, self.rig, controls.attended).points
        controls.outcomes.pop("", None)
        try:
            Runner(controls, points, before=self._begin_point, pausable=False).run()
        except Exception:
            self.rig.halt(close_shutters=self._orders.abort_reason is not None)
            self.rig.report()
            raise
        finally:
            controls.mark("idle")
            if outer is None:
                self._end_points()
            self._point = outer
        return controls.outcomes.get("")

    def _begin_point(self, point: Point) -> None:
        self._point = point
        self._set_pace(point)

    def _end_points(self) -> None:
        with self._lock:
            self._point = None
            self._worker.adopt_errands()
        self._set_pace(None)

    def _set_pace(self, point: Point | None) -> None:
        skipped = point is not None and not point.judged and self._controls.run is not None
        fast = self.pace == "fast" or (self.pace == "fast_until_scenes" and skipped)
        if (fast := fast and self.rig.all_simulated) != self.rig.clock.fast:
            self.rig.clock.set_fast(fast)
