"""All that inference needs of a window of samples, gathered in constant memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..config.errors import InputError

_ABSURD = 1e30  # beyond this, a reading's square may overflow
_MAX_BATCHES = 512
_MAX_FREQUENCIES = 24
_MISSING_TAIL = 14.0  # samples due beyond an extreme: by chance none comes once in a million
_LINE_OVER_MEDIAN = 14.0  # noise alone passes this once in 16,000 frequencies


@dataclass(frozen=True, eq=False)
class Moments:
    """A window's statistics. Channels that are read slowly come after the sampled ones."""

    channels: tuple[str, ...]
    count: int
    rate_hz: float
    mean: np.ndarray
    sample_covariance: np.ndarray
    covariance: np.ndarray  # of the mean, allowing for correlation in time
    clipped: tuple[str, ...] = ()
    degrees_of_freedom: float = np.inf  # behind `covariance`
    slow_counts: Mapping[str, int] = field(default_factory=dict)
    course: np.ndarray | None = None  # means of successive stretches x sampled channels

    @classmethod
    def from_samples(
        cls,
        channels: Sequence[str],
        samples: ArrayLike,
        rate_hz: float,
        clip_v: Mapping[str, float] | None = None,
    ) -> "Moments":
        accumulator = MomentAccumulator(channels, rate_hz, clip_v)
        accumulator.add(samples)
        return accumulator.moments()

    @classmethod
    def from_mean(
        cls,
        channels: Sequence[str],
        mean: ArrayLike,
        covariance: ArrayLike,
        count: int = 1000,
        rate_hz: float = 10_000.0,
    ) -> Self:
        """From a mean of independent samples and its exact covariance: a matrix, or a diagonal."""
        matrix = np.asarray(covariance, dtype=float)
        matrix = np.diag(matrix) if matrix.ndim == 1 else matrix
        return cls(tuple(channels), count, rate_hz, np.asarray(mean, float), matrix * count, matrix)

    @property
    def means(self) -> dict[str, float]:
        return dict(zip(self.channels, self.mean.tolist(), strict=True))

    @property
    def variance(self) -> np.ndarray:
        """Of one sample. Zero where there are fewer than two."""
        return np.diag(self.sample_covariance)

    @property
    def duration_s(self) -> float:
        return self.count / self.rate_hz

    @property
    def not_finite(self) -> tuple[str, ...]:
        """The channels in which a sample was NaN, infinite or absurdly large."""
        good = np.abs(self.mean) + self.variance < _ABSURD
        return tuple(name for name, ok in zip(self.channels, good, strict=True) if not ok)

    @property
    def finite(self) -> bool:
        return not self.not_finite

    def columns(self, channels: Sequence[str]) -> list[int]:
        return [self.channels.index(name) for name in channels]


class _Scatter:
    """Count, mean and summed squared deviations, pooled by Chan's stable rule."""

    def __init__(self, width: int) -> None:
        self.count = 0
        self.mean = np.zeros(width)
        self.squares = np.zeros((width, width))

    def pool(self, count: int, mean: np.ndarray, squares: np.ndarray | float) -> None:
        step, share = mean - self.mean, count / (self.count + count)
        self.squares = self.squares + squares + np.outer(step, step * (self.count * share))
        self.mean = self.mean + step * share
        self.count += count

    @property
    def covariance(self) -> np.ndarray:
        return self.squares / max(self.count - 1, 1)


