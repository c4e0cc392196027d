"""Reads a run, finished or not, in bounded memory."""

import contextlib
import datetime
import json
import zlib
from collections.abc import Callable, Generator, Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

import h5py
import numpy as np
from numpy.typing import NDArray

from ....analysis.streaming.pieces import Piece
from ....config.errors import InputError, naming
from ...events import (
    Block,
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
)
from ..migrations import NOTE, RECORDING
from ..scenes import SceneReader, SceneRecord
from . import codec
from .folder import NOTES_FILE, is_being_written

if TYPE_CHECKING:
    from ....analysis.calibration import Calibration
    from ....config.run import RunConfig

Status = Literal["running", "complete", "aborted", "failed", "interrupted"]
E = TypeVar("E", bound=Event)

_ABOUT_A_SCENE = ("scene", "verdict", "reason", "changes", "doubted", "calibration_age_s")
_BLOCKS_PER_READ = 100
_UNREADABLE = (OSError, KeyError, ValueError, TypeError, RuntimeError, zlib.error)


def find_runs(folder: str | Path) -> list[Path]:
    """The folders of the runs directly inside an output folder, newest first."""
    return sorted({path.parent for path in Path(folder).glob("*/*.h5")}, reverse=True)


@contextlib.contextmanager
def _opened(path: Path) -> Generator[Any]:
    try:
        with naming(path), h5py.File(path, "r", locking=False, rdcc_nbytes=0) as file:
            if file.attrs.get("format") != RECORDING.name:
                raise InputError("an HDF5 file, but not a spadelab recording")
            yield file
    except InputError:
        raise
    except _UNREADABLE as error:
        raise InputError(f"{path}: not a readable recording: {error}") from None


