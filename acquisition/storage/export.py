"""A run as CSV tables, which `analyze` and spreadsheets both read."""

import collections
import contextlib
import csv
import io
import shutil
from collections.abc import Callable, Generator, Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from ...analysis.streaming.pieces import Piece, Samples
from ...config.channels import MODE_CHANNELS
from ...config.errors import InputError
from ...config.files import claim, name_anew, new_file, write_new
from ..events import (
    Block,
    CalibrationChanged,
    Connected,
    Event,
    Gap,
    Json,
    Mark,
    ReferenceRead,
    RunStarted,
    ScanPoint,
    SlowReading,
)
from .calibration_format import calibration_text
from .export_index import INDEX_FILE, Index
from .recording.reader import Recording
from .scan_points import scan_of
from .scenes import SceneReader
from .spreadsheets import SIMULATED_MARK, as_text

_DRAFTS = ".unfinished"
_RESULT_COLUMNS = (
    "scene", "start_s", "samples", "verdict", "source", "log_bayes_factor",
    "separation_um.estimate", "separation_um.low", "separation_um.high",
    "commanded.sources", "commanded.separation_um", "commanded.centroid_um", "commanded.q",
    "measured.separation_um", "measured.centroid_um", "measured.q", "lost_samples", "reason",
    "changes", "calibration_age_s", "references", "doubted", "file",
)  # fmt: skip


def export(
    recording: Recording,
    folder: Path,
    all_samples: bool = True,
    on_rows: Callable[[int], None] = lambda rows: None,
) -> list[Path]:
    """Into a folder that is new or empty. `on_rows` is told of each batch of all the samples."""
    drafts = folder / _DRAFTS  # so that an export that was cut short does not block the next
    if folder.is_dir() and set(folder.iterdir()) - {drafts}:
        raise InputError(f"{folder}: already exists, and is left as it is")
    claim(folder)
    shutil.rmtree(drafts, ignore_errors=True)
    claim(drafts)
    try:
        tables = _Tables(recording, drafts)
        tables.scenes()
        tables.scans()
        tables.references()
        tables.marks()
        tables.slow_readings()
        if all_samples:
            tables.samples("samples", _all_samples(recording, on_rows))
        written = sorted(folder / draft.name for draft in drafts.iterdir())
        for path in written:
            name_anew(drafts / path.name, path)
        return written
    finally:
        shutil.rmtree(drafts, ignore_errors=True)


def _all_samples(recording: Recording, on_rows: Callable[[int], None]) -> Iterable[Samples]:
    for block in recording.stream(skip=(Event,)):
        if isinstance(block, Block):
            indices = np.arange(block.sample, block.next_sample)
            yield Samples(indices / recording.signals.rate_hz, block.values)
            on_rows(len(indices))


class _Tables:
    def __init__(self, recording: Recording, folder: Path) -> None:
        self._recording, self._signals, self._folder = recording, recording.signals, folder
        self._suffix = "_counts" * (self._signals.unit == "counts")
        self._calibrations: dict[str, str] = {}  # each file's name, by its text

    def scenes(self) -> None:
        rows, index = [], Index(self._signals.clip_v)
        for number, (scene, pieces) in enumerate(self._recording.with_samples(), 1):
            result = scene.to_json()
            if scene.rows > 0:
                self.samples(name := f"scene-{number:03d}", pieces, self._signals.slow_channels)
                result["file"] = f"{name}.csv"
                used = scene.calibration
                index.add(result["file"], scene, used and self._calibration(used.event.saved))
            rows.append([as_text(_at(result, column)) for column in _RESULT_COLUMNS])
        self._write("results", _RESULT_COLUMNS, rows)
        write_new(self._folder / INDEX_FILE, index.text())

    def references(self) -> None:
        """As a scan table, whose positions are those that the stages were sent to."""
        reader, channels, rows = SceneReader(), self._signals.all_channels, []
        for event in self._recording.events(
            RunStarted, Connected, CalibrationChanged, ReferenceRead
        ):
            reader.take(event)
            if isinstance(event, ReferenceRead) and reader.calibration:
                to_stage = reader.calibration.calibration.commanded_um
                x_um = (
                    float(to_stage(event.source, event.position_um or 0.0)) if event.source else ""
                )
                time_s = event.start / self._signals.rate_hz + event.duration_s / 2
                samples = round(event.duration_s * self._signals.rate_hz)
                rows.append(
                    [time_s, event.source or "dark", x_um, *map(event.mean.get, channels), samples]
                )
        if rows:
            self._write(
                "references",
                ["time_s", "source", "position_um", *self._headings(channels), "samples"],
                rows,
            )

    def _calibration(self, saved: Json) -> str:
        known, text = self._calibrations, calibration_text(saved)
        if text not in known:
            known[text] = f"calibration-{len(known) + 1}.json" if known else "calibration.json"
            write_new(self._folder / known[text], text)
        return known[text]

    def scans(self) -> None:
        """One table per calibration fitted, since a recalibration must not mix with the last."""
        groups: list[list[ScanPoint]] = [[]]
        step, origin_s = None, self._recording.run.time_origin_s
        for point in self._recording.events(ScanPoint):
            if step not in (None, point.key.rpartition("/")[0]):
                groups.append([])
                step = None
            step = point.key.rpartition("/")[0] if point.source else step
            groups[-1].append(point)
        for number, points in enumerate(filter(None, groups), 1):
            scan = scan_of(points, self._signals)
            rows = [
                [
                    point.time_s - origin_s,
                    point.source or "dark",
                    float(x_um) if point.source else "",
                    *values,
                ]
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

    def samples(self, name: str, pieces: Iterable[Piece], slow: Sequence[str] = ()) -> None:
        """A slow reading stands in the row at which it came, and its column is otherwise empty."""
        # Nine digits give back the same float32. One format per block is the quickest in Python.
        numbers = "%.12g" + ",%.9g" * len(self._signals.channels)
        waiting = collections.deque()
        with self._opened(name, ["time_s", *self._headings(self._signals.channels), *slow]) as file:
            for piece in pieces:
                if not isinstance(piece, Samples):
                    waiting.append("".join(f",{piece.get(name, '')}" for name in slow))
                    continue
                cells = np.column_stack([piece.time_s, piece.values])
                ends = [waiting.popleft() for _ in range(min(len(waiting), len(cells)))]
                form = "".join(f"{numbers}{end}\n" for end in ends)
                form += f"{numbers}{',' * len(slow)}\n" * (len(cells) - len(ends))
                file.write(form % tuple(cells.ravel().tolist()))

    def _headings(self, channels: Sequence[str]) -> list[str]:
        return [name + self._suffix * (name in MODE_CHANNELS) for name in channels]

    def _write(self, name: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        with self._opened(name, header) as file:
            csv.writer(file, lineterminator="\n").writerows(rows)

    @contextlib.contextmanager
    def _opened(self, name: str, header: Sequence[str]) -> Generator[TextIO]:
        with new_file(self._folder / f"{name}.csv") as binary:
            file = io.TextIOWrapper(binary, encoding="utf-8", newline="")
            try:
                file.write(f"{SIMULATED_MARK}\n" * self._signals.simulated)
                file.write(",".join(header) + "\n")
                yield file
            finally:
                file.detach()


def _mark_cells(event: Mark | Gap) -> list[Any]:
    if isinstance(event, Gap):
        return ["thinned" if event.thinned else "gap", event.lost, as_text(event.cause)]
    return [event.kind, event.samples, as_text(event.name)]


def _at(values: Any, dotted: str) -> Any:
    for key in dotted.split("."):
        values = (values or {}).get(key)
    return values
