"""Reads a run, finished or not, in bounded memory."""

import contextlib
import datetime
import itertools
import json
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from ....analysis.streaming.pieces import Piece
from ....config.errors import InputError, naming
from ...events import (
    CalibrationChanged,
    Connected,
    EngineOutput,
    Event,
    Gap,
    Json,
    Mark,
    Notice,
    Outcome,
    ReferenceRead,
    RunEnded,
    RunStarted,
    SettingsChanged,
    Unreadable,
)
from ..calibration_format import calibration_from_json, read_calibration
from ..migrations import NOTE
from ..scenes import SceneReader, SceneRecord
from .folder import NOTES_FILE, is_being_written, segment_path
from .stored import StoredSegment, events_in, opened

if TYPE_CHECKING:
    from ....analysis.calibration import Calibration
    from ....config.run import RunConfig

Status = Literal["running", "complete", "aborted", "failed", "interrupted"]
E = TypeVar("E", bound=Event)

_MOST_SEGMENTS = 99_999  # as their names allow
_ABOUT_A_SCENE = ("scene", "verdict", "reason", "changes", "doubted", "calibration_age_s")


def find_runs(folder: str | Path) -> list[Path]:
    """The folders of the runs directly inside an output folder, newest first."""
    return sorted({path.parent for path in Path(folder).glob("*/*.h5")}, reverse=True)


