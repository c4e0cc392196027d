from dataclasses import replace

import pytest

from spadelab.analysis.calibration import Calibration
from spadelab.analysis.discrimination import Discriminator

from support.simulated_rigs import FRESH, calibration, moments_of, new_rig
from support.verdict_study import CHANNELS, MODES, part_of


def misplaced(source, by_um, channels):
    """As if that source's `zero` were wrong, so that its light lands so far to the right."""
    scan = part_of(calibration().scan, channels=channels)
    return Calibration.fit(
        replace(scan, position_um=scan.position_um - by_um * (scan.source == source))
    )


@pytest.mark.parametrize(("source", "by_um"), [(2, 8.0), (1, -5.0)])
def test_positions_are_those_of_the_light(source, by_um):
    fitted = misplaced(source, by_um, CHANNELS)
    assert fitted.frame.offset_um == pytest.approx(by_um * (2 * source - 3), abs=0.3)
    assert fitted.commanded_um(source, 10.0) == pytest.approx(10.0 - by_um, abs=0.3)
    assert fitted.light_um(3 - source, 10.0) == 10.0
    judge = Discriminator(fitted)
    together, apart = (
        judge.assess(moments_of(new_rig().pair(0, d).samples), FRESH) for d in (0.0, 27.9)
    )
    assert together.verdict == "undecided"
    assert apart.separation_um.estimate == pytest.approx(27.9, abs=0.6)


def test_without_a_quadrant_the_nulls_stand_in_and_their_error_is_carried():
    fitted = misplaced(2, 8.0, MODES)
    assert fitted.frame.landmark == "HG10"
    assert abs(fitted.frame.offset_um - 8.0) < 2 * fitted.axis_error_um < 3.0


def test_a_slight_offset_takes_nothing_off_the_scanned_range():
    assert calibration().frame.offset_um != 0
    assert calibration().range_um == pytest.approx((-150, 150))
