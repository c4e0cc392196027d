"""How noisy a signal is at each frequency, and how far averaging it helps."""

import numpy as np
from numpy.typing import ArrayLike

from ..moments import Moments

_MAINS_HZ = (50.0, 60.0)
_BEYOND_NOISE = 5  # standard deviations, which none of some hundred readings passes by chance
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


def _mains_waves(moments: Moments) -> tuple[np.ndarray, float]:
    """A complex wave at each mains frequency over the moments' course, and one stretch's length."""
    assert moments.course is not None
    stretch_s = 2 ** np.ceil(np.log2(moments.count / len(moments.course))) / moments.rate_hz
    times_s = stretch_s * np.arange(len(moments.course))
    return np.exp(2j * np.pi * np.outer(times_s, _MAINS_HZ)), stretch_s


def mains_pickup(moments: Moments) -> tuple[float, np.ndarray]:
    """The mains' frequency, and its amplitude on each sampled channel."""
    assert moments.course is not None
    waves, stretch_s = _mains_waves(moments)
    amplitudes = 2 * np.abs(waves.T @ (moments.course - moments.course.mean(axis=0))) / len(waves)
    found = int(np.argmax(amplitudes.sum(axis=1)))
    return _MAINS_HZ[found], amplitudes[found] / np.sinc(_MAINS_HZ[found] * stretch_s)


def course_without_mains(moments: Moments) -> np.ndarray:
    """The mains is fitted to the second half, since a move may still be ending in the first."""
    assert moments.course is not None
    waves = _mains_waves(moments)[0].view(float)
    late = moments.course[len(waves) // 2 :]
    sizes = np.linalg.lstsq(waves[len(waves) // 2 :], late - late.mean(axis=0))[0]
    return moments.course - waves @ sizes


def unsettled_share(course: np.ndarray, tolerance: float) -> float:
    """The share of a course that passes before it keeps to its final level."""
    end = course[-len(course) // 4 :]
    away = np.abs(course - end.mean()) > max(tolerance, _BEYOND_NOISE * end.std())
    return float(np.flatnonzero(away).max(initial=-1) + 1) / len(course)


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