class MomentAccumulator:
    """Gathers blocks of samples, and slow readings of further channels, into `Moments`.

    `clip_v` gives the absolute level at which a channel counts as clipped. Whether or not it is
    known, samples that pile up at their extreme value count as clipped too.
    """

    def __init__(
        self, channels: Sequence[str], rate_hz: float, clip_v: Mapping[str, float] | None = None
    ) -> None:
        self.channels = tuple(channels)
        self.rate_hz = rate_hz
        width = len(self.channels)
        self._clip_v = np.array([(clip_v or {}).get(name, np.inf) for name in self.channels])
        self._scatter = _Scatter(width)
        self._slow: dict[str, _Scatter] = {}
        # The highest sample and the negated lowest, and how many samples equal each.
        self._extremes = np.full((2, width), -np.inf)
        self._at_extremes = np.zeros((2, width), int)
        self._step = np.full(width, np.inf)  # the converter's, where samples tie
        self._finely_read = np.zeros(width, bool)  # noise spans many of the converter's steps
        # Sums over successive batches of samples; the batches double in size as they fill.
        self._batch_size = 1
        self._batch_sums = np.zeros((_MAX_BATCHES, width))
        self._batch_counts = np.zeros(_MAX_BATCHES, int)

    @property
    def count(self) -> int:
        return self._scatter.count

    @np.errstate(invalid="ignore", over="ignore")
    def add(self, block: ArrayLike) -> None:
        rows = np.asarray(block)
        if rows.ndim != 2 or rows.shape[1] != len(self.channels):
            raise InputError(
                f"samples of shape {rows.shape} are not rows of {len(self.channels)} channels"
            )
        if not len(rows):
            return
        series = np.array(rows.T, dtype=float, order="C")
        high, low = series.max(axis=1), series.min(axis=1)
        ties = [(series == level[:, None]).sum(axis=1) for level in (high, low)]
        self._pool_extremes(np.array([high, -low]), np.array(ties))
        if max(map(max, ties)) > 1:
            steps = np.abs(np.diff(series[:, :_MAX_BATCHES]))
            least = steps.min(axis=1, where=steps > 0, initial=np.inf, keepdims=True)
            self._step = np.minimum(self._step, least[:, 0])
            self._finely_read |= (steps > 3.5 * least).sum(axis=1) > 0.4 * (steps > 0).sum(axis=1)

        self._make_room(len(rows))
        first, filled = divmod(self.count, self._batch_size)
        starts = np.maximum(np.arange(-filled, len(rows), self._batch_size), 0)
        batches = slice(first, first + len(starts))
        self._batch_sums[batches] += np.add.reduceat(series, starts, axis=1).T
        self._batch_counts[batches] += np.diff(starts, append=len(rows))

        mean = series.mean(axis=1)
        series -= mean[:, None]
        self._scatter.pool(len(rows), mean, series @ series.T)

    @np.errstate(invalid="ignore", over="ignore")
    def add_slow(self, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            if name not in self.channels:
                self._slow.setdefault(name, _Scatter(1)).pool(1, np.array([value], float), 0.0)

    @np.errstate(invalid="ignore", over="ignore")
    def extend(self, later: "MomentAccumulator") -> None:
        """Take in all that another accumulator holds, as if it had followed."""
        for name, slow in later._slow.items():
            self._slow.setdefault(name, _Scatter(1)).pool(slow.count, slow.mean, slow.squares)
        if not later.count:
            return
        self._pool_extremes(later._extremes, later._at_extremes)
        self._finely_read |= later._finely_read
        self._step = np.minimum(self._step, later._step)
        self._make_room(later.count)
        sums, counts = later._batches()
        targets = (self.count + np.cumsum(counts) - (counts + 1) // 2) // self._batch_size
        starts = np.flatnonzero(np.diff(targets, prepend=-1))
        self._batch_sums[targets[starts]] += np.add.reduceat(sums, starts)
        self._batch_counts[targets[starts]] += np.add.reduceat(counts, starts)
        self._scatter.pool(later.count, later._scatter.mean, later._scatter.squares)

    @np.errstate(invalid="ignore", over="ignore", divide="ignore")
    def moments(self) -> Moments:
        sampled = len(self.channels)
        slow = dict(sorted(self._slow.items()))
        mean = np.concatenate([self._scatter.mean, *(each.mean for each in slow.values())])
        of_sample, of_mean = np.zeros((2, len(mean), len(mean)))
        of_sample[:sampled, :sampled] = self._scatter.covariance
        sums, counts = self._batches()
        of_mean[:sampled, :sampled], freedom = _covariance_of_mean(
            sums - np.outer(counts, self._scatter.mean), self.count
        )
        for column, each in enumerate(slow.values(), sampled):
            of_sample[column, column] = each.covariance[0, 0]
            of_mean[column, column] = each.covariance[0, 0] / each.count
        return Moments(
            channels=(*self.channels, *slow),
            count=self.count,
            rate_hz=self.rate_hz,
            mean=mean,
            sample_covariance=of_sample,
            covariance=of_mean,
            clipped=self._clipped(),
            degrees_of_freedom=freedom,
            slow_counts={name: each.count for name, each in slow.items()},
            course=sums / counts[:, None],
        )

    def _batches(self) -> tuple[np.ndarray, np.ndarray]:
        used = self._batch_counts > 0
        return self._batch_sums[used], self._batch_counts[used]

    def _make_room(self, rows: int) -> None:
        while self.count + rows > self._batch_size * _MAX_BATCHES:
            self._batch_size *= 2
            for array in (self._batch_sums, self._batch_counts):
                array[: _MAX_BATCHES // 2] = array[::2] + array[1::2]
                array[_MAX_BATCHES // 2 :] = 0

    def _pool_extremes(self, extremes: np.ndarray, ties: np.ndarray) -> None:
        pooled = np.maximum(self._extremes, extremes)
        kept = self._at_extremes * (self._extremes == pooled)
        self._at_extremes = kept + ties * (extremes == pooled)
        self._extremes = pooled

    def _clipped(self) -> tuple[str, ...]:
        clipped = (self._extremes >= self._clip_v).any(axis=0)
        # Noise leaves a sample or two at its extreme. A rail collects many and cuts one tail
        # short; so does a converter with steps as large as the noise, which is not clipping.
        reach = self._extremes - np.outer([1, -1], self._scatter.mean)
        piled = self._at_extremes >= max(8, 0.01 * self.count)
        cut = (reach < 0.8 * reach[::-1]) & self._finely_read
        if (piled & cut).any():
            from scipy.special import ndtr

            sigmas = (reach + self._step / 2) / np.sqrt(np.diag(self._scatter.covariance))
            cut &= self.count * ndtr(-sigmas) > _MISSING_TAIL
        # Small counts of photons tie and are lopsided by nature.
        whole = (self._extremes % 1 == 0).all(axis=0) & (self._extremes[1] <= 0)
        cut &= ~(whole & (self._extremes[0] < 1000))
        stuck = (self._extremes.sum(axis=0) == 0) & (self._extremes > 0.5 * self._extremes.max())
        clipped |= (piled & (cut | stuck)).any(axis=0)
        return tuple(name for name, hit in zip(self.channels, clipped, strict=True) if hit)


def _covariance_of_mean(deviations: np.ndarray, count: int) -> tuple[np.ndarray, float]:
    """The covariance of a mean is the noise spectrum at zero frequency: average its lowest bins.

    `deviations` are sums over successive batches. Also returns the degrees of freedom.
    """
    width = deviations.shape[1]
    if count < 2:
        return np.zeros((width, width)), 0.0
    bins = int(np.clip(count // 8, 1, _MAX_FREQUENCIES))
    spectrum = np.fft.rfft(deviations, axis=0)[1 : bins + 1] / count
    power = np.abs(spectrum) ** 2
    cycles = np.arange(1, len(power) + 1)
    relative = np.nan_to_num(power / np.median(power, axis=0), posinf=0.0)

    # Mains pick-up is a line, not noise: many cycles of it nearly cancel in the mean.
    lines = (cycles >= 3) & (relative > np.maximum(_LINE_OVER_MEDIAN, 2 * relative[0])).any(axis=1)
    noise = ~lines
    # A slow detector's spectrum falls within these bins: keep only its flat part.
    while (kept := np.flatnonzero(noise)).size >= 8:
        lower, upper = np.array_split(kept, 2)
        if not np.median(relative[lower].mean(axis=0) - 1.7 * relative[upper].mean(axis=0)) > 0:
            break
        noise[upper] = False
    weights = noise / noise.sum() + lines / (np.pi * cycles) ** 2
    return ((spectrum.T * weights) @ spectrum.conj()).real, 2.0 * noise.sum()
