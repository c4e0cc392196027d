"""A small run of the study. With so few scenes, the limits are the targets plus sampling error."""

import pytest

from spadelab.analysis.discrimination import Discriminator

from support.reference_data import drifting_scenes
from support.verdict_study import Study


@pytest.fixture(scope="module")
def study():
    found = Study(dwell_s=0.1)
    for seed in (101, 102):
        found.identical_beams(seed, scenes=10)
        found.ideal_sorter(seed, scenes=10)
        found.distinct_beams(seed, scenes=20)
    return found


def test_rates_on_simulated_rigs(study):
    """One test, so that workers running in parallel do not each repeat the study."""
    lone = [name for name in study.outcomes if "single" in name or "waist" in name]
    assert {name: study.share(name, "two") for name in lone} == dict.fromkeys(lone, 0)
    assert study.share("single", "one") >= 0.75
    assert study.share("6 um", "two") >= 0.95
    assert study.share("40 um, one pass", "two") >= 0.9
    for name in ("wide", "wide, no quadrant", "wide, ideal"):
        assert study.share(name, "one") == 0, name
    faults = ("swap", "gain", "clipping", "dark", "outside")
    assert study.mean("swap", "right") >= 0.9  # two channels may read nearly alike
    for name in ("distinct single", "distinct pair", *faults[1:]):
        assert study.mean(name, "right") == 1, name
    for name in ("distinct pair", "faint companion"):
        assert study.mean(name, "covered") >= 0.85, name
    for name in study.outcomes.keys() - {*faults, "single, swapped"}:
        assert study.share(name, "misfit") == 0, name


def test_an_independent_drifting_rig_gets_no_wrong_verdict():
    calibration, scenes = drifting_scenes()
    discriminator = Discriminator(calibration)
    for separation_um, moments in scenes:
        found = discriminator.assess(moments)
        assert found.verdict in ("undecided", "two" if separation_um else "one")
        if separation_um >= 8:
            assert found.verdict == "two"
            assert found.separation_um.low < separation_um < found.separation_um.high
