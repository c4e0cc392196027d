"""A scan checked, put in order of time, and averaged to one row per visit of a position."""

from dataclasses import dataclass, replace

import numpy as np

from ...config.channels import FUNDAMENTAL, SOURCES
from ...config.errors import InputError
from ..scan import DARK, Scan

MIN_POSITIONS = 5
_SLACK = 0.005  # of the scanned range
_MAX_DWELLS = 2400
_MOST_PASSES = 8
_LONGEST_PAUSE = 30  # in usual steps from one dwell to the next
_DARK_PARTS = 5  # a long dark is kept as this many rows, whose scatter shows the noise


@dataclass(frozen=True, eq=False)
class Dwells:
    channels: tuple[str, ...]
    source: np.ndarray
    position_um: np.ndarray
    time_s: np.ndarray  # with long pauses cut short
    timed: bool  # if not, the order of the rows stands in for time, though it may not be
    mean: np.ndarray  # dwells x channels; NaN where clipped or not read
    clipped: np.ndarray  # dwells x channels
    shifts_um: tuple[float, float] = (0.0, 0.0)  # added to each source's commanded positions

    def shifted(self, shifts_um: tuple[float, float]) -> "Dwells":
        position_um = self.position_um + np.array([0.0, *shifts_um])[self.source]
        moved = replace(self, position_um=position_um, shifts_um=shifts_um)
        _check_coverage(moved)
        return moved

    @property
    def lit(self) -> np.ndarray:
        return self.source != DARK

    def range_um(self, columns: list[int]) -> tuple[float, float]:
        """Where both sources have good readings in all these channels."""
        good = np.isfinite(self.mean[:, columns]).all(axis=1)
        spans = [self.position_um[good & (self.source == source)] for source in SOURCES]
        if min(map(len, spans)) == 0:
            return 0.0, 0.0
        # A slight shift takes nothing off the range that the user scanned.
        slack = np.clip(self.shifts_um, *_SLACK * np.ptp(spans[0]) * np.array([-1, 1]))
        lows, highs = (np.array([end(x) for x in spans]) for end in (np.min, np.max))
        return float(max(lows - slack.clip(min=0))), float(min(highs - slack.clip(max=0)))


def gather_dwells(scan: Scan) -> Dwells:
    _check(scan)
    timed = scan.time_s is not None and bool(np.ptp(scan.time_s) > 0)
    time_s = scan.time_s if timed and scan.time_s is not None else np.arange(len(scan), dtype=float)
    order = np.argsort(time_s, kind="stable")
    source, readings = scan.source[order], scan.readings[order]
    position = np.where(source == DARK, 0.0, scan.position_um[order])
    clipped = _piled_up(readings, position, source) & (scan.unit == "V")
    if scan.clipped is not None:
        clipped |= scan.clipped[order]

    labels = _visits(source, position, timed)
    order_by_label = np.argsort(labels, kind="stable")
    starts = np.flatnonzero(np.diff(labels[order_by_label], prepend=-1))

    def total(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values[order_by_label], starts, dtype=float)

    counts, read = total(np.ones(len(source))), np.isfinite(readings)
    with np.errstate(invalid="ignore"):
        mean = total(np.where(read, readings, 0.0)) / total(read)
    any_clipped = total(clipped) > 0
    dwells = Dwells(
        channels=scan.channels,
        source=source[order_by_label][starts],
        position_um=total(position) / counts,
        time_s=_without_pauses(total(time_s[order]) / counts) if timed else np.arange(len(starts)),
        timed=timed,
        mean=np.where(any_clipped, np.nan, mean),
        clipped=any_clipped,
    )
    _check_coverage(dwells)
    return dwells


def _without_pauses(time_s: np.ndarray) -> np.ndarray:
    """A scan resumed a day later should not spend its knots in time on the night between."""
    steps = np.diff(time_s)
    longest = _LONGEST_PAUSE * np.quantile(np.abs(steps), 0.75)
    return np.append(0.0, np.cumsum(np.minimum(steps, longest) if longest else steps))


