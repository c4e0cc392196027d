import numpy as np
import pytest

from spadelab.config.channels import QUADRANT_CHANNELS
from spadelab.simulators.photon_counter import CountingOptions, SyntheticCountingRig, clicks

BINS, BIN_S = 4000, 1e-4


def photon_by_photon(rate_hz, dead_s, afterpulsing, rng):
    count = round(1.5 * rate_hz * BINS * BIN_S / (1 - afterpulsing))
    waits_s = rng.exponential(1 / rate_hz, count) * (rng.random(count) >= afterpulsing)
    return np.histogram(np.cumsum(dead_s + waits_s), BINS, (0, BINS * BIN_S))[0]


@pytest.mark.parametrize(
    ("rate_hz", "dead_s", "afterpulsing"),
    [(2e6, 50e-9, 0), (2e6, 0, 0.2), (2e6, 200e-9, 0.1), (2e4, 50e-9, 0.2)],
)
def test_counts_have_the_mean_and_variance_of_a_true_counter(rate_hz, dead_s, afterpulsing):
    rng = np.random.default_rng(0)
    options = CountingOptions(rate_hz=1 / BIN_S, dead_time_s=dead_s, afterpulsing=afterpulsing)
    counts = clicks(np.full(10 * BINS, rate_hz), options, rng)
    mean = BIN_S / (dead_s + (1 - afterpulsing) / rate_hz)
    assert counts.mean() == pytest.approx(mean, abs=4 * counts.std() / len(counts) ** 0.5)
    true = photon_by_photon(rate_hz, dead_s, afterpulsing, rng)
    assert counts.var() == pytest.approx(true.var(), rel=0.1)


def test_a_quadrant_beside_the_counters_gives_volts():
    rig = SyntheticCountingRig(options=CountingOptions(channels=("HG00", *QUADRANT_CHANNELS)))
    samples = rig.single(1, 40.0, duration_s=0.6).samples
    assert (samples[:, 0] % 1 == 0).all()
    counts, x_v, _, sum_v = samples.mean(axis=0)
    assert counts == pytest.approx(2000, rel=0.05)
    assert x_v / sum_v == pytest.approx((8 / np.pi) ** 0.5 * 40 / 340, rel=0.03)
