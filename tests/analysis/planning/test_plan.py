"""Planning against closed forms, the evidence integral, and the simulated rig itself."""

import json

import numpy as np
import pytest
from scipy import stats

from spadelab.analysis.calibration import Calibration
from spadelab.analysis.curves import Curves, SceneParameters
from spadelab.analysis.discrimination import Discriminator
from spadelab.analysis.moments import Moments
from spadelab.analysis.planning import KINDS, Question, SpotWatch, Study, plan, reach
from spadelab.analysis.planning.forecast import Forecast, _Rivals
from spadelab.analysis.planning.known_scene import KnownScene, needed_distance2
from spadelab.analysis.planning.noise import SampleNoise
from spadelab.analysis.scan import Scan
from spadelab.cli.output.planning import describe_outlook
from spadelab.config.analysis import AnalysisSettings, PriorSettings
from spadelab.config.bench import BenchSettings
from spadelab.config.errors import InputError
from spadelab.reports.planning import outlook_figures
from spadelab.simulators.synthetic import SyntheticRig

from support.ageing_study import QUICK_SCAN, Lab, bench_of
from support.verdict_study import FRESH, SETTLED

WAIST_UM = 320.0


def ideal_scene(centroid_um=0.0, q=0.5, noise=1.42e-5):
    """HG10 alone, on an ideal sorter."""
    x_um = np.linspace(-150, 150, 301)
    t = (x_um / WAIST_UM) ** 2
    curves = Curves.interpolating([(x_um, (t * np.exp(-t))[:, None])] * 2)
    return KnownScene(curves, np.array([noise**2]), centroid_um, q)


def test_eq_6_and_the_critical_distance_of_an_ideal_sorter():
    assert needed_distance2(1e-3) == pytest.approx(38.19814)
    scene = ideal_scene()
    separations_um = 2 * WAIST_UM * np.sqrt(1.42e-5 * np.array([1, 2, 4]))
    assert scene.success(separations_um) == pytest.approx([0.691462, 0.841345, 0.977250], abs=1e-4)
    assert scene.critical_distance_um() == pytest.approx(6.0, abs=0.01)
    assert scene.crossings_um() == pytest.approx([scene.critical_distance_um()], rel=1e-3)


def test_the_exact_solution_finds_the_blind_separation_that_eq_7_misses():
    # b is proportional to (1 - 2q) xc d + d²/4, which vanishes again at d = 4 (2q - 1) xc.
    first, lost, again = ideal_scene(centroid_um=10.0, q=0.9).crossings_um()
    assert first < 2 < lost < 32 < again


@pytest.mark.parametrize("separation_um", [2.0, 3.0, 4.5])
def test_eq_6_agrees_with_simulation(separation_um):
    scene, trials = ideal_scene(), 20_000
    means = scene.simulate(separation_um, trials, np.random.default_rng(0))
    found = scene.found_when_known(means, separation_um)
    assert stats.binomtest(found, trials, float(scene.success(separation_um))).pvalue > 0.003


def test_unknown_centroid_and_q_against_a_grid():
    scene, x_um, q = (
        ideal_scene(noise=1e-4),
        np.linspace(-10, 10, 401)[:, None],
        (np.arange(100) + 0.5) / 100,
    )
    means = np.linspace(-2e-4, 1.5e-3, 40)[:, None]
    pair, one = (
        np.array(
            [stats.norm.pdf(mean, scene.curves.mixture(x_um, d, q), 1e-4).mean() for mean in means]
        )
        for d in (10.0, 0.0)
    )
    assert 5 < (pair > one).sum() < 35
    assert scene.found_when_unknown(means, 10.0, (-10, 10)) == pytest.approx(
        (pair > one).sum(), abs=1
    )


def calibrated(**bench):
    rig = SyntheticRig(BenchSettings(identical_beams=True, drift=SETTLED, **bench))
    scan = rig.scan(range(-150, 151, 15), passes=2, darks=2, dwell_s=0.05)
    return rig, Calibration.fit(Scan(**scan._asdict()))


def judged(rig, judge, scene):
    return judge.assess(Moments.from_samples(rig.channels, scene.samples, rig.rate_hz), FRESH)


@pytest.fixture(scope="module")
def ideal_sorter():
    return calibrated(crosstalk=0)


@pytest.fixture(scope="module")
def outlook(ideal_sorter):
    steps = []
    question = Question(duration_s=0.1, trials=3, separation_um=20, references=False)
    found = plan(ideal_sorter[1], None, question, Study(progress=lambda *step: steps.append(step)))
    assert steps == [(done, len(steps)) for done in range(1, len(steps) + 1)]
    return found


def test_the_promised_resolution_holds_on_the_rig(ideal_sorter, outlook):
    rig, calibration = ideal_sorter
    judge = Discriminator(calibration)
    wide, narrow = (
        [judged(rig, judge, rig.pair(0, share * outlook.resolution_um)).verdict for _ in range(10)]
        for share in (1.1, 0.25)
    )
    assert wide.count("two") >= 9
    assert narrow.count("two") <= 1
    assert outlook.verdicts.rates("two")[-1].value == 1
    assert outlook.verdicts.rates("two")[0].value == 0


def test_averaging_ends_at_the_drift_floor(outlook):
    assert (np.diff(outlook.resolution_by_duration_um) <= 1e-6).all()
    assert outlook.resolution_by_duration_um[-1] == pytest.approx(outlook.drift_floor_um, rel=1e-3)
    assert outlook.paper.exact_distance_um < outlook.drift_floor_um <= outlook.resolution_um


