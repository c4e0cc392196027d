"""What the window knows of a rig. It comes from events alone, so a replay looks like the run."""

import math
import time
from collections import deque
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...acquisition import events
from ...acquisition.events import JUDGED_MARKS, Json
from ...acquisition.storage.scenes import SceneReader, SceneRecord
from ...acquisition.wording import log_line
from ...config.analysis import AnalysisSettings
from ...config.channels import SOURCES
from ...config.problems import validate
from .envelope import Envelope

if TYPE_CHECKING:
    from ...analysis.calibration import Calibration
    from ...analysis.discrimination import Assessment

TRACE_SPANS_S = (1.0, 10.0, 100.0)
_HISTORY_UPDATES = 600
_STALE_AFTER_S = 1.5


class ShownResult(NamedTuple):
    result: Json
    assessment: "Assessment | None"


class EvidencePoint(NamedTuple):
    time_s: float
    window: float
    scene: float


class RigState:
    """Read and changed on the GUI thread only. `live` is false for a replay."""

    def __init__(self, live: bool = True) -> None:
        self.live = live
        self.signals: events.Connected | None = None
        self.run: events.RunStarted | None = None
        self.analysis = AnalysisSettings()
        self.devices: dict[str, Json] = {}
        self.mark = events.Mark(kind="idle")
        self.activity = "idle"
        """The kind of the run's latest mark, leaving out the moves and rests in between."""
        self.progress: events.Progress | None = None
        self.request: str | None = None
        self.envelopes: dict[float, Envelope] = {}
        self.block_arrived_s = 0.0
        self.lost_samples = 0
        self.scan_points: list[events.ScanPoint] = []
        """Of a scan that has not been fitted yet."""
        self.update: events.Update | None = None
        self.ended: ShownResult | None = None
        """The scene so far, from the end of one of its parts to the next part's first update."""
        self.scene_name = ""
        self.in_scene = False
        """From a scene's first sample to its filed result, through the references between."""
        self.history: deque[EvidencePoint] = deque(maxlen=_HISTORY_UPDATES)
        self.run_number = self.revision = 0
        """Counts of the runs begun, and of the changes to `scenes`."""
        self.to_adopt: list[Json] = []
        """What steps have found for the config, and the operator has yet to be offered."""
        self.unlogged: list[tuple[str, str]] = []
        """The level and text of each line that the log has yet to show."""
        self.head = 0
        self._calibration: events.CalibrationChanged | None = None
        self._slow: dict[str, float] = {}
        self._reader = SceneReader()
        self._marks: set[int] = (
            set()
        )  # of the scene shown; the engine may still be on an earlier one
        self._part_began = 0

    @property
    def calibration(self) -> "Calibration | None":
        return self._calibration and self._calibration.calibration

    @property
    def calibration_age_s(self) -> float | None:
        in_use = self._reader.calibration
        return in_use and in_use.age_s(self._reader.time_s)

    @property
    def scenes(self) -> list[SceneRecord]:
        """The finished ones of this run."""
        return [scene for scene in self._reader.scenes if scene.outcome]

    @property
    def sweeping(self) -> bool:
        """Whether the latest scene is one of many that a step takes."""
        filed = next((s.outcome for s in reversed(self._reader.scenes) if s.outcome), None)
        return filed is not None and "/" in filed.key and self.activity in ("scene", "reference")

    @property
    def taking_references(self) -> bool:
        return self.activity == "reference" and self.mark.kind != "idle"

    @property
    def simulated(self) -> bool:
        calibration = self.calibration
        on_simulator = self.signals is not None and self.signals.simulated
        return on_simulator or (calibration is not None and calibration.info.simulated)

    @property
    def lit(self) -> tuple[int, ...] | None:
        """The sources whose shutters are open; None while either is unknown."""
        states = [self.devices.get(f"shutter {source}", {}).get("open") for source in SOURCES]
        if None in states:
            return None
        return tuple(source for source, is_open in zip(SOURCES, states, strict=True) if is_open)

    @property
    def faulty_devices(self) -> list[str]:
        return [name for name, state in self.devices.items() if state.get("fault")]

    @property
    def judging(self) -> bool:
        part = self._reader.part
        return self.in_scene and part is not None and self.head < part.end

    @property
    def streaming(self) -> bool:
        """A paused replay counts."""
        return not self.live or time.monotonic() - self.block_arrived_s < _STALE_AFTER_S

    @property
    def verdict_lag_s(self) -> float:
        """How far the engine is behind the samples."""
        if self.signals is None:
            return math.inf
        judged = max(self.update.end if self.update else 0, self._part_began)
        return (self.head - judged) / self.signals.rate_hz

    @property
    def verdict_is_current(self) -> bool:
        if not (self.in_scene and self.streaming and (self.update or self.ended)):
            return False
        return not self.judging or self.verdict_lag_s < _STALE_AFTER_S

    def shown_result(self, whole_scene: bool) -> ShownResult | None:
        """The latest; while no samples are being judged, always that of the whole scene."""
        if self.ended or self.update is None:
            return self.ended
        if whole_scene:
            return ShownResult(self.update.scene, self.update.scene_assessment)
        return ShownResult(self.update.window, self.update.window_assessment)

    def take(self, event: events.Event) -> None:
        if not isinstance(event, events.Progress):  # a replay's has no place on the run's clock
            self._reader.take(event)
        match event:
            case events.Block():
                self._take_block(event)
            case events.SlowReading():
                self._slow |= event.values
            case events.Gap():
                self.lost_samples += event.lost * (not event.thinned)
                for envelope in self.envelopes.values():
                    envelope.skip(event.lost)
            case events.Mark():
                self._take_mark(event)
            case events.Update() if event.number in self._marks:
                self._take_update(event)
            case events.SceneEnded(result=dict(result)) if event.number in self._marks:
                self._take_end(ShownResult(result, event.assessment), event.sample)
            case events.Progress():
                self.progress = event
            case events.DeviceChanged():
                self.devices[event.device] = self.devices.get(event.device, {}) | event.state
            case events.Connected():
                self._take_signals(event)
            case events.RunStarted():
                self.run, self.progress, self.scan_points = event, None, []
                self.activity, self.lost_samples = "idle", 0
                self.run_number += 1
                self.history.clear()
            case events.RunEnded() if self.live:
                self.run = None
            case events.SettingsChanged():
                self.analysis = validate(AnalysisSettings, event.analysis)
            case events.CalibrationChanged():
                self._calibration, self.scan_points = event, []
            case events.ScanPoint():
                self.scan_points.append(event)
            case events.SceneResult():
                self.revision += 1
                self.in_scene &= event.carried
            case events.Finding():
                self.revision += 1  # a check may put scenes in doubt
                if self.live and not event.carried and "adopt" in event.values:
                    self.to_adopt.append(event.values["adopt"])
            case events.Request():
                self.request = event.text
        # A seek passes through all earlier events at once, before its first block.
        if (self.live or self.head) and (line := log_line(event, self.signals)):
            self.unlogged.append(line)

    def _take_signals(self, signals: events.Connected) -> None:
        self.signals, self.block_arrived_s = signals, time.monotonic()
        self.envelopes = self.envelopes or {
            span_s: Envelope(len(signals.all_channels), signals.rate_hz, span_s)
            for span_s in TRACE_SPANS_S
        }

    def _take_block(self, block: events.Block) -> None:
        assert self.signals is not None
        series = np.ascontiguousarray(block.values.T)
        held = [self._slow.get(name, math.nan) for name in self.signals.slow_channels]
        for envelope in self.envelopes.values():
            envelope.add(series, held)
        self.head, self.block_arrived_s = block.sample + len(block.values), time.monotonic()

    def _take_mark(self, mark: events.Mark) -> None:
        self.mark = mark
        if mark.kind not in ("idle", "moving", "settling", "reading", "verdict"):
            self.activity = mark.kind
        if mark.kind == "idle" or (self.activity == "watch" and mark.kind != "watch"):
            self.in_scene = False
        if mark.kind in (*JUDGED_MARKS, "verdict"):
            self._part_began = mark.sample
            if mark.scene is None:
                self._marks.clear()
                self.update, self.ended, self.scene_name, self.in_scene = (
                    None,
                    None,
                    mark.name,
                    True,
                )
                if self.history:
                    self.history.append(EvidencePoint(self.history[-1].time_s, math.nan, math.nan))
            self._marks.add(mark.number)

    def _take_update(self, update: events.Update) -> None:
        self.update, self.ended = update, None
        self._add_to_history(update.end, update.window, update.scene)

    def _take_end(self, ended: ShownResult, sample: int) -> None:
        self.ended = ended
        self._add_to_history(sample, {}, ended.result)

    def _add_to_history(self, sample: int, *results: Json) -> None:
        factors = (result.get("log_bayes_factor") for result in results)
        window, scene = (math.nan if factor is None else factor for factor in factors)
        self.history.append(
            EvidencePoint(sample / (self.signals.rate_hz if self.signals else 1), window, scene)
        )
