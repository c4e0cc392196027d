"""The two kinds of failure that reach a user as a plain message."""

import difflib
from collections.abc import Iterable


class SpadelabError(Exception):
    """Something failed while running. The message says what, and what to do. Exit status 1."""


class InputError(SpadelabError, ValueError):
    """A file, setting or argument is wrong. The message names place and cause. Exit status 2."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """A hint for a misspelt name: the nearest valid one, or else all of them."""
    by_folded = {candidate.casefold(): candidate for candidate in valid}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.55)
    if nearest:
        return f"did you mean '{by_folded[nearest[0]]}'?"
    return f"expected one of: {', '.join(by_folded.values())}" if by_folded else "none is expected"
