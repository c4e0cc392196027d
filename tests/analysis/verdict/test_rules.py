import itertools
import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spadelab.analysis.moments import MomentAccumulator, Moments
from spadelab.config.bench import Fault
from spadelab.config.errors import InputError

from support.simulated_rigs import FRESH, calibration, discriminator, moments_of, new_rig
from support.verdict_study import CHANNELS, MODES


def assess(samples, channels=CHANNELS, **options):
    return discriminator(channels=channels, **options).assess(moments_of(samples, channels), FRESH)


@pytest.mark.parametrize("power", [0.2, 1.0, 2.0])
@pytest.mark.parametrize("side", [1, -1])
def test_a_pair_is_measured_at_any_brightness_and_on_either_side(power, side):
    found = assess(new_rig().pair(-1.06, side * 19.63, 0.35, power).samples)
    assert found.verdict == "two"
    assert found.separation_um.estimate == pytest.approx(19.63, abs=0.6)
    assert found.centroid_um.estimate == pytest.approx(-1.06, abs=0.6)
    assert found.q.estimate == pytest.approx(0.35, abs=0.03)
    assert all(abs(i.measured - i.predicted) < 4 * i.error for i in found.intensities.values())


@pytest.mark.parametrize("source", [1, 2])
def test_a_lone_source_is_named_only_if_the_beams_differ(source):
    found = assess(new_rig().single(source, 4.0).samples)
    assert (found.verdict, found.source) == ("one", source)
    assert found.position_um == pytest.approx(4.0, abs=0.4)
    found = assess(new_rig(identical_beams=True).single(source, 4.0).samples, identical=True)
    assert (found.verdict, found.source) == ("one", None)


def test_the_limits_are_where_a_pairs_evidence_falls_to_a_nineteenth():
    found = assess(new_rig(identical_beams=True).single(1, 2.0).samples, identical=True)
    likelihood, x = found.posterior.integral.likelihood, np.linspace(-20, 20, 20_001)
    one = np.mean([np.exp(found.hypotheses[f"source_{n}"].log_evidence) for n in (1, 2)])

    def evidence(d, shares):
        means = np.array([likelihood.curves.mixture(x, s * d, q) for s in (1, -1) for q in shares])
        chi2 = (((means - likelihood.mean) @ likelihood.whitener.T) ** 2).sum(axis=-1)
        return np.exp(likelihood.log_peak - chi2 / 2).mean() * 40 / 100

    for limit, shares in zip(found.limits, ([0.5], [0.01, 0.99]), strict=True):
        assert evidence(0.9 * limit, shares) > one / 19 > evidence(1.1 * limit, shares)


def test_both_beams_at_one_position_are_not_a_pair():
    found = assess(new_rig().pair(2.0, 0.0).samples)
    assert found.hypotheses["both"].log_evidence > found.hypotheses["source_1"].log_evidence + 20
    assert (found.verdict, "one position" in found.reason) == ("undecided", True)
    assert (found.rival, found.log_bayes_factor < np.log(19)) == (
        "both beams at one position",
        True,
    )


@pytest.mark.parametrize("position_um", [53, -60, 85, -130])
def test_a_source_outside_the_prior_is_not_a_pair(position_um):
    found = assess(new_rig().single(1, position_um).samples)
    assert not found.decided
    assert "outside the prior" in found.reason


def test_a_pair_at_the_edge_of_the_prior_says_so():
    found = assess(new_rig().pair(0, 40).samples, prior={"max_separation": 40.0})
    assert any("max_separation" in note for note in found.notes)


@pytest.mark.parametrize("path_um", [(-4, 4), (0, 0, 0, 25), np.linspace(-10, 10, 20), (-45, 45)])
def test_a_source_that_moves_is_not_a_pair(path_um):
    rig = new_rig(identical_beams=True)
    samples = np.vstack([rig.single(1, x, duration_s=0.02).samples for x in path_um])
    found = assess(samples, identical=True)
    assert (found.verdict, "moved" in found.reason) == ("undecided", True)


@pytest.mark.parametrize("q", [1.0, 0.95], ids=["alone", "with a companion"])
def test_a_poor_fit_makes_no_verdict_more_confident(q):
    rig = new_rig()
    rig.bench.inject(Fault(kind="waist", size=-0.003))
    found = assess(rig.pair(1.0, 10.0, q).samples)
    assert found.verdict == "undecided"
    assert any("drifted" in note for note in found.notes)


