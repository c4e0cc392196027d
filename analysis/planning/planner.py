"""Everything that a calibration can say before a scene is measured."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...config.analysis import AnalysisSettings
from ...config.channels import MODE_CHANNELS, QUAD_X, QUADRANT_CHANNELS
from ...config.errors import InputError
from ..calibration import Calibration
from ..curves import SceneParameters
from ..inference.rates import Rate
from .blind_spots import SpotMap, last_crossing, map_spots, separation_grid_um
from .bounds import Bounds, bounds, photons_per_sample
from .forecast import Forecast
from .known_scene import KnownScene, resolved_spans
from .outlook import Outlook, Sensitivity, Verdicts
from .question import Question
from .trials import Study

_DURATIONS_S = np.geomspace(1e-4, 1e4, 25)
_USUAL_SEPARATION_UM = 10.0
_BIAS_BATCHES = 3
_CHEAP_TRIALS = 8  # of the paper's test, for each whole verdict
_VERDICT_SPREAD = (0.25, 0.45, 0.6, 0.8, 1.0, 1.3, 2.0)  # times the resolution
_PAPER_SPREAD = (0.15, 0.3, 0.45, 0.6, 0.8, 1.0, 1.5, 3.0)  # times the critical distance


class _Tally(NamedTuple):
    verdicts: Counter[str]
    favour_two: int


def plan(
    calibration: Calibration,
    settings: AnalysisSettings | None = None,
    question: Question | None = None,
    study: Study | None = None,
    channels: Sequence[str] | None = None,
) -> Outlook:
    """`channels` are those that the scenes will have; by default, all the calibration's."""
    settings, question = settings or AnalysisSettings(), question or Question()
    forecast = Forecast(calibration, settings, channels, question)
    pair, samples, error = _pair(forecast, question), question.samples, question.error

    separations_um = separation_grid_um(forecast, 40)
    shortest_s = 0.999 * forecast.model.fewest_samples() / question.rate_hz
    durations_s = _DURATIONS_S[np.searchsorted(_DURATIONS_S, shortest_s) :]
    # A row for each duration, the question's and endless; a column for each separation and its own.
    lengths = [*durations_s * question.rate_hz, samples, math.inf]
    scenes = [pair._replace(separation_um=d) for d in (*separations_um, pair.separation_um)]
    distance2 = forecast.contrast(scenes, lengths).anywhere
    spans_um = [resolved_spans(separations_um, row[:-1], error) for row in distance2]
    *by_duration, resolution_um, floor_um = (
        _start_of_longest(spans, separations_um[-1]) for spans in spans_um
    )

    known = _known_scene(forecast, pair, samples)
    crossings_um, widest_um = known.crossings_um(error), forecast.prior.max_separation_um
    paper_um = _spread(crossings_um[-1] if crossings_um else math.inf, _PAPER_SPREAD, widest_um)
    verdict_um = _spread(resolution_um, _VERDICT_SPREAD, widest_um)
    cheap_trials = _CHEAP_TRIALS * question.trials
    maps = _with_and_without_quadrant(calibration, forecast, question)

    def verdicts(scene: SceneParameters, anywhere: bool = False) -> Callable[..., _Tally]:
        return partial(_tally, forecast, scene, anywhere, samples, question.trials)

    jobs = {
        "maps": [partial(_map, each, question) for each in maps.values()],
        "one": [verdicts(pair._replace(separation_um=0.0), anywhere=True)] * _BIAS_BATCHES,
        "pair": [verdicts(pair, anywhere=True)] * _BIAS_BATCHES,
        "verdicts": [verdicts(pair._replace(separation_um=d)) for d in verdict_um],
        "paper": [
            partial(_paper_test, known, d, forecast.prior.centroid_um, cheap_trials)
            for d in paper_um
        ],
    }
    results = iter((study or Study()).run(_do, [job for group in jobs.values() for job in group]))
    done = {name: [next(results) for _ in group] for name, group in jobs.items()}

    bias_trials = _BIAS_BATCHES * question.trials
    one, pairs = (sum(tally.favour_two for tally in done[name]) for name in ("one", "pair"))
    known_hits, unknown_hits = zip(*done["paper"], strict=True)
    curve_um = np.linspace(0, paper_um[-1], 121)
    spaced_um = sorted({*separation_grid_um(forecast, 50).tolist(), pair.separation_um})
    return Outlook(
        question=question.model_copy(update=pair._asdict()),
        model=settings.model,
        channels=forecast.channels,
        simulated=calibration.info.simulated,
        noise_origin=forecast.noise.origin,
        rayleigh_limit_um=calibration.rayleigh_limit_um,
        axis_um=float(np.mean(calibration.nulls_um)),
        paper=Sensitivity(
            curve_um=curve_um,
            success=known.success(curve_um),
            separations_um=paper_um,
            predicted=known.success(paper_um),
            known=[Rate(hits, cheap_trials) for hits in known_hits],
            unknown=[Rate(hits, cheap_trials) for hits in unknown_hits],
            critical_distance_um=known.critical_distance_um(error),
            crossings_um=crossings_um,
        ),
        verdicts=Verdicts(verdict_um, [tally.verdicts for tally in done["verdicts"]]),
        resolved_um=spans_um[-2],
        resolution_um=resolution_um,
        drift_floor_um=floor_um,
        time_needed_s=last_crossing(durations_s, distance2[:-2, -1], error),
        durations_s=durations_s,
        resolution_by_duration_um=np.array(by_duration),
        bias_against_one=Rate(one, bias_trials),
        bias_in_favour_of_one=Rate(bias_trials - pairs, bias_trials),
        false_two=Rate(sum(tally.verdicts["two"] for tally in done["one"]), bias_trials),
        precision={
            d_um: _bounds(forecast, pair._replace(separation_um=d_um)) for d_um in spaced_um
        },
        maps=dict(zip(maps, done["maps"], strict=True)),
    )


