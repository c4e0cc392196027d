"""A first look at a scan: dark levels, each row's brightness, and each beam's width."""

from dataclasses import dataclass

import numpy as np

from ...config.channels import FUNDAMENTAL, SOURCES, TOTAL_POWER_CHANNELS
from ...config.errors import InputError
from .dwells import Dwells

NOMINAL_WIDTH_UM = 320.0
_PLAUSIBLE_WIDTH_UM = (2.0, 20_000.0)
_DIMMEST_SOURCE = 1e-3  # of the other
_STEADY_POWER = 0.2  # the typical deviation of a channel that follows the total power
_DROPOUT = 0.05  # of its usual value
_BRIGHT = 0.2  # of HG00's peak, for a point to count in the width
_STRAY = 8.0  # times the median scatter
_WORST_SCATTER = 0.15  # of the log of HG00 about a Gaussian
_DIP, _LEAST_BEND = 0.1, -0.004  # the rise of that log from the scan's middle to its ends


@dataclass(frozen=True, eq=False)
class Beams:
    dark: np.ndarray  # per channel; zero where there are no darks
    has_dark: np.ndarray  # per channel
    brightness: np.ndarray  # per dwell, 1 on average and 0 for darks
    source_brightness: tuple[float, float]
    widths_um: tuple[float, float]  # w in HG00 = exp(-(x - centre)² / w²)
    centres_um: tuple[float, float]
    widths_measured: bool  # False if the scan is too narrow, and the nominal width stands in

    @property
    def width_um(self) -> float:
        return sum(self.widths_um) / 2


def measure_beams(dwells: Dwells) -> Beams:
    darks = dwells.mean[~dwells.lit]
    read = np.isfinite(darks)
    dark = np.where(read, darks, 0.0).sum(axis=0) / np.maximum(read.sum(axis=0), 1)
    signal = dwells.mean - dark
    total = _total_power(dwells, signal)
    fundamental = signal[:, dwells.channels.index(FUNDAMENTAL)] / (1.0 if total is None else total)

    peaks, centres, widths = zip(
        *(
            _gaussian(source, dwells.position_um[rows], fundamental[rows])
            for source in SOURCES
            for rows in [(dwells.source == source) & np.isfinite(fundamental)]
        ),
        strict=True,
    )
    if total is None:
        total = np.array([0.0, *peaks])[dwells.source]
    if min(peaks) < _DIMMEST_SOURCE * max(peaks):
        raise InputError(f"HG00 shows no light from source {np.argmin(peaks) + 1} in the scan")
    first, second = (float(total[dwells.source == source].mean()) for source in SOURCES)
    unit = (first + second) / 2
    return Beams(
        dark=dark,
        has_dark=read.sum(axis=0) > 0,
        brightness=np.where(dwells.lit, total / unit, 0.0),
        source_brightness=(first / unit, second / unit),
        widths_um=(widths[0] or NOMINAL_WIDTH_UM, widths[1] or NOMINAL_WIDTH_UM),
        centres_um=(centres[0], centres[1]),
        widths_measured=all(widths),
    )


def _total_power(dwells: Dwells, signal: np.ndarray) -> np.ndarray | None:
    """Each row's power, if some channel follows it; gaps take their source's usual value."""
    for name in TOTAL_POWER_CHANNELS:
        if name not in dwells.channels:
            continue
        total = np.where(dwells.lit, signal[:, dwells.channels.index(name)], 1.0)
        for source in SOURCES:
            rows = dwells.source == source
            read = total[rows & np.isfinite(total)]
            usual = np.median(read) if 2 * len(read) > rows.sum() else 0.0
            if not usual > 0 or np.median(np.abs(read - usual)) > _STEADY_POWER * usual:
                break
            total[rows & ~(total > _DROPOUT * usual)] = usual
        else:
            return total
    return None


def _gaussian(source: int, x: np.ndarray, values: np.ndarray) -> tuple[float, float, float]:
    """Peak, centre and width of the best Gaussian. The width is 0 if the fall is too slight."""
    bright = values > _BRIGHT * np.quantile(values, 0.9)
    if len(np.unique(x[bright])) < 3 or values[bright].min() <= 0:
        raise InputError(f"HG00 shows no light from source {source} in the scan")
    x, values = x[bright], values[bright]
    fit = np.polynomial.Polynomial.fit(x, np.log(values), 2, w=values)
    scatter = np.abs(np.log(values) - fit(x))
    keep = scatter <= _STRAY * np.median(scatter) + 1e-9
    fit = np.polynomial.Polynomial.fit(x, np.log(values), 2, w=values * (keep + 1e-6))
    if np.median(scatter) > _WORST_SCATTER:
        raise InputError(
            f"HG00 does not follow a beam's profile in source {source}'s scan; "
            "check that the source was on, and which column is HG00"
        )
    _, slope, bend = fit.coef  # in a coordinate that runs from -1 to 1
    middle, half = (x.max() + x.min()) / 2, np.ptp(x) / 2
    if bend > _DIP:
        raise InputError(f"HG00 has a dip, not a peak, in source {source}'s scan; is it swapped?")
    if bend > _LEAST_BEND:
        return float(np.median(values)), float(middle), 0.0
    width = float(half / np.sqrt(-bend))
    if not _PLAUSIBLE_WIDTH_UM[0] < width < _PLAUSIBLE_WIDTH_UM[1]:
        raise InputError(
            f"source {source} would be {width:.3g} um wide; are the positions in micrometres?"
        )
    centre = middle - half * slope / (2 * bend)
    return float(np.exp(fit(centre))), float(centre), width
