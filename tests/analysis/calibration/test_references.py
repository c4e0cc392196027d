"""The drift filter against one big Gaussian, and references against faults of the bench."""

import copy
import functools
import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spadelab.analysis.calibration.ageing import Reference, Timing, references_in
from spadelab.analysis.calibration.disturbances import DRIFTING
from spadelab.analysis.calibration.drift_filter import DriftFilter
from spadelab.analysis.calibration.innovation import innovation_of
from spadelab.analysis.curves import SceneParameters
from spadelab.analysis.discrimination import Discriminator
from spadelab.analysis.scan import Scan
from spadelab.config.bench import BenchSettings, Fault
from spadelab.simulators.synthetic import SyntheticRig

from support.ageing_study import CHANNELS, DETECTORS, QUICK_SCAN, RATE_HZ, Lab, bench_of


@functools.cache
def scanned(seed=3, identical=True):
    return Lab(bench_of(seed, identical=identical), **QUICK_SCAN)


def lab_with(*faults, age_s=60.0, **which):
    """The same calibration on a new bench, which has drifted for as long."""
    lab = copy.copy(scanned(**which))
    settings = lab.rig.bench.settings.model_copy(update={"faults": faults})
    lab.rig, lab.references = SyntheticRig(settings, CHANNELS, RATE_HZ), []
    lab.rng = np.random.default_rng(0)
    lab.age_to(age_s)
    return lab


visits = st.tuples(st.integers(0, 2), st.floats(-40, 40), st.floats(0.1, 300))


@settings(max_examples=10)
@given(st.lists(visits, min_size=1, max_size=4), st.integers(0, 4), st.floats(0, 40_000))
def test_the_filter_gives_the_posterior_of_the_joint_gaussian(visits, before, first_s):
    history = scanned().discriminator.model.history
    disturbances, start = history.disturbances, DriftFilter(history.disturbances)
    events = [*visits[:before], (1, 5.0, 2.0), *visits[before:]]
    scene, ages_s = len(visits[:before]), first_s + np.cumsum([lag for *_, lag in events])
    references = [Reference(s, x, age) for (s, x, _), age in zip(events, ages_s, strict=True)]

    steps = [
        disturbances.slow(lag) + start.pace * disturbances.quick(lag) for lag in np.diff(ages_s)
    ]
    grown = np.cumsum([disturbances.slow(ages_s[0]), *steps], axis=0)
    read = [
        innovation_of(disturbances, r, start.values, start.covariance, start.pace)
        for r in references
    ]
    shapes, still = [each.shapes for each in read], start.covariance.reshape(start.values.shape * 2)

    def between(i, j):
        drifted = (shapes[i] * shapes[j])[:, :DRIFTING] * grown[min(i, j)]
        return np.einsum("am,ambn,bn->ab", shapes[i], still, shapes[j]) + np.diag(drifted.sum(1))

    others = [i for i in range(len(events)) if i != scene]
    joint = np.block([[between(i, j) + (i == j) * read[i].noise for j in others] for i in others])
    cross = np.hstack([between(scene, j) for j in others])
    visit = np.vecdot(start.pace * disturbances.visit, shapes[scene][:, :DRIFTING] ** 2)
    expected = between(scene, scene) - cross @ np.linalg.solve(joint, cross.T) + np.diag(visit)

    timing = Timing([(ages_s[scene], ages_s[scene])], [references[i] for i in others])
    signal = disturbances.curves.at(1, 5.0)
    found = history.budget(timing).at(signal, 1.0, SceneParameters(5.0, 0.0, 1.0)).usual
    assert np.diag(found) == pytest.approx(np.diag(expected), rel=1e-3)


def test_remembered_work_changes_no_result():
    lab = lab_with(age_s=3600)
    scenes = [lab.referenced(lab.pair(20, 6)).assessment for _ in range(2)]
    scene, span_s = lab.expose(lab.single(5), 0.2)
    timing, moments = Timing([span_s], lab.references), lab.moments(scene)
    judges = (
        lab.discriminator,
        Discriminator(lab.calibration),
        pickle.loads(pickle.dumps(lab.discriminator)),
    )
    first, *others = (judge.assess(moments, timing).to_json() for judge in judges)
    assert others == [first, first]
    assert [each.verdict for each in scenes] == ["two", "two"]


