"""The two kinds of failure that reach a user as a plain message."""

import contextlib
import difflib
import logging
from collections.abc import Generator, Iterable


class SpadelabError(Exception):
    """Something failed while running. The message says what, and what to do. Exit status 1."""


class InputError(SpadelabError, ValueError):
    """A file, setting or argument is wrong. The message names place and cause. Exit status 2."""


@contextlib.contextmanager
def naming(file: object) -> Generator[None]:
    """Puts the file's name in front of what is found wrong inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def as_failure(error: BaseException, culprit: str) -> SpadelabError:
    """Any exception as one with a message for the user. A bug's traceback goes to the log."""
    if isinstance(error, SpadelabError):
        return error
    if not isinstance(error, OSError):
        logging.getLogger(__name__).error("unexpected error in %s", culprit, exc_info=error)
    return SpadelabError(f"{culprit} failed: {type(error).__name__}: {error}")


def suggest(name: str, valid: Iterable[str]) -> str:
    """A hint for a misspelt name: the nearest valid one, or else all of them."""
    by_folded = {candidate.casefold(): candidate for candidate in valid}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.55)
    if nearest:
        return f"did you mean '{by_folded[nearest[0]]}'?"
    return f"expected one of: {', '.join(by_folded.values())}" if by_folded else "none is expected"
