"""Best-first branch and bound over cells of (centroid, separation), for any likelihood.

The posterior can be a ridge nanometres wide, with mirror images, in a prior 100 µm wide. The cell
whose error could be largest is always handled next: split if the likelihood may change too much
across it, and otherwise integrated by a Gauss rule, which gives a far smaller error estimate.

A likelihood is four compiled functions of its own `data`, a centroid x and a separation d:

- `log_mean(data, x, d)`: the log likelihood, averaged over the prior of q;
- `bound(data, x, d, half_x, half_d)`: an upper bound of `log_mean` over a cell;
- `changes(data, x, d, half_x, half_d)`: by how many standard deviations the fit changes across
  the cell, along x and along d;
- `draw(data, x, d, u)`: for u in (0, 1), a value of q and a log weight that averages to `log_mean`.

Numba's cache notices changes only in the file of the cached function and in its closure, so such a
function should close over `FINGERPRINT`.
"""

import inspect
import math
import sys
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

Compiled = Callable[..., Any]
FINGERPRINT = zlib.crc32(inspect.getsource(sys.modules[__name__]).encode())

# Columns of the table of cells. Masses and errors are logs.
X, D, HALF_X, HALF_D, MASS, ERROR, BOUND, AXIS, STATE = range(9)
_BOUNDED, _INTEGRATED = 0.0, 1.0

_ORDER = 4
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(_ORDER)
_WEIGHTS = _WEIGHTS / 2
# These turn values at the nodes into the value and three derivatives at the centre of a unit cell.
_POWERS = np.linalg.inv(np.vander(_NODES / 2, increasing=True))
_CENTRE, _DERIVATIVES = _POWERS[0].copy(), _POWERS[1:] * [[1], [2], [6]]
_GAUSS_REMAINDER = 5.6e-10  # times the eighth derivative
_SMOOTH_SIGMAS = 6.0
_LOG_CAUTION = math.log(10)  # cells left with a bound alone tend to err in one direction
_UNSEEN_PEAK = 6.0  # a bound this far above every node may hide a peak between them
# Steps of the R3 sequence, which fills a cube evenly at any length.
_STEPS = 1.2207440846057596 ** -np.arange(1.0, 4.0)

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "arcp", "nsz"}}
_allocating = njit(**_OPTIONS)
# For functions that make no array. Counting references to their arguments would triple their cost.
_LEAN_OPTIONS: dict[str, Any] = {**_OPTIONS, "_nrt": False}
compiled = njit(**_LEAN_OPTIONS)
inlined = njit(forceinline=True, **_LEAN_OPTIONS)


@compiled
def _log_prior(prior: np.ndarray, x: float, d: float, half_x: float, half_d: float) -> float:
    """The highest unnormalised log prior in a cell. `prior`: mean and 1/sigma of x, then of |d|."""
    along_x = max(abs(x - prior[0]) - half_x, 0.0) * prior[1]
    along_d = max(abs(abs(d) - prior[2]) - half_d, 0.0) * prior[3]
    return -0.5 * (along_x * along_x + along_d * along_d)


@compiled
def _log_area(half_x: float, half_d: float) -> float:
    """An axis of no width is a parameter held fixed."""
    return math.log((2 * half_x if half_x > 0 else 1.0) * (2 * half_d if half_d > 0 else 1.0))


