"""A run's folder: its name, its files, its free space, and whether it is being written."""

import datetime
import re
import shutil
from pathlib import Path

import filelock

from ....config.errors import SpadelabError
from ....config.files import new_folder
from ....config.run import OutputSettings

NOTES_FILE = "notes.jsonl"
_LOCK_FILE = "recording.lock"


def new_run_folder(output: OutputSettings, started: datetime.datetime) -> Path:
    label = re.sub(r"[^\w-]+", "-", output.name).strip("-")[:60]
    return new_folder(output.folder.expanduser() / f"{started:%Y%m%d-%H%M%S}-{label or 'run'}")


def segment_path(folder: Path, index: int) -> Path:
    return folder / f"segment-{index:05d}.h5"


def free_mb(folder: Path) -> float:
    """On the disk that holds, or would hold, `folder`."""
    folder = folder.expanduser().resolve()
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    return shutil.disk_usage(existing).free / 1e6


def require_room(output: OutputSettings, needed_mb: float) -> None:
    available_mb = free_mb(output.folder)
    if available_mb - needed_mb < output.keep_free_mb:
        raise SpadelabError(
            f"{output.folder}: the disk is too full: {needed_mb:,.0f} MB are needed and "
            f"{available_mb:,.0f} MB are free, of which output.keep_free keeps "
            f"{output.keep_free_mb:,.0f} MB"
        )


def writer_lock(folder: Path) -> filelock.BaseFileLock:
    """Held while recording. The system releases it if the process dies."""
    return filelock.FileLock(folder / _LOCK_FILE, thread_local=False)


def is_being_written(folder: Path) -> bool:
    if not (folder / _LOCK_FILE).exists():
        return False
    try:
        with writer_lock(folder).acquire(timeout=0.1):
            return False
    except filelock.Timeout:
        return True
    except (OSError, NotImplementedError):  # a read-only copy of a run, or a share with no locks
        return False