def _pair(forecast: Forecast, question: Question) -> SceneParameters:
    (low, high), widest_um = forecast.prior.centroid_um, forecast.prior.max_separation_um
    centroid_um = (low + high) / 2 if question.centroid_um is None else question.centroid_um
    if not low <= centroid_um <= high:
        raise InputError(
            f"the centroid, {centroid_um:g} um, is outside the prior, {low:.4g} to {high:.4g} um"
        )
    separation_um = question.separation_um or min(_USUAL_SEPARATION_UM, widest_um / 2)
    if separation_um > widest_um:
        raise InputError(
            f"the separation, {separation_um:g} um, is beyond the prior, "
            f"which ends at {widest_um:.4g} um"
        )
    return SceneParameters(centroid_um, separation_um, question.q)


def _bounds(forecast: Forecast, pair: SceneParameters) -> Bounds:
    settings, power, samples = (
        forecast.discriminator.settings,
        forecast.power,
        forecast.question.samples,
    )
    model = forecast.model.at(forecast.timing(pair.centre_of_light_um, samples))
    photons = photons_per_sample(forecast.calibration, settings, forecast.rate_hz) * power * samples
    return bounds(model, forecast.noise, settings, pair, power, samples, photons)


def _known_scene(forecast: Forecast, pair: SceneParameters, samples: int) -> KnownScene:
    ports = [index for index, name in enumerate(forecast.channels) if name in MODE_CHANNELS]
    if not ports:
        raise InputError("analysis.channels has no port of the sorter to plan with")
    variance = forecast.noise.variance(pair.centroid_um, 0.0, pair.q, forecast.power)[ports]
    return KnownScene(forecast.curves.of(ports), variance / samples, pair.centroid_um, pair.q)


def _start_of_longest(spans: list[tuple[float, float]], widest_um: float) -> float:
    return max(spans, key=lambda span: min(span[1], widest_um) - span[0])[0] if spans else math.inf


def _spread(scale_um: float, factors: Sequence[float], widest_um: float) -> np.ndarray:
    return min(scale_um, widest_um / factors[-1]) * np.array(factors)


def _with_and_without_quadrant(
    calibration: Calibration, forecast: Forecast, question: Question
) -> dict[str, Forecast]:
    """The one that the settings ask for comes first."""
    settings, present = forecast.discriminator.settings, forecast.discriminator.data_channels
    used = forecast.model.has_quadrant
    names = ["with quadrant", "without quadrant"][:: 1 if used else -1]
    if QUAD_X not in set(present) & set(calibration.channels) & set(forecast.model.extra_channels):
        return {names[0]: forecast}
    ports = tuple(name for name in forecast.channels if name not in QUADRANT_CHANNELS)
    channels = ports if used else (*ports, QUAD_X)
    other = settings.model_copy(
        update={"model": "robust", "use_quadrant": True, "channels": channels}
    )
    return {
        names[0]: forecast,
        names[1]: Forecast(calibration, other, present, question),
    }


def _do(job: Callable[[np.random.Generator], Any], rng: np.random.Generator) -> Any:
    return job(rng)


def _map(forecast: Forecast, question: Question, _: np.random.Generator) -> SpotMap:
    return map_spots(forecast, question.samples, question.q, question.error)


def _tally(
    forecast: Forecast,
    scene: SceneParameters,
    anywhere: bool,
    samples: int,
    trials: int,
    rng: np.random.Generator,
) -> _Tally:
    """Judge simulated windows. With no separation, either source shines alone."""
    verdicts, favour_two = Counter(), 0
    for _ in range(trials):
        if anywhere:
            scene = scene._replace(centroid_um=rng.uniform(*forecast.prior.centroid_um))
        if scene.separation_um == 0:
            scene = scene._replace(q=float(rng.integers(2)))
        assessment = forecast.trial(scene, samples, rng)
        verdicts[assessment.verdict] += 1
        favour_two += (assessment.log_bayes_factor or 0) > 0
    return _Tally(verdicts, favour_two)


def _paper_test(
    known: KnownScene,
    separation_um: float,
    centroid_um: tuple[float, float],
    trials: int,
    rng: np.random.Generator,
) -> tuple[int, int]:
    """How many simulated pairs are found, with centroid and q known and unknown."""
    means = known.simulate(separation_um, trials, rng)
    unknown = known.found_when_unknown(means, separation_um, centroid_um)
    return known.found_when_known(means, separation_um), unknown
