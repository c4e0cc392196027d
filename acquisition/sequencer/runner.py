"""Works through points: skips finished ones, repeats interrupted ones, survives passing faults."""

import dataclasses
from collections import deque
from collections.abc import Callable, Sequence

from ...drivers.errors import DeviceError, DeviceNeedsAttention
from ..events import Notice, Outcome, Progress
from ..live.readers import RETRY_PAUSES_S
from ..live.thinning import WAITING
from .controls import POLL_S, Controls
from .points import Point, Retake, Yield, durations_s
from .state import Aborted, Interrupted, RunState

_PROGRESS_EVERY_S = 0.25


class Runner:
    """`before` sees each point first."""

    def __init__(
        self, controls: Controls, points: Sequence[Point], before: Callable[[Point], None]
    ) -> None:
        self._controls, self._task, self._clock = controls, controls.task, controls.rig.clock
        self._earlier, self._before = controls.earlier, before
        self._finished: dict[str, Point] = {}
        self._waiting: deque[tuple[Point, float]] = deque()
        self._done_s = self._total_s = self._reported_s = 0.0
        self._endless = any(point.extra_s is None for point in points)
        self._do_next(points)

    def run(self) -> None:
        while self._waiting:
            point, expected_s = self._waiting.popleft()
            if point.key in self._earlier:
                self._keep(point, dataclasses.replace(self._earlier[point.key], carried=True))
                continue
            self._before(point)
            try:
                gave = self._finish(point, expected_s)
            except Aborted:
                if point.extra_s is None and not self._waiting:
                    return  # being stopped is how watching ends
                raise
            finally:
                self._controls.on_tick = lambda: None
            if isinstance(gave, Sequence):  # these stand for it, in the estimate too
                self._total_s -= expected_s
                self._do_next([self._again(p) if isinstance(p, Retake) else p for p in gave])
                continue
            self._done_s += expected_s
            if gave:
                self._keep(point, gave)

    def _again(self, retake: Retake) -> Point:
        return dataclasses.replace(self._finished[retake.key], key=f"{retake.key}/again")

    def _do_next(self, points: Sequence[Point]) -> None:
        timed = list(zip(points, durations_s(points, self._controls.rig), strict=True))
        self._total_s += sum(time_s for point, time_s in timed if point.key not in self._earlier)
        self._waiting.extendleft(reversed(timed))

    def _keep(self, point: Point, outcome: Outcome) -> None:
        outcome.key, self._finished[point.key] = point.key, point
        self._controls.outcomes[point.key] = outcome
        self._controls.publish(outcome)

    def _finish(self, point: Point, expected_s: float) -> Yield:
        controls, pauses_s = self._controls, iter(RETRY_PAUSES_S)
        reconnect_after_s: float | None = None
        while True:
            try:
                if reconnect_after_s is not None:
                    controls.wait(reconnect_after_s)
                    if failures := controls.rig.reconnect_arms():
                        raise DeviceError("; ".join(failures))
                    controls.notify(f"reconnected; repeating: {point.label}")
                    reconnect_after_s = None
                self._follow(point, expected_s)
                controls.checkpoint()
                return point.action(controls)
            except Interrupted:
                self._hold(point)
            except DeviceError as error:
                self._task.raise_if_stopping()
                reconnect_after_s = next(pauses_s, None)
                if isinstance(error, DeviceNeedsAttention) or reconnect_after_s is None:
                    raise
                controls.mark("idle")
                controls.publish(Notice(level="warning", text=str(error)))
                controls.rig.halt()

    def _hold(self, point: Point) -> None:
        controls, task = self._controls, self._task
        controls.on_tick = lambda: None
        controls.mark("idle")
        task.trigger("put_down")
        paused = False
        while task.by_hand or task.trigger("take_up") is RunState.PAUSED:
            self._clock.set_fast(False)  # or a pause would fill the disk at full speed
            if task.state is RunState.PAUSED and not paused:
                paused = True
                controls.notify("paused")
            self._report(point, 0.0, paused=task.state is RunState.PAUSED)
            controls.mark("idle", WAITING)
            while task.state is RunState.PAUSED and not task.by_hand:
                controls.wait(POLL_S)
            if task.by_hand:
                task.by_hand.popleft().perform()
        if paused:
            controls.notify("resumed")
        self._before(point)

    def _follow(self, point: Point, expected_s: float) -> None:
        began_s = self._clock.now_s()

        def tick() -> None:
            if self._clock.now_s() - self._reported_s >= _PROGRESS_EVERY_S:
                elapsed_s = self._clock.now_s() - began_s
                self._report(point, elapsed_s if self._endless else min(elapsed_s, expected_s))

        self._controls.on_tick = tick
        self._report(point, 0.0)

    def _report(self, point: Point, elapsed_s: float, paused: bool = False) -> None:
        self._reported_s = self._clock.now_s()
        done_s, total_s = self._done_s + elapsed_s, None if self._endless else self._total_s
        self._controls.publish(
            Progress(label=point.label, done_s=done_s, total_s=total_s, paused=paused)
        )
