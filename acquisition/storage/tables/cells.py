"""One cell's text as a number. Each parser raises ValueError with what the cell should be."""

import functools
import math
import re
import unicodedata
from datetime import UTC, datetime

from ....analysis.scan import DARK
from .columns import fold

DAY_S = 86_400
_SOURCES = {"dark": DARK, "0": DARK, "1": 1, "2": 2, "source1": 1, "source2": 2}
_MISSING = {"", "-", "na", "n/a", "#n/a", "null", "none", "<na>"}
_TIME_OF_DAY = re.compile(
    r"(?:(?P<date>[^:]{1,40}?)[T\s_,]{1,3})?(?P<hour>\d{1,3}):(?P<minute>[0-5]?\d)"
    r"(?::(?P<second>[0-6]?\d))?(?:[.,:](?P<fraction>\d+))?\s?(?P<half>[ap])?(?:\.?m\.?)?"
    r"\s?(?P<zone>Z|UTC|GMT|[-+]\d\d:?\d\d)?(?:,?\s(?P<rest>[^:]{3,20}\d))?",
    re.IGNORECASE,
)
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)")
_A_TIME = "a number, or a time such as 2027-01-31 14:05:00.25"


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


def is_value(text: str) -> bool:
    return is_number(text) or bool(_TIME_OF_DAY.fullmatch(text))


def parse_source(text: str) -> float:
    source = parse_number(text) if is_number(text) else _SOURCES.get(fold(text))
    if source is None or source not in (DARK, 1, 2):
        raise ValueError("1, 2 or dark")
    return float(source)


class TimeCells:
    """Reads a column of times as seconds, and learns on the way what clock they are from.

    Dates count from 1970, as if those with no time zone were in UTC.
    """

    def __init__(self) -> None:
        self.of_day = False  # times of day with no date were met
        self._zoned, self._second = False, ("", 0.0)
        self._first: dict[bool, float] = {}  # the first date, by whether its day is first
        self._day_first = {False, True}  # the readings that every date so far allows

    @property
    def epochs_s(self) -> tuple[float, ...]:
        """As `clock_offset_s` takes them."""
        if not self._first:
            return ()
        shift = (lambda time_s: time_s) if self._zoned else from_local_s
        read_as_s = next(iter(self._first.values()))
        epochs_s = (shift(self._first[order]) - read_as_s for order in sorted(self._day_first))
        return tuple(dict.fromkeys(epochs_s))

    def __call__(self, text: str) -> float:
        second, _, fraction = text.replace(",", ".").rpartition(".")
        if ":" not in second or not fraction.isdecimal():
            return self._read(text)
        if second != self._second[0]:  # thousands of rows share it
            self._second = second, self._read(text[: len(second)] + ".0")
        return self._second[1] + float(f".{fraction}")

    def _read(self, text: str) -> float:
        if ":" not in text:
            try:
                return parse_number(text)
            except ValueError:
                return self._midnight_s(text.strip())
        parts = _TIME_OF_DAY.fullmatch(text.strip())
        if parts is None:
            raise ValueError(_A_TIME)
        date, hour, minute, second, fraction, half, zone, rest = parts.groups()
        date = " ".join(filter(None, (date, rest)))
        if fraction and not second:  # a spreadsheet's 05:09.25
            hour, minute, second = 0, hour, minute
        hour = int(hour) % 12 + 12 * (half in "pP") if half else int(hour)
        time_s = 3600 * hour + 60 * int(minute) + float(f"{second or 0}.{fraction or 0}")
        if zone and date:
            self._zoned = True
            if zone[0] in "+-":
                time_s -= int(f"{zone[0]}1") * (3600 * int(zone[1:3]) + 60 * int(zone[-2:]))
        if date and not date.endswith((" day", " days")):
            return self._midnight_s(date) + time_s
        self.of_day = True
        return time_s + (DAY_S * parse_number(date.split()[0]) if date else 0)

    def _midnight_s(self, date: str) -> float:
        readings = _readings_of(date)
        self._first = self._first or readings
        orders = self._day_first & readings.keys()
        elapsed_s = {readings[order] - self._first[order] for order in orders}
        if len(elapsed_s) != 1:
            raise ValueError(
                "clear about which is the day and which the month, and the time since the rows "
                "above hangs on that; write dates as in 2027-01-31"
            )
        self._day_first = orders
        return next(iter(self._first.values())) + elapsed_s.pop()


def from_local_s(wall_s: float) -> float:
    """The Unix time at which this computer's clock shows what a clock in UTC shows at `wall_s`."""
    try:
        return datetime.fromtimestamp(wall_s, UTC).replace(tzinfo=None).timestamp()
    except (OSError, OverflowError, ValueError):  # Windows knows no zones before 1970
        return wall_s


@functools.lru_cache(64)
def _readings_of(date: str) -> dict[bool, float]:
    """Its midnight, with the month first and with the day first, as far as each is a date."""
    from dateutil import parser

    readings, either = {}, _YEAR_LAST.fullmatch(date)
    if len(re.findall(r"\d+|[^\W\d]{3,}", date)) < 3 and not re.fullmatch(r"\d{8}", date):
        raise ValueError(_A_TIME)  # the library would fill in the rest from today
    for day_first in (False, True):
        try:
            day = parser.parse(date, dayfirst=day_first and bool(either), ignoretz=True)
        except (ValueError, OverflowError):
            raise ValueError(_A_TIME) from None
        if either and int(either[1]) != (day.day if day_first else day.month):
            continue
        if day_first or not either or either[2] != ".":  # dots go with the day first
            readings[day_first] = day.replace(tzinfo=UTC).timestamp()
    if not readings:
        raise ValueError(_A_TIME)
    return readings
