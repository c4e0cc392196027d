"""What the views act through: the session with its queue, and a replay."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PyQt6.QtCore import QObject, pyqtSignal

from ...acquisition.events import CalibrationChanged, SettingsChanged
from ...acquisition.live.stream import Listener
from ...acquisition.replay import Player, Substitutes
from ...acquisition.sequencer.preflight import CheckedPlan
from ...acquisition.sequencer.runs import RunReport
from ...acquisition.sequencer.state import Aborted
from ...acquisition.session import Pace, Session
from ...acquisition.storage.calibration_format import calibration_to_json
from ...acquisition.storage.recording import Recording
from ...analysis.calibration import Calibration
from ...config import plan
from ...config.analysis import AnalysisSettings
from ...config.errors import SpadelabError
from ...config.problems import validate
from ...config.run import OutputSettings, RunConfig
from ...drivers.errors import MoveStopped
from ...simulators.bench.world import Bench
from .background import Background, OnError
from .edited_config import EditedConfig
from .feed import EventFeed
from .reach import TodaysReach
from .state import RigState

_Opened = tuple[Session, CheckedPlan | None]


@dataclass(frozen=True, eq=False)
class QueuedRun:
    label: str
    future: Future[RunReport]

    @property
    def completed(self) -> bool:
        future = self.future
        ended = future.done() and not future.cancelled() and future.exception() is None
        return ended and future.result().status == "complete"


class App(QObject):
    """Lives on the GUI thread, and never waits there, except in `close`."""

    woken = pyqtSignal()
    said = pyqtSignal(str, str)
    """A level and a line of text."""
    asked = pyqtSignal(str, object)
    """A question, and what each answer does."""
    streaming = pyqtSignal()

    def __init__(
        self, edited: EditedConfig, pace: Pace = "realtime", listener: Listener | None = None
    ) -> None:
        super().__init__()
        self.edited = edited
        self.background = Background(self.fail)
        self.reach = TodaysReach(self.background)
        self.session: Session | None = None
        self.connected = self.closing = False
        self.player: Player | None = None
        self.queue: list[QueuedRun] = []
        self.finished_runs = self.stops = 0
        self.used_folders: set[Path] = set()
        """Those that hold the runs which were made or replayed here."""
        self.live = EventFeed(True, self.woken.emit)
        self._replayed: EventFeed | None = None
        self._replay_failure: SpadelabError | None = None
        self._pace: Pace = pace
        self._listener = listener
        self._steps: list[Future[Any]] = []
        self._opening: Future[_Opened] | None = None
        self._letting_go: Future[None] | None = None
        self._once_connected: Callable[[], object] | None = None

    @property
    def feed(self) -> EventFeed:
        """The one that the views draw."""
        return self._replayed or self.live

    @property
    def state(self) -> RigState:
        return self.feed.state

    @property
    def connecting(self) -> bool:
        return self._opening is not None or (self.session is not None and not self.connected)

    @property
    def letting_go(self) -> bool:
        return self._letting_go is not None and not self._letting_go.done()

    @property
    def busy(self) -> bool:
        return bool(self.queue or self._steps)

    @property
    def paused(self) -> bool:
        progress = self.live.state.progress
        return bool(self.queue) and progress is not None and progress.paused

    @property
    def in_command(self) -> bool:
        """Whether the rig on the screen is one that takes orders."""
        return self.connected and self.player is None

    @property
    def judged_again(self) -> bool:
        """Whether the screen shows a replay with other settings or another calibration."""
        return self.player is not None and any(self.player.substitutes)

    @property
    def can_start(self) -> bool:
        return self.in_command and not self.queue

    @property
    def can_move(self) -> bool:
        free = not self.queue or self.paused or self.live.state.mark.kind == "watch"
        return self.in_command and free and not self._steps

    @property
    def watching(self) -> bool:
        """Steps by hand interrupt a watch, but do not end it."""
        state = self.live.state
        return bool(self.queue) and state.run is not None and state.activity == "watch"

    @property
    def bench(self) -> Bench | None:
        """The simulated world, if the rig on the screen has one."""
        return self.session.bench if self.session and self.in_command else None

    @property
    def output(self) -> OutputSettings:
        config = self.edited.config or (self.session and self.session.config)
        return config.output if config else OutputSettings()

    def edit_config(self, edited: EditedConfig) -> None:
        def replace() -> None:
            self.edited = edited
            self.say(f"the editor in the Rig view now holds {edited.name}")

        if self.edited.modified:
            question = f"{self.edited.name} has unsaved changes."
            self.asked.emit(question, {"Discard them": replace, "Keep them": None})
        else:
            replace()

    def say(self, text: object, level: str = "info") -> None:
        self.said.emit(level, str(text))

    def fail(self, error: SpadelabError) -> None:
        self.say(error, "warning" if isinstance(error, Aborted | MoveStopped) else "error")

    def tick(self) -> None:
        """Take in what the other threads have produced."""
        for feed in filter(None, (self.live, self._replayed)):
            self._catch_up(feed)
        if self.player and self.player.failure is not self._replay_failure:
            self._replay_failure = self.player.failure
            if self._replay_failure:
                self.fail(self._replay_failure)
        unfinished = [queued for queued in self.queue if not queued.future.done()]
        self.finished_runs += len(self.queue) - len(unfinished)
        if len(unfinished) < len(self.queue) or not self.busy:
            self.live.state.progress = None
        self.queue = unfinished
        self._steps = [future for future in self._steps if not future.done()]
        self.background.deliver()

    def connect_rig(
        self, then: Callable[[], object] | None = None, config: RunConfig | None = None
    ) -> None:
        """To the rig of a checked config, or else to the edited one's. Nothing moves."""
        if self.session or self._opening or self.letting_go:
            return
        self._once_connected = then
        check, pace = self.edited.checker(), self._pace

        def open_session() -> _Opened:
            chosen, checked = check() if config is None else (config, None)
            return Session(chosen, pace), checked

        self._opening = self.background.run(open_session, self._opened, self._refused)

    def disconnect_rig(self, reason: str = "the rig was disconnected") -> None:
        session, opening, feed = self.session, self._opening, self.live
        self.session, self._opening, self.connected = None, None, False
        self._once_connected = None
        if session is None and opening is None:
            return
        if session and self.busy:
            session.stop(reason)  # at once, however busy the workers are

        def let_go() -> None:
            if opening and not opening.exception():
                opening.result()[0].close(reason)
            if session:
                session.close(reason)
            feed.close()

        def forget(_: None) -> None:
            self._catch_up(feed)
            self.live = EventFeed(True, self.woken.emit)

        self._letting_go = self.background.run(let_go, forget)

    def run(self, label: str, steps: plan.Plan, output: OutputSettings) -> QueuedRun:
        """Queue a recorded run."""
        self.used_folders.add(output.folder)
        return self._keep(QueuedRun(label, self._session().run(steps, output)))

    def run_steps(self, label: str, *steps: plan.Step) -> QueuedRun:
        output = self.output.model_copy(update={"name": label})
        return self.run(label, plan.Plan(steps=steps), output)

    def resume_run(self, earlier: Recording) -> QueuedRun:
        future = self._session().resume_run(earlier)
        return self._keep(QueuedRun(f"the rest of {earlier.folder.name}", future))

    def do(self, *steps: plan.Step) -> None:
        self._steps.append(self.background.when_done(self._session().do(*steps)))

    def set_analysis(self, analysis: AnalysisSettings, on_error: OnError | None = None) -> None:
        """For the replay if there is one, and else for the rig."""
        if self.player:
            self._substitute(on_error, settings=SettingsChanged(analysis=analysis.as_typed()))
        else:
            text = "the analysis settings were changed"
            change = self._session().set_analysis(analysis)
            self.background.when_done(change, lambda _: self.say(text), on_error)

    def set_calibration(self, calibration: Calibration) -> None:
        """Likewise."""
        if self.player:
            saved = calibration_to_json(calibration)
            substitute = CalibrationChanged(saved=saved, calibration=calibration)
            self._substitute(None, calibration=substitute)
        else:
            text = f"now using the calibration from {calibration.info.origin or 'the file'}"
            change = self._session().set_calibration(calibration)
            self.background.when_done(change, lambda _: self.say(text))

    def replay_with(self, substitutes: Substitutes) -> None:
        """From the start, so that every scene is judged alike."""
        if player := self.player:
            player.substitutes, player.paused = substitutes, False
            player.seek(0)

    def abort(self) -> None:
        self._session().abort()

    def stop(self) -> None:
        """Also calls off a run that was waiting for the connection or for its config."""
        self.stops += 1
        self._once_connected = None
        if self.player:
            self.player.paused = True
        if self.session and self.connected:
            self.session.stop()
            self.say("stop: stages halt, shutters close and the queue is dropped", "warning")

    def replay(
        self, recording: Recording, speed: float | None = 1.0, listener: Listener | None = None
    ) -> None:
        self.end_replay()
        self.used_folders.add(recording.folder.parent)
        self._replayed = EventFeed(False, self.woken.emit, listener)
        self.player = Player(recording, self._replayed, speed)

    def end_replay(self) -> None:
        player, feed, self.player, self._replayed = self.player, self._replayed, None, None
        if player and feed:
            feed.stop_waiting()
            self.background.run(lambda: (player.close(), feed.close()))

    def close(self, reason: str = "the window was closed") -> None:
        """Returns once the rig is safe and the recording is closed."""
        self.closing = True
        self.end_replay()
        self.disconnect_rig(reason)
        self.background.close()
        self.live.close()

    def _substitute(self, on_error: OnError | None, **change: Any) -> None:
        assert self.player is not None
        wanted, state = self.player.substitutes._replace(**change), self.state
        signals, analysis = self.player.recording.signals, state.analysis
        calibration = wanted.calibration.calibration if wanted.calibration else state.calibration
        if wanted.settings:
            analysis = validate(AnalysisSettings, wanted.settings.analysis)
        self.background.run(
            lambda: calibration and signals.discriminator(calibration, analysis),
            lambda _: self.replay_with(wanted),
            on_error,
        )

    def _catch_up(self, feed: EventFeed) -> None:
        feed.catch_up()
        lines, feed.state.unlogged = feed.state.unlogged, []
        for level, text in lines:
            if feed.state.live:
                self.say(text, level)
            else:  # what went wrong in an old run is no alarm now
                self.say(f"replay: {text}", "warning" if level == "error" else level)

    def _session(self) -> Session:
        if self.session is None or not self.connected:
            raise SpadelabError("the rig is not connected")
        return self.session

    def _keep(self, queued: QueuedRun) -> QueuedRun:
        self.queue.append(queued)
        self.background.when_done(queued.future)
        return queued

    def _opened(self, opened: _Opened) -> None:
        session, checked = opened
        if self._opening is None:  # disconnected meanwhile
            return
        self.live.close()  # it has had no events, so this does not wait
        self.session, self._opening = session, None
        self.edited.config = session.config
        self.live = EventFeed(True, self.woken.emit, self._listener)
        session.stream.subscribe(self.live)
        self.background.when_done(
            session.connect(), lambda _: self._streaming(session, checked), self._refused
        )

    def _streaming(self, session: Session, checked: CheckedPlan | None) -> None:
        if session is not self.session:
            return
        self.connected = True
        self.streaming.emit()
        self.say(f"connected to {session.config.rig.name}")
        then, self._once_connected = self._once_connected, None
        if then is not None:
            then()
        elif checked and checked.calibration:
            self.background.when_done(session.set_calibration(checked.calibration))

    def _refused(self, error: SpadelabError) -> None:
        self._opening = None
        self.disconnect_rig()
        self.fail(error)