@compiled
def _sift(keys: np.ndarray, heap: np.ndarray, size: int, slot: int, key: float, cell: int) -> None:
    """Put a cell into a max-heap of `size` entries whose `slot` is vacant."""
    while slot > 0 and keys[(slot - 1) // 2] < key:
        parent = (slot - 1) // 2
        keys[slot], heap[slot] = keys[parent], heap[parent]
        slot = parent
    while 2 * slot + 1 < size:
        child = 2 * slot + 1
        if child + 1 < size and keys[child + 1] > keys[child]:
            child += 1
        if keys[child] <= key:
            break
        keys[slot], heap[slot] = keys[child], heap[child]
        slot = child
    keys[slot], heap[slot] = key, cell


@compiled
def _rule_error(logs: np.ndarray, masses: np.ndarray, lines: int, axis: int) -> float:
    """The Gauss rule's error along one axis, from how the log likelihood bends along each line."""
    error = 0.0
    for line in range(lines):
        mass = slope = bend = twist = 0.0
        for node in range(_ORDER):
            i, j = (node, line) if axis == 0 else (line, node)
            mass += masses[i, j]
            slope += _DERIVATIVES[0, node] * logs[i, j]
            bend += _DERIVATIVES[1, node] * logs[i, j]
            twist += _DERIVATIVES[2, node] * logs[i, j]
        rate = slope * slope + 3.2 * abs(bend) + 2.0 * abs(twist)
        error += mass * min(_GAUSS_REMAINDER * rate**4 + 2e-4 * abs(twist), 0.5)
    return error


def make_search(log_mean: Compiled, bound: Compiled, changes: Compiled) -> Compiled:
    """The search for one likelihood. Call it from a cached function of your own."""

    @compiled
    def open_cell(data: Any, prior: np.ndarray, cells: np.ndarray, cell: int) -> None:
        x, d, half_x, half_d = cells[cell, X], cells[cell, D], cells[cell, 2], cells[cell, 3]
        highest = bound(data, x, d, half_x, half_d) + _log_prior(prior, x, d, half_x, half_d)
        cells[cell, BOUND] = highest
        cells[cell, MASS] = -np.inf
        cells[cell, ERROR] = highest + _log_area(half_x, half_d) + _LOG_CAUTION
        cells[cell, STATE] = _BOUNDED

    @compiled
    def is_smooth(data: Any, prior: np.ndarray, cells: np.ndarray, cell: int) -> bool:
        """Also chooses the axis along which to split."""
        half_x, half_d = cells[cell, HALF_X], cells[cell, HALF_D]
        change_x, change_d = changes(data, cells[cell, X], cells[cell, D], half_x, half_d)
        change_x += 2 * half_x * prior[1]
        change_d += 2 * half_d * prior[3]
        cells[cell, AXIS] = 0.0 if half_d == 0 or change_x > change_d else 1.0
        return max(change_x, change_d) < _SMOOTH_SIGMAS

    @compiled
    def integrate_cell(
        data: Any, prior: np.ndarray, cells: np.ndarray, cell: int, logs: Any, masses: Any
    ) -> None:
        half_x, half_d = cells[cell, HALF_X], cells[cell, HALF_D]
        along_x, along_d = _ORDER if half_x > 0 else 1, _ORDER if half_d > 0 else 1
        peak = -np.inf
        for i in range(along_x):
            for j in range(along_d):
                x, d = cells[cell, X] + half_x * _NODES[i], cells[cell, D] + half_d * _NODES[j]
                logs[i, j] = log_mean(data, x, d) + _log_prior(prior, x, d, 0.0, 0.0)
                peak = max(peak, logs[i, j])
        mass = 0.0
        for i in range(along_x):
            for j in range(along_d):
                logs[i, j] -= peak
                weight = (_WEIGHTS[i] if half_x > 0 else 1.0) * (_WEIGHTS[j] if half_d > 0 else 1.0)
                masses[i, j] = weight * math.exp(logs[i, j])
                mass += masses[i, j]
        error_x = _rule_error(logs, masses, along_d, 0) if half_x > 0 else 0.0
        error_d = _rule_error(logs, masses, along_x, 1) if half_d > 0 else 0.0
        # A fit that turns back on itself can look flat at the nodes, but then not at the centre.
        x, d = cells[cell, X], cells[cell, D]
        surprise = log_mean(data, x, d) + _log_prior(prior, x, d, 0.0, 0.0) - peak
        for i in range(along_x):
            for j in range(along_d):
                weight = (_CENTRE[i] if half_x > 0 else 1.0) * (_CENTRE[j] if half_d > 0 else 1.0)
                surprise -= weight * logs[i, j]
        unseen = mass * min(surprise * surprise + 0.01 * abs(surprise), 0.5)
        if cells[cell, AXIS] == 0:
            error_x = max(error_x, unseen)
        else:
            error_d = max(error_d, unseen)
        scale = peak + _log_area(half_x, half_d)
        cells[cell, MASS] = scale + math.log(mass)
        cells[cell, STATE] = _INTEGRATED
        if cells[cell, BOUND] < peak + _UNSEEN_PEAK or half_x + half_d == 0:
            cells[cell, ERROR] = scale + math.log(error_x + error_d + 1e-300)
            cells[cell, AXIS] = 0.0 if half_d == 0 or error_x > error_d else 1.0

    @_allocating
    def search(
        data: Any, roots: np.ndarray, prior: np.ndarray, tolerance: float, floor: float, limit: int
    ) -> tuple[np.ndarray, bool]:
        """Cells that tile `roots` (rows of x, d and their half widths), and whether they suffice.

        The error aimed at is `tolerance` times the integral, or times exp(`floor`) if that is
        more. At most `limit` cells are made.
        """
        cells = np.empty((limit, 9))
        keys, heap = np.empty(limit), np.empty(limit, np.int64)
        logs, masses = np.empty((_ORDER, _ORDER)), np.empty((_ORDER, _ORDER))
        count = len(roots)
        for cell in range(count):
            for column in range(4):
                cells[cell, column] = roots[cell, column]
            open_cell(data, prior, cells, cell)
            _sift(keys, heap, cell + 1, cell, cells[cell, ERROR], cell)

        scale, total = -1e300, 0.0  # the integral so far is total * exp(scale)
        enough = -np.inf
        while count < limit:
            # The cells' errors have either sign, so they add in quadrature.
            enough = max(scale + math.log(max(total, 1e-300)), floor)
            enough += math.log(tolerance / math.sqrt(count))
            if keys[0] <= enough:
                break
            cell = heap[0]
            if cells[cell, STATE] == _BOUNDED and is_smooth(data, prior, cells, cell):
                integrate_cell(data, prior, cells, cell, logs, masses)
                if cells[cell, MASS] > scale:
                    total *= math.exp(scale - cells[cell, MASS])
                    scale = cells[cell, MASS]
                total += math.exp(cells[cell, MASS] - scale)
                _sift(keys, heap, count, 0, cells[cell, ERROR], cell)
                continue
            total -= math.exp(cells[cell, MASS] - scale)
            axis = int(cells[cell, AXIS])
            cells[cell, HALF_X + axis] /= 2
            for column in range(4):
                cells[count, column] = cells[cell, column]
            cells[cell, axis] -= cells[cell, HALF_X + axis]
            cells[count, axis] += cells[cell, HALF_X + axis]
            open_cell(data, prior, cells, cell)
            _sift(keys, heap, count, 0, cells[cell, ERROR], cell)
            open_cell(data, prior, cells, count)
            _sift(keys, heap, count + 1, count, cells[count, ERROR], count)
            count += 1

        for cell in range(count):
            matters = total <= 0 or cells[cell, ERROR] > min(enough, scale) - 8
            if cells[cell, STATE] != _INTEGRATED and matters:
                x, d = cells[cell, X], cells[cell, D]
                centre = log_mean(data, x, d) + _log_prior(prior, x, d, 0.0, 0.0)
                cells[cell, MASS] = centre + _log_area(cells[cell, HALF_X], cells[cell, HALF_D])
        return cells[:count], count < limit

    return search


def make_sampler(draw: Compiled) -> Compiled:
    """The posterior sampler for one likelihood. Call it from a cached function of your own."""

    @_allocating
    def sample(data: Any, cells: np.ndarray, prior: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Rows of x, d, q and weight: `counts` even points a cell, which share its mass."""
        size = 0
        for count in counts:
            size += count
        points = np.empty((4, size))
        end = 0
        for cell in range(len(cells)):
            start, end = end, end + counts[cell]
            peak = -np.inf
            for k in range(start, end):
                u, v, w = (0.5 + k * _STEPS[0]) % 1, (0.5 + k * _STEPS[1]) % 1, k * _STEPS[2] % 1
                x = cells[cell, X] + cells[cell, HALF_X] * (2 * u - 1)
                d = cells[cell, D] + cells[cell, HALF_D] * (2 * v - 1)
                q, log_weight = draw(data, x, d, w)
                points[0, k], points[1, k], points[2, k] = x, d, q
                points[3, k] = log_weight + _log_prior(prior, x, d, 0.0, 0.0)
                peak = max(peak, points[3, k])
            total = 0.0
            for k in range(start, end):
                points[3, k] = math.exp(points[3, k] - peak)
                total += points[3, k]
            share = math.exp(cells[cell, MASS]) / total
            for k in range(start, end):
                points[3, k] *= share
        return points

    return sample
