"""Photon counts through the product: the likelihood against brute force, then the verdicts."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp, xlogy

from spadelab.acquisition import analyze, run
from spadelab.analysis.calibration import Calibration
from spadelab.analysis.curves import Curves
from spadelab.analysis.discrimination import Discriminator
from spadelab.analysis.inference.evidence import Integral, ParameterPrior, Region
from spadelab.analysis.models.count_likelihood import CountLikelihood, expected_counts
from spadelab.analysis.moments import Moments
from spadelab.analysis.scan import Scan
from spadelab.analysis.streaming.tracking import SceneTracker
from spadelab.config.analysis import AnalysisSettings
from spadelab.config.bench import BenchSettings, Fault
from spadelab.config.errors import InputError
from spadelab.simulators.bench.world import Bench
from spadelab.simulators.photon_counter import CountingOptions, SyntheticCountingRig

from support.ageing_study import QUICK_SCAN, Lab, counting_lab, dimmed
from support.rigs import PAIR, SHORT_SCAN, config_for
from support.table_files import write_samples, write_scan
from support.verdict_study import FRESH

ONE = Region(ParameterPrior(-50, 50), ParameterPrior(0, 0), ParameterPrior(0.99, 1))
TWO = Region(
    ParameterPrior(-50, 50), ParameterPrior(0, 100), ParameterPrior(0.01, 0.99), either_side=True
)
OPTIONS = CountingOptions(rate_hz=100, photon_rate_hz=2e7)


def port_curves(crosstalk):
    bench, x_um = Bench(BenchSettings(crosstalk=crosstalk)), np.linspace(-150, 150, 31)
    shares = [bench.optics.response(beam, x_um)[:, :4] for beam in bench.beams.values()]
    return Curves.interpolating([(x_um, each) for each in shares])


def brute_force(log_likelihood, curves, region):
    """Averaged on a Gauss grid, given each port's share of the light."""

    def rule(low, high, count):
        nodes, weights = np.polynomial.legendre.leggauss(count)
        return (low + high + nodes * (high - low)) / 2, weights / 2

    x, x_weights = rule(-50, 50, 300 if region is ONE else 56)
    d, d_weights = rule(-100, 100, 56) if region is TWO else (np.zeros(1), np.ones(1))
    q, q_weights = rule(region.q.low, region.q.high, 20)
    shares = expected_counts(curves, 1.0, np.zeros(4)).mixture(x[:, None, None], d[:, None], q)
    weights = np.einsum("i,j,k->ijk", x_weights, d_weights, q_weights)
    return logsumexp(log_likelihood(shares.clip(min=1e-15)), b=weights)


def evidence(curves, counts, background, region):
    expected = expected_counts(curves, counts.sum(), background)
    return Integral(CountLikelihood(expected, counts, np.zeros((4, 4))), region).log_evidence


@pytest.mark.parametrize("crosstalk", [0, 1e-3])
@pytest.mark.parametrize(
    "counts", [[3, 0, 0, 0], [40, 1, 0, 0], [700, 0, 2, 0], [2000, 30, 5, 1], [9000, 20, 30, 2]]
)
def test_evidence_is_the_multinomial_averaged_over_the_prior(crosstalk, counts):
    curves, counts = port_curves(crosstalk), np.array(counts, dtype=float)
    ways = stats.multinomial.logpmf(counts, counts.sum(), [0.25] * 4) + counts.sum() * np.log(4)
    for region in (ONE, TWO):
        expected = ways + brute_force(lambda shares: np.log(shares) @ counts, curves, region)
        assert evidence(curves, counts, np.zeros(4), region) == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize("counts", [[60, 6, 1, 3], [1500, 35, 4, 1]])
def test_bayes_factor_with_background_and_unknown_brightness(counts):
    curves, counts, background = port_curves(1e-3), np.array(counts, dtype=float), np.full(4, 2.0)
    lights = counts.sum() - background.sum() + np.sqrt(counts.sum()) * np.linspace(-5, 6, 12)

    def poisson(shares):
        means = [light * shares + background for light in lights]
        return logsumexp([(xlogy(counts, mean) - mean).sum(axis=-1) for mean in means], axis=0)

    one, two = (brute_force(poisson, curves, region) for region in (ONE, TWO))
    found = evidence(curves, counts, background, TWO) - evidence(curves, counts, background, ONE)
    assert found == pytest.approx(two - one, abs=0.04)


def calibrated(darks=3, options=OPTIONS, **bench):
    rig = SyntheticCountingRig(BenchSettings(**bench), options)
    scan = rig.scan(range(-150, 151, 15), passes=2, darks=darks, dwell_s=0.5)
    return rig, scan, Discriminator(Calibration.fit(Scan(**scan._asdict(), unit="counts")))


def judged(rig, judge, samples):
    return judge.assess(Moments.from_samples(rig.channels, samples, rig.rate_hz), FRESH)


def test_the_counter_is_poisson_about_light_plus_dark_counts():
    rig = SyntheticCountingRig(options=CountingOptions(photon_rate_hz=1e5, dark_rate_hz=2000))
    counts = rig.single(1, 100.0, duration_s=10).samples
    shares = rig.bench.optics.response(rig.bench.beams[1], np.array([100.0]))[0, :6]
    assert counts.mean(axis=0) == pytest.approx(100 * shares + 2, rel=0.03)
    assert counts.var(axis=0) == pytest.approx(counts.mean(axis=0), rel=0.06)


