"""The Gaussian likelihood of a window's mean, compiled for the cell search.

The curves are whitened and the data subtracted, so the residual is r = q a(x1) + (1 - q) b(x2),
and the likelihood exp(-r²/2). That is Gaussian in q, whose integral is therefore closed.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from .cell_search import FINGERPRINT, Compiled, compiled, inlined, make_sampler, make_search

_ROOT_HALF_PI = math.sqrt(math.pi / 2)
_ROOT_HALF = math.sqrt(0.5)
# Rows of the work space.
_RESIDUAL, _GAP, _CENTRE = range(3)


class Whitened(NamedTuple):
    knots_um: np.ndarray
    pieces: np.ndarray  # as Curves.coefficients
    work: np.ndarray  # 3 x channels
    pieces_per_um: float
    q_low: float
    q_high: float
    pivot: float  # x1 = x - (1 - pivot) d and x2 = x + pivot d


@inlined
def _piece(data: Any, x: float) -> int:
    knots = data.knots_um
    last = len(knots) - 2
    guess = min(max(int((x - knots[0]) * data.pieces_per_um), 0), last)
    if knots[guess] <= x <= knots[guess + 1]:
        return guess
    low, high = 0, last
    while low < high:
        middle = (low + high + 1) // 2
        if knots[middle] <= x:
            low = middle
        else:
            high = middle - 1
    return low


@inlined
def _fit(data: Any, x: float, d: float) -> tuple[float, float, float, float]:
    """Chi-squared at the best allowed q, that q, the best q of all, and |a - b|.

    Leaves the residual and a - b in the work space.
    """
    knots, c, work = data.knots_um, data.pieces, data.work
    x1, x2 = x - (1 - data.pivot) * d, x + data.pivot * d
    i, j = np.uint64(_piece(data, x1)), np.uint64(_piece(data, x2))
    s, t = x1 - knots[i], x2 - knots[j]
    gap2 = along = 0.0
    for k in range(c.shape[3]):
        a = c[0, i, 0, k] + s * (c[0, i, 1, k] + s * (c[0, i, 2, k] + s * c[0, i, 3, k]))
        b = c[1, j, 0, k] + t * (c[1, j, 1, k] + t * (c[1, j, 2, k] + t * c[1, j, 3, k]))
        work[_RESIDUAL, k], work[_GAP, k] = b, a - b
        gap2 += (a - b) * (a - b)
        along += (a - b) * b
    free = -along / gap2 if gap2 > 1e-200 else 0.5
    q = min(max(free, data.q_low), data.q_high)
    chi2 = 0.0
    for k in range(c.shape[3]):
        residual = work[_RESIDUAL, k] + q * work[_GAP, k]
        work[_RESIDUAL, k] = residual
        chi2 += residual * residual
    return chi2, q, free, math.sqrt(gap2)


@compiled
def _mills(t: float) -> float:
    """The Gaussian tail beyond t over the density at t."""
    if t > 12:
        inverse = 1 / (t * t)
        return (1 - inverse * (1 - 3 * inverse)) / t
    return _ROOT_HALF_PI * math.erfc(t * _ROOT_HALF) * math.exp(0.5 * t * t)


@compiled
def _log_mean(data: Any, x: float, d: float) -> float:
    chi2, _, free, gap = _fit(data, x, d)
    width = gap * (data.q_high - data.q_low)
    below, above = gap * (free - data.q_low), gap * (data.q_high - free)
    outside = -min(below, above)
    if width < 1e-4:
        decay = max(outside, 0.0) * width
        if decay < 1e-9:
            return -0.5 * chi2
        area = -math.expm1(-decay) / outside
    elif outside > 0:
        area = _mills(outside)
        decay = width * (outside + 0.5 * width)
        if decay < 20:
            area -= _mills(outside + width) * math.exp(-decay)
    else:
        area = math.erf(below * _ROOT_HALF) if below < 5 else 1.0
        area += math.erf(above * _ROOT_HALF) if above < 5 else 1.0
        area *= _ROOT_HALF_PI
    return math.log(area / width) - 0.5 * chi2


@inlined
def _hull(c0: float, c1: float, c2: float, c3: float, s: float, t: float) -> tuple[float, float]:
    """Bounds of a cubic between s and t: it lies within the hull of its four Bézier points."""
    left, right = c0 + s * (c1 + s * (c2 + s * c3)), c0 + t * (c1 + t * (c2 + t * c3))
    inner_left = left + (t - s) / 3 * (c1 + s * (2 * c2 + 3 * s * c3))
    inner_right = right - (t - s) / 3 * (c1 + t * (2 * c2 + 3 * t * c3))
    return min(left, right, inner_left, inner_right), max(left, right, inner_left, inner_right)


@compiled
def _project(data: Any, source: int, x: float, half: float) -> tuple[float, float, float, float]:
    """Bounds, over x ± half, of a curve's products with two vectors of the latest fit.

    With the residual: the value at x and the slope of a line below it. With a - b: both extremes.
    """
    knots, c, work = data.knots_um, data.pieces, data.work
    first, last = _piece(data, x - half), _piece(data, x + half)
    middle = first if first == last else _piece(data, x)
    below, tilt, low, high = np.inf, 0.0, np.inf, -np.inf
    for step in range(last - first + 1):
        i = np.uint64(middle + step if middle + step <= last else last - step)
        r0 = r1 = r2 = r3 = g0 = g1 = g2 = g3 = 0.0
        for k in range(c.shape[3]):
            c0, c1 = c[source, i, 0, k], c[source, i, 1, k]
            c2, c3 = c[source, i, 2, k], c[source, i, 3, k]
            r, g = work[_RESIDUAL, k], work[_GAP, k]
            r0, r1, r2, r3 = r0 + r * c0, r1 + r * c1, r2 + r * c2, r3 + r * c3
            g0, g1, g2, g3 = g0 + g * c0, g1 + g * c1, g2 + g * c2, g3 + g * c3
        centre = x - knots[i]
        if step == 0:
            tilt = r1 + centre * (2 * r2 + 3 * centre * r3)
        s = centre - half if i == first else 0.0
        t = centre + half if i == last else knots[np.int64(i) + 1] - knots[i]
        below = min(below, _hull(r0 + tilt * centre, r1 - tilt, r2, r3, s, t)[0])
        least, most = _hull(g0, g1, g2, g3, s, t)
        low, high = min(low, least), max(high, most)
    return below, tilt, low, high


@compiled
def _changes(data: Any, x: float, d: float, half_x: float, half_d: float) -> tuple[float, float]:
    _fit_centre(data, x, d)
    work, change_x, change_d = data.work, 0.0, 0.0
    for side in range(0 if half_x > 0 else 2, 4 if half_d > 0 else 2):
        sign = 2 * (side % 2) - 1
        _fit(data, x + sign * half_x * (side < 2), d + sign * half_d * (side >= 2))
        moved = 0.0
        for k in range(work.shape[1]):
            moved += (work[_RESIDUAL, k] - work[_CENTRE, k]) ** 2
        if side < 2:
            change_x = max(change_x, moved)
        else:
            change_d = max(change_d, moved)
    return 2 * math.sqrt(change_x), 2 * math.sqrt(change_d)


@inlined
def _fit_centre(data: Any, x: float, d: float) -> tuple[float, float, float, float]:
    fit, work = _fit(data, x, d), data.work
    for k in range(work.shape[1]):
        work[_CENTRE, k] = work[_RESIDUAL, k]
    return fit


@compiled
def _bound(data: Any, x: float, d: float, half_x: float, half_d: float) -> float:
    """The residual's part along its direction n at the centre bounds its length from below."""
    chi2, best_q, free_q, gap = _fit_centre(data, x, d)
    distance, pivot = math.sqrt(chi2) + 1e-150, data.pivot
    x1, x2 = x - (1 - pivot) * d, x + pivot * d
    half_1, half_2 = half_x + (1 - pivot) * half_d, half_x + pivot * half_d
    a, a_tilt, a_low, a_high = _project(data, 0, x1, half_1)
    b, b_tilt, b_low, b_high = _project(data, 1, x2, half_2)

    def least_along_n(q: float) -> float:
        one, two = q * a_tilt, (1 - q) * b_tilt
        fall = abs(one + two) * half_x + abs(pivot * two - (1 - pivot) * one) * half_d
        return (q * a + (1 - q) * b - fall) / distance

    q_low, q_high = data.q_low, data.q_high
    at_low, at_high = least_along_n(q_low), least_along_n(q_high)
    least = min(max(min(at_low, at_high), 0.0), distance)
    # Where the best q is out of range, the likelihood decays from that end of the range.
    share = 1 / max(least * abs(at_high - at_low), 1.0)
    bound = math.log(share) - 0.5 * least * least
    if gap * (q_high - q_low) < 1:
        return bound

    # Otherwise q absorbs the steep direction, a - b, and only a narrow range of it can come
    # closer than the centre does. A narrower range gives a better bound, and that a narrower range.
    cosine = gap * (best_q - free_q) / distance
    for _ in range(4):
        reach = math.sqrt(max(chi2 - least * least, 0.0))
        top = gap * (max(least * cosine, distance * cosine) + reach)
        bottom = gap * (min(least * cosine, distance * cosine) - reach)
        if a_low > b_low:
            q_high = max(min(q_high, (top - b_low) / (a_low - b_low)), best_q)
        if a_high > b_high:
            q_low = min(max(q_low, (bottom - b_high) / (a_high - b_high)), best_q)
        before, least = (
            least,
            min(max(min(least_along_n(q_low), least_along_n(q_high)), least), distance),
        )
        if least * least - before * before < 1:
            break
    least_width = (a_low - b_high) / gap * (data.q_high - data.q_low)
    return min(bound, -math.log(max(least_width / (2 * _ROOT_HALF_PI), 1.0)) - 0.5 * least * least)


