import math

import pytest

from spadelab.config.channels import CHANNELS
from spadelab.simulators.synthetic import SyntheticRig

from support.ageing_study import QUICK_SCAN, RATE_HZ, Lab, bench_of


@pytest.mark.parametrize("age_s", [0, 8 * 3600])
def test_a_pair_at_any_angle_is_not_one_source(age_s):
    bench = bench_of(1, identical=False)
    bench = bench.model_copy(update={"beam_2": bench.beam_1})
    lab, codes = Lab(bench, CHANNELS, **QUICK_SCAN), []
    for separation_um, degrees in ((0, 0), (30, 90), (30, 80), (30, 45)):
        angle = math.radians(degrees)
        x_um, y_um = separation_um / 2 * math.cos(angle), separation_um / 2 * math.sin(angle)
        beams = {
            name: bench.beam_1.model_copy(update={"height_um": bench.beam_1.height_um + up_um})
            for name, up_um in (("beam_1", -y_um), ("beam_2", y_um))
        }
        lab.rig = SyntheticRig(bench.model_copy(update=beams), CHANNELS, RATE_HZ)
        lab.references = []
        lab.age_to(age_s)
        lit = {1: (-x_um, 0.5), 2: (x_um, 0.5)} if separation_um else {1: (0.0, 1.0)}
        codes.append(lab.referenced(lit).assessment.reason.code)
    assert codes[:2] == ["one", "spread_in_y"] and "one" not in codes[2:]
