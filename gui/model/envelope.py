"""The recent past of every channel, kept at about the resolution of a screen."""

import math
from collections.abc import Sequence

import numpy as np

_BINS = 2000


class Envelope:
    """The lowest and highest sample in each short bin. A frame costs the same at any rate."""

    def __init__(self, channels: int, rate_hz: float, span_s: float) -> None:
        self.span_s = span_s
        self.rows = 0
        self._span_rows = rate_hz * span_s
        self._bin_rows = math.ceil(self._span_rows / _BINS)
        self._first_bin = -2 * _BINS
        # Lows and highs by channel and bin. NaN is a bin with no samples.
        self._bins = np.full((2, channels, 4 * _BINS), np.nan, np.float32)

    def add(self, series: np.ndarray, held: Sequence[float] = ()) -> None:
        """`series` is sampled channels by rows; `held` has the latest of each slow channel."""
        if (excess := series.shape[1] - math.ceil(self._span_rows)) > 0:
            self.skip(excess)
            series = series[:, excess:]
        first, filled = divmod(self.rows, self._bin_rows)
        starts = np.maximum(np.arange(-filled, series.shape[1], self._bin_rows), 0)
        self.skip(series.shape[1])
        at = first - self._first_bin
        for bins, extreme in zip(self._bins, (np.fmin, np.fmax), strict=True):
            sampled = bins[: len(series), at : at + len(starts)]
            extreme(sampled, extreme.reduceat(series, starts, axis=1), out=sampled)
            bins[len(series) :, at : at + len(starts)] = np.reshape(held, (-1, 1))

    def skip(self, rows: int) -> None:
        self.rows += rows
        capacity = self._bins.shape[2]
        used = self.rows // self._bin_rows - self._first_bin
        if used >= capacity:
            kept = self._bins[..., used - capacity // 2 :].copy()
            self._bins.fill(np.nan)
            self._bins[..., : kept.shape[2]] = kept
            self._first_bin += used - capacity // 2

    def columns(self, count: int, behind_rows: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """Lows and highs, channels by `count`, of the span that ended `behind_rows` ago.

        Columns are tied to the sample index, so the picture slides without shimmering.
        """
        column_rows = self._span_rows / count
        last = math.floor((self.rows - min(behind_rows, self._span_rows / 2)) / column_rows)
        edges_rows = np.arange(last - count, last + 1) * column_rows
        edges = (edges_rows // self._bin_rows).astype(int) - self._first_bin
        lows, highs = self._bins[..., edges[0] : max(edges[-1], edges[-2] + 1)]
        starts = edges[:-1] - edges[0]
        return np.fmin.reduceat(lows, starts, axis=1), np.fmax.reduceat(highs, starts, axis=1)
