"""What every CSV file that spadelab writes has in common."""

import re
from typing import Any

SIMULATED_MARK = "# simulated data"

# Where a cell begins, for a spreadsheet that takes any of these for the end of one.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\n]))(?=[ "]*[-+=@])|^(?=\s+[-+=@])')
_UNWRITABLE = re.compile("[\\x00-\\x08\\x0b-\\x1f\\x7f-\\x9f\\ud800-\\udfff]")


def as_text(cell: Any) -> Any:
    """Keep a spreadsheet from running a user's text as a formula. Numbers pass unchanged."""
    return _FORMULA.sub("'", writable(cell)) if isinstance(cell, str) else cell


def writable(text: str) -> str:
    """With control characters and half characters, which no file should hold, spelt out."""
    whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    return _UNWRITABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), whole)
