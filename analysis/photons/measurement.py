"""Ideal photon-counting measurements of a Gaussian spot. Lengths are in PSF sigmas."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import gammainc, gammaln, xlogy

from ...config.errors import InputError, suggest

Scheme = Literal["direct", "spade", "binary-spade", "mixed-spade"]
Placement = Literal["bright-fixed", "centroid-fixed"]

MAX_SEPARATION = 20.0
MAX_OFFSET = 10.0

# Both hold all the light of a source at the largest separation and offset.
_MODES = np.arange(400)
_PIXEL = 0.04
_PIXELS = _PIXEL * np.arange(-750, 751)


def require_within(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InputError(f"{name} must be from {low:g} to {high:g}, not {value:g}")


@dataclass(frozen=True)
class Pair:
    """A bright source and its companion, which has the share `brightness` of the light."""

    separation: float
    brightness: float

    def __post_init__(self) -> None:
        require_within("the separation in PSF sigmas", self.separation, 0, MAX_SEPARATION)
        require_within("the companion's share of the brightness", self.brightness, 0, 1)


@dataclass(frozen=True)
class Measurement:
    """How each photon is sorted, and where a pair stands relative to the single source at 0.

    `direct` records a position, `spade` a Hermite-Gauss order, `binary-spade` only whether the
    order is 0, and `mixed-spade` has the ports HG0 + HG1, HG0 - HG1 and the rest. `bright-fixed`
    leaves the bright source at 0; `centroid-fixed` leaves the centre of brightness there. The
    sorter's axis is at `offset`, which is positive towards the companion.
    """

    scheme: Scheme
    placement: Placement = "bright-fixed"
    offset: float = 0.0

    def __post_init__(self) -> None:
        for name, kind in (("scheme", Scheme), ("placement", Placement)):
            if (given := getattr(self, name)) not in get_args(kind):
                raise InputError(f"'{given}' is not a {name}; {suggest(given, get_args(kind))}")
        require_within("the offset in PSF sigmas", self.offset, -MAX_OFFSET, MAX_OFFSET)

    @property
    def is_dark_for_one(self) -> bool:
        """Whether a single source sends all its light to one outcome."""
        return self.scheme in ("spade", "binary-spade") and self.offset == 0

    def positions(self, separation: ArrayLike, brightness: ArrayLike) -> tuple[NDArray, NDArray]:
        """Of the bright source and of the companion."""
        separation = np.asarray(separation, dtype=float)
        pulled = np.asarray(brightness) if self.placement == "centroid-fixed" else 0.0
        return -pulled * separation, (1 - pulled) * separation

    def one(self, position: ArrayLike = 0.0, outcomes: NDArray | slice = slice(None)) -> NDArray:
        """The probability of each outcome, along a new last axis, for one source."""
        at = np.asarray(position, dtype=float)[..., None]
        if self.scheme == "direct":
            return _PIXEL / np.sqrt(2 * np.pi) * np.exp(-0.5 * (_PIXELS[outcomes] - at) ** 2)
        amplitude = (at - self.offset) / 2
        mean_order = amplitude**2
        if self.scheme == "spade":
            orders = _MODES[outcomes]
            return np.exp(xlogy(orders, mean_order) - mean_order - gammaln(orders + 1))
        lowest = np.exp(-mean_order)
        if self.scheme == "binary-spade":
            ports = [lowest, -np.expm1(-mean_order)]
        else:
            mixed = [lowest * (1 + sign * amplitude) ** 2 / 2 for sign in (1, -1)]
            ports = [*mixed, gammainc(2, mean_order)]
        return np.concatenate(ports, axis=-1)[..., outcomes]

    def two(
        self, separation: ArrayLike, brightness: ArrayLike, outcomes: NDArray | slice = slice(None)
    ) -> NDArray:
        """The same for a pair; the arguments broadcast."""
        bright, companion = (
            self.one(at, outcomes) for at in self.positions(separation, brightness)
        )
        share = np.asarray(brightness)[..., None]
        return (1 - share) * bright + share * companion


def pixel_counts(positions: ArrayLike) -> NDArray:
    """Photons' positions as the counts of a `direct` measurement.

    Each photon is shared among four pixels with cubic interpolation weights, so that a sum of
    any smooth function over the pixels equals its sum over the photons.
    """
    at = (np.ravel(positions) - _PIXELS[0]) / _PIXEL
    if not np.all((at >= 1) & (at < len(_PIXELS) - 2)):
        raise InputError(f"photons must land within {_PIXELS[-3]:g} PSF sigmas of the source")
    left = at.astype(int)
    u = at - left
    weights = {
        -1: -u * (u - 1) * (u - 2) / 6,
        0: (u + 1) * (u - 1) * (u - 2) / 2,
        1: -(u + 1) * u * (u - 2) / 2,
        2: (u + 1) * u * (u - 1) / 6,
    }
    shares = [np.bincount(left + step, weight, len(_PIXELS)) for step, weight in weights.items()]
    return np.sum(shares, axis=0)
