"""Each channel's curves and residuals, for a calibration or for a scan in progress."""

from typing import NamedTuple

import numpy as np

from ...analysis.calibration.fitted import Band, Calibration
from ...analysis.calibration.preview import preview_curve
from ...analysis.scan import Scan
from ...config.channels import FUNDAMENTAL, TOTAL_POWER_CHANNELS
from .series import SOURCE_ROLES, Series

POSITION = "beam position (µm)"
_BAND_SIGMAS = 2
_CURVE_POINTS = 120
_MOST_POINTS_DRAWN = 1500


class ChannelSeries(NamedTuple):
    curves: list[Series]
    residuals: list[Series]


Channels = dict[str, ChannelSeries]


def of_calibration(calibration: Calibration, earlier: Calibration | None = None) -> Channels:
    """An earlier calibration is drawn dashed, and among the residuals as its difference."""
    channels = {name: ChannelSeries([], []) for name in calibration.channels}
    dwells, grid_um = calibration.dwells, np.linspace(*calibration.range_um, _CURVE_POINTS)
    for source, role in SOURCE_ROLES.items():
        rows = dwells.source == source
        x_um, readings = dwells.position_um[rows], dwells.mean[rows]
        band, residuals = calibration.curve(source, grid_um), _residuals(calibration, source)
        _add_fit(channels, source, grid_um, band, x_um, residuals)
        _add_readings(channels, source, x_um, readings)
        if earlier is None:
            continue
        name, values = f"earlier, source {source}", earlier.curve(source, grid_um).values
        for channel, then in zip(earlier.channels, values.T, strict=True):
            if channel in channels:
                change = then - band.values[:, calibration.channels.index(channel)]
                channels[channel].curves.append(Series(name, role, grid_um, then, "dashed"))
                channels[channel].residuals.append(Series(name, role, grid_um, change, "dashed"))
    return channels


def of_scan(scan: Scan) -> Channels:
    channels = {name: ChannelSeries([], []) for name in scan.channels}
    for source in SOURCE_ROLES.keys() & scan.source.tolist():
        rows = np.flatnonzero(scan.source == source)
        rows = rows[:: 1 + len(rows) // _MOST_POINTS_DRAWN]
        x_um, readings = scan.position_um[rows], scan.readings[rows]
        grid_um = np.linspace(x_um.min(), x_um.max(), _CURVE_POINTS)
        if curve := preview_curve(x_um, readings, np.append(grid_um, x_um)):
            band = Band(curve.values[:_CURVE_POINTS], curve.errors[:_CURVE_POINTS])
            _add_fit(channels, source, grid_um, band, x_um, readings - curve.values[_CURVE_POINTS:])
        _add_readings(channels, source, x_um, readings)
    return channels


def _residuals(calibration: Calibration, source: int) -> np.ndarray:
    """Less each dwell's own brightness, which the verdict allows for and which would hide the rest.

    A channel's is taken from the other bright channels, so that none is compared with itself.
    """
    dwells, rows = calibration.dwells, calibration.dwells.source == source
    light = dwells.mean[rows] - calibration.offsets
    fit = calibration.curve(source, dwells.position_um[rows]).values - calibration.offsets
    bright = np.isin(calibration.channels, (FUNDAMENTAL, *TOTAL_POWER_CHANNELS))
    others = bright[:, None] & ~np.eye(len(bright), dtype=bool)
    excess = np.ma.masked_invalid(np.ma.divide(light, fit) - 1)
    witnesses = ~np.ma.getmaskarray(excess) @ others.astype(float)
    return light - fit * (1 + excess.filled(0) @ others / np.maximum(witnesses, 1))


def _add_fit(
    channels: Channels,
    source: int,
    grid_um: np.ndarray,
    band: Band,
    x_um: np.ndarray,
    residuals: np.ndarray,
) -> None:
    name, role = f"source {source}", SOURCE_ROLES[source]
    for column, (curves, misses) in enumerate(channels.values()):
        y, reach = band.values[:, column], _BAND_SIGMAS * band.errors[:, column]
        curves.append(Series(f"{name}, band", role, grid_um, y - reach, "band", y + reach))
        curves.append(Series(f"{name}, curve", role, grid_um, y, "thin"))
        misses.append(Series(f"{name}, fit", role, grid_um[[0, -1]], [0, 0], "hair"))
        misses.append(Series(f"{name}, residuals", role, x_um, residuals[:, column], "points"))


def _add_readings(channels: Channels, source: int, x_um: np.ndarray, readings: np.ndarray) -> None:
    for (curves, _), values in zip(channels.values(), readings.T, strict=True):
        curves.append(Series(f"source {source}", SOURCE_ROLES[source], x_um, values, "points"))