@pytest.mark.parametrize(
    "kind", [{}, {"identical_beams": True}, {"crosstalk": 0}, {"darks": 0}], ids=str
)
def test_one_source_is_not_called_two_at_any_brightness(kind):
    rig, _, judge = calibrated(**kind)
    verdicts = Counter(
        judged(rig, judge, rig.single(source, x_um, power, 1.0).samples).verdict
        for power in (1e-5, 1e-3, 1.0)
        for source, x_um in ((1, -20), (2, -4), (1, 1), (2, 12))
    )
    assert verdicts["two"] == verdicts["misfit"] == 0


def test_small_counts_pile_up_and_are_not_clipped():
    means = np.geomspace(0.01, 100, 600)
    for rows in (50, 100, 1000):
        counts = np.random.default_rng(0).poisson(means, (rows, len(means)))
        assert Moments.from_samples([f"{mean:g}" for mean in means], counts, 1000).clipped == ()


def test_faults_give_misfit():
    rig, _, judge = calibrated()
    assert "No light" in judged(rig, judge, rig.shine({}, 1.0).samples).reason
    rig.bench.inject(Fault(kind="swap", channel="HG00", other_channel="HG10"))
    assert judged(rig, judge, rig.single(1, 0.0).samples).verdict == "misfit"


def test_counts_that_come_in_bursts_weigh_less():
    rig, _, judge = calibrated()
    bursts = 4 * rig.single(1, 30.0, power=0.01, duration_s=2.0).samples
    steady = rig.single(1, 30.0, power=0.04, duration_s=2.0).samples
    errors = [judged(rig, judge, each).intensities["HG10"].error for each in (bursts, steady)]
    assert errors[0] > 1.5 * errors[1]


def test_a_dim_steady_scene_is_not_taken_to_change():
    rig, _, judge = calibrated(options=OPTIONS.model_copy(update={"rate_hz": 1000}), crosstalk=0)
    tracker = SceneTracker(judge, rig.rate_hz, channels=rig.channels)
    for block in np.split(rig.single(1, 0.0, 1e-5, 1.0).samples, 20):
        tracker.add(block)
        assert not tracker.update().changed


def test_only_ports_can_be_analysed():
    _, _, judge = calibrated()
    with pytest.raises(InputError, match="HG00 and other ports"):
        judge.with_settings(AnalysisSettings(channels=("HG10", "HG20")))


def test_tables_of_counts(tmp_path):
    rig, scan, _ = calibrated()
    scan_table = write_scan(tmp_path / "scan.csv", scan, unit="_counts")
    scenes = {
        "one": rig.single(2, 20.0, duration_s=2.0),
        "two": rig.pair(0.0, 50.0, duration_s=2.0),
    }
    for verdict, scene in scenes.items():
        table = write_samples(tmp_path / f"{verdict}.csv", rig.channels, scene.samples, rig.rate_hz)
        (result,) = analyze(table, scan_table)
        assert result["verdict"] == verdict
    assert result["separation_um"]["low"] < 50 < result["separation_um"]["high"]


def test_a_run_with_the_simulated_counter(tmp_path):
    counter = {"driver": "simulated_photons", "options": {"photon_rate": "100 MHz"}}
    pair = PAIR | {"separation": "50 um"}
    steps = SHORT_SCAN, pair | {"sources": [2]}, pair
    recording = run(config_for(tmp_path, *steps, digitizer=counter))
    assert recording.signals.unit == "counts"
    assert [(each["verdict"], each["source"]) for each in recording.results()] == [
        ("one", 2),
        ("two", None),
    ]


def test_counts_age_and_take_references_as_voltages_do():
    rig = SyntheticCountingRig(BenchSettings(), OPTIONS.model_copy(update={"photon_rate_hz": 1e9}))
    lab = Lab(rig.bench.settings, rig=rig, unit="counts", **QUICK_SCAN)
    fresh = lab.unreferenced({1: (1.0, 1.0)})
    lab.age_to(86_400)
    old, referenced = lab.unreferenced({1: (1.0, 1.0)}), lab.referenced({1: (1.0, 1.0)})
    assert {fresh.verdict, old.verdict, referenced.verdict} <= {"one", "undecided"}
    limits_um = [each.assessment.separation_um.high for each in (fresh, old, referenced)]
    assert limits_um[1] > 1.3 * max(limits_um[0], limits_um[2])


def test_a_quadrant_beside_the_counters_finds_a_pair_in_ten_thousand_photons():
    lab = counting_lab(1, photon_rate_hz=1e5)
    pairs = [lab.unreferenced(lab.pair(20, 64), 0.1) for _ in range(5)]
    assert all(each.verdict == "two" and each.covered for each in pairs)
    assert "quad_x" in pairs[0].assessment.intensities
    assert {lab.unreferenced(lab.single(48), 0.1).verdict for _ in range(5)} <= {"one", "undecided"}


def test_dead_time_at_another_rate_is_neither_a_pair_nor_a_misfit():
    lab = counting_lab(1, photon_rate_hz=2e6 / 3, dead_time_s=5e-8, afterpulsing=0.01)
    scenes = [lab.moments(lab.expose(dimmed({1: (x_um, 1)}, 3), 5.0)[0]) for x_um in (-40, 30, 45)]
    unaware = lab.discriminator.with_settings(AnalysisSettings(dead_time_s=0))
    found, naive = (
        {judge.assess(moments, FRESH).verdict for moments in scenes}
        for judge in (lab.discriminator, unaware)
    )
    assert found <= {"one", "undecided"} and not naive <= {"one", "undecided"}
