"""The Gaussian likelihood of a window's mean, compiled for the cell search.

The curves are whitened and the data subtracted, so the residual is r = q a(x1) + (1 - q) b(x2),
and the likelihood exp(-r²/2). That is Gaussian in q, whose integral is therefore closed.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from .cells import compiled, make_sampler, make_search

_ROOT_HALF_PI = math.sqrt(math.pi / 2)
_ROOT_HALF = math.sqrt(0.5)
# Rows of the work space.
_RESIDUAL, _GAP, _CENTRE, _CENTRE_GAP = range(4)


class Whitened(NamedTuple):
    knots_um: np.ndarray
    pieces: np.ndarray  # as Curves.coefficients
    work: np.ndarray  # 4 x channels
    q_low: float
    q_high: float
    pivot: float  # x1 = x - (1 - pivot) d and x2 = x + pivot d


@compiled
def _piece(knots: np.ndarray, x: float) -> int:
    last = len(knots) - 2
    guess = min(max(int((x - knots[0]) / (knots[last + 1] - knots[0]) * (last + 1)), 0), last)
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


@compiled
def _fit(data: Any, x: float, d: float) -> tuple[float, float, float, float]:
    """Chi-squared at the best allowed q, that q, the best q of all, and |a - b|.

    Leaves the residual and a - b in the work space.
    """
    knots, c, work = data.knots_um, data.pieces, data.work
    x1, x2 = x - (1 - data.pivot) * d, x + data.pivot * d
    i, j = _piece(knots, x1), _piece(knots, x2)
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


@compiled
def _project(data: Any, source: int, row: int, x: float, half: float) -> tuple[float, float, float]:
    """A curve's product with a row of the work space, over x ± half, as a tilted band.

    Returns the band's lower and upper edge at x, and its slope.
    """
    knots, c, work = data.knots_um, data.pieces, data.work
    first, last = _piece(knots, x - half), _piece(knots, x + half)
    low, high, tilt = np.inf, -np.inf, 0.0
    middle = first if first == last else _piece(knots, x)
    for step in range(last - first + 1):
        i = middle + step if middle + step <= last else last - step
        c0 = c1 = c2 = c3 = 0.0
        for k in range(c.shape[3]):
            c0 += work[row, k] * c[source, i, 0, k]
            c1 += work[row, k] * c[source, i, 1, k]
            c2 += work[row, k] * c[source, i, 2, k]
            c3 += work[row, k] * c[source, i, 3, k]
        centre = x - knots[i]
        if step == 0:
            tilt = c1 + centre * (2 * c2 + 3 * centre * c3)
        c0, c1 = c0 + tilt * centre, c1 - tilt
        s = centre - half if i == first else 0.0
        t = centre + half if i == last else knots[i + 1] - knots[i]
        # A cubic lies within the hull of its four Bézier points.
        left, right = c0 + s * (c1 + s * (c2 + s * c3)), c0 + t * (c1 + t * (c2 + t * c3))
        inner_left = left + (t - s) / 3 * (c1 + s * (2 * c2 + 3 * s * c3))
        inner_right = right - (t - s) / 3 * (c1 + t * (2 * c2 + 3 * t * c3))
        low = min(low, left, right, inner_left, inner_right)
        high = max(high, left, right, inner_left, inner_right)
    return low, high, tilt


@compiled
def _change(data: Any, x: float, d: float) -> float:
    """How far the residual here is from that at the cell's centre."""
    _fit(data, x, d)
    work, total = data.work, 0.0
    for k in range(work.shape[1]):
        total += (work[_RESIDUAL, k] - work[_CENTRE, k]) ** 2
    return math.sqrt(total)


@compiled
def _survey(
    data: Any, x: float, d: float, half_x: float, half_d: float
) -> tuple[float, float, float]:
    chi2, best_q, _, gap = _fit(data, x, d)
    distance, work, pivot = math.sqrt(chi2), data.work, data.pivot
    for k in range(work.shape[1]):
        work[_CENTRE, k], work[_CENTRE_GAP, k] = work[_RESIDUAL, k], work[_GAP, k]
    x1, x2 = x - (1 - pivot) * d, x + pivot * d
    half_1, half_2 = half_x + (1 - pivot) * half_d, half_x + pivot * half_d

    # Only some q can bring the residual's part along a - b under the distance at the centre.
    q_low, q_high, log_share = data.q_low, data.q_high, 0.0
    if gap * (q_high - q_low) > 1:
        a_low, a_high, a_tilt = _project(data, 0, _CENTRE_GAP, x1, half_1)
        b_low, b_high, b_tilt = _project(data, 1, _CENTRE_GAP, x2, half_2)
        a_low, a_high = a_low - abs(a_tilt) * half_1, a_high + abs(a_tilt) * half_1
        b_low, b_high = b_low - abs(b_tilt) * half_2, b_high + abs(b_tilt) * half_2
        least_width = (a_low - b_high) / gap * (q_high - q_low)
        if least_width > 2 * _ROOT_HALF_PI:
            log_share = math.log(2 * _ROOT_HALF_PI / least_width)
        if a_low > b_low:
            q_high = max(min(q_high, (distance * gap - b_low) / (a_low - b_low)), best_q)
        if a_high > b_high:
            q_low = min(max(q_low, (-distance * gap - b_high) / (a_high - b_high)), best_q)

    # The residual's part along its direction at the centre bounds its length from below.
    a_low, _, a_tilt = _project(data, 0, _CENTRE, x1, half_1)
    b_low, _, b_tilt = _project(data, 1, _CENTRE, x2, half_2)
    least = chi2
    for q in (q_low, q_high):
        a, b = q * a_tilt, (1 - q) * b_tilt
        fall = abs(a + b) * half_x + abs(pivot * b - (1 - pivot) * a) * half_d
        least = min(least, q * a_low + (1 - q) * b_low - fall)
    bound = log_share - (0.5 * least * least / chi2 if least > 0 else 0.0)

    change_x = change_d = 0.0
    if half_x > 0:
        change_x = 2 * max(_change(data, x - half_x, d), _change(data, x + half_x, d))
    if half_d > 0:
        change_d = 2 * max(_change(data, x, d - half_d), _change(data, x, d + half_d))
    return bound, change_x, change_d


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


_search = make_search(_log_mean, _survey)
_sample = make_sampler(_draw)


@njit(cache=True, nogil=True)
def search(
    data: Whitened, roots: np.ndarray, prior: np.ndarray, tolerance: float, floor: float, limit: int
) -> tuple[np.ndarray, bool]:
    return _search(data, roots, prior, tolerance, floor, limit)


@njit(cache=True, nogil=True)
def sample(data: Whitened, cells: np.ndarray, prior: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return _sample(data, cells, prior, counts)
