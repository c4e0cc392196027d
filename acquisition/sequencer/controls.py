"""The few things that every step is made of: arrange the light, read it, judge it, wait."""

import datetime
import math
import threading
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING

from ...analysis.scan import DARK
from ...config.channels import SOURCES, SourceNumber
from ...config.errors import SpadelabError
from ...drivers.errors import DeviceError, DeviceNeedsAttention
from ..events import (
    EngineOutput,
    Event,
    Json,
    Mark,
    MarkKind,
    Measured,
    Notice,
    Outcome,
    ReferenceRead,
    Request,
    RunStarted,
    SceneEnded,
)
from ..live.live_rig import LiveRig
from ..live.thinning import WAITING
from .light import Exposure, Lit
from .state import Interrupted, RunState, Task
from .worker import Worker

if TYPE_CHECKING:
    from ...analysis.alignment.single_source import SourceCheck
    from ...analysis.calibration.ageing import Timing
    from ...analysis.moments import Moments

POLL_S = 0.02
_GLANCE_S = 0.1  # as promised to drivers, in `DriverContext.read_light`
_FAST_POLL_S = 1.0
_MOST_GAPS_IN_A_READING = 5


class Controls:
    """Used by the sequencer's thread alone. Every wait in here ends promptly on an order."""

    def __init__(self, live: LiveRig, worker: Worker, attended: bool, slow_scenes: bool) -> None:
        self.live, self.rig, self._worker = live, live.rig, worker
        self.publish = live.stream.publish
        self.attended = attended
        self._slow_scenes = slow_scenes  # someone is watching them, so they take their real time
        self.run: RunStarted | None = None
        self.outcomes: dict[str, Outcome] = {}
        self.earlier: Mapping[str, Outcome] = {}
        """The outcomes of the run that this one resumes."""
        self.answered = threading.Event()
        self.needs_making_safe = True
        self.on_tick: Callable[[], None] = lambda: None
        self._reconnections = 0
        self._asked = Mark(kind="idle")
        self._answer: EngineOutput | None = None
        live.stream.subscribe(self._take_answer)

    @property
    def task(self) -> Task:
        return self._worker.task

    @property
    def time_s(self) -> float:
        origin_s = self.run.time_origin_s if self.run else 0.0
        return origin_s + self.live.stream.head / self.live.signals.rate_hz

    @property
    def now(self) -> datetime.datetime:
        """By the samples of the run, so that on a fast clock the night passes quickly too."""
        assert self.run is not None
        elapsed = datetime.timedelta(seconds=self.live.stream.head / self.live.signals.rate_hz)
        return datetime.datetime.fromisoformat(self.run.started) + elapsed

    @property
    def timing(self) -> "Timing":
        """From the start of the latest reading until now."""
        in_use, now_s = self.live.reader.calibration, self.live.reader.time_s
        assert in_use is not None
        return in_use.timing([(self._asked.sample / self.live.signals.rate_hz, now_s)])

    def began_earlier(self, key: str) -> bool:
        return any(other.startswith(f"{key}/") for other in self.earlier)

    def checkpoint(self) -> None:
        self.task.raise_if_stopping()
        self.live.check()
        state = self.task.state
        if state is RunState.PAUSING or (state is RunState.RUNNING and self.task.by_hand):
            raise Interrupted
        self.on_tick()

    def mark(self, kind: MarkKind, name: str = "") -> None:
        self.needs_making_safe |= kind == "moving"
        self.publish(Mark(kind=kind, name=name))

    def notify(self, text: str) -> None:
        self.publish(Notice(level="info", text=text))

    def arrange(self, beams: Lit, shining: Collection[SourceNumber] | None = None) -> None:
        """Set these beams, light them or those `shining`, and wait until they have settled."""
        shining = beams if shining is None else shining
        self.checkpoint()
        self.mark("moving")
        for source in SOURCES:
            if source not in shining:
                self.rig.arms[source].set_open(False)
        for source, beam in beams.items():
            if beam.position_um is not None:
                self.rig.arms[source].move_to(beam.position_um, self.checkpoint, beam.by_zero)
        for source in SOURCES:
            self.checkpoint()
            if source in shining:
                self.rig.arms[source].set_open(True)
            if source in beams:
                self.rig.arms[source].set_transmission(beams[source].transmission)
        self.settle()

    def move(self, source: SourceNumber, position_um: float) -> None:
        self.mark("moving")
        self.rig.arms[source].move_to(position_um, self.checkpoint, by_zero=False)

    def settle(self) -> None:
        """Returns once every sample still to come was taken after the settling time."""
        self.mark("settling")
        settle_s = self.rig.settings.settle_s
        settled_s = self.rig.clock.now_s() + settle_s
        self._wait(lambda: self.live.head_time_s >= settled_s, settle_s)

    def read(self, duration_s: float, kind: MarkKind = "reading", name: str = "") -> "Moments":
        """The moments of an unbroken stretch of samples."""
        for _ in range(_MOST_GAPS_IN_A_READING):
            answer = self._ask_engine(Mark(kind=kind, name=name), duration_s)
            if isinstance(answer, Measured) and answer.moments is not None:
                return answer.moments
            self.notify("a gap cut into a reading, so it is taken again")
        raise SpadelabError("the digitizer keeps losing samples; no reading could be finished")

    def expose(self, exposure: Exposure, kind: MarkKind = "reading") -> "Moments":
        self.arrange(exposure.lit, exposure.shining)
        moments = self.read(exposure.duration_s, kind)
        self._confirm_light()
        return moments

    def refer(self, exposure: Exposure) -> "Moments":
        """Expose one source or none, and let later verdicts use that as a reference."""
        moments = self.expose(exposure, "reference")
        source = next(iter(exposure.lit if exposure.shining is None else exposure.shining), None)
        position_um = exposure.lit[source].position_um if source else None
        self.publish(ReferenceRead.of(source or DARK, position_um, self._asked.sample, moments))
        return moments

    def compare(self, exposure: Exposure, moments: "Moments") -> "SourceCheck":
        """How the latest reading, of one source, agrees with the calibration."""
        from ...analysis.alignment.single_source import check_single_source

        ((source, beam),) = exposure.lit.items()
        judge = self.live.require_discriminator()
        return check_single_source(judge, moments, source, beam.position_um or 0.0, self.timing)

    def judge(self, mark: Mark, duration_s: float = 0.0) -> Json:
        """The engine's result for a scene so far, after a part of it or at its `verdict` mark."""
        clock = self.rig.clock
        self.live.require_discriminator()
        if slowed := clock.fast and self._slow_scenes and duration_s:
            clock.set_fast(False)
        answer = self._ask_engine(mark, duration_s)
        if slowed:
            clock.set_fast(True)
        assert isinstance(answer, SceneEnded) and answer.result is not None
        self._confirm_light()
        return answer.result

    def watch(self, end: float, on_result: Callable[[int, Json], None]) -> None:
        """Let the engine judge up to sample `end`. However that ends, its result is handed over."""
        stream, rate_hz = self.live.stream, self.live.signals.rate_hz
        with stream.lock:
            samples = None if end == math.inf else max(1, round(end - stream.head))
            mark = Mark(kind="watch", name="watch", samples=samples)
            self.publish(mark)

        try:
            self._wait(lambda: stream.head >= end, (end - stream.head) / rate_hz)
        finally:
            self.mark("idle")
            self.live.drain()
            answer = self._answer
            if isinstance(answer, SceneEnded) and answer.number == mark.number and answer.result:
                on_result(mark.number, answer.result)

    def wait(self, duration_s: float) -> None:
        end_s = self.rig.clock.now_s() + duration_s
        self._wait(lambda: self.rig.clock.now_s() >= end_s, duration_s)

    def rest(self, duration_s: float) -> None:
        """Wait with nothing to measure, so that the recording can be thinned."""
        self.mark("idle", WAITING)
        self.wait(duration_s)

    def ask(self, text: str) -> None:
        if not self.attended:
            raise DeviceNeedsAttention(f"nobody is there to answer: {text}")
        self.answered.clear()
        self.publish(Request(text=text))
        try:
            while not self.answered.wait(POLL_S):
                self.checkpoint()
        finally:
            self.publish(Request(text=None))

    def read_light(self) -> Mapping[str, float]:
        """For manual devices, which confirm on the photodiodes what the operator has done."""
        self.settle()
        means = self.read(_GLANCE_S).means
        self.mark("moving")
        return {name: means[name] for name in self.live.signals.channels}

    def _confirm_light(self) -> None:
        """Raises, to have the point repeated, if the light may not have stayed as arranged."""
        self.checkpoint()  # a stop closes the shutters at once, perhaps before the last samples
        seen, self._reconnections = self._reconnections, self.live.digitizer_reconnections
        if seen != self._reconnections:
            raise DeviceError("the digitizer was reconnected, which resets its shutter lines")
        for arm in self.rig.arms.values():
            arm.confirm_shutter()

    def _ask_engine(self, mark: Mark, duration_s: float) -> EngineOutput | None:
        rows = max(2, round(duration_s * self.live.signals.rate_hz))
        mark.samples = rows if duration_s else None
        self.publish(mark)
        self._asked = mark
        self._wait(
            lambda: self._answer is not None and self._answer.number == mark.number,
            0.0 if mark.until_decided else duration_s,
        )
        return self._answer

    def _take_answer(self, event: Event) -> None:
        if isinstance(event, Measured | SceneEnded):
            self._answer = event

    def _wait(self, done: Callable[[], bool], expected_s: float) -> None:
        clock, signals = self.rig.clock, self.live.signals
        expected_end_s = clock.now_s() + expected_s
        block_s = signals.block_rows / signals.rate_hz
        while not done():
            self.checkpoint()
            if clock.fast:
                clock.sleep(min(max(expected_end_s - clock.now_s(), block_s), _FAST_POLL_S))
                self.live.drain()
            else:
                clock.sleep(POLL_S)
