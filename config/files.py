"""The one way to create a file or a folder. Nothing that exists is ever replaced."""

import contextlib
import itertools
import os
import time
import uuid
from collections.abc import Callable, Generator, Iterable, Mapping
from pathlib import Path
from typing import BinaryIO, TypeVar

from .errors import InputError

T = TypeVar("T")

_PAUSES_S = (0.01, 0.03, 0.1, 0.3, 0.6, 1.0)


@contextlib.contextmanager
def new_file(path: Path) -> Generator[BinaryIO]:
    """The file gets its name only once it is whole and on the disk."""
    draft = path.parent / f".{uuid.uuid4().hex}.part"
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        name_anew(draft, path)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def name_anew(draft: Path, path: Path) -> None:
    try:
        path.hardlink_to(draft)  # unlike a rename, this fails if the name is taken
    except OSError:  # or if the disk has no links, as with a memory stick
        refuse_taken([path])
        patiently(lambda: draft.rename(path))
    else:
        with contextlib.suppress(PermissionError):
            patiently(draft.unlink)


def patiently(action: Callable[[], T]) -> T:
    """On Windows, a virus scanner or an indexer holds each new file for a moment."""
    for pause_s in _PAUSES_S:
        with contextlib.suppress(PermissionError):
            return action()
        time.sleep(pause_s)
    return action()


def write_new(path: Path, content: str | bytes) -> Path:
    with new_file(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)
    return path


def write_files(folder: Path, files: Mapping[str, bytes]) -> list[Path]:
    claim(folder, files)
    return [write_new(folder / name, content) for name, content in files.items()]


def refuse_taken(paths: Iterable[Path]) -> None:
    for path in filter(os.path.lexists, paths):
        raise InputError(f"{path}: already exists, and is left as it is")


def claim(folder: Path, names: Iterable[str] = ()) -> None:
    """Make the folder if need be, and refuse if any of these files is in it already."""
    refuse_taken(folder / name for name in names)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = "it is a file" if folder.is_file() else error.strerror
        raise InputError(f"{folder}: cannot be made a folder: {cause}") from None


def new_folder(wanted: Path) -> Path:
    """Makes `wanted`, or else the first of `wanted-2`, `wanted-3`, ... that does not exist."""
    claim(wanted.parent)
    folder, numbers = wanted, itertools.count(2)
    while True:
        try:
            folder.mkdir()
            return folder
        except FileExistsError:
            folder = wanted.with_name(f"{wanted.name}-{next(numbers)}")
        except OSError as error:
            raise InputError(f"{folder}: cannot be made: {error.strerror}") from None
