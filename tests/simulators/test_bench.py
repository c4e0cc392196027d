import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from spadelab.config.bench import (
    BeamSettings,
    BenchSettings,
    DetectorSettings,
    DriftSettings,
    Fault,
)
from spadelab.config.channels import CHANNELS
from spadelab.drivers.clock import Clock
from spadelab.drivers.motion import SpeedProfile
from spadelab.simulators.bench.drift import Drift
from spadelab.simulators.bench.optics import Optics
from spadelab.simulators.bench.world import Bench
from spadelab.simulators.synthetic import SyntheticRig

HG00, HG10 = CHANNELS.index("HG00"), CHANNELS.index("HG10")


def optics(**settings):
    return Optics(BenchSettings(**settings), np.random.default_rng(0))


@given(st.floats(-900, 900))
def test_an_ideal_sorter_gives_poisson_weights(x_um):
    shares = optics(crosstalk=0).response(BeamSettings(), np.array([x_um]))[0]
    t = (x_um / 320) ** 2
    poisson = [math.exp(-t) * t**n / math.factorial(n) for n in range(4)]
    assert shares[:6] == pytest.approx([*poisson, 0, 0], abs=1e-12)
    assert shares[6] == pytest.approx(math.erf(math.sqrt(2) * x_um / 320))


def test_an_aberrated_beam_matches_a_brute_force_overlap():
    beam = BeamSettings(waist_um=350, tilt_urad=300, defocus=0.2, coma=0.1)
    x = np.linspace(-3000, 3000, 60_001)

    def overlap(order, centre_um, in_x):
        u = (x - centre_um) / 350
        phase = 0.2 * u**2 + in_x * (0.1 * u**3 + 2 * np.pi / 1.55 * 300e-6 * (x - centre_um))
        field = np.exp(-(u**2) + 1j * phase)
        mode = np.polynomial.Hermite.basis(order)(np.sqrt(2) * x / 320) * np.exp(-((x / 320) ** 2))
        return abs(mode @ field) ** 2 / (mode @ mode) / np.vdot(field, field).real

    expected = [overlap(order, 77.0, True) * overlap(0, 0.0, False) for order in range(4)]
    found = optics(crosstalk=0).response(beam, np.array([77.0]))[0, :4]
    assert found == pytest.approx(expected, abs=1e-8)


def test_default_beams_have_the_published_widths_on_an_ideal_sorter():
    settings, x_um = BenchSettings(), np.linspace(-400, 400, 41)
    for beam, width_um in ((settings.beam_1, 330.19), (settings.beam_2, 322.94)):
        hg00 = optics(crosstalk=0).response(beam, x_um)[:, HG00]
        assert (-np.polyfit(x_um, np.log(hg00), 2)[0]) ** -0.5 == pytest.approx(width_um, abs=0.05)


def test_only_crosstalk_tells_left_from_right():
    x_um = np.array([-10.0, 10.0])
    ideal, real = (optics(crosstalk=c).response(BeamSettings(), x_um)[:, HG10] for c in (0, 1e-3))
    assert ideal[0] == pytest.approx(ideal[1])
    assert abs(real[0] - real[1]) > 1e-4


def test_hg10_has_the_noise_that_resolves_six_microns():
    rig = SyntheticRig()
    samples = rig.single(1, 0.0, duration_s=1.0).samples
    assert samples[:, HG10].std() / rig.bench.detectors.gains["HG10"] == pytest.approx(1.4e-5, 0.05)


def test_noise_has_the_amplifiers_spectrum_and_the_mains_line():
    detectors = DetectorSettings(bandwidth_hz=200, mains_v=1e-3, bits=24)
    rig = SyntheticRig(BenchSettings(detectors=detectors), ["HG10"])
    hz, density = signal.welch(rig.shine({}, 10.0).samples[:, 0], 10_000, nperseg=2000)

    def near(centre_hz):
        return density[abs(hz - centre_hz) <= 20].mean()

    assert near(100) / near(600) == pytest.approx((1 + 3**2) / (1 + 0.5**2), rel=0.25)
    assert hz[density.argmax()] == 50


