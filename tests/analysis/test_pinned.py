"""Results on seeded scenes, pinned so that moving code cannot change them unnoticed.

After a change that is meant to alter them, run this file to pin them again.
"""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from spadelab.analysis.calibration import Calibration
from spadelab.analysis.calibration.ageing import Timing
from spadelab.analysis.discrimination import Discriminator
from spadelab.analysis.moments import Moments
from spadelab.analysis.scan import Scan
from spadelab.config.analysis import AnalysisSettings
from spadelab.config.bench import BenchSettings
from spadelab.simulators.photon_counter import SyntheticCountingRig
from spadelab.simulators.synthetic import SyntheticRig

PINNED = Path(__file__).with_name("pinned.json")
CASES = {
    "distinct beams": (SyntheticRig, {}, {}),
    "identical beams": (SyntheticRig, {"identical_beams": True}, {}),
    "no quadrant": (SyntheticRig, {"identical_beams": True}, {"use_quadrant": False}),
    "paper": (SyntheticRig, {}, {"model": "paper"}),
    "counts": (SyntheticCountingRig, {}, {}),
}


def results(case):
    kind, bench, settings = CASES[case]
    rig = kind(BenchSettings(seed=7, **bench))
    made = rig.scan(np.linspace(-150, 150, 21), passes=2, darks=2, dwell_s=0.1)
    scan = Scan(**made._asdict(), unit="V" if kind is SyntheticRig else "counts")
    discriminator = Discriminator(Calibration.fit(scan), AnalysisSettings(**settings))
    scenes = [rig.single(1, -3), rig.single(2, 30, 0.8), rig.single(1, 200), rig.shine({}, 0.1)]
    scenes += [rig.pair(-1, 4), rig.pair(2, 20), rig.pair(-25, 40, 0.3), rig.pair(0, 40, 0.03)]
    for scene in scenes:
        found = discriminator.assess(
            Moments.from_samples(rig.channels, scene.samples, rig.rate_hz), Timing.at(60.0)
        )
        described = found.to_json()
        numbers = [found.log_bayes_factor, found.position_um, *(found.limits or ())]
        # Where the posterior is flat, its peak may be anywhere.
        keys = ("estimate", "low", "high") if found.verdict == "two" else ("high",)
        numbers += [described["separation_um"][key] for key in keys]
        yield {
            "words": [found.verdict, found.source, re.sub(r"\d[\d.]*", "#", described["reason"])],
            "numbers": [None if value is None else float(f"{value:.6g}") for value in numbers],
        }


@pytest.mark.parametrize("case", CASES)
def test_results_are_as_pinned(case):
    pinned = json.loads(PINNED.read_text("utf-8"))[case]
    for found, expected in zip(results(case), pinned, strict=True):
        assert found["words"] == expected["words"]
        numbers = (np.array(each["numbers"], float) for each in (found, expected))
        # Rounding differs between machines, and sends the search through other cells.
        np.testing.assert_allclose(*numbers, rtol=0.08, atol=0.1)


if __name__ == "__main__":
    lists = {case: ",\n".join(map(json.dumps, results(case))) for case in CASES}
    text = ",\n".join(f'"{case}": [\n{rows}\n]' for case, rows in lists.items())
    PINNED.write_text(f"{{\n{text}\n}}\n", "utf-8")
