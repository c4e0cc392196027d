import numpy as np
import pytest

from spadelab.analysis.calibration.ageing import Timing
from spadelab.analysis.discrimination import Discriminator
from spadelab.config.errors import InputError

from support.reference_data import EVIDENCE_CASES, drifting_scenes, evidence_case

DISTINCT_PAIR, IDEAL_PAIR = EVIDENCE_CASES[1], EVIDENCE_CASES[25]
KNOWN = {"centroid": {"fixed": -1.06}, "q": {"fixed": 0.501}}


def assess(case, **estimation):
    discriminator, moments = evidence_case(case, estimation=estimation)
    return discriminator.assess(moments), discriminator.model.likelihood(moments)


def on_grid(likelihood, x, d, q):
    residuals = (likelihood.curves.mixture(x, d, q) - likelihood.mean) @ likelihood.whitener.T
    return np.exp(-0.5 * (residuals**2).sum(axis=-1))


@pytest.mark.parametrize("prior", [{}, {"mean": 19.6, "sigma": 0.02}])
def test_separation_alone_against_a_grid(prior):
    found, likelihood = assess(DISTINCT_PAIR, separation=prior, **KNOWN)
    d = np.linspace(19.3, 20, 14_001)
    curve = on_grid(likelihood, -1.06, d, 0.501)
    weights = np.full(len(d), 5e-5 / 100)
    if prior:
        weights = np.exp(-0.5 * ((d - 19.6) / 0.02) ** 2)
        weights /= weights.sum()
    posterior = curve * weights / (curve @ weights)
    low, high = np.interp([0.025, 0.975], np.cumsum(posterior), d)
    plausible, slack = curve > curve @ weights, 0.05 * (high - low)

    estimate = found.separation_um
    assert (estimate.low, estimate.high) == pytest.approx((low, high), abs=slack)
    assert estimate.estimate == pytest.approx(d[curve.argmax()], abs=slack)
    assert estimate.plausible[0] == pytest.approx(d[plausible][[0, -1]], abs=2 * slack)
    assert estimate.content == pytest.approx(posterior[plausible].sum(), abs=0.03)
    assert (found.q.estimate, found.centroid_um.low) == (0.501, -1.06)


def test_all_three_unknown_against_a_grid():
    found, likelihood = assess(EVIDENCE_CASES[0])
    estimates = found.centroid_um, found.separation_um, found.q
    axes = np.linspace(-15, 15, 200), np.linspace(0.05, 26, 200), np.linspace(0.45, 0.57, 50)
    grid = on_grid(likelihood, axes[0][:, None, None], axes[1][:, None], axes[2])
    for axis, (values, estimate) in enumerate(zip(axes, estimates, strict=True)):
        mass = grid.sum(axis=tuple({0, 1, 2} - {axis})) / grid.sum()
        ends = np.interp([estimate.low, estimate.high], values, np.cumsum(mass) - mass / 2)
        assert np.diff(ends)[0] == pytest.approx(0.95, abs=0.012)
    peak = [estimate.estimate for estimate in estimates]
    assert on_grid(likelihood, *peak) > 0.01 * grid.max()


def test_the_joint_plot_is_zoomed_onto_the_truth():
    joint = assess(DISTINCT_PAIR, q=KNOWN["q"])[0].posterior.joint()
    area = np.outer(np.diff(joint.x_edges), np.diff(joint.y_edges))
    assert (joint.density * area).sum() == pytest.approx(1, abs=0.002)
    assert np.ptp(joint.x_edges) < 10  # of a prior of 100
    assert joint.plausible[
        joint.x_edges.searchsorted(19.63) - 1, joint.y_edges.searchsorted(-1.06) - 1
    ]
    assert joint.content > 0.99


def test_mirror_solutions_stay_separate():
    found, _ = assess(IDEAL_PAIR, separation={"fixed": 10.0}, q={"fixed": 0.5})
    (left_low, left_high), (right_low, right_high) = found.centroid_um.plausible
    mirror_um = np.sqrt((19.63**2 - 10**2) / 4 + 1.06**2)
    assert left_low < -mirror_um < left_high < 0 < right_low < mirror_um < right_high


def test_what_is_known_never_changes_the_verdict():
    assert assess(IDEAL_PAIR, **KNOWN)[0].hypotheses == assess(IDEAL_PAIR)[0].hypotheses


def test_estimates_on_a_ridge_are_one_scene():
    calibration, scenes = drifting_scenes()
    found = Discriminator(calibration).assess(scenes[13][1], Timing.at(0.0))
    q, d = found.q.estimate, found.separation_um.estimate
    assert q * (1 - q) * d**2 == pytest.approx(0.48 * 0.52 * 6**2, rel=0.2)
    assert any("not q" in note for note in found.notes)


@pytest.mark.parametrize(
    "estimation", [{"centroid": {"fixed": 390.0}}, {"separation": {"mean": 500.0, "sigma": 1.0}}]
)
def test_knowledge_outside_the_calibration_or_prior_is_refused(estimation):
    with pytest.raises(InputError, match="estimation"):
        assess(DISTINCT_PAIR, **estimation)
