"""The bounds on precision, for an ideal sorter that counts photons."""

import math

import numpy as np
import pytest

from spadelab.analysis.calibration import Calibration
from spadelab.analysis.curves import SceneParameters
from spadelab.analysis.planning.bounds import bounds, photons_per_sample
from spadelab.analysis.planning.forecast import Forecast
from spadelab.analysis.scan import Scan
from spadelab.config.analysis import AnalysisSettings
from spadelab.config.problems import validate

WAIST_UM, PER_BIN, BINS = 320.0, 1e4, 100
KNOWN = {"estimation": {"centroid": {"fixed": "0 um"}, "q": {"fixed": 0.5}}}


@pytest.fixture(scope="module")
def calibration():
    x_um, source = np.tile(np.linspace(-150, 150, 31), 2), np.repeat([1, 2], 31)
    t = (x_um / WAIST_UM) ** 2
    ports = np.column_stack([np.exp(-t) * t**n / math.factorial(n) for n in range(3)])
    counts = np.random.default_rng(0).poisson(1e6 * PER_BIN * ports) / 1e6
    return Calibration.fit(Scan(("HG00", "HG10", "HG20"), source, x_um, counts, unit="counts"))


def least(calibration, typed, scene):
    settings = validate(AnalysisSettings, typed)
    forecast = Forecast(calibration, settings)
    model = forecast.model.at(forecast.timing(0.0, BINS))
    photons = BINS * photons_per_sample(calibration, settings, 1000)
    return bounds(model, forecast.noise, settings, SceneParameters(*scene), 1, BINS, photons)


def test_an_ideal_sorter_reaches_the_quantum_bound_and_a_camera_does_not(calibration):
    found, photons = least(calibration, KNOWN, (0, 30, 0.5)), PER_BIN * BINS
    assert found.photons == pytest.approx(photons, rel=1e-3)
    assert found.quantum_um == pytest.approx(WAIST_UM / math.sqrt(photons), rel=1e-3)
    assert found.rig_um == pytest.approx(found.quantum_um, rel=0.01)
    sigma_um = WAIST_UM / 2
    camera_um = sigma_um / math.sqrt(photons * (30 / sigma_um) ** 2 / 8)
    assert found.direct_imaging_um == pytest.approx(camera_um, rel=0.02)
    assert found.with_drift_um > found.rig_um


def test_off_the_axis_an_unknown_centroid_costs_precision(calibration):
    known = {"estimation": KNOWN["estimation"] | {"centroid": {"fixed": "20 um"}}}
    with_it, without = (least(calibration, typed, (20, 30, 0.5)).rig_um for typed in (known, {}))
    assert without > 5 * with_it