class Recording:
    """A run, named by its folder or any of its segments. A run in progress is seen as far as it
    had got when each segment is read."""

    def __init__(self, path: str | Path) -> None:
        first = self._a_segment(Path(path).expanduser())
        self.folder = first.parent
        with _opened(first) as file:
            self.version = int(file.attrs["format_version"])
            self.run = cast(RunStarted, codec.decode(file.attrs["run"], self.version))
            self.signals = cast(Connected, codec.decode(file.attrs["signals"], self.version))
        self._running = is_being_written(self.folder)
        self.segments = self._all_segments(first)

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

    def _all_segments(self, first: Path) -> list[Path]:
        numbered: dict[int, Path] = {}
        for path in {first, *self.folder.glob("segment-*.h5")}:
            with _opened(path) as file:
                if file.attrs["run_id"] == self.run.run_id:
                    numbered[int(file.attrs["segment"])] = path
        if missing := sorted(set(range(1, max(numbered))) - set(numbered)):
            raise InputError(
                f"{self.folder}: segment {missing[0]} of this run is missing; "
                "keep a run's files together in its folder"
            )
        return [numbered[index] for index in sorted(numbered)]

    @cached_property
    def rows(self) -> int:
        total = 0
        for path in self.segments:
            with _opened(path) as file:
                total += len(file["samples"])
        return total

    @cached_property
    def gaps(self) -> list[Gap]:
        """Where samples were lost, as opposed to left out of a wait."""
        return [gap for gap in self.events(Gap) if not gap.thinned]

    @cached_property
    def duration_s(self) -> float:
        return (self.rows + sum(gap.lost for gap in self.events(Gap))) / self.signals.rate_hz

    @cached_property
    def ending(self) -> tuple[Status, str]:
        """The status, and the reason for it."""
        with _opened(self.segments[-1]) as file:
            for ended in self._events_in(file, (RunEnded,)):
                return cast(RunEnded, ended).status, cast(RunEnded, ended).reason
            continued = file["status"][()] == b"continued"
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

        return validate(RunConfig, self.run.config)

    def events(self, *kinds: type[E]) -> Iterator[E]:
        """The events of these types, in order. No samples are read."""
        for path in self.segments:
            with _opened(path) as file:
                found = list(self._events_in(file, kinds))
            yield from cast(list[E], found)

    def _events_in(self, file: Any, *kinds: tuple[type[Event], ...]) -> Iterator[Event]:
        return codec.decode_lines(file["events"][:].tobytes(), self.version, *kinds)

    def stream(self, skip: tuple[type[Event], ...] = (), blocks_from: int = 0) -> Iterator[Event]:
        """Blocks and events in the order they happened. Blocks before a sample can be left out."""
        for path in self.segments:
            with _opened(path) as file:
                yield from self._merged(file, skip, blocks_from)

    def _merged(self, file: Any, skip: tuple[type[Event], ...], start: int) -> Iterator[Event]:
        samples, head, row = file["samples"], int(file.attrs["first_sample"]), 0
        rows, block_rows = len(samples), self.signals.block_rows
        for event in (*self._events_in(file, (Event,), skip), None):
            due = rows - row if event is None else min(event.sample - head, rows - row)
            passed = min(due, max(0, start - head) // block_rows * block_rows)
            for first in range(passed, due, _BLOCKS_PER_READ * block_rows):
                values = samples[
                    row + first : row + min(first + _BLOCKS_PER_READ * block_rows, due)
                ]
                for at in range(0, len(values), block_rows):
                    yield Block(sample=head + first + at, values=values[at : at + block_rows])
            head, row = head + due, row + due
            if event is None or event.sample > head:
                return
            head += event.lost if isinstance(event, Gap) else 0
            yield event

    def samples(self, first_row: int = 0, end_row: int | None = None) -> NDArray:
        """Recorded rows by `signals.channels`. Rows are sample indices up to the first gap."""
        end_row = self.rows if end_row is None else end_row
        pieces = [np.empty((0, len(self.signals.channels)), np.float32)]
        for path in self.segments:
            with _opened(path) as file:
                rows = len(file["samples"])
                pieces.append(file["samples"][max(0, first_row) : max(0, min(end_row, rows))])
            first_row, end_row = first_row - rows, end_row - rows
        return np.concatenate(pieces)

    def calibration(self) -> "Calibration":
        """The last one that the run made or used."""
        from ..calibration_format import calibration_from_json

        changes = list(self.events(CalibrationChanged))
        if not changes:
            raise InputError(f"{self.folder}: this run has no calibration")
        return calibration_from_json(changes[-1].saved)

    @cached_property
    def scenes(self) -> list[SceneRecord]:
        """Those of a run that this one resumes come first."""
        reader = SceneReader()
        kinds = RunStarted, Connected, SettingsChanged, Mark, Gap, ReferenceRead, Outcome
        for event in self.events(*kinds):
            reader.take(event)
        reader.take(Mark(kind="idle", sample=round(self.duration_s * self.signals.rate_hz)))
        return [scene for scene in reader.scenes if scene.outcome or scene.rows]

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
            runs.append(Recording(path))
        return runs[1:]

    def results(self) -> list[Json]:
        """One result per scene, as `run --json` printed them."""
        return [scene.to_json() for scene in self.scenes if scene.outcome]

    def notes(self) -> list[str]:
        """The operator's: from the config, from during the run, and added afterwards."""
        notes = [self.run.config["output"]["notes"]]
        notes += [notice.text for notice in self.events(Notice) if notice.level == "note"]
        path = self.folder / NOTES_FILE
        if path.exists():
            try:
                stored = map(json.loads, path.read_bytes().splitlines())
                notes += [NOTE.upgraded(note, note["version"])["text"] for note in stored]
            except _UNREADABLE as error:
                raise InputError(f"{path}: is damaged: {error}") from None
        return [note for note in notes if note]

    def add_note(self, text: str) -> None:
        """Kept in a file of its own, so that a finished recording is never written to again."""
        written = datetime.datetime.now().astimezone().isoformat(timespec="seconds")
        with (self.folder / NOTES_FILE).open("a", encoding="utf-8") as file:
            file.write(
                json.dumps({"version": NOTE.version, "written": written, "text": text}) + "\n"
            )

    def info(self) -> Json:
        config, signals = self.run.config, self.signals
        return {
            "folder": str(self.folder),
            "status": self.status,
            "reason": self.ending[1],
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
