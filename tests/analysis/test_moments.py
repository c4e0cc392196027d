import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from spadelab.analysis.moments import MomentAccumulator, Moments
from spadelab.config.errors import InputError

NAMES = ("HG00", "HG10")


def noise(rows, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, 2))


def of(samples, **options):
    return Moments.from_samples(NAMES, samples, 1e4, **options)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.integers(0, 3000), max_size=6))
def test_any_blocks_give_the_moments_of_the_whole(cuts):
    samples = 1e6 + 1e-3 * noise(3000) @ [[1, 0.5], [0, 1]]
    accumulator = MomentAccumulator(NAMES, 1e4)
    for block in np.split(samples, sorted(cuts)):
        accumulator.add(block)
    found = accumulator.moments()
    assert found.count == 3000
    np.testing.assert_allclose(found.mean, samples.mean(axis=0), rtol=1e-14)
    np.testing.assert_allclose(found.sample_covariance, np.cov(samples.T), rtol=1e-5)
    np.testing.assert_allclose(found.covariance, of(samples).covariance, rtol=1e-3)


def test_joined_accumulators_match_one():
    samples, whole = noise(10_000), MomentAccumulator(NAMES, 1e4)
    for block in np.split(samples, 10):
        part = MomentAccumulator(NAMES, 1e4)
        part.add(block)
        whole.extend(part)
    np.testing.assert_allclose(whole.moments().sample_covariance, np.cov(samples.T))
    np.testing.assert_allclose(whole.moments().covariance, of(samples).covariance)


@pytest.mark.parametrize("kept", [0.0, 0.5, 0.9])
def test_error_of_the_mean_allows_for_correlation(kept):
    runs = [lfilter([1], [1, -kept], noise(2000, seed), axis=0) for seed in range(60)]
    found = np.mean([np.diag(of(run).covariance) for run in runs])
    assert found == pytest.approx(1 / (1 - kept) ** 2 / 2000, rel=0.2)


def test_mains_pick_up_is_not_taken_for_noise():
    hum = 3 * np.sin(2 * np.pi * 50 * np.arange(1000) / 1e4)[:, None]
    found = np.mean([np.diag(of(noise(1000, seed) + hum).covariance) for seed in range(20)])
    assert found < 15 / 1000  # as noise it would be 95 / 1000


@pytest.mark.parametrize("rail", [9.95, 9.99, 10.0, 10.01])
def test_samples_piled_at_a_rail_are_clipped(rail):
    samples = [10, 1] + 0.01 * noise(1000)
    assert of(samples).clipped == ()
    assert of(np.minimum(samples, rail)).clipped == ("HG00",)
    assert of(np.maximum(-samples, -rail)).clipped == ("HG00",)


def test_one_sample_at_a_known_level_is_clipped():
    samples = 0.01 * noise(1000)
    samples[7, 1] = -5.0
    assert of(samples, clip_v={"HG10": 5.0}).clipped == ("HG10",)


@pytest.mark.parametrize("sigma_steps", [0.3, 0.6, 1.0, 3.0])
def test_a_coarse_converter_is_not_clipping(sigma_steps):
    for seed, level in enumerate(np.linspace(100, 101, 11)):
        assert of(np.round(level + sigma_steps * noise(1000, seed))).clipped == ()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_sample_marks_its_channel_only(bad):
    samples = noise(100)
    samples[50, 1] = bad
    assert of(samples).not_finite == ("HG10",)


def test_slow_readings_have_their_own_count():
    accumulator = MomentAccumulator(NAMES, 1e4)
    accumulator.add(noise(100))
    for value in (1.0, 2.0, 3.0):
        accumulator.add_slow({"power": value})
    found = accumulator.moments()
    assert (found.channels[-1], found.slow_counts, found.count) == ("power", {"power": 3}, 100)
    assert (found.mean[-1], found.covariance[-1, -1]) == pytest.approx((2, 1 / 3))


def test_a_block_of_the_wrong_width_is_refused():
    with pytest.raises(InputError, match="2 channels"):
        of(np.zeros((5, 3)))


def test_noise_that_ties_on_a_converters_steps_is_not_clipping():
    step_v, names = 20 / 2**16, [str(column) for column in range(200)]
    noise = np.random.default_rng(0).normal(size=(40, 400, 200)) * np.geomspace(0.5, 8, 200)
    for dwell in np.rint(0.755 / step_v + noise) * step_v:
        assert Moments.from_samples(names, dwell, 2000).clipped == ()
