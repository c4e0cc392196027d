"""A small run of the study. With so few scenes, the limits are the targets plus sampling error."""

from collections import Counter, defaultdict

import pytest

from spadelab.analysis.calibration.ageing import Timing
from spadelab.analysis.discrimination import Discriminator
from spadelab.config.bench import DriftSettings
from spadelab.simulators.synthetic import SyntheticRig

from support.ageing_study import KINDS, QUICK_SCAN, Lab, bench_of
from support.reference_data import drifting_scenes
from support.verdict_study import FRESH, Study

ROUGH = DriftSettings(kind="settled", tilt_urad=4.0)  # three nights' tilt
PROVOKED = 20  # of 120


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
        found = discriminator.assess(moments, FRESH)
        assert found.verdict in ("undecided", "two" if separation_um else "one")
        if separation_um >= 8:
            assert found.verdict == "two"
            assert found.separation_um.low < separation_um < found.separation_um.high


def test_rates_the_next_morning():
    """False pairs are too rare to count, so they are provoked by a rig that drifts far more
    after its scan than during it."""
    found = defaultdict(list)
    for seed, kind in enumerate(KINDS * 2, 201):
        lab = Lab(bench_of(seed, kind), **QUICK_SCAN)
        lab.age_to(8 * 3600)
        found["bare"] += [lab.unreferenced(lab.single(48), 0.1) for _ in range(2)]
        found["30 um"].append(lab.unreferenced(lab.pair(5, 30), 0.1, Timing.at(None)))
        for _ in range(2):
            found["single"].append(lab.referenced(lab.single(5)))
            found["3 um"].append(lab.referenced(lab.pair(5, 3)))
        found["8 um"].append(lab.referenced(lab.pair(45, 8)))
        rough = lab.rig.bench.settings.model_copy(update={"drift": ROUGH})
        lab.rig = SyntheticRig(rough, lab.rig.channels, lab.rig.rate_hz)
        for hours in range(1, 13):
            lab.age_to(3600 * hours)
            found["provoked"].append(lab.unreferenced(lab.single(5), 0.02, Timing.at(3600.0)))
    counts = {name: Counter(each.verdict for each in trials) for name, trials in found.items()}
    assert PROVOKED / 2 < counts["provoked"]["two"] < 1.35 * PROVOKED
    assert not {"two", "misfit"} & {*counts["bare"], *counts["single"]}
    assert counts["single"]["one"] >= 18
    assert (counts["30 um"]["two"], counts["8 um"]["two"]) == (10, 10)
    assert counts["3 um"]["two"] >= 18


def test_a_minute_on_the_null_resolves_a_micrometre_and_a_half():
    lab = Lab(bench_of(4))
    lab.age_to(8 * 3600)
    pair, single = (
        lab.referenced(lit, 60, centre=True) for lit in (lab.pair(45, 1.5), lab.single(45))
    )
    assert (pair.verdict, pair.covered, single.verdict) == ("two", True, "one")
    assert single.assessment.limits.equal_um < 1.2
