"""One cell's text as a number. Each parser raises ValueError with what the cell should be."""

import math
import unicodedata
from collections.abc import Callable
from datetime import UTC, datetime

from ....analysis.scan import DARK
from .columns import SOURCE, TIME, fold

_SOURCES = {"dark": DARK, "0": DARK, "1": 1, "2": 2, "source1": 1, "source2": 2}
_MISSING = {"", "-", "na", "n/a", "#n/a", "null", "none", "<na>"}


def parser_for(name: str) -> Callable[[str], float]:
    return {TIME: parse_time, SOURCE: parse_source}.get(name, parse_number)


def parse_number(text: str) -> float:
    """NaN stands for a cell with no value."""
    try:
        if "_" not in text:  # which Python alone reads as a digit separator
            return float(text)
    except ValueError:
        plain = unicodedata.normalize("NFKC", text).replace("−", "-").strip()
        if plain.casefold() in _MISSING:
            return math.nan
        if plain != text:
            return parse_number(plain)
    raise ValueError("a number")


def is_number(text: str) -> bool:
    try:
        return not math.isnan(parse_number(text.replace(",", ".")))
    except ValueError:
        return False


def parse_time(text: str) -> float:
    try:
        return parse_number(text)
    except ValueError:
        pass
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise ValueError("a number, or a time such as 2027-01-31 14:05:00.25") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def parse_source(text: str) -> float:
    source = parse_number(text) if is_number(text) else _SOURCES.get(fold(text))
    if source is None or source not in (DARK, 1, 2):
        raise ValueError("1, 2 or dark")
    return float(source)
