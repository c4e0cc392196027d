"""A calibration, or a scan in progress, as series to draw. For a worker thread."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...acquisition.events import Connected, ScanPoint
from ...acquisition.storage.scan_points import scan_of
from ...analysis.calibration.fitted import Band, Calibration
from ...analysis.calibration.preview import preview_curve
from ...analysis.scan import Scan
from ...config.channels import SOURCES
from ..widgets.theme import SOURCE_ROLES
from .chart import Series

BAND_SIGMAS = 2
_CURVE_POINTS = 120
_MOST_POINTS_DRAWN = 1500


class ChannelPlot(NamedTuple):
    curves: list[Series]
    residuals: list[Series]


class _Fitted(NamedTuple):
    grid_um: np.ndarray
    band: Band
    at_points: np.ndarray


def of_calibration(calibration: Calibration, earlier: Calibration | None) -> dict[str, ChannelPlot]:
    """An earlier calibration is drawn dashed, and among the residuals as its difference."""
    plots = {name: ChannelPlot([], []) for name in calibration.channels}
    scan, grid_um = calibration.scan, np.linspace(*calibration.range_um, _CURVE_POINTS)
    for source, rows in _rows(scan):
        band = calibration.curve(source, grid_um)
        at_points = scan.readings[rows] - calibration.residuals[rows]
        _add(plots, scan, source, rows, _Fitted(grid_um, band, at_points))
        if earlier is None:
            continue
        name, role = f"source {source}, earlier", SOURCE_ROLES[source]
        for channel, then in zip(
            earlier.channels, earlier.curve(source, grid_um).values.T, strict=True
        ):
            if channel in plots:
                now = band.values[:, calibration.channels.index(channel)]
                plots[channel].curves.append(Series(name, role, grid_um, then, "dashed"))
                plots[channel].residuals.append(Series(name, role, grid_um, then - now, "dashed"))
    return plots


def of_scan(points: Sequence[ScanPoint], signals: Connected) -> dict[str, ChannelPlot]:
    scan = scan_of(points, signals)
    plots = {name: ChannelPlot([], []) for name in scan.channels}
    for source, rows in _rows(scan):
        x_um = scan.position_um[rows]
        grid_um = np.linspace(x_um.min(), x_um.max(), _CURVE_POINTS)
        fitted = None
        if curve := preview_curve(x_um, scan.readings[rows], np.append(grid_um, x_um)):
            band = Band(curve.values[:_CURVE_POINTS], curve.errors[:_CURVE_POINTS])
            fitted = _Fitted(grid_um, band, curve.values[_CURVE_POINTS:])
        _add(plots, scan, source, rows, fitted)
    return plots


def _rows(scan: Scan) -> Iterator[tuple[int, np.ndarray]]:
    for source in SOURCES:
        if len(rows := np.flatnonzero(scan.source == source)):
            yield source, rows[:: 1 + len(rows) // _MOST_POINTS_DRAWN]


def _add(
    plots: dict[str, ChannelPlot], scan: Scan, source: int, rows: np.ndarray, fitted: _Fitted | None
) -> None:
    name, role, x_um = f"source {source}", SOURCE_ROLES[source], scan.position_um[rows]
    for column, (curves, residuals) in enumerate(plots.values()):
        readings = scan.readings[rows, column]
        if fitted is not None:
            grid_um, y = fitted.grid_um, fitted.band.values[:, column]
            reach = BAND_SIGMAS * fitted.band.errors[:, column]
            curves.append(Series(f"{name}, band", role, grid_um, y - reach, "band", y + reach))
            curves.append(Series(f"{name}, curve", role, grid_um, y, "thin"))
            residuals.append(Series(f"{name}, band", role, grid_um, -reach, "band", reach))
            misses = readings - fitted.at_points[:, column]
            residuals.append(Series(f"{name}, residuals", role, x_um, misses, "points"))
        curves.append(Series(name, role, x_um, readings, "points"))
