"""The Align view's mathematics, against the field-level optics and against closed forms."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import welch

from spadelab.analysis.alignment import advice as alignment
from spadelab.analysis.alignment.stability import AllanDeviation, noise_spectrum
from spadelab.analysis.calibration.preview import preview_curve
from spadelab.config.bench import BeamSettings, BenchSettings
from spadelab.config.channels import CHANNELS
from spadelab.simulators.bench.optics import Optics

GAINS = dict(zip(CHANNELS, np.linspace(2, 40, len(CHANNELS)), strict=True))
DARKS = dict(zip(CHANNELS, np.linspace(-0.01, 0.01, len(CHANNELS)), strict=True))


def volts(x_um=0.0, **beam):
    optics = Optics(BenchSettings(crosstalk=0), np.random.default_rng(0))
    shares = optics.response(BeamSettings(**beam), np.array([x_um]))[0]
    return {c: share * GAINS[c] + DARKS[c] for c, share in zip(CHANNELS, shares, strict=True)}


def ratios(x_um=0.0, **beam):
    return alignment.mode_ratios(volts(x_um, **beam), DARKS, GAINS, 1e-4)


@given(st.floats(1, 200))
def test_ratios_are_of_light_whatever_the_gains_and_darks(x_um):
    found = ratios(x_um)
    assert alignment.shift_in_waists(found["HG10"]) == pytest.approx(x_um / 320, rel=1e-6)
    assert alignment.waist_error(found["HG20"], found["HG10"]) < 1e-3
    assert found["HG01"] == alignment.SMALLEST_RATIO


def test_a_waist_error_is_recovered():
    found = ratios(waist_um=1.02 * 320)
    assert alignment.waist_error(found["HG20"], found["HG10"]) == pytest.approx(0.02, rel=0.02)


@pytest.mark.parametrize("hg00", [DARKS["HG00"] + 1e-4, -1.0, math.nan])
def test_no_ratio_without_light(hg00):
    assert alignment.mode_ratios(volts() | {"HG00": hg00}, DARKS, GAINS, 1e-4) == {}


@pytest.mark.parametrize(
    ("beam", "words"),
    [
        ({}, "Aligned"),
        ({"x_um": 64}, "0.20 waists off axis in x"),
        ({"tilt_urad": 300}, "HG10 is high"),
        ({"height_um": 64, "waist_um": 380}, "HG01 is high"),
        ({"waist_um": 360}, "waist and focus (off by up to 12%)"),
    ],
)
def test_advice_names_what_is_wrong(beam, words):
    assert words in alignment.advice(ratios(**beam))


def test_astigmatism_needs_more_than_crosstalk_can_give():
    assert "astigmatism" in alignment.advice({"HG20": 1e-4, "HG02": 2e-2})
    assert "astigmatism" not in alignment.advice({"HG20": 3.3e-3, "HG02": 5e-4})


def test_the_quadrant_spot_follows_the_error_function():
    x, y = alignment.quadrant_spot(volts(30, height_um=-10), DARKS, 1e-4)
    assert x * GAINS["quad_sum"] / GAINS["quad_x"] == pytest.approx(math.erf(2**0.5 * 30 / 320))
    assert y < 0
    assert alignment.quadrant_spot(DARKS, DARKS, 1e-4) is None


def test_headroom():
    assert [alignment.headroom(peak, 10) for peak in (2.5, 10, 11, math.nan)] == [0.75, 0, 0, 0]


@pytest.mark.parametrize("rows", [1000, 4097, 20_000])
def test_the_spectrum_is_scipys(rows):
    samples = np.random.default_rng(rows).normal(3.0, [1.0, 0.01], (rows, 2))
    frequencies, density = noise_spectrum(samples, 5000.0)
    expected_hz, power = welch(samples, 5000.0, nperseg=min(rows, 4096), axis=0)
    assert frequencies == pytest.approx(expected_hz[1:-1])
    assert density == pytest.approx(np.sqrt(power[1:-1]))


@given(st.integers(0, 300))
def test_the_allan_deviation_is_the_definitions(count):
    readings = np.random.default_rng(count).standard_normal((count, 2)).cumsum(axis=0)
    allan = AllanDeviation(2, 0.1)
    for reading in readings:
        allan.add(reading)
    times_s, deviations = allan.curve()
    sizes = [2**octave for octave in range(9) if count // 2**octave >= 4]
    assert times_s == pytest.approx(0.1 * np.array(sizes))
    for size, found in zip(sizes, deviations, strict=True):
        means = readings[: count // size * size].reshape(-1, size, 2).mean(axis=1)
        assert found == pytest.approx(np.sqrt((np.diff(means, axis=0) ** 2).mean(axis=0) / 2))


def test_the_preview_band_covers_the_true_curve():
    rng, x_um = np.random.default_rng(1), np.tile(np.linspace(-150, 60, 15), 2)
    truth = np.exp(-((x_um / 320) ** 2))[:, None]
    band = preview_curve(x_um, truth + 1e-3 * rng.standard_normal((len(x_um), 400)), x_um)
    assert 0.92 < (np.abs(band.values - truth) < 2 * band.errors).mean() < 0.97
    assert preview_curve(x_um[:4], truth[:4], x_um) is None
