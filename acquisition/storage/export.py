"""A run as CSV tables, which `analyze` and spreadsheets both read."""

import contextlib
import csv
from collections.abc import Callable, Generator, Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from ...config.errors import InputError
from ..events import Block, Event, Gap, Mark, ScanPoint, SlowReading
from ..offline.reanalysis import recorded_scenes
from .recording.reader import Recording
from .scan_points import scan_of
from .spreadsheets import SIMULATED_MARK, as_text

_RESULT_COLUMNS = (
    "scene", "start_s", "samples", "verdict", "source", "log_bayes_factor",
    "separation_um.estimate", "separation_um.low", "separation_um.high",
    "commanded.sources", "commanded.separation_um", "commanded.centroid_um", "commanded.q",
    "measured.separation_um", "measured.centroid_um", "measured.q", "lost_samples", "reason",
)  # fmt: skip


def export(
    recording: Recording,
    folder: Path,
    all_samples: bool = True,
    on_rows: Callable[[int], None] = lambda rows: None,
) -> list[Path]:
    """Into a folder that is new or empty. `on_rows` is told of each batch of all the samples."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: already exists, and is left as it is")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be made: {error.strerror}") from None
    tables = _Tables(recording, folder)
    tables.results()
    tables.scans()
    tables.marks()
    tables.slow_readings()
    for number, scene in enumerate(recorded_scenes(recording), 1):
        tables.samples(f"scene-{number:03d}", scene.pieces)
    if all_samples:
        tables.samples("samples", recording.stream(skip=(Event,)), on_rows)
    return tables.written


class _Tables:
    def __init__(self, recording: Recording, folder: Path) -> None:
        self._recording, self._signals, self._folder = recording, recording.signals, folder
        self.written: list[Path] = []
        self._suffix = "_counts" * (self._signals.unit == "counts")

    def results(self) -> None:
        rows = [
            [as_text(_at(result, column)) for column in _RESULT_COLUMNS]
            for result in self._recording.results()
        ]
        self._write("results", _RESULT_COLUMNS, rows)

    def scans(self) -> None:
        """One table per calibration fitted, since a recalibration must not mix with the last."""
        groups: list[list[ScanPoint]] = [[]]
        step = None
        for point in self._recording.events(ScanPoint):
            if step not in (None, point.key.rpartition("/")[0]):
                groups.append([])
                step = None
            step = point.key.rpartition("/")[0] if point.source else step
            groups[-1].append(point)
        for number, points in enumerate(filter(None, groups), 1):
            scan = scan_of(points, self._signals)
            rows = [
                [point.time_s, point.source or "dark", float(x_um) if point.source else "", *values]
                for point, x_um, values in zip(
                    points, scan.position_um, scan.readings.tolist(), strict=True
                )
            ]
            header = ["time_s", "source", "position_um", *self._headings(scan.channels)]
            self._write("scan" if number == 1 else f"scan-{number}", header, rows)

    def marks(self) -> None:
        rows = [
            [event.sample / self._signals.rate_hz, *_mark_cells(event)]
            for event in self._recording.events(Mark, Gap)
        ]
        self._write("marks", ["time_s", "kind", "samples", "text"], rows)

    def slow_readings(self) -> None:
        if names := self._signals.slow_channels:
            rows = (
                [reading.sample / self._signals.rate_hz, *map(reading.values.get, names)]
                for reading in self._recording.events(SlowReading)
            )
            self._write("slow", ["time_s", *names], rows)

    def samples(
        self, name: str, events: Iterable[Event], on_rows: Callable[[int], None] | None = None
    ) -> None:
        # Nine digits give back the same float32. One format per block is the quickest in Python.
        row_format = "%.12g" + ",%.9g" * len(self._signals.channels) + "\n"
        with self._opened(name, ["time_s", *self._headings(self._signals.channels)]) as file:
            for block in (event for event in events if isinstance(event, Block)):
                rows = len(block.values)
                times_s = (block.sample + np.arange(rows)) / self._signals.rate_hz
                cells = np.column_stack([times_s, block.values]).ravel().tolist()
                file.write(row_format * rows % tuple(cells))
                if on_rows:
                    on_rows(rows)

    def _headings(self, channels: Sequence[str]) -> list[str]:
        return [name + self._suffix for name in channels]

    def _write(self, name: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        with self._opened(name, header) as file:
            csv.writer(file, lineterminator="\n").writerows(rows)

    @contextlib.contextmanager
    def _opened(self, name: str, header: Sequence[str]) -> Generator[TextIO]:
        """A table gets its name only once it is whole."""
        path = self._folder / f"{name}.csv"
        draft = path.with_suffix(".part")
        try:
            with draft.open("x", encoding="utf-8", newline="") as file:
                file.write(f"{SIMULATED_MARK}\n" * self._signals.simulated)
                file.write(",".join(header) + "\n")
                yield file
            self.written.append(draft.rename(path))
        finally:
            draft.unlink(missing_ok=True)


def _mark_cells(event: Mark | Gap) -> list[Any]:
    if isinstance(event, Gap):
        return ["gap", event.lost, as_text(event.cause)]
    return [event.kind, event.samples, as_text(event.name)]


def _at(values: Any, dotted: str) -> Any:
    for key in dotted.split("."):
        values = (values or {}).get(key)
    return values
