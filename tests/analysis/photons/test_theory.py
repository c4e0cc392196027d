"""Divergences, Bayes factors and singular invariants against independent answers."""

import math

import numpy as np
import pytest
from scipy import integrate, linalg, stats

from spadelab.analysis import photons
from spadelab.analysis.photons import Measurement, Pair, PriorWindow, kl_divergence
from spadelab.config.errors import InputError

WINDOW = PriorWindow(0.1, 0.25)


@pytest.mark.parametrize(
    ("measurement", "pair", "expected"),
    [
        (Measurement("direct"), Pair(0.1, 0.3), 4.5015e-4),
        (Measurement("direct"), Pair(0.001, 0.3), 4.50e-8),
        (Measurement("binary-spade", offset=0.1), Pair(0.001, 0.3), 4.47e-8),
        (Measurement("direct", "centroid-fixed"), Pair(0.01, 0.3), 0.21**2 * 1e-8 / 4),
        (Measurement("spade"), Pair(0.2, 0.01), 0.995e-4),
        (Measurement("spade"), Pair(0.2, 0.3), 2.99e-3),
        (Measurement("mixed-spade", offset=0.1), Pair(0.2, 0.3), 1.798e-3),
    ],
)
def test_divergences(measurement, pair, expected):
    assert kl_divergence(measurement, pair) == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("pair", [Pair(0.2, 0.01), Pair(0.2, 0.3), Pair(3.0, 0.8)])
def test_the_quantum_limit_is_a_matrix_logarithm_and_bounds_every_scheme(pair):
    overlap = math.exp(-(pair.separation**2) / 8)
    companion = np.array([overlap, math.sqrt(1 - overlap**2)])
    state = np.diag([1 - pair.brightness, 0]) + pair.brightness * np.outer(companion, companion)
    limit = photons.quantum_kl_divergence(pair)
    assert limit == pytest.approx(-linalg.logm(state)[0, 0])
    for scheme in ("direct", "spade", "binary-spade", "mixed-spade"):
        assert kl_divergence(Measurement(scheme, offset=-0.05), pair) < limit


def test_blind_separations():
    assert photons.blind_separation(Measurement("spade", offset=0.1), 0.3) == 0.2
    assert photons.blind_separation(Measurement("spade", offset=-0.1), 0.3) is None
    assert photons.blind_separation(Measurement("direct", offset=0.1), 0.3) is None
    assert photons.blind_separation(Measurement("binary-spade", "centroid-fixed", 0.1), 0.3) is None
    far_off_axis = Measurement("binary-spade", "centroid-fixed", 2.0)
    blind = photons.blind_separation(far_off_axis, 0.3)
    assert blind > 1
    assert photons.power(far_off_axis, Pair(blind, 0.3), 10**4) == pytest.approx(0.05)


def test_free_energy_of_aligned_spade():
    energies = photons.free_energy(Measurement("spade"), [[32, 0], [2048, 0], [5, 1]], WINDOW)
    assert energies == pytest.approx([0.00825, 0.38504, -math.inf], abs=1e-5)


def test_free_energy_of_imaged_photons_against_a_double_integral():
    at = np.random.default_rng(1).normal(0.05, 1, 300)

    def ratio(s, share):
        return np.prod(1 - share + share * np.exp(at * s - s**2 / 2))

    expected = integrate.dblquad(ratio, 0, 0.5, 0, 1.0)[0] / 0.5
    counts = photons.pixel_counts(at)
    found = photons.bayes_factor(Measurement("direct"), counts, PriorWindow(0.5, 1.0))
    assert found == pytest.approx(expected, rel=1e-5)


def test_free_energy_of_binary_spade_against_a_double_integral():
    def ratio(s, share):
        bright, faint = np.exp(-((np.array([-share * s, (1 - share) * s]) - 0.1) ** 2) / 4)
        kept = (1 - share) * bright + share * faint
        return (kept / math.exp(-0.0025)) ** 1985 * ((1 - kept) / -math.expm1(-0.0025)) ** 15

    expected = integrate.dblquad(ratio, 0, 0.5, 0, 1.0)[0] / 0.5
    measurement = Measurement("binary-spade", "centroid-fixed", 0.1)
    found = photons.bayes_factor(measurement, [1985, 15], PriorWindow(0.5, 1.0))
    assert found == pytest.approx(expected, rel=1e-4)


def test_local_free_energy_of_imaging_is_a_single_integral():
    at = np.random.default_rng(2).standard_normal(2048)
    top = WINDOW.brightness * WINDOW.separation

    def weighted(size):
        return math.exp(at.sum() * size - len(at) * size**2 / 2) * math.log(top / size) / top

    found = photons.local_free_energy(Measurement("direct"), photons.pixel_counts(at), WINDOW)
    assert found == pytest.approx(-math.log(integrate.quad(weighted, 0, top)[0]), abs=1e-5)


@pytest.mark.parametrize(
    "measurement", [Measurement("spade"), Measurement("binary-spade", "centroid-fixed", 0.5)]
)
def test_local_and_exact_agree_in_a_small_window(measurement):
    counts, window = np.round(1e10 * measurement.one()), PriorWindow(0.05, 0.02)
    exact = photons.free_energy(measurement, counts, window)
    assert exact > 0.05
    assert photons.local_free_energy(measurement, counts, window) == pytest.approx(exact, rel=0.02)


def test_local_statistic():
    values = [photons.local_statistic(xi) for xi in (-1, 0, 1)]
    assert values == pytest.approx([1.589434, 1.903613, 2.397633], abs=1e-6)
    assert photons.local_statistic(0.25, shift=0.75) == pytest.approx(values[2])


def test_local_statistic_is_the_limit_of_the_bayes_factor():
    measurement, total, xi = Measurement("binary-spade", "centroid-fixed", 0.1), 1e12, 1.0
    kept, leaked = measurement.one()
    spread = math.sqrt(kept * leaked)
    leaks = stats.norm(total * leaked, math.sqrt(total) * spread).ppf(stats.norm.cdf(xi))
    scale = math.sqrt(spread / 0.248129) * total**-0.25
    found = photons.bayes_factor(measurement, [total - leaks, leaks], PriorWindow(1, 2 * scale))
    assert found == pytest.approx(photons.local_statistic(xi, 2) / 2, rel=1e-3)


@pytest.mark.parametrize(
    ("measurement", "expected"),
    [
        (Measurement("direct"), (0.5, 2)),
        (Measurement("spade"), (0.5, 1)),
        (Measurement("binary-spade", offset=-0.5), (0.5, 2)),
        (Measurement("binary-spade", "centroid-fixed", 0.1), (0.25, 1)),
    ],
)
def test_invariants_match_the_growth_of_the_free_energy(measurement, expected):
    assert photons.invariants(measurement) == expected
    fitted = photons.fitted_invariants(measurement)
    assert fitted.threshold == pytest.approx(expected[0], abs=0.02)
    assert fitted.multiplicity == pytest.approx(expected[1], abs=0.3)


@pytest.mark.parametrize("counts", [[1, 2, 3], [1, -2], [1, math.nan]])
def test_bad_counts_are_refused(counts):
    with pytest.raises(InputError):
        photons.free_energy(Measurement("binary-spade"), counts, WINDOW)
