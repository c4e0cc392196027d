"""The power of the randomised Neyman-Pearson test of one source against a known pair."""

import bisect
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import cast

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import betainc, betaincc

from ...config.errors import InputError
from .measurement import Measurement, Pair, require_within

MAX_PHOTONS = 10**12
MIN_ALPHA = 1e-8

_NEGLIGIBLE = 1e-15
_INDISTINCT = 1e-17
_ROOT_OF_TERMS = 192


def power(measurement: Measurement, pair: Pair, photons: float, alpha: float = 0.05) -> float:
    """The chance of finding the pair with the best test whose false-alarm rate is `alpha`."""
    require_within("the number of photons", photons, 1, MAX_PHOTONS)
    if photons != int(photons):
        raise InputError(f"the number of photons must be whole, not {photons}")
    require_within("alpha", alpha, MIN_ALPHA, 1 - MIN_ALPHA)
    one, two = measurement.one(), measurement.two(pair.separation, pair.brightness)
    if -2 * photons * _bhattacharyya(one, two) < math.log(_NEGLIGIBLE * alpha):
        return 1.0  # by Chernoff's bound on a miss
    # One photon where a single source sends none is proof; the rest is a test given no proof.
    possible = photons * one > _NEGLIGIBLE
    unproven = math.exp(photons * math.log1p(-min(two[~possible].sum(), 1 - 1e-16)))
    one, two = one[possible], two[possible] / two[possible].sum()
    if photons * _bhattacharyya(one / one.sum(), two) < _INDISTINCT:
        return alpha + (1 - alpha) * (1 - unproven)
    test = _binomial_power if len(one) == 2 else _inverted_power
    return 1 - unproven * (1 - test(one, two, int(photons), alpha))


def photons_needed(
    measurement: Measurement, pair: Pair, target: float = 0.95, alpha: float = 0.05
) -> int | None:
    """The fewest photons that give the `target` power, to one in a million.

    None if `MAX_PHOTONS` are not enough, as at a blind separation.
    """
    require_within("the target power", target, 0, 1 - MIN_ALPHA)

    @functools.cache
    def surplus(photons: int) -> float:
        return power(measurement, pair, photons, alpha) - target

    distance = _bhattacharyya(measurement.one(), measurement.two(pair.separation, pair.brightness))
    few = many = max(1, round(1 / max(distance, 1 / MAX_PHOTONS)))
    while surplus(many) < 0:
        if many == MAX_PHOTONS:
            return None
        few, many = many, min(3 * many, MAX_PHOTONS)
    while surplus(few) >= 0:
        if few == 1:
            return 1
        few, many = max(1, few // 3), few
    step = max(1, few // 10**6)
    near = int(cast(float, brentq(lambda count: surplus(int(count)), few, many, xtol=step / 2)))
    return next(count for count in itertools.count(max(near, few + 1), step) if surplus(count) >= 0)


def _bhattacharyya(one: NDArray, two: NDArray) -> float:
    hellinger = 0.5 * float(np.sum((np.sqrt(one) - np.sqrt(two)) ** 2))
    return -math.log1p(-min(hellinger, 1 - 1e-16))


def _binomial_power(one: NDArray, two: NDArray, photons: int, alpha: float) -> float:
    rare = int(one.argmin())
    too_many = two[rare] > one[rare]

    def tail(size: int, chance: float) -> float:
        """The probability of the `size` counts of the rare outcome that most favour the pair."""
        if size == 0 or size > photons:
            return float(size > 0)
        if too_many:
            return float(betainc(photons + 1 - size, size, chance))
        return float(betaincc(size, photons + 1 - size, chance))

    size = bisect.bisect(range(photons + 2), alpha, key=lambda size: tail(size, one[rare]))
    sizes = [tail(size - 1, one[rare]), tail(size, one[rare])]
    return float(np.interp(alpha, sizes, [tail(size - 1, two[rare]), tail(size, two[rare])]))


def _inverted_power(one: NDArray, two: NDArray, photons: int, alpha: float) -> float:
    """By inverting the characteristic function of the log likelihood ratio.

    A trace of Gaussian noise is added to the statistic. It makes the series converge, and where
    the statistic is discrete it is the very randomisation that makes the test's size exact.
    """
    statistic = np.log(np.maximum(two / one, _NEGLIGIBLE))
    statistic -= one @ statistic

    low = -max(_reach(-statistic, chances, photons) for chances in (one, two))
    high = max(_reach(statistic, chances, photons) for chances in (one, two))
    margin = 0.01 * (high - low)
    step = 2 * math.pi / (high - low + 4 * margin)
    index = np.arange(_ROOT_OF_TERMS**2) + 0.5
    log_blur = math.log(_NEGLIGIBLE) * (index / index[-1]) ** 2

    def survival(log_characteristic: NDArray) -> Callable[[float], float]:
        """Gil-Pelaez's formula for the chance that the statistic exceeds a value."""
        log_terms = photons * log_characteristic + log_blur
        kept = log_terms.real > math.log(_NEGLIGIBLE)
        terms, turns = np.exp(log_terms[kept]) / (math.pi * index[kept]), -1j * step * index[kept]
        return lambda value: 0.5 + float((terms @ np.exp(turns * value)).imag)

    false_alarms, found = map(survival, _log_characteristics(statistic, (one, two), step))
    threshold = brentq(
        lambda value: alpha - false_alarms(value), low - margin, high + margin, xtol=1e-9 * margin
    )
    return min(max(found(cast(float, threshold)), alpha), 1.0)


def _reach(statistic: NDArray, chances: NDArray, photons: int) -> float:
    """A value that the sum over all photons almost never exceeds, by Chernoff's bound."""
    occurs = photons * chances > _NEGLIGIBLE
    statistic, chances = statistic[occurs], chances[occurs]
    rates = np.geomspace(1e-7, 1e3, 50) / max(np.abs(statistic).max(), 1e-100)
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        log_moments = np.log1p(np.expm1(rates[:, None] * statistic) @ chances)
    bounds = (photons * log_moments - math.log(_NEGLIGIBLE)) / rates
    return float(min(bounds[np.isfinite(bounds)].min(), photons * statistic.max()))


def _log_characteristics(
    statistic: NDArray, distributions: Iterable[NDArray], step: float
) -> Iterator[NDArray]:
    """Of one photon at (j + 1/2) `step`, accurate enough near 1 to be raised to any power."""
    counts = np.arange(_ROOT_OF_TERMS)[:, None]
    coarse = np.expm1(1j * step * _ROOT_OF_TERMS * counts * statistic)
    fine = np.expm1(1j * step * (counts + 0.5) * statistic)
    for chances in distributions:
        # exp(a + b) - 1 from exp(a) - 1 and exp(b) - 1, for all sums in one matrix product.
        excess = (coarse @ chances)[:, None] + fine @ chances + (coarse * chances) @ fine.T
        squared = np.maximum(2 * np.real(excess) + np.abs(excess) ** 2, -1 + 1e-16)
        yield (0.5 * np.log1p(squared) + 1j * np.angle(1 + excess)).ravel()
