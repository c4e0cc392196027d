"""What every kind of table offers, whatever its file format."""

import contextlib
import itertools
import warnings
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....config.channels import CHANNELS, FUNDAMENTAL, MODE_CHANNELS
from ....config.errors import InputError
from .cells import DAY_S, TimeCells, is_number, parse_number, parse_source
from .columns import DATE, FILE, POSITION, SOURCE, TIME, ChannelMap, Column, fold

MAX_COLUMNS = 1_000
MAX_LOADED_BYTES = 1_000_000_000  # of what must be unpacked whole
CUT_OFF = "the file is cut off or damaged; the whole rows before that place are read"
CALENDAR_S = (1e9, 5e9)  # today, in seconds since 1970 or LabVIEW's 1904
_LABVIEW_EPOCH_S, _LEAST_LABVIEW_S = -2_082_844_800.0, 3e9
_NOT_SIGNALS = ("", "chunk", "comment", "x", "start", "increment")  # beside a lone channel
_HEADINGS_SHOWN, _CHARACTERS_SHOWN, _CHARACTERS_OF_CAUSE = 20, 40, 120  # in a message


class DataWarning(UserWarning):
    """Part of a file was left out, or is doubtful."""


class Chunk(NamedTuple):
    """Some rows of a table, as an array for each of its `columns`."""

    values: dict[str, NDArray]
    row_numbers: NDArray

    def stacked(self, names: Sequence[str]) -> NDArray:
        return np.array([self.values[name] for name in names]).T

    def rows(self, rows: slice | NDArray) -> "Chunk":
        return Chunk({k: values[rows] for k, values in self.values.items()}, self.row_numbers[rows])


