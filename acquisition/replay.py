"""Plays a recording back through the engine that judged it live."""

import math
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from ..config.errors import SpadelabError
from .events import (
    JUDGED_MARKS,
    Block,
    CalibrationChanged,
    Connected,
    EngineOutput,
    Event,
    Finding,
    Json,
    Mark,
    Notice,
    Progress,
    SceneEnded,
    SceneResult,
    SettingsChanged,
    SlowReading,
    Update,
)
from .live.engine import Engine
from .live.stream import Listener, as_failure
from .storage.recording import Recording

# Seeking replays the latest scene from its start, unless that is more signal than this.
_LONGEST_LEAD_IN_S = 20.0
_PROGRESS_EVERY_S = 0.1


class Substitutes(NamedTuple):
    """What to judge with in place of the run's own."""

    settings: SettingsChanged | None = None
    calibration: CalibrationChanged | None = None

    def applied(self, events: Iterable[Event]) -> Iterator[Event]:
        for event in events:
            if isinstance(event, SettingsChanged) and self.settings:
                yield replace(self.settings, sample=event.sample)
            elif isinstance(event, CalibrationChanged | Connected) and self.calibration:
                yield from [event] * isinstance(event, Connected)
                yield replace(self.calibration, sample=event.sample)
            elif not (any(self) and isinstance(event, Finding) and event.step == "sweep"):
                yield event


class Replay:
    """The run's events with every verdict computed again, and compared with the recorded one."""

    def __init__(
        self, recording: Recording, from_s: float = 0.0, substitutes: Substitutes | None = None
    ) -> None:
        self.recording, self._substitutes = recording, substitutes or Substitutes()
        self.compared = self.differing = 0
        self._first_sample = self._lead_in_start(round(from_s * recording.signals.rate_hz))

    def _lead_in_start(self, sample: int) -> int:
        marks = [m for m in self.recording.events(Mark) if m.sample <= sample] if sample else []
        starts = [m.sample for m in marks if m.kind in JUDGED_MARKS and m.scene is None]
        longest = _LONGEST_LEAD_IN_S * self.recording.signals.rate_hz
        return starts[-1] if starts and sample - starts[-1] <= longest else sample

    def __iter__(self) -> Iterator[Event]:
        emitted: list[Event] = []
        engine = Engine(emitted.append)
        awaiting_comparison: deque[Event] = deque()
        latest: Json | None = None
        whole: set[int] = set()  # the marks of the scenes that are played from their start
        first, substitutes = self._first_sample, self._substitutes
        comparing = not (first or any(substitutes))
        recorded = self.recording.stream(() if comparing else (EngineOutput,), first)
        for event in substitutes.applied(recorded):
            if isinstance(event, EngineOutput):
                self._compare(event, awaiting_comparison)
                continue
            if isinstance(event, SlowReading) and event.sample < first:
                continue
            if isinstance(event, Mark) and event.kind in JUDGED_MARKS and event.sample >= first:
                whole.add(event.number)
            if isinstance(event, SceneResult) and not event.carried and event.number in whole:
                event.result = latest or event.result
            elif isinstance(event, SceneResult) and any(substitutes):
                continue  # it would pass for one that was judged again
            yield event
            engine.handle(event)
            for output in (e for e in emitted if isinstance(e, EngineOutput) and e.recorded):
                output.sample = event.next_sample
                latest = output.result if isinstance(output, SceneEnded) else latest
                if comparing:
                    awaiting_comparison.append(output)
                yield output
            emitted.clear()

    def _compare(self, recorded: EngineOutput, computed: deque[Event]) -> None:
        while computed and _was_left_out(computed[0], recorded):
            computed.popleft()
        # A live result is stamped when the engine gets to it, which is not part of the result.
        if computed:
            recorded.sample = computed[0].sample
        self.compared += 1
        self.differing += not computed or computed.popleft() != recorded


def _was_left_out(computed: Event, next_recorded: EngineOutput) -> bool:
    """A live engine that is late leaves out updates, but none that tells of a change."""
    if not isinstance(computed, Update) or computed.changed:
        return False
    end = next_recorded.end if isinstance(next_recorded, Update) else math.inf
    return (computed.number, computed.end) < (next_recorded.number, end)


class Player:
    """Feeds a listener from a thread of its own, at `speed` times real time (None: at once).
    After a seek the events begin again with `RunStarted`."""

    def __init__(self, recording: Recording, listener: Listener, speed: float | None = 1.0) -> None:
        self.recording, self.speed = recording, speed
        self.paused = False
        self.substitutes = Substitutes()
        """A change takes effect at the next seek."""
        self.replay: Replay | None = None
        self.failure: SpadelabError | None = None
        self.at_end = threading.Event()
        self._listener = listener
        self._seek_s: float | None = 0.0
        self._closed = False
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._work, name="replay", daemon=True)
        self._thread.start()

    def seek(self, time_s: float) -> None:
        self._seek_s = max(0.0, time_s)
        self.at_end.clear()
        self._wake.set()

    def close(self, wait: bool = True) -> None:
        self._closed = True
        self._wake.set()
        if wait:
            self._thread.join()

    @property
    def _called_away(self) -> bool:
        return self._closed or self._seek_s is not None

    def _work(self) -> None:
        while not self._closed:
            self._wake.clear()
            from_s, self._seek_s = self._seek_s, None
            if from_s is not None:
                try:
                    self._play(from_s)
                except Exception as error:
                    self.failure = as_failure(error, "the replay")
                    self._listener(Notice(level="error", text=str(self.failure)))
            if not self._called_away:
                self.at_end.set()
                self._wake.wait()

    def _play(self, from_s: float) -> None:
        rate_hz, total_s = self.recording.signals.rate_hz, self.recording.duration_s
        self.replay = Replay(self.recording, from_s, self.substitutes)
        label, reported_s, due_s = "replay", -_PROGRESS_EVERY_S, time.monotonic()
        for event in self.replay:
            if self._called_away:
                return
            time_s = event.sample / rate_hz
            if isinstance(event, Mark):
                label = event.name or event.kind.replace("_", " ")
            if isinstance(event, Block) and time_s >= from_s:
                if time_s - reported_s >= _PROGRESS_EVERY_S:
                    reported_s = time_s
                    self._listener(Progress(label=label, done_s=time_s, total_s=total_s))
                due_s = self._wait_for(due_s, len(event.values) / rate_hz)
            self._listener(event)
        self._listener(Progress(label="replay", done_s=total_s, total_s=total_s))

    def _wait_for(self, last_due_s: float, block_s: float) -> float:
        while self.paused and not self._called_away:
            self._wake.wait(0.02)
        now_s = time.monotonic()
        if not self.speed:
            return now_s
        due_s = max(last_due_s, now_s - _PROGRESS_EVERY_S) + block_s / self.speed
        self._wake.wait(due_s - now_s)
        return due_s
