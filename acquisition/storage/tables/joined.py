"""Tables side by side, as when an oscilloscope saves a file for each channel."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from .columns import TIME, Column
from .table import Chunk, Table


class JoinedTable(Table):
    """Their rows must be the same moments. Rows are numbered as in the first."""

    def __init__(self, name: str, parts: Sequence[Table]) -> None:
        first = parts[0]
        super().__init__(name, first.channel_map)
        self._parts, self.row_word = parts, first.row_word
        self._owners: dict[str, Table] = {}
        for part in parts:
            for key, column in part.columns.items():
                owner = self._owners.setdefault(key, part)
                if owner is not part and key in part.channels:
                    raise self.error(
                        f"{_short(owner)} and {_short(part)} both hold {key}; to analyse several "
                        "acquisitions, name their files, as in FOLDER/*.csv"
                    )
                self.columns.setdefault(key, column)
            self.headings += part.headings
        self.segments, self.in_ticks = first.segments, first.in_ticks
        self.simulated = any(part.simulated for part in parts)

    def chunks(self) -> Iterator[Chunk]:
        for key, owner in self._owners.items():
            if key in self.columns:
                owner.columns[key] = self.columns[key]  # with any unit that the user gave
            else:
                del owner.columns[key]
        return self.stored_chunks(self.columns)

    def stored_chunks(self, columns: dict[str, Column]) -> Iterator[Chunk]:
        parts, streams = self._parts, [part.chunks() for part in self._parts]
        waiting = [next(stream, None) for stream in streams]
        if all(waiting):
            self._compare_headers([chunk for chunk in waiting if chunk])
        while len(chunks := [chunk for chunk in waiting if chunk]) == len(parts):
            rows = min(len(chunk.row_numbers) for chunk in chunks)
            heads = [chunk.rows(slice(rows)) for chunk in chunks]
            self._compare_times(heads)
            values = {key: heads[parts.index(self._owners[key])].values[key] for key in columns}
            yield Chunk(values, heads[0].row_numbers)
            waiting = [
                chunk.rows(slice(rows, None)) if len(chunk.row_numbers) > rows else next(rest, None)
                for chunk, rest in zip(chunks, streams, strict=True)
            ]
        for part in parts:
            self.warnings += [f"{_short(part)}: {warning}" for warning in part.warnings]
        if any(waiting):
            short = parts[waiting.index(None)]
            if TIME not in self.columns and not short.warnings:
                raise self.error(f"{_short(short)} has fewer rows than the others, and no times")
            self.warn(f"{_short(short)} ends early; the rows that all files share are read")

    def _compare_headers(self, firsts: list[Chunk]) -> None:
        parts = self._parts
        for part, first in zip(parts, firsts, strict=True):
            part.settle_epochs(first)
            if part.rate_hz != parts[0].rate_hz:
                raise self.error(f"{_short(parts[0])} and {_short(part)} state different rates")
        self.rate_hz, self.epochs_s = parts[0].rate_hz, parts[0].epochs_s
        self.time_cells = self._owners.get(TIME, self).time_cells
        self.refuse_staggered({_short(part): part.epochs_s[0] for part in parts if part.epochs_s})

    def _compare_times(self, heads: list[Chunk]) -> None:
        timed = [pair for pair in zip(self._parts, heads, strict=True) if TIME in pair[1].values]
        for part, head in timed[1:]:
            time_s, own_s = timed[0][1].values[TIME], head.values[TIME]
            step_s = np.median(np.diff(time_s)) if len(time_s) > 1 else np.inf
            if (apart := np.abs(own_s - time_s) > abs(step_s) / 2).any():
                row = apart.argmax()
                raise part.error(
                    f"its time is {own_s[row]:.15g} where {_short(timed[0][0])} has "
                    f"{time_s[row]:.15g}, so the files were not sampled together",
                    head.row_numbers[row],
                )


def _short(part: Table) -> str:
    return Path(part.name).name