def test_an_older_calibration_gives_a_wider_answer_and_an_unknown_age_is_a_night():
    lab = lab_with()
    moments = lab.moments(lab.expose({1: (lab.discriminator.null_um, 1.0)}, 0.2)[0])
    ages_s = [0, 600, 8 * 3600, None, 7 * 86_400, 70 * 86_400]
    found = [lab.discriminator.assess(moments, Timing.at(age_s)) for age_s in ages_s]
    fresh, later, night, unknown, week, months = (each.intensities["HG10"].error for each in found)
    assert fresh < later < night == unknown < week == months
    assert [each.to_json()["calibration_age_s"] for each in found] == ages_s
    assert (found[0].verdict, found[3].verdict, found[3].reason.remedy) == (
        "one",
        "undecided",
        "age",
    )


def test_a_realigned_sorter_is_no_wider_pair():
    bench = BenchSettings(crosstalk=4e-4, detectors=DETECTORS)
    lab = Lab(bench, **QUICK_SCAN)
    lab.rig = SyntheticRig(bench.model_copy(update={"crosstalk": 1e-3}), CHANNELS, RATE_HZ)
    lab.age_to(60)
    found = lab.referenced(lab.pair(2, 20)).assessment
    assert (found.verdict, found.reason.code) == ("misfit", "touched")


@pytest.mark.parametrize(("channel", "size"), [("quad_x", -1), ("HG10", 0.2), ("HG00", -0.2)])
def test_a_dead_cable_or_a_changed_gain_is_named_until_it_is_put_right(channel, size):
    lab = lab_with(Fault(kind="gain", channel=channel, size=size))
    for _ in range(2):  # the second has no references off the axis
        reason = lab.referenced(lab.pair(2, 20)).assessment.reason
        assert (reason.code, reason.values["channel"]) == ("touched", channel)
    lab.rig.bench.clear_faults()
    lab.age_to(lab.age_s + 60)
    assert lab.referenced(lab.pair(2, 20)).verdict == "two"


@pytest.mark.parametrize("pair", list(itertools.combinations(CHANNELS[1:5], 2)), ids="-".join)
def test_swapped_channels_give_no_separation(pair):
    lab = lab_with(Fault(kind="swap", channel=pair[0], other_channel=pair[1]))
    found = lab.referenced(lab.pair(5, 20)).assessment
    assert found.verdict == "misfit" and set(pair) & set(found.reason.values.values())


@pytest.mark.parametrize(
    "fault",
    [
        Fault(kind="pointing", source=2, size=5),
        Fault(kind="waist", size=0.003),
        Fault(kind="gain", channel="HG10", size=0.02),
        Fault(kind="room_light", size=5e-5),
    ],
    ids=lambda fault: fault.kind,
)
def test_a_small_change_is_followed(fault):
    lab = lab_with(fault)
    assert lab.referenced({1: (2.0, 1.0)}).verdict == "one"
    found = lab.referenced(lab.pair(2, 10))
    assert found.verdict == "two"
    assert found.separation_um == pytest.approx(10, abs=0.6)  # it was aimed
    assert found.assessment.separation_um.low == pytest.approx(found.separation_um, abs=0.6)


@pytest.mark.parametrize("after_s", np.arange(0.5, 9, 0.8).tolist())
def test_a_step_at_any_moment_is_no_pair(after_s):
    lab = lab_with()
    lab.rig.bench.inject(Fault(kind="gain", channel="HG10", size=0.02, at_s=after_s))
    assert lab.referenced({1: (30.0, 1.0)}, 2.0).verdict != "two"


def test_a_table_of_samples_becomes_a_reference_for_each_visit():
    source, x_um = np.repeat([0, 1, 1, 2], 4), np.repeat([np.nan, 3, 9, 9], 4)
    readings = np.arange(16.0)[:, None] * [1, np.nan]
    found = references_in(Scan(CHANNELS[:2], source, x_um, readings, 100 + np.arange(16) / 10), 90)
    assert [(each.source, each.position_um) for each in found[1:]] == [(1, 3), (1, 9), (2, 9)]
    assert (found[1].age_s, found[1].mean) == (pytest.approx(10.55), {"HG00": 5.5})
    assert found[1].variance["HG00"] == pytest.approx(np.var([4, 5, 6, 7], ddof=1) / 4)
