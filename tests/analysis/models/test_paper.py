import json

import numpy as np
import pytest
from scipy.interpolate import CubicSpline

from support.simulated_rigs import calibration, discriminator, moments_of, new_rig
from support.verdict_study import CHANNELS, MODES


@pytest.mark.parametrize("channels", [CHANNELS, MODES])
def test_darks_are_subtracted_and_each_row_is_divided_by_its_power(channels):
    scan, samples = calibration().scan, new_rig().pair(-1.06, 19.63).samples
    dark = scan.readings[scan.source == 0].mean(axis=0)

    def prepared(rows):
        rows = rows - dark
        return rows[:, :4] / (rows[:, 6:] if "power" in channels else 1)

    model = discriminator(channels=channels, model="paper").model
    likelihood = model.likelihood(moments_of(samples, channels))
    errors = prepared(samples).std(axis=0, ddof=1) / np.sqrt(len(samples))
    assert np.abs((likelihood.mean - prepared(samples).mean(axis=0)) / errors).max() < 1e-3
    np.testing.assert_allclose(np.sqrt(likelihood.covariance), np.diag(errors), rtol=1e-3)

    x = np.unique(scan.position_um[scan.source == 2])
    means = [
        prepared(scan.readings[(scan.source == 2) & (scan.position_um == at)]).mean(0) for at in x
    ]
    np.testing.assert_allclose(likelihood.curves.at(2, 3.3), CubicSpline(x, means)(3.3))


@pytest.mark.parametrize(
    ("value", "rows", "cause"), [(np.nan, 5, "not_finite"), (0.5, slice(None), "constant")]
)
def test_only_unusable_numbers_are_a_misfit(value, rows, cause):
    model, samples = discriminator(channels=MODES, model="paper"), new_rig().single(1, 0).samples
    assert model.assess(moments_of(samples[:, [1, 0, 2, 3]], MODES)).verdict != "misfit"
    samples[rows, 2] = value
    found = model.assess(moments_of(samples, MODES))
    assert (found.verdict, found.reason.code) == ("misfit", cause)
    assert found.reason.values == {"channels": "HG20"}
    json.dumps(found.to_json(), allow_nan=False)
