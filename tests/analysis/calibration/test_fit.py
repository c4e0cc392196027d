from dataclasses import replace

import numpy as np
import pytest

from spadelab.analysis.calibration import Calibration, CalibrationInfo
from spadelab.analysis.calibration.response import GAIN
from spadelab.analysis.discrimination import Discriminator
from spadelab.analysis.scan import Scan
from spadelab.config.bench import DetectorSettings
from spadelab.config.errors import InputError

from support.reference_data import drifting_scenes
from support.simulated_rigs import FRESH, POSITIONS_UM, calibration, new_rig
from support.verdict_study import scan_of

X_UM = np.linspace(-60, 60, 13)


def true_curve(rig, source):
    bench, width = rig.bench, 4
    shares = bench.optics.response(bench.beams[source], X_UM)
    return (shares * bench.detectors.gains_v + bench.detectors.offsets_v)[:, :width]


def ideal_scan(x, repeats=1, noise=1e-5):
    """Both sources on an ideal sorter, with nothing but white noise."""
    x = np.tile(np.repeat(x, repeats), 2)
    t = ((x - 3) / 300) ** 2
    readings = np.exp(-t)[:, None] * np.transpose([t**0, t, t**2 / 2])
    readings += noise * np.random.default_rng(0).normal(size=readings.shape)
    return Scan(("HG00", "HG10", "HG20"), np.repeat([1, 2], len(x) // 2), x, readings)


@pytest.mark.parametrize(
    ("half_um", "points", "repeats"),
    [(150, 10, 1), (60, 25, 1), (800, 81, 1), (150, 21, 400), (150, 3000, 1)],
)
def test_width_null_and_curves_of_an_ideal_sorter(half_um, points, repeats):
    fitted = Calibration.fit(ideal_scan(np.linspace(-half_um, half_um, points), repeats))
    assert fitted.widths_um == pytest.approx((300, 300), abs=0.3)
    assert fitted.nulls_um == pytest.approx((3, 3), abs=0.1)
    expected = ideal_scan(X_UM[1:-1], noise=0).readings[:11]
    values, errors = fitted.curve(1, X_UM[1:-1])
    assert (np.abs(values - expected) < 3 * errors + 3e-5).all()
    np.testing.assert_allclose(values / values[:, :1], expected / expected[:, :1], 1e-3, 3e-5)


def test_error_bands_hold_the_true_curves():
    pulls = []
    for source in (1, 2):
        values, errors = calibration().curve(source, X_UM)
        pulls.append((values[:, :4] - true_curve(new_rig(), source)) / errors[:, :4])
    assert 0.2 < np.sqrt(np.mean(np.square(pulls))) < 2


def test_drift_and_stage_error_are_learnt():
    rig = new_rig(
        drift={"kind": "settled", "gain": 0.005, "correlation_s": 60},
        stages={"repeatability_um": 0.4},
    )
    rough = Calibration.fit(scan_of(rig, positions_um=POSITIONS_UM, dwell_s=0.02)).response
    assert np.median(np.sqrt(rough.drift[GAIN])) == pytest.approx(0.005, rel=0.4)
    assert np.median(np.sqrt(calibration().response.drift[GAIN])) == pytest.approx(0.001, rel=0.5)
    assert rough.stage_error_um == pytest.approx(0.4, rel=0.2)


@pytest.mark.parametrize("variant", ["untimed", "sorted", "shuffled", "resumed", "one time"])
def test_the_drift_survives_any_order_of_the_rows(variant):
    fitted, scenes = drifting_scenes()
    scan = fitted.scan
    rows = {
        "sorted": np.lexsort((scan.position_um, scan.source)),
        "shuffled": np.random.default_rng(0).permutation(len(scan)),
    }.get(variant, slice(None))
    times = {"resumed": scan.time_s + 86_400 * (scan.time_s > 510), "one time": 0 * scan.time_s}
    columns = scan.source[rows], scan.position_um[rows], scan.readings[rows], times.get(variant)
    found, expected = (
        Discriminator(each).assess(scenes[16][1], FRESH).log_bayes_factor
        for each in (Calibration.fit(Scan(scan.channels, *columns)), fitted)
    )
    assert 0.4 * expected < found < 1.5 * expected


def test_a_narrow_scan_does_not_pass_its_curves_off_as_drift():
    rig = new_rig(seed=2, identical_beams=True)
    scan = scan_of(rig, positions_um=np.linspace(-30, 30, 21), passes=2, darks=2, dwell_s=0.1)
    assert np.sqrt(Calibration.fit(scan).response.drift[GAIN]).max() < 0.005


def test_stray_and_missing_readings_leave_the_curves_alone():
    clean = calibration()
    readings = clean.scan.readings.copy()
    readings[18, 1] += 0.3
    readings[85] = 0.0
    readings[150, 2] = np.nan
    fitted = Calibration.fit(replace(clean.scan, readings=readings))
    values, errors = clean.curve(1, X_UM)
    assert (np.abs(fitted.curve(1, X_UM).values - values) < errors).all()
    assert fitted.response.outliers >= 2


def test_clipped_points_are_found_and_left_out():
    rig = new_rig(detectors=DetectorSettings(gains={"HG10": 60.0}))
    fitted = Calibration.fit(scan_of(rig, positions_um=np.linspace(-400, 400, 41), dwell_s=0.02))
    clipping = next(check for check in fitted.grade.checks if check.name == "clipping")
    assert (clipping.level, "HG10" in clipping.text) == ("poor", True)
    assert 100 < fitted.usable_range_um(["HG10"])[1] < 200
    np.testing.assert_allclose(fitted.curve(1, X_UM).values[:, :4], true_curve(rig, 1), rtol=0.03)


def test_a_healthy_scan_grades_good_and_refits_alike():
    fitted = calibration()
    assert fitted.grade.to_json()["level"] == "good"
    np.testing.assert_array_equal(Calibration.fit(fitted.scan).residuals, fitted.residuals)


def test_curves_are_never_extrapolated():
    assert np.isnan(calibration().curve(1, [-150.5, 151]).values).all()


def test_other_gains_are_refused():
    fitted = replace(calibration(), info=CalibrationInfo(gains={"HG10": 20.0}))
    fitted.check_gains({"HG10": 20.0, "HG00": 4.0})
    with pytest.raises(InputError, match="HG10 had gain 20 and now has 40"):
        fitted.check_gains({"HG10": 40.0})


GOOD = ideal_scan(np.linspace(-150, 150, 11))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"source": np.ones(22)}, "no readings of source 2"),
        ({"source": GOOD.source + 1}, "reading 12 of the scan has a source other than"),
        ({"position_um": np.sign(GOOD.position_um)}, "at 3 positions"),
        ({"position_um": GOOD.position_um + 400 * GOOD.source}, "do not overlap"),
        ({"position_um": GOOD.position_um * np.nan}, "no position"),
        ({"position_um": GOOD.position_um / 1000}, "in micrometres"),
        ({"readings": GOOD.readings * 0}, "no light"),
        ({"readings": GOOD.readings * (GOOD.source == 1)[:, None]}, "no light from source 2"),
        ({"readings": GOOD.readings * np.inf}, "infinite"),
        ({"readings": GOOD.readings[:, [1, 0, 2]]}, "HG00"),
        ({"channels": ("HG30", "HG10", "HG20")}, "no HG00"),
        ({"readings": GOOD.readings[1:]}, "shape"),
    ],
)
def test_an_unusable_scan_is_refused_with_the_cause(changes, cause):
    with pytest.raises(InputError, match=cause):
        Calibration.fit(replace(GOOD, **changes))
