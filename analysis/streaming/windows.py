"""Cuts a stream of samples into windows, whether it comes from a rig, a recording or a table."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...config.errors import InputError
from ..calibration.ageing import Timing
from ..discrimination import Assessment, Discriminator
from ..moments import MomentAccumulator, Moments
from ..reasons import Reason
from .changes import detector_for
from .pieces import Piece, Samples
from .timeline import Timeline

_MOST_ROWS = 10**18
_ROWS_PER_SUM = 50_000  # summing costs per call, not per row


class Case(NamedTuple):
    """All that the verdict on one window rests on."""

    discriminator: Discriminator
    moments: Moments
    timing: Timing | None
    start_s: float
    changes: int
    changes_s: Sequence[float]

    def assess(self) -> Assessment:
        if self.changes:  # the average of two scenes can look like a third
            age_s = self.timing and self.timing.age_s
            return Assessment(
                "misfit", Reason("scene_changed"), self.moments.count, calibration_age_s=age_s
            )
        return self.discriminator.assess(self.moments, self.timing)

    def to_json(self, assessment: Assessment) -> dict[str, Any]:
        changes = {"changes": self.changes, "changes_s": list(self.changes_s)}
        return {"start_s": round(self.start_s, 9), **assessment.to_json(), **changes}


class Window:
    """`kept` holds its first samples, for those who need more than their moments."""

    def __init__(self, sums: MomentAccumulator, keep_rows: int = 0) -> None:
        self._sums, self._keep_rows = sums, keep_rows
        self._unsummed: list[np.ndarray] = []
        self.starts_s: dict[int, float] = {}  # of each unbroken stretch, by its first row
        self.kept: list[np.ndarray] = []
        self.missing: dict[str, int] = {}  # by channel, a table's first row with no number
        self.count = 0

    def add(self, piece: Piece) -> None:
        if not isinstance(piece, Samples):
            self._sums.add_slow(piece)
        elif len(piece.values):
            if piece.after_break or not self.count:
                self.starts_s[self.count] = float(piece.time_s[0])
            if self.count < self._keep_rows:
                self.kept.append(piece.values[: self._keep_rows - self.count])
            if piece.row_numbers is not None and (bad := ~np.isfinite(piece.values)).any():
                for column in np.flatnonzero(bad.any(axis=0)):
                    row = piece.row_numbers[bad[:, column].argmax()]
                    self.missing.setdefault(self._sums.channels[column], row)
            self._unsummed.append(piece.values)
            self.count += len(piece.values)
            if self.count - self._sums.count >= _ROWS_PER_SUM:
                self._sum()

    def time_s(self, row: int) -> float:
        first = max(first for first in self.starts_s if first <= row)
        return self.starts_s[first] + (row - first) / self._sums.rate_hz

    def spans_s(self, latest_rows: int) -> list[tuple[float, float]]:
        """When each unbroken stretch of that many samples began and ended."""
        first = max(self.count - latest_rows, 0)
        rows = [first, *(row for row in self.starts_s if row > first), self.count]
        return [
            (self.time_s(start), self.time_s(start) + (end - start) / self._sums.rate_hz)
            for start, end in itertools.pairwise(rows)
        ]

    def case(
        self,
        discriminator: Discriminator,
        timeline: Timeline | None,
        seen: Mapping[str, Any] | None = None,
    ) -> Case:
        """`seen` has the `changes` and `changes_s` that were seen live, which may be briefer
        than a long window can show."""
        self._sum()
        moments = self._sums.moments()
        rows = detector_for(discriminator).jumps(moments, list(self.starts_s)[1:])
        changes, changes_s = len(rows), [round(self.time_s(row), 6) for row in rows]
        if seen and not changes:
            changes, changes_s = seen["changes"], seen["changes_s"]
        timing = timeline and timeline.timing(self.spans_s(self.count))
        return Case(discriminator, moments, timing, self.starts_s[0], changes, changes_s)

    def _sum(self) -> None:
        if self._unsummed:
            self._sums.add(np.concatenate(self._unsummed))
            self._unsummed.clear()


@dataclass
class Windower:
    channels: Sequence[str]
    rate_hz: float
    clip_v: Mapping[str, float] | None = None
    window_s: float | None = None  # if None, each window is as long as it can be
    keep_rows: int = 0
    fewest_rows: int = 2

    def __post_init__(self) -> None:
        self._longest, self._rows = 0, math.inf
        if self.window_s is not None:
            self._rows = round(min(self.window_s * self.rate_hz, _MOST_ROWS))
        if self._rows < self.fewest_rows:
            raise InputError(
                f"a window of {self.window_s:g} s holds {self._rows} sample(s) at "
                f"{self.rate_hz:g} Hz, and a verdict needs {self.fewest_rows}"
            )
        self._least = self.fewest_rows if self.window_s is None else self._rows

    def new_window(self) -> Window:
        return Window(MomentAccumulator(self.channels, self.rate_hz, self.clip_v), self.keep_rows)

    def cut(self, pieces: Iterable[Piece], one_scene: bool = False) -> Iterator[Window]:
        """No window spans a break, unless it is all of one scene. A partial one is dropped."""
        for window in self._all(pieces, one_scene and self.window_s is None):
            self._longest = max(self._longest, window.count)
            if window.count >= self._least:
                yield window

    def shortfall(self) -> str | None:
        """Why no window has come out so far, if none has."""
        needs = "a verdict" if self.window_s is None else f"a window of {self.window_s:g} s"
        has = f"{self._longest:,} sample(s) in a row, {self._longest / self.rate_hz:g} s"
        least = f"{self._least:,}" if self._least < _MOST_ROWS else "far more"
        text = f"has only {has} at {self.rate_hz:g} Hz, and {needs} needs {least}"
        return text if self._longest < self._least else None

    def _all(self, pieces: Iterable[Piece], across_breaks: bool) -> Iterator[Window]:
        window = self.new_window()
        for piece in pieces:
            broken = isinstance(piece, Samples) and piece.after_break and not across_breaks
            if broken and window.count:
                yield window
                window = self.new_window()
            while isinstance(piece, Samples) and len(piece.values) >= self._rows - window.count:
                room = int(self._rows - window.count)
                window.add(piece.rows(0, room))
                yield window
                window, piece = self.new_window(), piece.rows(room)
            window.add(piece)
        yield window
