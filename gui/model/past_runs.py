"""The runs on the disk, newest first. For a worker thread."""

import datetime
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ...acquisition.storage.recording import Recording, find_runs
from ...acquisition.storage.recording.folder import is_being_written
from ...config.errors import InputError

_READ_AT_ONCE = 40


@dataclass(frozen=True)
class PastRun:
    folder: Path
    status: str
    recording: Recording | None = None
    started: datetime.datetime | None = None
    duration_s: float | None = None
    problem: str = ""


def list_runs(folders: Iterable[Path], earlier: Iterable[PastRun] = ()) -> Iterator[list[PastRun]]:
    """Ever longer lists, of which the last is whole. `earlier` saves reading a run again."""
    found = {run.resolve() for folder in folders for run in _runs_in(folder.expanduser())}
    settled = {run.folder: run for run in earlier if run.duration_s is not None}
    listed = [settled[folder] for folder in found & settled.keys()]
    unread = sorted(found - settled.keys(), key=lambda folder: folder.name, reverse=True)
    for start in range(0, len(unread) or 1, _READ_AT_ONCE):
        listed += map(_read, unread[start : start + _READ_AT_ONCE])
        yield sorted(listed, key=_newest_first)


def _runs_in(folder: Path) -> list[Path]:
    return find_runs(folder) or [folder] * any(folder.glob("segment-*.h5"))


def _newest_first(run: PastRun) -> tuple[float, Path]:
    return -run.started.timestamp() if run.started else math.inf, run.folder


def _read(folder: Path) -> PastRun:
    try:
        recording = Recording(folder)
        started = datetime.datetime.fromisoformat(recording.run.started).astimezone()
        if is_being_written(folder):  # reading all its events would take time from the run
            return PastRun(folder, "running", recording, started)
        return PastRun(folder, recording.status, recording, started, recording.duration_s)
    except InputError as error:
        return PastRun(folder, "unreadable", problem=str(error))
