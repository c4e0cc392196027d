"""A rig worked one blocking call at a time, from a notebook or a script."""

import contextlib
import threading
from collections.abc import Generator
from concurrent.futures import Future, wait
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from ..config import plan
from ..config.channels import SourceNumber
from ..config.errors import InputError, SpadelabError, suggest
from ..config.problems import validate
from ..config.run import RunConfig
from .events import (
    Block,
    Event,
    Finding,
    Mark,
    Notice,
    Request,
    RunStarted,
    SceneResult,
    SlowReading,
)
from .interrupts import caught_signals
from .live.thinning import WAITING
from .offline.results import Result, Results
from .sequencer.preflight import load_checked
from .sequencer.runs import RunReport
from .session import Session
from .storage.calibrations import load_calibration
from .storage.recording import Recording

if TYPE_CHECKING:
    import pandas as pd

    from ..analysis.calibration import Calibration

T = TypeVar("T")
_POLL_S = 0.02


class Lab:
    """Connects to a config's rig, and records all that follows as a run. The plan is not run.

    Keywords are the keys of the step of that name, with their units, as in YAML. An interrupt
    stops the stages, closes the shutters and ends the recording; the next call begins a new one.
    """

    def __init__(
        self,
        config: str | Path | RunConfig,
        calibration: "Calibration | str | Path | None" = None,
        out: str | Path | None = None,
        realtime: bool = False,
    ) -> None:
        config = config if isinstance(config, RunConfig) else load_checked(config)[0]
        calibration = calibration or config.plan.calibration
        self._run: Future[RunReport] | None = None
        self._folder: str | None = None
        self._heard: list[Event] = []
        self._request: str | None = None
        self._standing_by, self._reading = threading.Event(), False
        with contextlib.ExitStack() as undo:
            undo.enter_context(caught_signals(self._end_on_signal))
            pace = "realtime" if realtime else "fast"
            self.session = undo.enter_context(Session(config.overridden(out), pace))
            self.session.stream.subscribe(self._hear)
            self._signals = self._await(self.session.connect())
            if calibration:
                self._await(self.session.set_calibration(load_calibration(calibration)))
            self._stand_by()
            self._undo = undo.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def calibration(self) -> "Calibration | None":
        return self.session.calibration

    @property
    def recording(self) -> Recording:
        """The run in progress, or the last one."""
        return Recording(self._folder or "")

    def move(self, source: SourceNumber, to: str | None = None, by: str | None = None) -> None:
        self.do("move", source=source, to=to, by=by)

    def light(self, *sources: SourceNumber) -> None:
        """Open these sources' shutters, and close the others."""
        self.do("light", sources=list(sources))

    def read(self, duration: str = "1 s") -> "pd.DataFrame":
        """The samples, by the run's time. A slow channel has values only where it was read."""
        import pandas as pd

        self.do("read", duration=duration)
        signals = self._signals
        mark = [each for each in self._heard if isinstance(each, Mark)][-1]  # gaps make it repeat
        heard = [each for each in self._heard if each.sample >= mark.sample]
        rows = np.concatenate([each.values for each in heard if isinstance(each, Block)])
        frame = pd.DataFrame(rows[: mark.samples], columns=signals.channels)
        frame[signals.slow_channels] = np.nan
        for each in heard:
            if isinstance(each, SlowReading) and each.steady:
                row = min(each.sample - mark.sample, len(frame) - 1)
                frame.loc[row, list(each.values)] = list(each.values.values())
        frame.attrs["simulated"] = signals.simulated
        return frame.set_axis(((mark.sample + frame.index) / signals.rate_hz).rename("time_s"))

    def scan(self, **keys: Any) -> "Calibration":
        self.do("scan", **keys)
        assert self.calibration is not None
        return self.calibration

    def judge(self, duration: str = "1 s") -> Result:
        """The verdict on the light as it is. Nothing moves, so there are no new references."""
        if self.calibration is None:
            raise InputError("there is no calibration yet; run a scan, or load one")
        return self._results("watch", duration=duration)[-1]

    def scene(self, **keys: Any) -> Result:
        return self._results("scene", **keys)[-1]

    def sweep(self, **keys: Any) -> Results:
        return self._results("sweep", **keys)

    def do(self, step: str, /, **keys: Any) -> list[Finding]:
        """Any step of a plan."""
        if step not in plan.STEP_TYPES:
            raise InputError(f"'{step}' is not a step; {suggest(step, plan.STEP_TYPES)}")
        checked = validate(plan.STEP_TYPES[step], keys)
        self._stand_by()
        self._heard = []
        self.session.stream.publish(Notice(level="info", text=f"by hand: {step} {keys}"))
        self._await(self.session.do(checked))
        return [each for each in self._heard if isinstance(each, Finding)]

    def close(self) -> None:
        """Leave the rig safe and finish the recording. Raises if either failed."""
        with caught_signals():
            self._undo.close()
        self._raise_if_failed()

    def _results(self, step: str, **keys: Any) -> Results:
        self.do(step, **keys)
        return Results(Result(e.to_json()) for e in self._heard if isinstance(e, SceneResult))

    def _stand_by(self) -> None:
        if self._run and not self._run.done():
            return
        self._raise_if_failed()
        self._standing_by.clear()
        self._run = self.session.run(plan.Plan(steps=(plan.Standby(),)))
        with self._stopping_if_interrupted():
            while not self._standing_by.wait(_POLL_S) and not self._run.done():
                pass
        self._raise_if_failed()

    def _raise_if_failed(self) -> None:
        if (run := self._run) and run.done() and not run.cancelled():
            self._run = None
            if (report := run.result()).status == "failed":
                raise SpadelabError(f"run failed: {report.reason} (recorded in {report.folder})")

    def _await(self, future: Future[T]) -> T:
        with self._stopping_if_interrupted():
            while not wait([future], _POLL_S).done:  # in slices, or Windows delivers no Ctrl-C
                if request := self._request:
                    self._request = None
                    input(f"{request}\nPress Enter when that is done.")
                    self.session.answer()
        return future.result()

    @contextlib.contextmanager
    def _stopping_if_interrupted(self) -> Generator[None]:
        try:
            yield
        except BaseException:
            with caught_signals():
                self.session.stop("interrupted")
                wait(filter(None, [self._run]))
            raise

    def _end_on_signal(self, name: str) -> None:
        self.session.stop(f"stopped by {name}")
        if threading.current_thread() is threading.main_thread():
            raise SystemExit(f"stopped by {name}")

    def _hear(self, event: Event) -> None:
        match event:
            case RunStarted():
                self._folder = event.folder
            case Request():
                self._request = event.text
            case Mark():
                self._reading = event.name == "read"
                if event.name == WAITING:
                    self._standing_by.set()
        wanted = Mark | Block | SlowReading if self._reading else SceneResult | Finding
        if isinstance(event, wanted):
            self._heard.append(event)
