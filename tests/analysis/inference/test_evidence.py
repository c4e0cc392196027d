from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline
from scipy.special import logsumexp

from spadelab.analysis.curves import Curves
from spadelab.analysis.inference.evidence import (
    Effort,
    GaussianLikelihood,
    Integral,
    ParameterPrior,
    Region,
)
from spadelab.analysis.inference.hypotheses import Comparison, compare
from spadelab.analysis.verdict.assessment import conclude

from support.reference_data import EVIDENCE_CASES, evidence_case

PAIR = Region(ParameterPrior(-20, 30), ParameterPrior(0, 60), ParameterPrior(0.05, 0.95))


@pytest.mark.parametrize("case", EVIDENCE_CASES)
def test_reference_log_evidences(case):
    discriminator, moments = evidence_case(case)
    assessment = discriminator.assess(moments)
    best = max(value for value in case["log_evidence"].values() if value is not None)
    assert assessment.exact
    for name, expected in case["log_evidence"].items():
        found = assessment.hypotheses[name].log_evidence
        assert found < best - 25 if expected is None else found == pytest.approx(expected, abs=0.01)


def random_likelihood(seed, channels, sigma):
    """Wavy curves on uneven knots, unlike any sorter's, and correlated noise."""
    rng = np.random.default_rng(seed)
    knots = [np.linspace(-70, 70, n) + rng.uniform(-2, 2, n) for n in (12, 17)]
    waves = [
        np.outer(x, rng.uniform(0.01, 0.06, channels)) + rng.normal(size=channels) for x in knots
    ]
    curves = Curves.interpolating([(x, np.sin(wave)) for x, wave in zip(knots, waves, strict=True)])
    mixing = sigma * (np.eye(channels) + 0.3 * np.tri(channels, k=-1))
    mean = curves.mixture(*rng.uniform([-25, 0, 0], [35, 60, 1])) + mixing @ rng.normal(
        size=channels
    )
    return GaussianLikelihood(curves, mean, mixing @ mixing.T)


def brute_force(likelihood, region, nodes=70):
    """A tensor Gauss rule with the density written out."""
    unit, unit_weights = np.polynomial.legendre.leggauss(nodes)
    axes = []
    for belief in (region.centroid_um, region.separation_um, region.q):
        values = belief.low + (belief.high - belief.low) * (unit + 1) / 2
        weights = unit_weights * np.exp(-0.5 * ((values - belief.mean) / belief.sigma) ** 2)
        axes.append((values[:1], np.ones(1)) if belief.fixed else (values, weights / weights.sum()))
    (x, wx), (d, wd), (q, wq) = axes
    if region.either_side:
        d, wd = np.append(d, -d), np.append(wd, wd) / 2
    residuals = likelihood.curves.mixture(x[:, None, None], d[:, None], q) - likelihood.mean
    chi2 = (residuals @ np.linalg.inv(likelihood.covariance) * residuals).sum(axis=-1)
    log_norm = np.linalg.slogdet(2 * np.pi * likelihood.covariance)[1] / 2
    return logsumexp(-chi2 / 2, b=np.einsum("i,j,k", wx, wd, wq)) - log_norm


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(0, 10_000), st.integers(1, 9), st.sampled_from([0.08, 0.3]), st.booleans())
def test_other_rigs_against_brute_force(seed, channels, sigma, either_side):
    likelihood, region = (
        random_likelihood(seed, channels, sigma),
        replace(PAIR, either_side=either_side),
    )
    found = Integral(likelihood, region)
    assert found.log_evidence == pytest.approx(brute_force(likelihood, region), abs=0.01)