class Recording:
    """A run, named by its folder or any of its segments. A run in progress is seen as far as it
    had got when each segment is read. A damaged one gives all that is intact."""

    def __init__(self, path: str | Path) -> None:
        first = self._a_segment(Path(path).expanduser())
        self.folder = first.parent
        self._running = is_being_written(self.folder)
        self._unopened: list[str] = []
        found: list[tuple[Path, StoredSegment]] = []
        for each in dict.fromkeys([first, *sorted(self.folder.glob("segment-*.h5"))]):
            try:
                with opened(each) as segment:
                    found.append((each, segment))
            except InputError as error:
                if each == first and not (each.match("segment-*.h5") and each.exists()):
                    raise
                self._unopened.append(str(error))
        if not found:
            raise InputError(self._unopened[0])
        self.run, self.signals = found[0][1].run, found[0][1].signals
        own = {s.index: (at, s) for at, s in found if s.run.run_id == self.run.run_id}
        self._places = {index: (at, s.first_sample) for index, (at, s) in sorted(own.items())}
        self.segments = [at for at, _ in self._places.values()]

    @staticmethod
    def _a_segment(path: Path) -> Path:
        if not path.exists():
            raise InputError(f"{path}: no such run")
        if not path.is_dir():
            return path
        if segments := sorted(path.glob("segment-*.h5")) or sorted(path.glob("*.h5")):
            return segments[0]
        runs = find_runs(path)
        if len(runs) == 1:
            return Recording._a_segment(runs[0])
        if runs:
            raise InputError(f"{path}: holds {len(runs)} runs; name one, such as {runs[0]}")
        raise InputError(f"{path}: holds no recording (*.h5)")

    def _open(self, index: int) -> AbstractContextManager[StoredSegment]:
        cut_short = index + 1 >= max(self._places) and self._ended is None and not self._running
        return opened(self._places[index][0], cut_short)

    @cached_property
    def _ended(self) -> RunEnded | None:
        with opened(self.segments[-1]) as segment:
            return segment.last_event if isinstance(segment.last_event, RunEnded) else None

    @cached_property
    def rows(self) -> int:
        total = 0
        for index in self._places:
            with self._open(index) as segment:
                total += segment.rows
        return total

    @cached_property
    def gaps(self) -> list[Gap]:
        """Where samples were lost, as opposed to left out of a wait."""
        return [gap for gap in self.events(Gap) if not gap.thinned]

    @cached_property
    def duration_s(self) -> float:
        end = (
            self._ended.sample
            if self._ended
            else self.rows + sum(gap.lost for gap in self.events(Gap))
        )
        return end / self.signals.rate_hz

    @cached_property
    def ending(self) -> tuple[Status, str]:
        """The status, and the reason for it."""
        if self._ended:
            return self._ended.status, self._ended.reason
        with opened(self.segments[-1]) as segment:
            continued = segment.continued
        if self._running:
            return "running", ""
        if continued:
            return "interrupted", f"the segments after {self.segments[-1].name} are missing"
        return "interrupted", "the program or the computer stopped without closing the run"

    @property
    def status(self) -> Status:
        return self.ending[0]

    def config(self) -> "RunConfig":
        from ....config.problems import validate
        from ....config.run import RunConfig

        # A recording may come from anyone, so no command is ever taken from one.
        return validate(RunConfig, self.run.config).with_output(notify=())

    def events(self, *kinds: type[E]) -> Iterator[E]:
        """The events of these types, in order. No samples are read."""
        return (event for event in self._walk(kinds, (), None) if isinstance(event, kinds))

    def stream(self, skip: tuple[type[Event], ...] = (), blocks_from: int = 0) -> Iterator[Event]:
        """Blocks and events in the order they happened. Blocks before a sample can be left out."""
        return self._walk((Event,), skip, blocks_from)

    def _walk(
        self, only: tuple[type[Event], ...], skip: tuple[type[Event], ...], blocks_from: int | None
    ) -> Iterator[Event]:
        index, (_, first_sample) = next(iter(self._places.items()))
        if index > 1:  # each segment says what the run began with
            settings = SettingsChanged(analysis=self.run.config["analysis"])
            yield from (self.run, self.signals, settings)
            yield Unreadable(lost=first_sample, cause="the run's first segment is missing")
        for index, following in itertools.pairwise([*self._places, None]):
            with self._open(cast(int, index)) as segment:
                next_sample = following and self._places[following][1]
                events = segment.events(
                    only, skip, next_sample, adjoins=following == segment.index + 1
                )
                if blocks_from is not None:
                    yield from segment.stream(events, blocks_from)
            yield from events if blocks_from is None else ()

    def samples(self, first_row: int = 0, end_row: int | None = None) -> NDArray:
        """Recorded rows by `signals.channels`. Rows are sample indices up to the first gap."""
        end_row, pieces = self.rows if end_row is None else end_row, []
        for index in self._places:
            with self._open(index) as segment:
                pieces.append(segment.read(first_row, end_row))
                first_row, end_row = first_row - segment.rows, end_row - segment.rows
        return np.concatenate(pieces)

    @cached_property
    def damage(self) -> list[str]:
        """What of this run cannot be read, in words."""
        found = list(self._unopened)
        for index in range(1, min(max(self._places), _MOST_SEGMENTS) + 1):
            if index not in self._places:
                absent = not (path := segment_path(self.folder, index)).exists()
                found += [f"{path.name} is missing; keep a run's files together"] * absent
                continue
            with self._open(index) as segment:
                found += [f"{segment.name} is cut off"] * segment.cut_off
                if lines := segment.damaged_lines:
                    found.append(
                        f"{segment.name} has {len(lines):,} damaged event(s), "
                        f"first at line {lines[0]:,}"
                    )
        for gap in self.gaps:
            if isinstance(gap, Unreadable) and gap.lost:
                times_s = (
                    sample / self.signals.rate_hz for sample in (gap.sample, gap.next_sample)
                )
                found.append("the samples from {:.2f} to {:.2f} s are missing".format(*times_s))
        return found + self._added_notes()[1]

    def calibration(self) -> "Calibration":
        """The last one that the run made or used."""
        changes = list(self.events(CalibrationChanged))
        saved = sorted(self.folder.glob("calibration*.json"), key=lambda p: (len(p.name), p.name))
        if not (changes or saved):
            raise InputError(f"{self.folder}: this run has no calibration")
        with naming(self.folder):
            return (
                calibration_from_json(changes[-1].saved) if changes else read_calibration(saved[-1])
            )

    @cached_property
    def scenes(self) -> list[SceneRecord]:
        """Those of a run that this one resumes come first."""
        return [scene for scene in self._read.scenes if scene.outcome or scene.rows]

    @property
    def unfinished_scene(self) -> str | None:
        """The name of the scene that was being taken when the run ended."""
        attempt = self._read.attempt
        return attempt.name if attempt and attempt not in self._read.scenes else None

    @cached_property
    def _read(self) -> SceneReader:
        reader = SceneReader()
        kinds = RunStarted, Connected, SettingsChanged, Mark, Gap, ReferenceRead, Outcome
        for event in self.events(*kinds):
            reader.take(event)
        reader.take(Mark(kind="idle", sample=round(self.duration_s * self.signals.rate_hz)))
        return reader

    def with_samples(
        self, wanted: Callable[[SceneRecord], bool] = bool
    ) -> Iterator[tuple[SceneRecord, Iterator[Piece]]]:
        """Each scene with its samples, which can be read until the next is asked for."""
        taken = {
            scene.outcome.key: (run, scene)
            for run in reversed(self.earlier_runs())
            for scene in run.scenes
            if scene.outcome and scene.parts
        }
        events_of = cache(lambda run: run.stream(skip=(EngineOutput, Outcome)))
        for scene in filter(wanted, self.scenes):
            run, outcome = self, scene.outcome
            if outcome and outcome.carried and outcome.key in taken:
                run, scene = taken[outcome.key]
            yield scene, scene.pieces(events_of(run))

    def earlier_runs(self) -> list["Recording"]:
        """The run that this one resumes, the one that that resumes, and so on, if they are here."""
        runs: list[Recording] = [self]
        beside = find_runs(self.folder.resolve().parent) if self.run.resumes else []
        siblings = {path.name: path for path in beside}
        while path := siblings.pop(runs[-1].run.resumes or "", None):
            with contextlib.suppress(InputError):
                runs.append(Recording(path))
        return runs[1:]

    def results(self) -> list[Json]:
        """One result per scene, as `run --json` printed them."""
        return [scene.to_json() for scene in self.scenes if scene.outcome]

    def notes(self) -> list[str]:
        """The operator's: from the config, from during the run, and added afterwards."""
        notes = [self.run.config["output"]["notes"]]
        notes += [notice.text for notice in self.events(Notice) if notice.level == "note"]
        return [note for note in notes + self._added_notes()[0] if note]

    def _added_notes(self) -> tuple[list[str], list[str]]:
        """And what is wrong with their file."""
        path, notes, damage = self.folder / NOTES_FILE, [], []
        for number, line in enumerate(path.read_bytes().splitlines() if path.is_file() else (), 1):
            try:
                if line.strip():
                    note = json.loads(line)
                    notes.append(str(NOTE.upgraded(note, note["version"])["text"]))
            except (ValueError, LookupError, TypeError, RecursionError):
                damage.append(f"line {number} of {NOTES_FILE} cannot be read")
        return notes, damage

    def add_note(self, text: str) -> None:
        """Kept in a file of its own, so that a finished recording is never written to again."""
        written = datetime.datetime.now().astimezone().isoformat(timespec="seconds")
        line = json.dumps({"version": NOTE.version, "written": written, "text": text}) + "\n"
        with (self.folder / NOTES_FILE).open("a+b") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
            file.write(b"\n" * (file.read(1) not in b"\n") + line.encode())  # past a line cut off

    def info(self) -> Json:
        config, signals = self.run.config, self.signals
        return {
            "folder": str(self.folder),
            "status": self.status,
            "reason": self.ending[1],
            "damage": self.damage,
            "simulated": signals.simulated,
            "started": self.run.started,
            "duration_s": self.duration_s,
            "samples": self.rows,
            "rate_hz": signals.rate_hz,
            "channels": signals.channels,
            "slow_channels": signals.slow_channels,
            "unit": signals.unit,
            "gains": signals.gains,
            "gaps": len(self.gaps),
            "lost_samples": sum(gap.lost for gap in self.gaps),
            "segments": len(self.segments),
            "rig": config["rig"]["name"],
            "devices": signals.devices,
            "operator": config["output"]["operator"],
            "notes": self.notes(),
            "seed": config["plan"]["seed"],
            "bench_seed": config["rig"]["bench"]["seed"] if signals.simulated else None,
            "versions": self.run.versions,
            "resumes": self.run.resumes,
            "scenes": [
                {key: scene.to_json().get(key) for key in _ABOUT_A_SCENE} for scene in self.scenes
            ],
        }


def outline(path: Path, *kinds: type[Event]) -> list[Event]:
    """A run's start, its events of these types, and its end. For reading many runs, since a
    finished one costs no more than opening each segment once."""
    kinds = RunStarted, *kinds, RunEnded
    with contextlib.suppress(InputError):
        found = [e for each in sorted(path.glob("segment-*.h5")) for e in events_in(each, kinds)]
        if found and isinstance(found[0], RunStarted) and isinstance(found[-1], RunEnded):
            return found
    return list(Recording(path).events(*kinds))
