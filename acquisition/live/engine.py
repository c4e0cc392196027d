"""Turns the event stream into readings and verdicts.

The engine has no clock and no thread, and its windows are fixed by sample index. The same events
therefore give the same results, live or from a recording.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from ...analysis.moments import MomentAccumulator
from ...analysis.streaming.pieces import Piece, Samples
from ...config.analysis import AnalysisSettings
from ...config.errors import InputError
from ...config.problems import validate
from ..events import (
    MEASURED_MARKS,
    Block,
    CalibrationChanged,
    Connected,
    Event,
    Gap,
    Listener,
    Mark,
    Measured,
    Notice,
    SceneEnded,
    SettingsChanged,
    SlowReading,
    Update,
)
from ..storage.scenes import Part, SceneReader, SceneRecord

if TYPE_CHECKING:
    from ...analysis.calibration.ageing import Timing
    from ...analysis.discrimination import Discriminator
    from ...analysis.streaming.tracking import SceneTracker

BLOCKS_PER_UPDATE = 2
_FEWEST_SLOW_READINGS = 2


class _Reading:
    def __init__(self, mark: Mark, signals: Connected) -> None:
        self._mark = mark
        self._sums = MomentAccumulator(signals.channels, signals.rate_hz, signals.clip_v)
        self._slow_counts = dict.fromkeys(signals.slow_channels, 0)

    def take(self, event: Event) -> Measured | None:
        number, wanted = self._mark.number, self._mark.samples or 0
        match event:
            case Gap():
                return Measured(number=number, moments=None)
            case SlowReading(steady=True):
                self._sums.add_slow(event.values)
                for name in event.values:
                    self._slow_counts[name] += 1
            case Block():
                self._sums.add(event.values[: wanted - self._sums.count])
                # A dwell shorter than the slow devices need is held until they have answered.
                answered = all(n >= _FEWEST_SLOW_READINGS for n in self._slow_counts.values())
                if answered and self._sums.count == wanted:
                    return Measured(number=number, moments=self._sums.moments())
        return None


class _Judging:
    """One attempt at a scene: live verdicts since its light last changed, and one on the whole."""

    def __init__(self, scene: SceneRecord, signals: Connected) -> None:
        from ...analysis.streaming.windows import Windower

        self.scene, self._signals = scene, signals
        self._whole = Windower(signals.channels, signals.rate_hz, signals.clip_v).new_window()
        self._tracker: SceneTracker | None = None
        self._blocks = 0
        self._changes_s: list[float] = []

    def judge_with(self, discriminator: "Discriminator | None") -> None:
        from ...analysis.streaming.tracking import SceneTracker

        if discriminator is None:
            self._tracker = None
        elif self._tracker is None:
            signals = self._signals
            self._tracker = SceneTracker(
                discriminator, signals.rate_hz, signals.clip_v, signals.channels
            )
        else:
            self._tracker.set_discriminator(discriminator)

    def add(self, piece: Piece, number: int, hurried: bool) -> Update | None:
        self._whole.add(piece)
        if (tracker := self._tracker) is None:
            return None
        if not isinstance(piece, Samples):
            return tracker.add_slow(piece)
        if piece.after_break:
            tracker.break_window()
        tracker.add(piece.values)
        self._blocks += 1
        if self._blocks % BLOCKS_PER_UPDATE or not (live := tracker.update(self._timing, hurried)):
            return None
        window, so_far, changed = live
        self._changes_s += [float(piece.time_s[0])] * changed
        return Update(
            number=number,
            end=round(piece.time_s[-1] * self._signals.rate_hz) + 1,
            window=window.to_json(),
            scene=so_far.to_json() | {"lost_samples": self.scene.lost_samples},
            changed=changed,
            window_assessment=window,
            scene_assessment=so_far,
        )

    def _timing(self, rows: int) -> "Timing | None":
        return self.scene.calibration and self.scene.calibration.timing(self._whole.spans_s(rows))

    def verdict(self, number: int) -> SceneEnded:
        if self._tracker is None or not self._whole.count:
            return SceneEnded(number=number, result=None)
        seen = {"changes": len(self._changes_s), "changes_s": self._changes_s}
        timeline = self.scene.calibration and self.scene.calibration.timeline
        case = self._whole.case(self._tracker.discriminator, timeline, seen)
        assessment = case.assess()
        result = case.to_json(assessment) | self.scene.quality(self._signals, case.discriminator)
        return SceneEnded(number=number, result=result, assessment=assessment)


class Engine:
    """While `is_late` says so of an event, live verdicts are left out. Nothing else changes."""

    def __init__(self, emit: Listener, is_late: Callable[[Event], bool] = lambda _: False) -> None:
        self._emit, self._is_late = emit, is_late
        self._reader = SceneReader()
        self._discriminator: Discriminator | None = None
        self._reading: _Reading | None = None
        self._judging: _Judging | None = None
        self._unanswered: Mark | None = None  # of the part of a scene that is being taken

    def handle(self, event: Event) -> None:
        reader = self._reader
        if isinstance(event, Mark) and self._unanswered and self._judging:
            self._answer(self._judging.verdict(self._unanswered.number))
        reader.take(event)
        match event:
            case Connected():
                self._discriminator = self._reading = self._judging = self._unanswered = None
            case SettingsChanged() | CalibrationChanged():
                self._rejudge()
            case Mark() if reader.signals:
                self._begin(event, reader.signals)
            case _ if self._reading and (measured := self._reading.take(event)):
                self._answer(measured)
            case _ if self._unanswered and self._judging and reader.part:
                self._follow(event, self._unanswered, reader.part, self._judging)

    def _answer(self, answer: Measured | SceneEnded) -> None:
        self._reading = self._unanswered = None
        self._emit(answer)

    def _begin(self, mark: Mark, signals: Connected) -> None:
        self._reading = _Reading(mark, signals) if mark.kind in MEASURED_MARKS else None
        if self._reader.part and (scene := self._reader.attempt):
            if self._judging is None or self._judging.scene is not scene:
                self._judging = _Judging(scene, signals)
                self._judging.judge_with(self._discriminator)
            self._unanswered = mark
        elif mark.kind == "verdict" and self._judging:
            self._answer(self._judging.verdict(mark.number))

    def _follow(self, event: Event, mark: Mark, part: Part, judging: _Judging) -> None:
        if (piece := part.piece(event)) is None:
            return
        hurried = self._is_late(event) and not mark.until_decided  # there they end the scene
        if update := judging.add(piece, mark.number, hurried):
            self._emit(update)
        full = event.next_sample >= part.end
        if full or (mark.until_decided and update and update.scene["verdict"] in ("one", "two")):
            ended = judging.verdict(mark.number)
            if full or (ended.result and ended.result["verdict"] != "undecided"):
                part.closed_at = event.next_sample
                self._answer(ended)

    def _rejudge(self) -> None:
        reader, self._discriminator = self._reader, None
        if reader.calibration and reader.signals:
            try:
                settings = validate(AnalysisSettings, reader.analysis)
                calibration = reader.calibration.calibration
                self._discriminator = reader.signals.discriminator(calibration, settings)
            except InputError as error:
                self._emit(Notice(level="error", text=f"no verdict is possible: {error}"))
        if self._judging:
            self._judging.judge_with(self._discriminator)