def test_settled_drift_has_its_stated_spread_and_memory():
    bench = BenchSettings(drift=DriftSettings(kind="settled", correlation_s=2.0))
    drift = Drift(bench, np.random.default_rng(1))
    power = np.array([drift.at(float(t)).power[0] for t in range(10_000)])
    assert power.std() == pytest.approx(0.002, rel=0.05)
    assert np.corrcoef(power[2:], power[:-2])[0, 1] == pytest.approx(math.exp(-1), abs=0.04)


@pytest.mark.parametrize("kind", ["wanders", "random_walk", "ramp", "cycle", "steps"])
def test_every_kind_of_drift_changes_a_gain_by_half_a_per_cent_overnight(kind):
    def gains(age_s):
        bench = BenchSettings(drift=DriftSettings(kind=kind), age_s=age_s)
        return [Drift(bench, np.random.default_rng(seed)).at(0.0).gain for seed in range(40)]

    night_s = 8 * 3600 + 300  # a quarter of a cycle over
    assert np.std(gains(night_s)) == pytest.approx(0.005, rel=0.12)
    assert np.std(gains(0)) == 0 < np.std(gains(30)) < 0.0012


def test_identical_beams_keep_one_shape_unless_told_otherwise():
    for apart in (False, True):
        bench = BenchSettings(identical_beams=True, drift=DriftSettings(shapes_apart=apart))
        state = Drift(bench, np.random.default_rng(0)).at(100.0)
        assert (np.ptp(state.tilt_urad) > 0, np.ptp(state.pointing_um) > 0) == (apart, True)


@given(st.floats(-20_000, 20_000), st.floats(10, 5000), st.floats(10, 5000))
def test_a_move_keeps_within_its_speed_and_ends_on_time(distance_um, speed, acceleration):
    profile = SpeedProfile(speed, acceleration)
    times_s = np.linspace(0, profile.duration_s(distance_um), 50)
    covered_um = profile.covered_um(distance_um, times_s)
    assert covered_um[-1] == pytest.approx(distance_um, abs=1e-6)
    assert (abs(np.diff(covered_um)) <= speed * np.diff(times_s) + 1e-6).all()


def test_backlash_shows_in_the_beam_and_not_in_the_encoder():
    bench = Bench(BenchSettings(drift=DriftSettings(pointing_um=0)), Clock(fast=True))
    stage, beams_um = bench.stages[1], []
    for target_um in (1900, 2000, 2100, 2000):
        bench.clock.sleep_until(stage.start_move(target_um) + 1)
        assert stage.encoder_um() == pytest.approx(target_um)
        beams_um.append(bench.truth().positions_um[0])
    assert (beams_um[1], beams_um[3]) == pytest.approx((0, 3), abs=0.4)


def test_samples_read_late_show_the_bench_as_it_was():
    bench = Bench(clock=Clock(fast=True))
    bench.clock.sleep(0.05)
    bench.set_shutter(1, True)
    bench.clock.sleep(5)
    bench.set_shutter(1, False)
    hg00 = bench.sample(0.0, 1000, 10_000.0)[:, HG00]
    assert abs(hg00[100:499]).max() < 0.05 and hg00[510:].min() > 3.5


def test_faults_switch_on_and_off_and_the_converter_clips():
    rig = SyntheticRig()
    before = rig.single(1, 0.0).samples.mean(axis=0)
    rig.bench.inject(Fault(kind="gain", size=0.2))
    assert rig.single(1, 0.0).samples[:, HG00].mean() == pytest.approx(1.2 * before[HG00], rel=0.01)
    rig.bench.clear_faults()
    assert (rig.single(1, 0.0, power=3).samples[:, HG00] == 10).all()


def test_one_seed_gives_one_stream():
    first, again, other = (
        SyntheticRig(BenchSettings(seed=s)).pair(0, 9).samples for s in (4, 4, 5)
    )
    assert (first == again).all() and (first != other).any()
