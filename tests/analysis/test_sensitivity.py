import json

import pytest

from spadelab.analysis.calibration.ageing import Timing
from spadelab.analysis.sensitivity import sensitivity_report
from spadelab.config.analysis import AnalysisSettings

from support.simulated_rigs import calibration, new_rig
from support.verdict_study import CHANNELS


def report(**settings):
    samples = new_rig(identical_beams=True).pair(0, 8).samples
    return sensitivity_report(
        calibration(True),
        AnalysisSettings(**settings),
        CHANNELS,
        samples,
        1e4,
        timing=Timing.at(0, 0.1),
    )


def test_a_close_pair_rests_on_the_quadrant_and_not_on_the_prior():
    found = report()
    by_name = {(each.setting, each.value): each for each in found.variations}
    assert {setting for setting, _ in by_name} == {
        "centroid",
        "max_separation",
        "q0",
        "quadrant",
        "window",
    }
    assert by_name["quadrant", "left out"].verdicts == {"undecided": 1}
    assert by_name["window", "0.01 s"].verdicts == {"two": 10}
    assert not found.stable
    narrow, wide = (by_name["max_separation", f"{d} um"].log_bayes_factor for d in (50, 200))
    assert narrow == pytest.approx(wide, rel=0.1)
    json.dumps(found.to_json(), allow_nan=False)


def test_a_prior_beyond_the_scan_is_listed_as_refused():
    found = report(prior={"max_separation": 180.0})
    assert "never extrapolated" in repr(found)
