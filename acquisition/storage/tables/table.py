"""What every kind of table offers, whatever its file format."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from numpy.typing import NDArray

from ....config.errors import InputError
from .columns import ChannelMap, Column

MAX_COLUMNS = 1_000


class DataWarning(UserWarning):
    """Part of a file was left out, or is doubtful."""


class Chunk(NamedTuple):
    """Some rows of a table: one column of `values` for each of the table's `columns`."""

    values: NDArray
    row_numbers: NDArray


class Table(ABC):
    row_word = "row"

    def __init__(self, name: str) -> None:
        self.name = name
        self.headings: list[str] = []
        self.columns: dict[str, Column] = {}
        self.rate_hz: float | None = None  # where the file's own header gives it
        self.simulated = False
        self.warnings: list[str] = []

    @abstractmethod
    def raw_blocks(self) -> Iterator[Chunk]:
        """The rows in order, in the file's own units. No block is empty."""

    def blocks(self) -> Iterator[Chunk]:
        """The rows in order, in seconds, micrometres and volts or counts."""
        scales = [column.scale(name) for name, column in self.columns.items()]
        for block in self.raw_blocks():
            yield Chunk(block.values * scales, block.row_numbers) if set(scales) != {1} else block

    def find_columns(
        self, channel_map: ChannelMap, headings: Sequence[str], units: Sequence[str] = ()
    ) -> None:
        if len(headings) > MAX_COLUMNS:
            raise self.error(f"has {len(headings):,} columns, and the limit is {MAX_COLUMNS:,}")
        self.headings = list(headings)
        try:
            self.columns = channel_map.find(headings, units)
        except InputError as error:
            raise self.error(str(error)) from None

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
        found = ", ".join(shown(heading) for heading in self.headings[:20] if heading)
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


def numbered(count: int) -> list[str]:
    """Headings for a table that has none."""
    return [str(number) for number in range(1, count + 1)]


def shown(text: str) -> str:
    """A cell for a message: quoted, short, and with no control characters."""
    return repr(text if len(text) <= 40 else text[:40] + "...")
