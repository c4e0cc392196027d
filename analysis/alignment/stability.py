"""How noisy a signal is at each frequency, and how far averaging it helps."""

import numpy as np
from numpy.typing import ArrayLike

_LONGEST_SEGMENT = 4096
_OCTAVES = 24
_FEWEST_DIFFERENCES = 3


def noise_spectrum(samples: ArrayLike, rate_hz: float) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies, and the one-sided amplitude density of each column, by Welch's method."""
    from scipy.signal import welch

    series = np.asarray(samples, dtype=float)
    length = min(_LONGEST_SEGMENT, len(series))
    frequencies, density = welch(series, rate_hz, nperseg=length, axis=0)
    inner = slice(1, (length + 1) // 2)
    return frequencies[inner], np.sqrt(density[inner])


class AllanDeviation:
    """Of evenly spaced readings, at averaging times that double, in constant memory."""

    def __init__(self, width: int, interval_s: float) -> None:
        self._interval_s = interval_s
        self._latest = np.zeros((_OCTAVES, width))
        self._squares = np.zeros((_OCTAVES, width))
        self._counts = np.zeros(_OCTAVES, int)

    def add(self, reading: ArrayLike) -> None:
        average = np.asarray(reading, dtype=float)
        for octave in range(_OCTAVES):
            previous = self._latest[octave].copy()
            self._latest[octave] = average
            if self._counts[octave]:
                self._squares[octave] += (average - previous) ** 2
            self._counts[octave] += 1
            if self._counts[octave] % 2:
                return
            average = (average + previous) / 2

    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """Averaging times in seconds, and the deviation of each column at each."""
        differences = self._counts - 1
        known = differences >= _FEWEST_DIFFERENCES
        times_s = self._interval_s * 2.0 ** np.flatnonzero(known)
        return times_s, np.sqrt(self._squares[known] / (2 * differences[known, None]))
