"""A file's text in pieces of whole lines: plain, compressed, or the rows of a worksheet."""

import bz2
import contextlib
import csv
import gzip
import io
import itertools
import json
import lzma
import warnings
import zipfile
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any

from .....config.errors import InputError
from ..binary.containers import check_archive
from ..table import CUT_OFF, MAX_COLUMNS, damage_named

MAX_LINE_CHARACTERS = 100_000
CHUNK_CHARACTERS = 1 << 20
_LATER_CHUNKS = 4  # times as long as the first, which is also read just for its header
MAX_INFLATION, ALWAYS_INFLATED_BYTES = 200, 10_000_000  # tables of numbers shrink 3 to 20 times
_SHEET_ROWS, _CHUNK_ROWS = 1_048_576, 2_000  # Excel's limit, and ours for one piece


def _only_member(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
        if len(names := [name for name in names if not name.endswith("/")]) != 1:
            raise InputError(f"{path}: holds {len(names)} files, not one; unpack it first")
        return archive.open(names[0])


COMPRESSED = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _only_member}


class _Inflated(io.RawIOBase):
    """Ends where the file was cut off, and refuses to grow beyond reason."""

    def __init__(self, path: Path, warn: Callable[[str], None]) -> None:
        self._path, self._warn = path, warn
        self._left = max(MAX_INFLATION * path.stat().st_size, ALWAYS_INFLATED_BYTES)
        self._kind = f"a {path.suffix} file"
        with damage_named(path, self._kind):
            self._stream = COMPRESSED[path.suffix.lower()](path)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with damage_named(self._path, self._kind):
            try:
                count = self._stream.readinto1(buffer)
            except EOFError:
                self._warn(CUT_OFF)
                return 0
        self._left -= count
        if self._left < 0:
            cause = f"unpacks to more than the limit of {MAX_INFLATION} times its size"
            raise InputError(f"{self._path}: {cause}; if it is a table, unpack it first")
        return count

    def close(self) -> None:
        getattr(self, "_stream", io.BytesIO()).close()
        super().close()


def file_texts(path: Path, warn: Callable[[str], None]) -> Iterator[str]:
    """A piece lacks its line end only at the end of the file, or if its last line is too long."""
    packed = path.suffix.lower() in COMPRESSED
    with io.BufferedReader(_Inflated(path, warn) if packed else io.FileIO(path)) as stream:
        encoding = json.detect_encoding(stream.peek(4)[:4])
        with io.TextIOWrapper(stream, encoding, errors="replace") as file:
            size = CHUNK_CHARACTERS
            while text := file.read(size) + file.readline(MAX_LINE_CHARACTERS + 1):
                yield text
                size = _LATER_CHUNKS * CHUNK_CHARACTERS


@contextlib.contextmanager
def _workbook(path: Path) -> Generator[Any]:
    import openpyxl

    with damage_named(path, "an Excel workbook"), path.open("rb") as stream:
        check_archive(path)
        with warnings.catch_warnings(action="ignore"):  # of styles and other things unread
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        yield book


def sheet_names(path: Path) -> list[str]:
    with _workbook(path) as book:
        return [sheet.title for sheet in book.worksheets]


def sheet_texts(path: Path, title: str) -> Iterator[str]:
    """A line for each row, with tabs between its cells."""
    with _workbook(path) as book:
        book[title].reset_dimensions()  # some writers state them wrongly
        rows, width = itertools.islice(book[title].values, _SHEET_ROWS), 0
        while batch := [row[: MAX_COLUMNS + 1] for row in itertools.islice(rows, _CHUNK_ROWS)]:
            width = width or max(map(len, batch))
            text = io.StringIO()
            csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
                [
                    " ".join(cell.split()) if isinstance(cell, str) else cell
                    for cell in (*row, *[None] * width)[:width]
                ]
                for row in batch
            )
            yield text.getvalue()