class Table(ABC):
    row_word = "row"
    holds_time_tags = False  # then `rate_hz` may be set, to choose the bins

    def __init__(self, name: str, channel_map: ChannelMap) -> None:
        self.name, self.channel_map = name, channel_map
        self.headings: list[str] = []
        self.columns: dict[str, Column] = {}
        self.rate_hz: float | None = None  # where the file's own header gives it
        self.bin_s: float | None = None  # of a scan's counts, where its files give it
        self.epochs_s: tuple[float, ...] = ()  # see `clock_offset_s`
        # Where a header begins a segment: its first row's number and Unix time, or NaN.
        self.segments: deque[tuple[int, float]] = deque()
        self.time_cells, self._date_cells = TimeCells(), TimeCells()
        self.in_ticks = False  # the times count an instrument's clock, whose rate is not given
        self.files: list[str] = []  # the column `file` holds places in this list
        self.simulated = False
        self.warnings: list[str] = []

    @abstractmethod
    def stored_chunks(self, columns: dict[str, Column]) -> Iterator[Chunk]:
        """The rows in order, in the file's own units. No chunk is empty."""

    def chunks(self) -> Iterator[Chunk]:
        """The rows in order, each column in its base unit."""
        units = {name: column.unit for name, column in self.columns.items() if column.unit}
        last_s = None
        with read_errors_named(self.name):
            for chunk in self.stored_chunks(dict(self.columns)):
                values = chunk.values
                with np.errstate(over="ignore", invalid="ignore"):
                    values |= {name: unit.converted(values[name]) for name, unit in units.items()}
                if self.time_cells.of_day and DATE in values and np.isfinite(values[DATE]).all():
                    values[TIME] = values[TIME] + values[DATE]
                    self.epochs_s = self.epochs_s or self._date_cells.epochs_s
                elif self.time_cells.of_day and TIME in values:  # it starts again at midnight
                    steps_s = np.diff(values[TIME], prepend=last_s or values[TIME][0])
                    days = np.where(steps_s < -DAY_S / 2, np.ceil(-steps_s / DAY_S - 0.5), 0)
                    values[TIME] = values[TIME] + DAY_S * days.cumsum()
                    last_s = values[TIME][-1]
                yield chunk

    def parser_for(self, name: str) -> Callable[[str], float]:
        parsers = {TIME: self.time_cells, DATE: self._parse_date, FILE: self._parse_file}
        return parse_source if name == SOURCE else parsers.get(name, parse_number)

    def _parse_date(self, text: str) -> float:
        """NaN if it is no date: the times of day can do without."""
        with contextlib.suppress(ValueError):
            return np.nan if is_number(text) else self._date_cells(text) // DAY_S * DAY_S
        return np.nan

    def _parse_file(self, text: str) -> float:
        self.files.append(text.strip())
        return len(self.files) - 1

    def start(self) -> tuple[Chunk, Iterator[Chunk]]:
        """The first chunk, and all of them. A column with nothing in the first is left out."""
        if not self.modes and FILE not in self.columns:
            raise self.lacks("any mode", FUNDAMENTAL)
        first = next(rest := self.chunks(), None)
        if first is None:
            raise self.error("has column names, but no rows")
        absent = set(CHANNELS) - set(self.columns)
        for name, values in first.values.items():
            if name != POSITION and np.isnan(values).all():
                heading = self.columns.pop(name).heading
                if name not in (TIME, DATE):
                    self.warn(f"column '{heading}' is empty, and is left out")
        if not self.modes and FILE not in self.columns:
            raise self.error("the columns of its modes are empty")
        for name, heading in self.channel_map.headings.items():
            if name in absent:
                self.warn(f"has no column '{heading}', which the channel map gives for {name}")
        self.settle_epochs(first)
        return first, itertools.chain([first], rest)

    def settle_epochs(self, first: Chunk) -> None:
        self.epochs_s = self.epochs_s or self.time_cells.epochs_s
        if self.epochs_s or self.in_ticks:
            return
        time_s = float(np.nan_to_num(first.values[TIME][0])) if TIME in first.values else 0.0
        row_number, start_s = self.segments[0] if self.segments else (0, np.nan)
        if row_number <= first.row_numbers[0] and start_s > CALENDAR_S[0]:  # 1904 means unset
            self.epochs_s = (start_s - time_s,)
        elif CALENDAR_S[0] < time_s < CALENDAR_S[1]:
            self.epochs_s = (_LABVIEW_EPOCH_S if time_s > _LEAST_LABVIEW_S else 0.0,)

    @property
    def clock(self) -> str:
        """What its times count, where they have no dates and do not count from a start."""
        of_day = self.time_cells.of_day and not self.epochs_s
        return "ticks" if self.in_ticks else "time of day" if of_day else ""

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(name for name in CHANNELS if name in self.columns)

    @property
    def modes(self) -> tuple[str, ...]:
        return tuple(name for name in MODE_CHANNELS if name in self.columns)

    def find_columns(self, headings: Sequence[str], units: Sequence[str] = ()) -> None:
        if len(headings) > MAX_COLUMNS:
            raise self.error(f"has {len(headings):,} columns, and the limit is {MAX_COLUMNS:,}")
        self.headings = list(headings)
        self.in_ticks = {"chunk", "timestamp"} <= set(map(fold, headings))  # LabOne's
        try:
            self.columns = self.channel_map.find(headings, units)
            if not self.channels and (renamed := self._named_after_file()):
                self.columns = self.channel_map.find(renamed, units)
        except InputError as error:
            raise self.error(str(error)) from None

    def _named_after_file(self) -> list[str] | None:
        """The headings, if there is one channel, and the file's name says which it is."""
        known = {column.place for column in self.columns.values()}
        others = [
            place
            for place, heading in enumerate(self.headings)
            if place not in known and fold(heading) not in _NOT_SIGNALS and "=" not in heading
        ]
        name = self.channel_map.heading_in(Path(self.name).stem) if len(others) == 1 else None
        if name is None:
            return None
        unit = "".join(self.headings[others[0]].replace("[", "(").partition("(")[1:])
        return [name + unit if at in others else text for at, text in enumerate(self.headings)]

    def refuse_cells(self, chunk: Chunk, names: Sequence[str], wrong: NDArray, cause: str) -> None:
        """Raise for the first cell of these columns that is marked wrong."""
        if wrong.any():
            row, column = np.argwhere(wrong.reshape(len(wrong), -1))[0]
            raise self.error(cause, int(chunk.row_numbers[row]), names[int(column)])

    def refuse_staggered(self, starts_s: Mapping[str, float]) -> None:
        """Raise unless these channels or files start within a step of each other."""
        if starts_s and np.ptp(list(starts_s.values())) * (self.rate_hz or 1) > 1:
            dates = {k: np.datetime64(round(1e6 * time_s), "us") for k, time_s in starts_s.items()}
            told = ", ".join(f"{k} at {str(date).replace('T', ' ')}" for k, date in dates.items())
            raise self.error(f"its channels were not sampled together; in UTC they start: {told}")

    def place(self, row_number: int, column: str | None = None) -> str:
        where = f"{self.row_word} {row_number}"
        return f"{where}, column '{self.columns[column].heading}'" if column else where

    def error(
        self, cause: str, row_number: int | None = None, column: str | None = None
    ) -> InputError:
        where = "" if row_number is None else f", {self.place(row_number, column)}"
        return InputError(f"{self.name}{where}: {cause}")

    def lacks(self, what: str, example: str) -> InputError:
        """The error for a column that is needed and not there."""
        if not self.headings:
            return self.error("holds no column of numbers that can be read")
        if self.headings == numbered(len(self.headings)):
            return self.error(
                f"has no column for {what}, as its {len(self.headings)} columns have no headings; "
                f"give their numbers in a channel map, as in --map {example}=2"
            )
        found = ", ".join(shown(heading) for heading in self.headings[:_HEADINGS_SHOWN] if heading)
        if "\ufffd" in found:
            found += " (the file's encoding is not UTF-8; saving it as UTF-8 may help)"
        return self.error(
            f"has no column for {what}; its columns are {found}. If one of them is meant, "
            f"say so in a channel map, as in --map {example}=HEADING"
        )

    def warn(self, warning: str, first_at: str = "") -> None:
        if not any(known.startswith(warning) for known in self.warnings):
            self.warnings.append(f"{warning}, first at {first_at}" if first_at else warning)

    def issue_warnings(self) -> None:
        for warning in self.warnings:
            warnings.warn(f"{self.name}: {warning}", DataWarning, stacklevel=3)


@contextlib.contextmanager
def read_errors_named(name: object) -> Generator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror or error}") from None


@contextlib.contextmanager
def damage_named(name: object, kind: str) -> Generator[None]:
    """Around a library's reader. Given a damaged file, each of them can raise almost anything."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = shown(str(error) or type(error).__name__, _CHARACTERS_OF_CAUSE)
        raise InputError(f"{name}: is cut off, is damaged, or is not {kind} ({cause})") from None


def check_unpacked(name: object, size: float) -> None:
    if size > MAX_LOADED_BYTES:
        raise InputError(
            f"{name}: needs more than the limit of {MAX_LOADED_BYTES / 1e6:,.0f} MB to be unpacked "
            "at once; split it, or save it as CSV, TDMS, .npy or HDF5 in small chunks"
        )


def numbered(count: int) -> list[str]:
    """Headings for a table that has none."""
    return [str(number) for number in range(1, count + 1)]


def shown(text: str, most: int = _CHARACTERS_SHOWN) -> str:
    """A cell for a message: quoted, short, and with no control characters."""
    return repr(text[:most] + "..." * (len(text) > most))
