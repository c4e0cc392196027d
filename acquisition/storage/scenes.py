"""The one reader that turns a run's events into its scenes, live or from a recording.

An attempt becomes a scene when the run files its result. One that was dropped, after a pause or a
fault, never does. A watch is a scene however it ends.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from ...analysis.streaming.pieces import Piece, Samples
from ...config.units import parse_quantity
from ..events import (
    JUDGED_MARKS,
    Block,
    CalibrationChanged,
    Connected,
    Event,
    Finding,
    Gap,
    Json,
    Mark,
    ReferenceRead,
    RunStarted,
    ScanPoint,
    SceneResult,
    SettingsChanged,
    SlowReading,
    Unreadable,
)
from .ages import CalibrationInUse, unix_s

if TYPE_CHECKING:
    from ...analysis.discrimination import Discriminator


@dataclass
class Part:
    """The samples under one mark."""

    start: int
    rate_hz: float
    most_rows: float = math.inf
    closed_at: float = math.inf
    gaps: list[Gap] = field(default_factory=list)

    @property
    def end(self) -> float:
        end = self.start + self.most_rows
        for gap in self.gaps:
            end += gap.lost * (gap.sample < end and not isinstance(gap, Unreadable))
        return min(end, self.closed_at)

    @property
    def lost(self) -> int:
        end = self.end
        overlaps = (min(gap.next_sample, end) - max(gap.sample, self.start) for gap in self.gaps)
        return sum(int(overlap) for overlap in overlaps if overlap > 0)

    @property
    def rows(self) -> float:
        return self.end - self.start - self.lost

    def piece(self, event: Event) -> Piece | None:
        """What an event under this part's mark adds to it."""
        if not isinstance(event, Block | SlowReading) or (room := self.end - event.sample) <= 0:
            return None
        if isinstance(event, SlowReading):
            return event.values if event.steady else None
        values = event.values[: int(min(room, len(event.values)))]
        after_break = event.sample in (self.start, *(gap.next_sample for gap in self.gaps))
        return Samples((event.sample + np.arange(len(values))) / self.rate_hz, values, after_break)


@dataclass(eq=False)
class SceneRecord:
    """`analysis` and `calibration` are those of its final verdict."""

    name: str
    analysis: Json
    calibration: CalibrationInUse | None
    epoch_s: float
    """The Unix time of its run's first sample, plus the age of a simulated bench."""
    parts: dict[int, Part] = field(default_factory=dict)
    """By their marks' numbers. Empty if its samples are in an earlier run."""
    outcome: SceneResult | None = None
    """None while it lasts, and for a watch that was killed or had no calibration."""

    @property
    def lost_samples(self) -> int:
        return sum(part.lost for part in self.parts.values())

    @property
    def rows(self) -> float:
        return sum(part.rows for part in self.parts.values())

    def quality(self, signals: Connected, discriminator: "Discriminator") -> Json:
        simulated = signals.simulated or discriminator.calibration.info.simulated
        return {"lost_samples": self.lost_samples, "simulated": simulated}

    def to_json(self, result: Json | None = None) -> Json:
        """What is known of the scene, with the run's own result or another."""
        if self.outcome:
            return self.outcome.to_json(result)
        unfiled = {"verdict": None, "reason": "The run gave no verdict on this; analyze can."}
        return {"scene": self.name, **(result or unfiled)}

    def pieces(self, events: Iterator[Event]) -> Iterator[Piece]:
        """Takes events up to the end of the scene, and no further."""
        part, end = None, max((part.end for part in self.parts.values()), default=0)
        for event in events if end else ():
            if isinstance(event, Mark):
                part = self.parts.get(event.number)
            elif part and isinstance(event, Unreadable) and event not in part.gaps:
                part.gaps.append(event)  # found only now, as the samples are read
            elif part and (piece := part.piece(event)) is not None:
                yield piece
            if event.next_sample >= end:
                return