@compiled
def _draw(data: Any, x: float, d: float, u: float) -> tuple[float, float]:
    chi2, best, free, gap = _fit(data, x, d)
    if data.q_low == data.q_high or gap < 1e-9:
        return data.q_low + u * (data.q_high - data.q_low), -0.5 * chi2
    outside = gap * abs(best - free)
    reach = 20 / (math.sqrt(outside * outside + 20) + outside) / gap  # to exp(-10) of the peak
    low, high = max(data.q_low, best - reach), min(data.q_high, best + reach)
    step = gap * (low + u * (high - low) - best)
    share = max(high - low, 1e-300) / (data.q_high - data.q_low)
    return low + u * (high - low), math.log(share) - 0.5 * (chi2 + step**2) - abs(step) * outside


_search = make_search(_log_mean, _bound, _changes)
_sample = make_sampler(_draw)


def _entry_points(fingerprint: int) -> tuple[Compiled, Compiled]:
    @njit(cache=True, nogil=True)
    def search(
        data: Whitened, roots: Any, prior: Any, tolerance: Any, floor: Any, limit: Any
    ) -> Any:
        _ = fingerprint
        return _search(data, roots, prior, tolerance, floor, limit)

    @njit(cache=True, nogil=True)
    def sample(data: Whitened, cells: Any, prior: Any, counts: Any) -> Any:
        _ = fingerprint
        return _sample(data, cells, prior, counts)

    return search, sample


search, sample = _entry_points(FINGERPRINT)
