import pytest

from spadelab.analysis.alignment.single_source import check_single_source
from spadelab.config.bench import Fault

from support.simulated_rigs import FRESH, discriminator, moments_of, new_rig


def check(rig, source, position_um, power=1.0, model="robust"):
    moments = moments_of(rig.single(source, position_um, power).samples)
    return check_single_source(discriminator(model=model), moments, source, position_um, FRESH)


@pytest.mark.parametrize("model", ["robust", "paper"])
@pytest.mark.parametrize(("source", "position_um", "power"), [(1, -40, 1), (2, 1, 2), (2, 9, 0.02)])
def test_a_healthy_source_fits_and_is_measured(source, position_um, power, model):
    rig = new_rig()
    rig.wait(3600)
    found = check(rig, source, position_um, power, model)
    assert found.fits
    assert found.power == pytest.approx(power, rel=0.02)
    assert found.position_um == pytest.approx(position_um, abs=1)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (Fault(kind="pointing", size=3), "has moved"),
        (Fault(kind="gain", channel="HG10", size=0.03), "HG10 reads"),
        (Fault(kind="waist", size=0.02), "HG20 reads"),
        (Fault(kind="laser_off"), "No light"),
    ],
)
def test_a_fault_is_named(fault, cause):
    found = check(new_rig(faults=[fault]), 1, 45.0)
    assert (found.fits, cause in found.reason) == (False, True)
