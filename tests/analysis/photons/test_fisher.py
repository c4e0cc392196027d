"""Fisher information, against closed forms and against its definitions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import solve_sylvester

from spadelab.analysis.photons import (
    Measurement,
    Pair,
    fisher_information,
    quantum_fisher_information,
)
from spadelab.analysis.photons.fisher import direct_imaging_information

PLACEMENTS = st.sampled_from(["bright-fixed", "centroid-fixed"])


@pytest.mark.parametrize("separation", [0, 1e-3, 0.3, 2, 20])
def test_an_aligned_sorter_reaches_the_quantum_limit_of_an_equal_pair(separation):
    pair, sorter = Pair(separation, 0.5), Measurement("spade", "centroid-fixed")
    assert fisher_information(sorter, pair) == pytest.approx(1 / 4, rel=1e-6)
    assert quantum_fisher_information(pair, "centroid-fixed") == 1 / 4


def test_a_camera_loses_a_close_pair_and_does_as_well_on_a_wide_one():
    assert direct_imaging_information(Pair(0.02, 0.5)) == pytest.approx(0.02**2 / 8, rel=1e-3)
    assert direct_imaging_information(Pair(15, 0.5)) == pytest.approx(1 / 4, rel=1e-6)
    camera = Measurement("direct", "centroid-fixed")
    assert fisher_information(camera, Pair(0.02, 0.5)) == pytest.approx(0.02**2 / 8, rel=1e-3)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.floats(0.2, 4), st.floats(0.05, 0.95), PLACEMENTS, st.floats(-1, 1))
def test_the_quantum_limit_is_that_of_the_density_matrix_and_bounds_every_scheme(
    separation, share, placement, offset
):
    x = np.linspace(-10, 14, 61)

    def state(s):
        fields = [
            np.exp(-((x - at) ** 2) / 4)
            for at in Measurement("spade", placement).positions(s, share)
        ]
        first, second = (np.outer(field, field) / (field @ field) for field in fields)
        return (1 - share) * first + share * second

    rho = state(separation) + 1e-10 * np.eye(len(x))
    slope = (state(separation + 1e-4) - state(separation - 1e-4)) / 2e-4
    limit = quantum_fisher_information(Pair(separation, share), placement)
    assert limit == pytest.approx(np.trace(slope @ solve_sylvester(rho, rho, 2 * slope)), rel=1e-4)
    for scheme in ("direct", "spade", "binary-spade", "mixed-spade"):
        found = fisher_information(Measurement(scheme, placement, offset), Pair(separation, share))
        assert 0 <= found <= limit * (1 + 1e-6)