def _visits(source: np.ndarray, position: np.ndarray, timed: bool) -> np.ndarray:
    """A label for each row, shared by the rows to be averaged and rising with time."""
    new = (np.diff(source, prepend=-1) != 0) | (np.diff(position, prepend=np.nan) != 0)
    if not timed and len(source) <= min(_MOST_PASSES * new.sum(), _MAX_DWELLS):
        # Short runs may be the passes of a sorted table, and averaging would hide their drift.
        return np.arange(len(source))
    if new.sum() > _MAX_DWELLS:
        # A sweep in motion, or jittering measured positions: narrow bins stand for the dwells.
        position = np.round(position * (_MAX_DWELLS / 4 / max(np.ptp(position), 1e-9)))
        for stretches in (16, 4, 1):
            stretch = np.arange(len(source)) * stretches // len(source)
            key = (stretch * 3 + source) * _MAX_DWELLS + (position - position.min())
            _, first, labels = np.unique(key, return_index=True, return_inverse=True)
            if len(first) <= _MAX_DWELLS or stretches == 1:
                return np.argsort(np.argsort(first))[labels]
    starts = np.flatnonzero(new)
    run = np.cumsum(new) - 1
    part = (np.arange(len(source)) - starts[run]) * _DARK_PARTS // np.bincount(run)[run]
    return run * _DARK_PARTS + part * (source == DARK)


def _piled_up(readings: np.ndarray, position: np.ndarray, source: np.ndarray) -> np.ndarray:
    """Readings at a rail: a curve that changes with position, yet repeats its extreme exactly."""
    clipped = np.zeros(readings.shape, bool)
    for column, values in enumerate(np.nan_to_num(np.abs(readings)).T):
        top = values.max()
        for rows in (source == each for each in SOURCES):
            at_top = rows & (values >= top * (1 - 1e-7))
            many = at_top.sum() >= 0.01 * rows.sum() and len(np.unique(position[at_top])) >= 3
            if top and many and np.quantile(values[rows & (values > 0)], 0.05) < 0.9 * top:
                clipped[:, column] |= at_top
    return clipped


def _check(scan: Scan) -> None:
    if FUNDAMENTAL not in scan.channels:
        raise InputError("the scan has no HG00 channel")
    if len(set(scan.channels)) < len(scan.channels):
        raise InputError("the scan names a channel twice")
    problems = {
        "a source other than 1, 2 or dark": ~np.isin(scan.source, (DARK, *SOURCES)),
        "no position": (scan.source != DARK) & ~np.isfinite(scan.position_um),
        "an infinite or absurdly large reading": (np.abs(scan.readings) > 1e15).any(axis=1),
    }
    if scan.time_s is not None:
        problems["no time"] = ~np.isfinite(scan.time_s)
    for problem, rows in problems.items():
        if rows.any():
            raise InputError(f"reading {rows.argmax() + 1} of the scan has {problem}")
    for source in SOURCES:
        if source not in scan.source:
            raise InputError(f"the scan has no readings of source {source}; scan both sources")


def _check_coverage(dwells: Dwells) -> None:
    for source in SOURCES:
        rows = dwells.source == source
        found = len(np.unique(dwells.position_um[rows]))
        if found < MIN_POSITIONS:
            raise InputError(
                f"source {source} was scanned at {found} position{'s' * (found != 1)}; "
                f"a calibration needs at least {MIN_POSITIONS}"
            )
        good = rows & np.isfinite(dwells.mean[:, dwells.channels.index(FUNDAMENTAL)])
        if len(np.unique(dwells.position_um[good])) < MIN_POSITIONS:
            raise InputError(f"HG00 is clipped or missing over most of source {source}'s scan")
    low, high = dwells.range_um([])
    if low >= high:
        raise InputError("the two sources were scanned over ranges that do not overlap")