@pytest.mark.parametrize("position_um", [-8, 4, 12])
def test_a_narrow_prior_is_not_taken_on_trust(position_um):
    samples = new_rig(identical_beams=True).single(1, position_um).samples
    found = assess(samples, MODES, identical=True, prior={"centroid": (-2, 2)})
    assert found.verdict != "two" and "prior.centroid" in found.reason


def test_swapped_fibres_are_named():
    rig = new_rig()
    rig.bench.inject(Fault(kind="swap", channel="HG20", other_channel="HG30"))
    found = assess(rig.single(1, 1.0).samples)
    assert (found.verdict, "HG20 and HG30 look swapped" in found.reason) == ("misfit", True)


@pytest.mark.parametrize("position_um", [-3.0, 0.5, 1.0, 2.0, 4.0])
def test_one_source_with_two_faint_channels_swapped_is_not_a_pair(position_um):
    samples = new_rig(identical_beams=True).single(1, position_um).samples
    for first, second in itertools.combinations(range(1, 5), 2):
        swapped = samples.copy()
        swapped[:, [first, second]] = samples[:, [second, first]]
        found = assess(swapped, identical=True)
        assert found.verdict == "misfit"
        assert f"{CHANNELS[first]} and {CHANNELS[second]} look swapped" in found.reason


@pytest.mark.parametrize(
    ("rows", "value", "cause"),
    [
        (3, np.nan, "HG10 are not finite"),
        (slice(None), 0.02, "HG10 do not vary"),
        (3, 1e200, "HG10"),
    ],
)
def test_unusable_samples_are_a_misfit(rows, value, cause):
    samples = new_rig().single(1, 0).samples
    samples[rows, 1] = value
    found = assess(samples)
    assert (found.verdict, cause in found.reason) == ("misfit", True)


@pytest.mark.parametrize("count", [0, 1, 7])
def test_too_few_samples_are_a_misfit(count):
    assert "Too few samples" in assess(new_rig().single(1, 0).samples[:count]).reason


def test_short_windows_do_not_invent_pairs():
    samples = new_rig(identical_beams=True).single(1, 3.0).samples
    verdicts = [assess(rows, identical=True).verdict for rows in np.split(samples, 50)]
    assert set(verdicts) <= {"one", "undecided"}


@pytest.mark.parametrize("readings", [0, 1, 10])
def test_slow_channels_are_used_when_they_have_been_read(readings):
    samples = new_rig(identical_beams=True).pair(0, 10).samples
    accumulator = MomentAccumulator(MODES, 1e4)
    accumulator.add(samples[:, :4])
    for row in samples[::100][:readings]:
        accumulator.add_slow(dict(zip(CHANNELS[4:], row[4:], strict=True)))
    found = discriminator(identical=True).assess(accumulator.moments(), FRESH)
    assert tuple(found.intensities) == (CHANNELS if readings else MODES)
    assert found.verdict == "two" or not readings


@settings(derandomize=True, max_examples=25, deadline=None)
@given(
    st.lists(st.floats(-10, 10), min_size=7, max_size=7),
    st.sampled_from([1e-7, 1e-4, 1.0]),
    st.sampled_from(["robust", "paper"]),
)
def test_any_numbers_give_valid_json(mean, sigma, model):
    found = discriminator(model=model).assess(Moments.from_mean(CHANNELS, mean, [sigma**2] * 7))
    assert json.loads(json.dumps(found.to_json(), allow_nan=False)) == found.to_json()


def test_a_result_is_small_and_repeatable():
    samples = new_rig().pair(0, 20).samples
    first, second = (json.dumps(assess(samples).to_json()) for _ in range(2))
    assert first == second
    assert len(first) < 2300
    reason = assess(samples).reason
    assert vars(pickle.loads(pickle.dumps(reason))) == vars(reason)  # workers send it back


def test_channels_are_chosen_by_rule_or_by_name():
    assert discriminator().channels == calibration().channels
    assert discriminator(use_quadrant=False).channels == (*MODES, "power")
    assert discriminator(model="paper").channels == MODES
    assert assess(new_rig().single(1, 0).samples, MODES).intensities.keys() == set(MODES)
    with pytest.raises(InputError, match="data have no HG30"):
        discriminator(channels=MODES[:3])
