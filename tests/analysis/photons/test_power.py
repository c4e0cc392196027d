"""The Neyman-Pearson power against reference values, closed forms and brute force."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from spadelab.analysis.photons import Measurement, Pair, kl_divergence, photons_needed, power
from spadelab.config.errors import InputError

SCHEMES = ["binary-spade", "spade", "direct", "mixed-spade"]
PLACEMENTS = ["bright-fixed", "centroid-fixed"]
# Computed apart from this project, for brightness 0.3, offset 0.1 and alpha 0.05: photons,
# separation, then binary SPADE, full SPADE and direct imaging for each placement.
REFERENCE = [
    (200, 0.05, 0.055958, 0.0560, 0.0760, 0.054858, 0.0549, 0.0506),
    (200, 0.1, 0.058099, 0.0581, 0.1115, 0.070457, 0.0707, 0.0523),
    (200, 0.2, 0.050000, 0.0500, 0.2151, 0.145025, 0.1457, 0.0598),
    (200, 0.3, 0.152793, 0.1537, 0.3613, 0.292253, 0.2932, 0.0739),
    (200, 0.4, 0.363545, 0.3673, 0.5331, 0.496807, 0.4981, 0.0973),
    (200, 0.6, 0.832148, 0.8376, 0.8337, 0.858328, 0.8596, 0.1894),
    (500, 0.05, 0.066251, 0.0663, 0.0953, 0.057430, 0.0576, 0.0509),
    (500, 0.1, 0.072773, 0.0728, 0.1655, 0.082998, 0.0836, 0.0536),
    (500, 0.2, 0.050000, 0.0500, 0.3838, 0.225269, 0.2267, 0.0658),
    (500, 0.3, 0.240948, 0.2429, 0.6502, 0.512400, 0.5142, 0.0903),
    (500, 0.4, 0.631615, 0.6367, 0.8580, 0.805777, 0.8071, 0.1345),
    (500, 0.6, 0.990869, 0.9915, 0.9929, 0.994298, 0.9944, 0.3235),
    (2000, 0.05, 0.118943, 0.1189, 0.1651, 0.064451, 0.0648, 0.0518),
    (2000, 0.1, 0.157044, 0.1570, 0.3816, 0.122388, 0.1233, 0.0574),
    (2000, 0.2, 0.050000, 0.0500, 0.8525, 0.503205, 0.5051, 0.0844),
    (2000, 0.3, 0.541175, 0.5438, 0.9918, 0.929692, 0.9303, 0.1485),
    (2000, 0.4, 0.979583, 0.9804, 0.9999, 0.998799, 0.9988, 0.2798),
    (2000, 0.6, 1.000000, 1.0000, 1.0000, 1.000000, 1.0000, 0.7552),
]


@pytest.mark.parametrize("row", REFERENCE, ids=lambda row: f"{row[0]}-{row[1]}")
def test_reference_table(row):
    photons, separation, *expected = row
    cases = itertools.product(PLACEMENTS, SCHEMES[:3])
    for (placement, scheme), value in zip(cases, expected, strict=True):
        found = power(Measurement(scheme, placement, 0.1), Pair(separation, 0.3), photons)
        assert found == pytest.approx(value, abs=1e-6 if scheme == "binary-spade" else 2e-4)


@pytest.mark.parametrize("scheme", ["binary-spade", "spade"])
@pytest.mark.parametrize("photons", [1, 500, 10**9])
def test_power_is_alpha_at_twice_the_offset(scheme, photons):
    found = power(Measurement(scheme, offset=0.35), Pair(0.7, 0.3), photons, alpha=0.01)
    assert found == pytest.approx(0.01, abs=1e-9)


@pytest.mark.parametrize("offset", [0.0, 1e-7])
@pytest.mark.parametrize("scheme", ["binary-spade", "spade"])
def test_aligned_spade_has_a_closed_form(scheme, offset):
    expected = 1 - 0.95 * (0.7 + 0.3 * math.exp(-(0.2**2) / 4)) ** 300
    found = power(Measurement(scheme, offset=offset), Pair(0.2, 0.3), 300)
    assert found == pytest.approx(expected, abs=1e-5)


def enumerated_power(one, two, photons, alpha):
    counts = [
        np.bincount(draw, minlength=len(one))
        for draw in itertools.combinations_with_replacement(range(len(one)), photons)
    ]
    null, pair = (stats.multinomial.pmf(counts, photons, p / p.sum()) for p in (one, two))
    order = np.argsort(null / pair)
    return np.interp(alpha, np.r_[0, null[order].cumsum()], np.r_[0, pair[order].cumsum()])


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    st.sampled_from(["binary-spade", "spade", "mixed-spade"]),
    st.sampled_from(PLACEMENTS),
    st.floats(-0.8, 0.8),
    st.floats(0.01, 1.2),
    st.floats(0.01, 0.99),
    st.integers(1, 4),
    st.floats(0.001, 0.5),
)
def test_few_photons_against_enumeration(scheme, placement, offset, s, share, photons, alpha):
    measurement = Measurement(scheme, placement, offset)
    one, two = measurement.one()[:11], measurement.two(s, share)[:11] + 1e-30
    found = power(measurement, Pair(s, share), photons, alpha)
    assert found == pytest.approx(enumerated_power(one, two, photons, alpha), abs=2e-4)


@pytest.mark.parametrize("separation", [0.1, 1.0, 6.0])
def test_one_imaged_photon_is_judged_by_its_position(separation):
    expected = 0.7 * 0.05 + 0.3 * stats.norm.sf(stats.norm.isf(0.05) - separation)
    assert power(Measurement("direct"), Pair(separation, 0.3), 1) == pytest.approx(
        expected, abs=2e-4
    )


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("alpha", [0.05, 1e-7])
def test_very_many_photons_reach_the_normal_limit(scheme, alpha):
    measurement, pair, photons = Measurement(scheme, offset=0.1), Pair(1e-5, 0.3), 10**12
    shift = math.sqrt(2 * photons * kl_divergence(measurement, pair))
    expected = stats.norm.sf(stats.norm.isf(alpha) - shift)
    assert power(measurement, pair, photons, alpha) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_photons_needed_is_the_first_number_that_suffices(scheme):
    measurement, pair = Measurement(scheme, offset=0.1), Pair(0.3, 0.3)
    needed = photons_needed(measurement, pair, 0.9)
    assert power(measurement, pair, needed - 1) < 0.9 <= power(measurement, pair, needed)


def test_no_number_of_photons_suffices_at_the_blind_separation():
    assert photons_needed(Measurement("spade", offset=0.1), Pair(0.2, 0.3)) is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Pair(-0.1, 0.3), "separation"),
        (lambda: Pair(math.nan, 0.3), "separation"),
        (lambda: Pair(0.1, 1.3), "brightness"),
        (lambda: Measurement("spad"), "did you mean 'spade'"),
        (lambda: Measurement("spade", offset=math.inf), "offset"),
        (lambda: power(Measurement("spade"), Pair(0.1, 0.3), 0), "photons"),
        (lambda: power(Measurement("spade"), Pair(0.1, 0.3), 2.5), "whole"),
        (lambda: power(Measurement("spade"), Pair(0.1, 0.3), 5, alpha=1), "alpha"),
        (lambda: photons_needed(Measurement("spade"), Pair(0.1, 0.3), 1), "target"),
    ],
)
def test_out_of_range_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
