"""Text on its way to a terminal, a file or a pipe."""

import contextlib
import errno
import io
import os
import re
import sys
from collections.abc import Generator
from pathlib import Path
from typing import TextIO

# Control characters but tab and line feed, and the marks that reverse the order of text.
_COMMANDS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# A closed pipe, the same as Windows reports it, and a terminal that has hung up.
_READER_GONE = errno.EPIPE, errno.EINVAL, errno.EIO


def printable(text: object) -> str:
    """With whatever a terminal would obey spelt out instead."""
    return _COMMANDS.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def show(text: object) -> None:
    with whether_read_or_not(sys.stdout):
        print(printable(text), flush=True)


def complain(text: object) -> None:
    with whether_read_or_not(sys.stderr):
        print(printable(text), file=sys.stderr, flush=True)


@contextlib.contextmanager
def whether_read_or_not(stream: TextIO) -> Generator[None]:
    """A reader that has had enough, such as `head`, is no failure: the rest goes nowhere."""
    try:
        yield
    except OSError as error:
        if error.errno not in _READER_GONE:
            raise
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())


def use_utf8_when_redirected() -> None:
    """Windows would use its code page, which lacks most of the world's letters."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def has_keyboard() -> bool:
    """Windows calls NUL a terminal too, but Python opens it as a plain file, unlike a console."""
    raw = getattr(getattr(sys.stdin, "buffer", None), "raw", None)
    if sys.platform == "win32" and isinstance(raw, io.FileIO):
        return False
    return sys.stdin is not None and sys.stdin.isatty()
