"""The two sources' calibration curves, as cubic pieces between shared knots."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike


class SceneParameters(NamedTuple):
    centroid_um: float
    separation_um: float  # negative if source 1 is on the right
    q: float

    @property
    def centre_of_light_um(self) -> float:
        return self.centroid_um + (0.5 - self.q) * self.separation_um

    @property
    def spread_um(self) -> float:
        """The rms distance of the light from its centre."""
        return math.sqrt(self.q * (1 - self.q)) * abs(self.separation_um)


@dataclass(frozen=True, eq=False)
class Curves:
    knots_um: np.ndarray
    coefficients: np.ndarray  # source x piece x power of (x - knot) x channel

    @classmethod
    def through(cls, knots_um: np.ndarray, values: np.ndarray, slopes: np.ndarray) -> Self:
        """The cubics with these values and slopes, each source x knot x channel."""
        step = np.diff(knots_um)[:, None]
        chord = np.diff(values, axis=1) / step
        left, right = slopes[:, :-1], slopes[:, 1:]
        quadratic = (3 * chord - 2 * left - right) / step
        cubic = (left + right - 2 * chord) / step**2
        return cls(knots_um, np.stack([values[:, :-1], left, quadratic, cubic], axis=2))

    @classmethod
    def interpolating(cls, points: Sequence[tuple[np.ndarray, np.ndarray]]) -> Self:
        """Not-a-knot splines through each source's (positions, values), where both were scanned."""
        from scipy.interpolate import CubicSpline

        low, high = max(x[0] for x, _ in points), min(x[-1] for x, _ in points)
        knots = np.unique(np.concatenate([x for x, _ in points]).clip(low, high))
        splines = [CubicSpline(x, y) for x, y in points]
        return cls.through(knots, *(np.array([s(knots, nu) for s in splines]) for nu in (0, 1)))

    @property
    def range_um(self) -> tuple[float, float]:
        return float(self.knots_um[0]), float(self.knots_um[-1])

    def at(self, source: int, position_um: ArrayLike) -> np.ndarray:
        """Every channel's value, along a new last axis."""
        t, (c0, c1, c2, c3) = self._pieces(source, position_um)
        return c0 + t * (c1 + t * (c2 + t * c3))

    def slope(self, source: int, position_um: ArrayLike) -> np.ndarray:
        t, (_, c1, c2, c3) = self._pieces(source, position_um)
        return c1 + t * (2 * c2 + 3 * t * c3)

    def mixture(self, centroid_um: ArrayLike, separation_um: ArrayLike, q: ArrayLike) -> np.ndarray:
        """The signal of a scene. Source 1 has the share q, and is on the left if separation > 0."""
        half, share = np.divide(separation_um, 2), np.asarray(q)[..., None]
        first = self.at(1, np.subtract(centroid_um, half))
        return share * first + (1 - share) * self.at(2, np.add(centroid_um, half))

    def mixture_slope(self, centroid_um: float, separation_um: float, q: float) -> np.ndarray:
        half = separation_um / 2
        return q * self.slope(1, centroid_um - half) + (1 - q) * self.slope(2, centroid_um + half)

    def of(self, columns: Sequence[int]) -> Self:
        """Only these channels."""
        return type(self)(self.knots_um, self.coefficients[..., list(columns)])

    def within(self, low_um: float, high_um: float) -> Self:
        """Only the pieces that cover this range."""
        first, last = self._index(np.array([low_um, high_um]))
        return type(self)(self.knots_um[first : last + 2], self.coefficients[:, first : last + 1])

    def scaled(self, factor: float | np.ndarray, offset: np.ndarray | float = 0.0) -> Self:
        coefficients = self.coefficients * factor
        coefficients[:, :, 0] += offset
        return type(self)(self.knots_um, coefficients)

    def _index(self, position_um: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.knots_um[1:-1], position_um, side="right")

    def _pieces(self, source: int, position_um: ArrayLike) -> tuple[np.ndarray, list[np.ndarray]]:
        position = np.asarray(position_um, dtype=float)
        index = self._index(position)
        pieces = self.coefficients[source - 1, index]
        return (position - self.knots_um[index])[..., None], [pieces[..., k, :] for k in range(4)]
