"""Turns the event stream into readings and verdicts.

The engine has no clock and no thread, and its windows are fixed by sample index. The same events
therefore give the same results, live or from a recording.
"""

from typing import TYPE_CHECKING

from numpy.typing import NDArray

from ...analysis.moments import MomentAccumulator
from ...config.analysis import AnalysisSettings
from ...config.errors import InputError
from ...config.problems import validate
from ..events import (
    JUDGED_MARKS,
    MEASURED_MARKS,
    Block,
    CalibrationChanged,
    Connected,
    Event,
    Gap,
    Json,
    Mark,
    Measured,
    Notice,
    SceneEnded,
    SettingsChanged,
    SlowReading,
    Update,
)
from ..storage.calibration_format import calibration_of
from .stream import Listener

if TYPE_CHECKING:
    from ...analysis.calibration import Calibration
    from ...analysis.discrimination import Assessment, Discriminator
    from ...analysis.streaming.tracking import SceneTracker

BLOCKS_PER_UPDATE = 2
_FEWEST_SLOW_READINGS = 2


class _Range:
    """The samples under one mark. This base class takes no notice of them."""

    def __init__(self, mark: Mark, signals: Connected, emit: Listener) -> None:
        self._mark, self._signals, self._emit = mark, signals, emit
        self._rows = 0
        self.finished = False

    def add(self, block: Block) -> None: ...

    def add_slow(self, values: dict[str, float]) -> None: ...

    def skip(self, gap: Gap) -> None: ...

    def judge_with(self, discriminator: "Discriminator | None") -> None: ...

    def finish(self) -> None:
        self.finished = True

    @property
    def _full(self) -> bool:
        return self._rows == self._mark.samples

    def _take(self, block: Block) -> NDArray:
        wanted = self._mark.samples
        values = block.values if wanted is None else block.values[: wanted - self._rows]
        self._rows += len(values)
        return values


class _Reading(_Range):
    def __init__(self, mark: Mark, signals: Connected, emit: Listener) -> None:
        super().__init__(mark, signals, emit)
        self._moments = MomentAccumulator(signals.channels, signals.rate_hz, signals.clip_v)
        self._slow_counts = dict.fromkeys(signals.slow_channels, 0)

    def add(self, block: Block) -> None:
        if not self._full:
            self._moments.add(self._take(block))
        # A dwell shorter than the slow devices need is held until they have answered.
        if self._full and all(n >= _FEWEST_SLOW_READINGS for n in self._slow_counts.values()):
            self.finish()
            self._emit(Measured(number=self._mark.number, moments=self._moments.moments()))

    def add_slow(self, values: dict[str, float]) -> None:
        self._moments.add_slow(values)
        for name in values:
            self._slow_counts[name] += 1

    def skip(self, gap: Gap) -> None:
        self.finish()
        self._emit(Measured(number=self._mark.number, moments=None))


class _Scene(_Range):
    _tracker: "SceneTracker | None" = None
    _blocks = _lost = _changes = 0

    def judge_with(self, discriminator: "Discriminator | None") -> None:
        if discriminator is None:
            self._tracker = None
        elif self._tracker is None:
            from ...analysis.streaming.tracking import SceneTracker

            self._tracker = SceneTracker(discriminator, self._signals.rate_hz, self._signals.clip_v)
            self._blocks = 0
        else:
            self._tracker.set_discriminator(discriminator)

    def add(self, block: Block) -> None:
        values = self._take(block)
        decided = False
        if self._tracker is not None:
            self._tracker.add(values)
            self._blocks += 1
            if self._blocks % BLOCKS_PER_UPDATE == 0:
                decided = self._update(self._tracker, block.sample + len(values))
        if self._full or (decided and self._mark.until_decided):
            self.finish()

    def add_slow(self, values: dict[str, float]) -> None:
        if self._tracker is not None:
            self._tracker.add_slow(values)

    def skip(self, gap: Gap) -> None:
        self._lost += gap.lost
        if self._tracker is not None:
            self._tracker.break_window()

    def finish(self) -> None:
        super().finish()
        assessment = self._tracker.scene() if self._tracker and self._blocks else None
        result = assessment and self._described(assessment) | {
            "start_s": self._mark.sample / self._signals.rate_hz,
            "changes": self._changes,
            "simulated": self._signals.simulated,
        }
        self._emit(SceneEnded(number=self._mark.number, result=result, assessment=assessment))

    def _update(self, tracker: "SceneTracker", end: int) -> bool:
        window, scene, changed = tracker.update()
        self._changes += changed
        update = Update(
            number=self._mark.number,
            end=end,
            window=window.to_json(),
            scene=self._described(scene),
            changed=changed,
            window_assessment=window,
            scene_assessment=scene,
        )
        self._emit(update)
        return scene.verdict in ("one", "two")

    def _described(self, scene: "Assessment") -> Json:
        return scene.to_json() | {"lost_samples": self._lost}


def discriminator_for(
    calibration: "Calibration", settings: AnalysisSettings, signals: Connected
) -> "Discriminator":
    """Refuses a calibration that does not belong to these signals or cannot cover the prior."""
    from ...analysis.discrimination import Discriminator
    from ..storage.calibrations import for_bins

    if calibration.scan.unit != signals.unit:
        raise InputError(
            f"the calibration is in {calibration.scan.unit}, but the data are in {signals.unit}"
        )
    calibration.check_gains(signals.gains)
    return Discriminator(for_bins(calibration, 1 / signals.rate_hz), settings, signals.all_channels)


class Engine:
    def __init__(self, emit: Listener) -> None:
        self._emit = emit
        self._signals: Connected | None = None
        self._settings = AnalysisSettings()
        self._calibration: Calibration | None = None
        self._discriminator: Discriminator | None = None
        self._range: _Range | None = None

    def handle(self, event: Event) -> None:
        current = self._range if self._range and not self._range.finished else None
        match event:
            case Block() if current:
                current.add(event)
            case SlowReading(steady=True) if current:
                current.add_slow(event.values)
            case Gap() if current:
                current.skip(event)
            case Mark():
                self._begin(event, current)
            case Connected():
                self._signals, self._range = event, None
                self._calibration = self._discriminator = None
            case SettingsChanged():
                self._settings = validate(AnalysisSettings, event.analysis)
                self._rejudge(current)
            case CalibrationChanged():
                self._calibration = calibration_of(event)
                self._rejudge(current)

    def _begin(self, mark: Mark, current: _Range | None) -> None:
        self._range = None
        if current:
            current.finish()
        if self._signals and mark.kind in MEASURED_MARKS:
            self._range = _Reading(mark, self._signals, self._emit)
        elif self._signals and mark.kind in JUDGED_MARKS:
            self._range = _Scene(mark, self._signals, self._emit)
            self._range.judge_with(self._discriminator)

    def _rejudge(self, current: _Range | None) -> None:
        self._discriminator = None
        if self._calibration and self._signals:
            try:
                self._discriminator = discriminator_for(
                    self._calibration, self._settings, self._signals
                )
            except InputError as error:
                self._emit(Notice(level="error", text=f"no verdict is possible: {error}"))
        if current:
            current.judge_with(self._discriminator)