class SceneReader:
    """A listener. It needs no blocks, so a recording's scenes are found without its samples."""

    def __init__(self) -> None:
        self.signals: Connected | None = None
        self.analysis: Json = {}
        self.calibration: CalibrationInUse | None = None
        self.scenes: list[SceneRecord] = []
        self.attempt: SceneRecord | None = None
        """The latest."""
        self.part: Part | None = None
        """Under the latest mark, if that is of a scene."""
        self.time_s = 0.0
        """Of the latest event."""
        self._run: RunStarted | None = None
        self._epoch_s: float | None = None
        self._unreadable: Unreadable | None = None
        self._mark_number = self._attempt_number = 0

    def announcement(self) -> CalibrationChanged | None:
        return self.calibration and self.calibration.announcement(self.time_s)

    def take(self, event: Event) -> None:
        rate_hz = self.signals.rate_hz if self.signals else 1.0
        origin_s = self._run.time_origin_s if self._run else 0.0
        before_s, self.time_s = self.time_s, event.next_sample / rate_hz
        match event:
            case RunStarted():
                self._run = event
                if known := self.calibration:  # the clock starts again
                    self.calibration = replace(known, scan_ended_s=known.scan_ended_s - before_s)
            case Connected():
                self.signals, self.scenes = event, []
                self.calibration = self.attempt = self.part = None
                self._epoch_s = self._run and _epoch_s(self._run, event)
            case SettingsChanged():
                self.analysis = event.analysis
            case CalibrationChanged():
                self.calibration = CalibrationInUse.of(event, self.time_s, origin_s, self._epoch_s)
            case ReferenceRead() | ScanPoint() if self.calibration:
                self.calibration = self.calibration.with_reading(event, rate_hz, origin_s)
            case Gap():
                self._unreadable = event if isinstance(event, Unreadable) else self._unreadable
                if self.part:
                    self.part.gaps.append(event)
            case Mark():
                self._begin(event)
            case SceneResult():
                self._file(event)
            case Finding(values={"doubted": keys}):
                for outcome in filter(None, (scene.outcome for scene in self.scenes)):
                    outcome.doubted |= outcome.key in keys
        judging = self.part and event.sample < self.part.end
        if self.attempt and (judging or (isinstance(event, Mark) and event.kind == "verdict")):
            self.attempt.analysis, self.attempt.calibration = self.analysis, self.calibration

    def _begin(self, mark: Mark) -> None:
        unreadable, follows = self._unreadable, mark.number == self._mark_number + 1
        self._mark_number = mark.number
        if part := self.part:
            # If marks were lost with some samples, those after them may be of anything.
            cut = [gap.sample for gap in part.gaps if isinstance(gap, Unreadable) and not follows]
            part.closed_at, self.part = max(min([mark.sample, *cut]), part.start), None
        if mark.kind not in JUDGED_MARKS or self.signals is None:
            return
        if self.attempt is None or mark.scene != self._attempt_number:
            self._attempt_number = mark.scene or mark.number
            self.attempt = self._new_scene(mark.name)
            self.scenes += [self.attempt] * (mark.kind == "watch")
        self.part = Part(mark.sample, self.signals.rate_hz, mark.samples or math.inf)
        self.part.gaps += (
            [unreadable] if unreadable and unreadable.next_sample > mark.sample else []
        )
        self.attempt.parts[mark.number] = self.part

    def _new_scene(self, name: str) -> SceneRecord:
        return SceneRecord(name, self.analysis, self.calibration, self._epoch_s or 0.0)

    def _file(self, outcome: SceneResult) -> None:
        scene, result = self.attempt, outcome.result
        if outcome.carried or scene is None or outcome.number != self._attempt_number:
            scene = self._new_scene(outcome.name)
        elif not result["changes"]:  # the engine may have ended it early, once it was decided
            *earlier, last = scene.parts.values()
            rows = result["samples"] - sum(part.rows for part in earlier)
            last.most_rows = min(last.most_rows, max(rows, 0))
        if "calibration_age_s" not in result:  # as in version 1
            known = scene.calibration if scene.parts else None
            result["calibration_age_s"] = known and known.age_s(result["start_s"])
        scene.outcome = outcome
        self.scenes += [scene] * (scene not in self.scenes[-1:])


def _epoch_s(run: RunStarted, signals: Connected) -> float:
    bench_age = run.config["rig"]["bench"].get("age") if signals.simulated else None
    return unix_s(run.started) + (parse_quantity(bench_age, "s") if bench_age else 0.0)