@pytest.mark.parametrize(
    "changes",
    [
        {"q": ParameterPrior(0.3, 0.3)},
        {"centroid_um": ParameterPrior(4.0, 4.0)},
        {"separation_um": ParameterPrior(20.0, 20.0), "either_side": True},
        {
            "centroid_um": ParameterPrior(4.0, 4.0),
            "separation_um": ParameterPrior(9.0, 9.0),
            "q": ParameterPrior(0.3, 0.3),
        },
        {"q": ParameterPrior(0.05, 0.95, 0.9, 0.1)},
        {
            "centroid_um": ParameterPrior(-20, 30, 25, 4),
            "separation_um": ParameterPrior(0, 60, 5, 6),
        },
    ],
)
def test_fixed_values_and_gaussian_priors(changes):
    likelihood, region = random_likelihood(3, 3, 0.2), replace(PAIR, **changes)
    found = Integral(likelihood, region)
    assert found.log_evidence == pytest.approx(brute_force(likelihood, region), abs=0.01)


@pytest.mark.parametrize("sigma", [1e-2, 1e-5, 1e-8])
def test_a_needle_has_the_evidence_of_its_jacobian(sigma):
    """The channels read q, q x1 and (1 - q) x2, so the evidence is the prior over q(1 - q)."""
    x, zero = np.linspace(-70.0, 70.0, 5), np.zeros(5)
    tables = np.transpose([zero + 1, x, zero]), np.transpose([zero, zero, x])
    curves = Curves.interpolating([(x, table) for table in tables])
    covariance = np.diag(np.square([sigma / 10, sigma, sigma]))
    found = Integral(GaussianLikelihood(curves, curves.mixture(3, 17, 0.4), covariance), PAIR)
    assert found.log_evidence == pytest.approx(-np.log(50 * 60 * 0.9 * 0.4 * 0.6), abs=0.005)


def test_a_symmetric_fit_does_not_hide_between_the_nodes():
    x = np.linspace(-150, 150, 31)
    curves = Curves.interpolating([(x, (x[:, None] / 320) ** 2)] * 2)
    likelihood = GaussianLikelihood(curves, np.array([5e-4]), np.array([[1e-8]]))
    region = Region(ParameterPrior(-10, 10), ParameterPrior(10, 10), ParameterPrior(0, 1))
    found = Integral(likelihood, region)
    assert found.log_evidence == pytest.approx(brute_force(likelihood, region), abs=0.01)


def test_data_that_fit_nothing_still_converge():
    discriminator, moments = evidence_case(EVIDENCE_CASES[2])
    assessment = discriminator.assess(replace(moments, mean=moments.mean * [1, 1, 1.5, 1]))
    assert assessment.exact
    assert max(each.log_evidence for each in assessment.hypotheses.values()) < -1e4


def test_work_is_bounded_and_a_cut_is_marked():
    found = Integral(random_likelihood(1, 2, 1e-5), PAIR, Effort(max_cells=50))
    assert (found.cell_count, found.exact) == (50, False)
    assert np.isfinite(found.log_evidence)


@pytest.mark.parametrize(("cut", "note"), [("both", "limit on work"), ("source_1", "ruled out")])
def test_a_cut_is_marked_by_how_much_it_matters(cut, note):
    discriminator, moments = evidence_case(EVIDENCE_CASES[2])
    weighing = Comparison(discriminator.model.likelihood(moments), discriminator.prior, Effort())
    weighing.integrals[cut].exact = False
    found = conclude(weighing, moments.count, 0.95)
    assert (found.verdict, found.exact, note in found.notes[-1]) == ("two", False, True)


def test_splines_are_not_a_knot():
    rng = np.random.default_rng(0)
    points = [(np.sort(rng.uniform(-9, 9, n)), rng.normal(size=(n, 2))) for n in (4, 15)]
    curves = Curves.interpolating(points)
    x = np.linspace(*curves.range_um, 200)
    for source, (knots, values) in enumerate(points, 1):
        np.testing.assert_allclose(curves.at(source, x), CubicSpline(knots, values)(x), atol=1e-8)


def test_relative_belief_and_strength():
    found = compare({"source_1": np.log(2), "source_2": np.log(2), "both": np.log(6)})
    assert [each.posterior for each in found.values()] == pytest.approx([1 / 8, 1 / 8, 3 / 4])
    assert [each.relative_belief for each in found.values()] == pytest.approx([0.5, 0.5, 1.5])
    assert [each.strength for each in found.values()] == pytest.approx([1 / 4, 1 / 4, 1])
