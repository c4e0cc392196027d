"""Steps that ask the engine for verdicts. It is never told what they show it."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from statistics import fmean

import numpy as np

from ....config import plan
from ....config.channels import SOURCES, SourceNumber
from ...events import Finding, Json, SceneResult
from ..controls import Controls
from ..light import Beam, Exposure, Lit
from ..points import Point, StepContext, points_of

_TRUTH_DWELL_S = 0.25  # long enough for a position good to the stages' own repeatability


def _pair(step: plan.Arrange, context: StepContext, shining: Sequence[SourceNumber]) -> Lit:
    """The power is shared among those shining. If one has no attenuator, all are at full power."""
    half_um = step.separation_um / 2
    places_um = {1: step.centroid_um - half_um, 2: step.centroid_um + half_um}
    shares = {1: step.q, 2: 1 - step.q} if len(shining) == 2 else {1: 1.0, 2: 1.0}
    if bare := [source for source in shining if context.rig.arms[source].attenuator is None]:
        message = f"cannot be set, since source {bare[0]} has no attenuator"
        if shares[1] != shares[2]:
            context.refuse(message, "qs" if isinstance(context.step, plan.Sweep) else "q")
        if step.power != 1:
            context.refuse(message, "power")
    elif (most := max(shares.values()) * step.power) > 1 and not math.isclose(most, 1):
        context.refuse(f"asks one source for {most:g} times its full power", "power")
    return {s: Beam(places_um[s], 1.0 if bare else shares[s] * step.power) for s in shining}


@points_of.register
def arrange(step: plan.Arrange, context: StepContext) -> Iterator[Point]:
    pair = _pair(step, context, SOURCES)
    yield Point("setting the scene", lambda c: c.arrange(pair, step.sources), [Exposure(pair, 0.0)])


@points_of.register
def scene(step: plan.Scene, context: StepContext) -> Iterator[Point]:
    context.require_calibration()
    lit = _pair(step, context, step.sources)
    name = step.name or ("both" if len(lit) == 2 else f"source {step.sources[0]}")
    alone = [Exposure({source: beam}, _TRUTH_DWELL_S) for source, beam in lit.items()]
    alone = alone if step.measure_truth else []

    def action(controls: Controls) -> SceneResult:
        before = [_locate(controls, exposure) for exposure in alone]
        controls.arrange(lit)
        truth = controls.rig.truth()
        number, result = controls.judge(name, step.duration_s, step.until_decided)
        after = [_locate(controls, exposure) for exposure in alone]
        commanded: dict[int, tuple[float, float]] = {
            source: (beam.position_um or 0.0, beam.transmission) for source, beam in lit.items()
        }
        return SceneResult(
            number=number,
            name=name,
            result=result,
            commanded=_layout(commanded) | {"duration_s": step.duration_s},
            measured=_measured(list(lit), before, after) if alone else None,
            truth=truth,
        )

    exposures = [*alone, Exposure(lit, step.duration_s), *alone]
    yield Point(name, action, exposures, key=context.key, judged=True)


def _locate(controls: Controls, exposure: Exposure) -> tuple[float, float]:
    """One source's position in µm and its power, read off the calibration."""
    from ....analysis.alignment.single_source import check_single_source

    ((source, beam),) = exposure.lit.items()
    moments = controls.expose(*exposure)
    found = check_single_source(
        controls.live.require_discriminator(), moments, source, beam.position_um or 0.0
    )
    if found.position_um is None or found.power is None:
        return math.nan, math.nan
    return found.position_um, found.power


def _measured(
    sources: list[SourceNumber], before: list[tuple[float, float]], after: list[tuple[float, float]]
) -> Json | None:
    readings = np.array([before, after], dtype=float)
    if not np.isfinite(readings).all() or (readings[..., 1] <= 0).any():
        return None
    mean = {s: (x_um, p) for s, (x_um, p) in zip(sources, readings.mean(0).tolist(), strict=True)}
    return _layout(mean) | {"moved_um": float(np.ptp(readings[..., 0], axis=0).max())}


def _layout(beams: dict[int, tuple[float, float]]) -> Json:
    """A scene in the results' terms, from each source's position in µm and power."""
    positions_um, powers = zip(*beams.values(), strict=True)
    return {
        "sources": len(beams),
        "source": next(iter(beams)) if len(beams) == 1 else None,
        "centroid_um": round(fmean(positions_um), 9),
        "separation_um": round(max(positions_um) - min(positions_um), 9),
        "q": round(beams.get(1, (0, 0))[1] / sum(powers), 9),
        "power": round(sum(powers), 9),
    }