def test_time_needed_is_when_the_separation_is_resolved(ideal_sorter, outlook):
    separation_um = 1.015 * outlook.drift_floor_um
    needed_s = plan(
        ideal_sorter[1], None, Question(trials=1, separation_um=separation_um, references=False)
    ).time_needed_s
    assert 0.002 < needed_s < 1e4
    samples = 10_000 * needed_s * np.array([0.7, 1.4])
    sooner, later = (
        Forecast(ideal_sorter[1], question=Question(references=False))
        .contrast([SceneParameters(0, separation_um, 0.5)], samples)
        .anywhere
    )
    assert sooner < needed_distance2(1e-3) < later


def test_only_the_quadrant_lifts_the_mirror_ambiguity_of_an_ideal_sorter(outlook):
    kinds = {
        name: KINDS[spots.kinds[20, np.searchsorted(spots.separations_um, 20)]]
        for name, spots in outlook.maps.items()
    }
    assert kinds == {"with quadrant": "resolved", "without quadrant": "ambiguous"}
    assert abs(outlook.maps["with quadrant"].best[0]) <= 10


def test_a_narrow_prior_does_not_lift_it(ideal_sorter):
    rig, calibration = ideal_sorter
    known = AnalysisSettings(use_quadrant=False, prior=PriorSettings(centroid_um=(-2, 2)))
    contrast = Forecast(calibration, known).contrast([SceneParameters(0, 20, 0.5)], [1000])
    assert contrast.anywhere < needed_distance2(1e-3)
    assert (
        judged(rig, Discriminator(calibration, known), rig.pair(0, 20)).reason.code
        == "mirror_outside_prior"
    )


def test_the_nearest_single_source_against_a_dense_grid(ideal_sorter):
    forecast = Forecast(ideal_sorter[1], AnalysisSettings(use_quadrant=False))
    signals = forecast.curves.mixture([0, 3, -30], [20, 4, 60], [0.5, 0.2, 0.7])
    covariances = np.eye(signals.shape[1]) * (1e-3 * np.abs(signals) + 1e-4)[None, :, None] ** 2
    rivals = _Rivals(forecast, signals, covariances, 0.5)
    dense = rivals.chi2(np.linspace(-150, 150, 60_001)).min(axis=-1)
    assert rivals.least_anywhere() == pytest.approx(dense, rel=0.02, abs=0.01)


def test_the_live_view_warns_only_where_a_pair_could_hide(ideal_sorter):
    rig, calibration = ideal_sorter
    scene, warnings = rig.single(1, 2.0), {}
    for quadrant in (True, False):
        settings = AnalysisSettings(use_quadrant=quadrant)
        watch, judge = SpotWatch(calibration, settings), Discriminator(calibration, settings)
        warnings[quadrant] = watch.warning(judged(rig, judge, scene))
        assert watch.warning(judged(rig, judge, rig.shine({}, 0.01))) is None
    assert warnings[True] is None
    assert "might not be called two" in warnings[False]


def test_noise_is_the_same_from_raw_rows_and_from_variances(ideal_sorter):
    rig, calibration = ideal_sorter
    places = [(source, x_um) for source in (1, 2) for x_um in range(-150, 151, 30)]
    samples = np.vstack([rig.single(*place, duration_s=0.05).samples for place in places])
    source, position_um = np.repeat(places, 500, axis=0).T
    raw = Calibration.fit(Scan(rig.channels, source, position_um, samples))
    measured = rig.single(1, 0.0, duration_s=1.0).samples.var(axis=0)
    for each in (calibration, raw):
        assert SampleNoise(each, rig.channels, 1e4).variance(0, 0, 1) == pytest.approx(
            measured, rel=0.3
        )


def test_the_outlook_as_json_text_and_figures(outlook):
    described = json.loads(json.dumps(outlook.to_json(), allow_nan=False))
    assert described["resolution_um"] == outlook.resolution_um
    assert described["maps"]["without_quadrant"]["best_centroid_um"] in (
        None,
        *np.linspace(-50, 50, 41),
    )
    assert f"from {outlook.resolution_um:.3g} µm up" in describe_outlook(outlook)
    for figure in outlook_figures(outlook):
        assert figure.render("csv").count(b"\n") == len(figure.rows) + 1 > 100


@pytest.mark.parametrize(
    ("question", "message"),
    [({"centroid_um": 70}, "outside the prior"), ({"separation_um": 500}, "beyond the prior")],
)
def test_a_scene_outside_the_prior_is_refused(ideal_sorter, question, message):
    with pytest.raises(InputError, match=message):
        plan(ideal_sorter[1], None, Question(**question))


def test_the_reach_promised_for_the_next_morning_holds():
    lab = Lab(bench_of(6), **QUICK_SCAN)
    lab.age_to(8 * 3600)
    found, null_um = reach(lab.discriminator, lab.age_s), lab.discriminator.null_um
    assert found.referenced_um < found.after_new_scan_um < found.unreferenced_um
    assert "References would reach" in found.advice and "a new scan" in found.advice
    for take, reach_um in ((lab.unreferenced, found.unreferenced_um), (lab.referenced, found[1])):
        verdicts = [
            take({1: (null_um - half_um, 0.5), 2: (null_um + half_um, 0.5)}).verdict
            for half_um in reach_um * np.array([0.6, 0.6, 0.6, 0.1])
        ]
        assert [verdict == "two" for verdict in verdicts] == [True, True, True, False]
