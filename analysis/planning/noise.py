"""The noise to expect of one sample, learnt from a calibration's scan."""

import numpy as np
from numpy.typing import ArrayLike

from ...config.channels import MODE_CHANNELS, SOURCES
from ..calibration import Calibration
from ..curves import Curves
from ..scan import DARK, Scan

_POSITIONS = 41
_LEAST_RAW_ROWS = 8


class SampleNoise:
    """`origin` says in words where the figures come from."""

    def __init__(self, calibration: Calibration, channels: tuple[str, ...], rate_hz: float) -> None:
        scan, response, columns = (
            calibration.scan,
            calibration.response,
            calibration.columns(channels),
        )
        x_um = np.linspace(*calibration.range_um, _POSITIONS)
        signals = np.array([response.curves.at(source, x_um)[:, columns] for source in SOURCES])
        if dwells := _dwell_variances(scan, columns):
            self.origin = "the scatter of the scan's samples"
            source, position_um, variance = dwells
            lit = np.array(
                [_along(x_um, position_um[source == s], variance[source == s]) for s in SOURCES]
            )
            self._dark = lit.min(axis=(0, 1))
            for column, darks in enumerate(variance[source == DARK].T):
                self._dark[column] = np.fmin.reduce(darks, initial=self._dark[column])
        else:
            dwell_s = 1.0 if scan.time_s is None else np.median(np.diff(calibration.dwells.time_s))
            self.origin = f"the scatter of the scan's readings, each taken as {dwell_s:.2g} s long"
            parts = response.dwell_noise[:, columns] * max(dwell_s * rate_hz, 1)
            patterns = response.pattern(signals, 1.0, columns)
            self._dark, lit = parts[0], np.einsum("kc,ksxc->sxc", parts, patterns)
        if scan.unit == "counts":
            ports, background = (
                np.isin(channels, MODE_CHANNELS),
                response.offset[columns].clip(min=0),
            )
            self.origin = "Poisson statistics" + f", and {self.origin}" * (not ports.all())
            self._dark = np.where(ports, background, self._dark)
            lit = np.where(ports, signals.clip(min=1e-12) + background, lit)
        self._lit = Curves.through(x_um, lit, np.zeros_like(lit))  # level, so it never overshoots

    def variance(
        self, centroid_um: ArrayLike, separation_um: ArrayLike, q: ArrayLike, power: float = 1.0
    ) -> np.ndarray:
        """Per channel, at `power` times the calibration's brightness."""
        return self._dark + power * (self._lit.mixture(centroid_um, separation_um, q) - self._dark)


def _dwell_variances(
    scan: Scan, columns: list[int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Each dwell's source, position and variance of one sample, if the scan shows them."""
    if scan.variance is not None:
        source, position_um, variance = scan.source, scan.position_um, scan.variance
        if scan.samples is not None and scan.samples.ndim == 2:
            # A channel that is read slowly averages down as if its samples were that much noisier.
            variance = variance * scan.samples.max(axis=1, keepdims=True) / scan.samples.clip(min=1)
        variance = variance[:, columns]
    else:
        at_um = np.nan_to_num(scan.position_um)
        new = (np.diff(scan.source, prepend=-1) != 0) | (np.diff(at_um, prepend=0) != 0)
        starts = np.flatnonzero(new)
        rows = np.diff(starts, append=len(scan))[:, None]
        readings = scan.readings[:, columns]
        shifted = readings - np.repeat(readings[starts], rows[:, 0], axis=0)
        sums, squares = (np.add.reduceat(shifted**power, starts) for power in (1, 2))
        variance = (squares - sums**2 / rows) / np.maximum(rows - 1, 1)
        variance[rows[:, 0] < _LEAST_RAW_ROWS] = np.nan
        source, position_um = scan.source[starts], at_um[starts]
    variance = np.where(variance > 0, variance, np.nan)
    known = all(np.isfinite(variance[source == each]).any(axis=0).all() for each in SOURCES)
    return (source, position_um, variance) if known else None


def _along(x_um: np.ndarray, position_um: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Each channel's variance at `x_um`: the mean of the dwells near there."""
    nearest = np.abs(position_um[:, None] - x_um).argmin(axis=1)
    columns = []
    for values in variance.T:
        known = np.isfinite(values)
        counts = np.bincount(nearest[known], minlength=len(x_um))
        sums = np.bincount(nearest[known], values[known], len(x_um))
        columns.append(np.interp(x_um, x_um[counts > 0], sums[counts > 0] / counts[counts > 0]))
    return np.transpose(columns)