def sweep_scenes(step: plan.Sweep, seed: Sequence[int]) -> list[plan.Scene]:
    """Shuffled, so that drift cannot pass for a trend with separation."""
    rng = np.random.default_rng(seed)
    common = {name: getattr(step, name) for name in plan.Observing.model_fields if name != "step"}
    name = "pair, d = {separation_um:g} µm, xc = {centroid_um:g} µm, q = {q:g}"
    name += ", power {power:g}" * bool(step.powers) + ", {duration_s:g} s" * bool(step.durations_s)
    cells = [dict(zip(step.axes, at, strict=True)) for at in itertools.product(*step.axes.values())]
    pairs = [plan.Scene(name=name.format(**cell), **common | cell) for cell in cells]
    scenes = pairs * step.repeats
    for source in itertools.islice(itertools.cycle(SOURCES), step.controls):
        alone = {"sources": (source,), "name": f"control, source {source}"}
        scenes.append(pairs[rng.integers(len(pairs))].model_copy(update=alone))
    return [scenes[index] for index in rng.permutation(len(scenes))]


@points_of.register
def sweep(step: plan.Sweep, context: StepContext) -> Iterator[Point]:
    seed = context.config.plan.seed + len(context.earlier_steps)
    scenes = sweep_scenes(step, [seed, *context.rounds])
    for count, each in enumerate(scenes, 1):
        yield from scene(each, context.within(count))
        if step.check_every and count % step.check_every == 0:
            yield from points_of(context.latest(plan.Check), context.within(count))
    yield Point(
        "summarising the sweep", partial(_summarise, context.key), key=f"{context.key}/rates"
    )


def _summarise(key: str, controls: Controls) -> Finding:
    from ....analysis.inference.hypotheses import VERDICTS
    from ....analysis.inference.rates import Rate

    tallies: dict[tuple[float, ...], Counter[str]] = defaultdict(Counter)
    for outcome in controls.outcomes.values():
        if (
            isinstance(outcome, SceneResult)
            and outcome.key.startswith(f"{key}/")
            and not outcome.doubted
        ):
            shown = outcome.commanded or {}
            pair = (shown["separation_um"], shown["centroid_um"], shown["q"])
            tallies[pair if shown["sources"] == 2 else ()][outcome.result["verdict"]] += 1

    def rates(tally: Counter[str]) -> Json:
        two = Rate(tally["two"], tally.total())
        low, high = two.interval
        counts = {verdict: tally[verdict] for verdict in VERDICTS}
        return {"scenes": two.trials, **counts, "two_rate": two.value, "low": low, "high": high}

    controls_tally = tallies.pop((), None)
    pairs = [
        {"separation_um": d_um, "centroid_um": xc_um, "q": q} | rates(tally)
        for (d_um, xc_um, q), tally in sorted(tallies.items())
    ]
    alone = rates(controls_tally) if controls_tally else None
    labelled = [
        (f"d = {row['separation_um']:g} µm, xc = {row['centroid_um']:g} µm, q = {row['q']:g}", row)
        for row in pairs
    ] + ([("one-source controls", alone)] if alone else [])
    lines = [
        f"  {label}: {row['two']} of {row['scenes']} ({row['low']:.0%} to {row['high']:.0%})"
        for label, row in labelled
    ]
    summary = "\n".join(["scenes called 'two', with 95 % intervals:", *lines])
    return Finding(step="sweep", summary=summary, values={"pairs": pairs, "controls": alone})


@points_of.register
def watch(step: plan.Watch, context: StepContext) -> Iterator[Point]:
    end = math.inf

    def action(controls: Controls) -> None:
        nonlocal end  # a pause or an errand does not make the watch last longer

        def keep(number: int, result: Json) -> None:
            controls.publish(SceneResult(number=number, name="watch", result=result))

        live = controls.live
        if end == math.inf and step.duration_s is not None:
            end = live.stream.head + round(step.duration_s * live.signals.rate_hz)
        controls.watch(end, keep)

    yield Point("watching", action, extra_s=step.duration_s, judged=True, only_waits=True)
