"""What every kind of table offers, whatever its file format."""

import contextlib
import itertools
import warnings
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....config.channels import CHANNELS, FUNDAMENTAL, MODE_CHANNELS
from ....config.errors import InputError
from .columns import POSITION, TIME, ChannelMap, Column

MAX_COLUMNS = 1_000
_HEADINGS_SHOWN, _CHARACTERS_SHOWN = 20, 40  # in a message


class DataWarning(UserWarning):
    """Part of a file was left out, or is doubtful."""


class Chunk(NamedTuple):
    """Some rows of a table, as an array for each of its `columns`."""

    values: dict[str, NDArray]
    row_numbers: NDArray

    def stacked(self, names: Sequence[str]) -> NDArray:
        return np.array([self.values[name] for name in names]).T


class Table(ABC):
    row_word = "row"

    def __init__(self, name: str, channel_map: ChannelMap) -> None:
        self.name, self.channel_map = name, channel_map
        self.headings: list[str] = []
        self.columns: dict[str, Column] = {}
        self.rate_hz: float | None = None  # where the file's own header gives it
        self.epochs_s: tuple[float, ...] = ()  # see `clock_offset_s`
        self.simulated = False
        self.warnings: list[str] = []

    @abstractmethod
    def stored_chunks(self, columns: dict[str, Column]) -> Iterator[Chunk]:
        """The rows in order, in the file's own units. No chunk is empty."""

    def chunks(self) -> Iterator[Chunk]:
        """The rows in order, in seconds, micrometres and volts or counts."""
        scales = {name: column.scale(name) for name, column in self.columns.items()}
        with read_errors_named(self.name):
            for chunk in self.stored_chunks(dict(self.columns)):
                chunk.values.update({k: chunk.values[k] * s for k, s in scales.items() if s != 1})
                yield chunk

    def start(self) -> tuple[Chunk, Iterator[Chunk]]:
        """The first chunk, and all of them. A column with nothing in the first is left out."""
        if not self.modes:
            raise self.lacks("any mode", FUNDAMENTAL)
        first = next(rest := self.chunks(), None)
        if first is None:
            raise self.error("has column names, but no rows")
        absent = set(CHANNELS) - set(self.columns)
        for name, values in first.values.items():
            if name != POSITION and np.isnan(values).all():
                heading = self.columns.pop(name).heading
                if name != TIME:
                    self.warn(f"column '{heading}' is empty, and is left out")
        for name, heading in self.channel_map.headings.items():
            if name in absent:
                self.warn(f"has no column '{heading}', which the channel map gives for {name}")
        return first, itertools.chain([first], rest)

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
        try:
            self.columns = self.channel_map.find(headings, units)
        except InputError as error:
            raise self.error(str(error)) from None

    def refuse_cells(self, chunk: Chunk, names: Sequence[str], wrong: NDArray, cause: str) -> None:
        """Raise for the first cell of these columns that is marked wrong."""
        if wrong.any():
            row, column = np.argwhere(wrong.reshape(len(wrong), -1))[0]
            raise self.error(cause, int(chunk.row_numbers[row]), names[column])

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
        if self.headings == numbered(len(self.headings)):
            return self.error(
                f"has no column for {what}, as its {len(self.headings)} columns have no headings; "
                f"give their numbers in a channel map, as in --map {example}=2"
            )
        found = ", ".join(shown(heading) for heading in self.headings[:_HEADINGS_SHOWN] if heading)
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


def numbered(count: int) -> list[str]:
    """Headings for a table that has none."""
    return [str(number) for number in range(1, count + 1)]


def shown(text: str) -> str:
    """A cell for a message: quoted, short, and with no control characters."""
    return repr(text[:_CHARACTERS_SHOWN] + "..." * (len(text) > _CHARACTERS_SHOWN))
