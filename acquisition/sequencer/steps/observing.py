"""Steps that ask the engine for verdicts. It is never told what they show it."""

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean

import numpy as np

from ....analysis.calibration.ageing import REFERENCE_INTERVAL_S
from ....analysis.scan import DARK
from ....config import plan
from ....config.channels import SOURCES, SourceNumber
from ...events import Finding, Json, Mark, SceneResult
from ..controls import Controls
from ..light import Beam, Exposure, Lit, shifted
from ..points import Point, StepContext, points_of
from ..references import LOOK_S, NEAR_WIDTHS, References, exposures_of, within_travel

_USUALLY_NEAR_UM = NEAR_WIDTHS * 330  # for the first paper's beams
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
def scene(step: plan.Scene, context: StepContext, last: plan.Step | None = None) -> Iterator[Point]:
    from ....analysis.models.protocol import MODELS

    context.require_calibration()
    asked, rig = _pair(step, context, step.sources), context.rig
    name = step.name or ("both" if len(asked) == 2 else f"source {step.sources[0]}")
    model = MODELS[context.config.analysis.model][rig.digitizer.unit]
    referenced = step.references == "auto" and model.guarded and not rig.manual_devices

    def action(controls: Controls) -> SceneResult:
        commanded = _layout({s: (b.position_um or 0.0, b.transmission) for s, b in asked.items()})
        commanded |= {"duration_s": step.duration_s, "references": step.references}
        references = References(controls, asked) if referenced or step.centre else None
        if references and step.centre:
            references.centre()
            commanded["centred_by_um"] = references.centred_by_um
        lit = references.aimed(references.scene) if references else asked
        alone = _alone(lit) if step.measure_truth else []
        before = [_locate(controls, exposure) for exposure in alone]
        outcome = _observe(controls, step, name, lit, references if referenced else None)
        after = [_locate(controls, exposure) for exposure in alone]
        measured = _measured(list(lit), before, after) if alone else None
        return replace(outcome, commanded=commanded, measured=measured)

    last = last or next(reversed(context.earlier_steps), None)
    exposures = _foreseen(step, asked, referenced, last)
    scans = [each.range_um for each in context.earlier_steps if isinstance(each, plan.ScanStep)]
    range_um = scans[-1] if scans else context.named_range_um
    ends_um = within_travel(rig, range_um) if range_um and (referenced or step.centre) else ()
    ends = [dict.fromkeys(SOURCES if referenced else asked, Beam(x_um)) for x_um in ends_um]
    yield Point(name, action, exposures, key=context.key, may_reach=ends)


def _observe(
    controls: Controls, step: plan.Scene, name: str, lit: Lit, references: References | None
) -> SceneResult:
    """With references, a long scene is taken in parts, with a set on either side of each."""
    interval_s, rate_hz = math.inf, controls.live.signals.rate_hz
    if references:
        references.take_before()
        interval_s = controls.live.require_discriminator().reference_interval_s
    parts = max(1, math.ceil(step.duration_s / interval_s))
    rows = np.diff(np.linspace(0, step.duration_s * rate_hz, parts + 1).round())
    first, result, truths = None, {}, []
    for part_rows in rows.tolist():
        controls.arrange(references.aimed(references.scene) if references else lit)
        truths.append(controls.rig.truth())
        mark = Mark(kind="scene", name=name, until_decided=step.until_decided, scene=first)
        with references.following_the_light() if references else contextlib.nullcontext():
            result = controls.judge(mark, max(part_rows, 1) / rate_hz)
        first = first or mark.number
        if references:
            references.take_after()
        if step.until_decided and result["verdict"] != "undecided":
            break
    if references:
        result = controls.judge(Mark(kind="verdict", name=name, scene=first))
    return SceneResult(number=first or 0, name=name, result=result, truth=_mean_truth(truths))


def _foreseen(
    step: plan.Scene, asked: Lit, referenced: bool, last: plan.Step | None
) -> list[Exposure]:
    """What the scene will expose on a usual rig, with its null on the axis."""
    centre_um = _centre_of_light_um(step)
    looks = [asked] if referenced or step.centre else []
    lit = shifted(asked, -centre_um) if step.centre else asked
    looks += [lit] * 2 * step.centre
    alone = _alone(lit) if step.measure_truth else []
    taken = [Exposure(lit, step.duration_s)]
    if referenced:
        centre_um *= not step.centre
        visits = [(DARK, math.nan), *((source, centre_um) for source in SOURCES)]
        parts = math.ceil(step.duration_s / REFERENCE_INTERVAL_S)
        taken = [Exposure(lit, step.duration_s / parts), *exposures_of(visits[::-1])] * parts
        if not isinstance(last, plan.Scene):  # so it needs the two readings off the axis too
            taken = [*exposures_of([*visits[1:], *visits], lit), *taken]
        elif step.centre or alone or abs(_centre_of_light_um(last) - centre_um) > _USUALLY_NEAR_UM:
            taken = [*exposures_of(visits, lit), *taken]
    return [*(Exposure(each, LOOK_S) for each in looks), *alone, *taken, *alone]


def _centre_of_light_um(step: plan.Scene) -> float:
    q = step.q if len(step.sources) == 2 else float(step.sources == (1,))
    return step.centroid_um + (0.5 - q) * step.separation_um


def _mean_truth(truths: list[Json | None]) -> Json | None:
    """The stages land a little differently for each part."""
    if (first := truths[0]) is None:
        return None
    alike = [truth for truth in truths if truth and truth["sources"] == first["sources"]]
    means = {k: fmean(t[k] for t in alike) for k, v in first.items() if isinstance(v, float)}
    return first | means


def _alone(lit: Lit) -> list[Exposure]:
    return [Exposure({source: beam}, _TRUTH_DWELL_S) for source, beam in lit.items()]


def _locate(controls: Controls, exposure: Exposure) -> tuple[float, float]:
    """One source's position in µm and its power, read off the calibration."""
    found = controls.compare(exposure, controls.expose(exposure))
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
    pairs = [
        plan.Scene.model_validate(common | cell | {"name": name.format(**cell)}) for cell in cells
    ]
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
        yield from scene(each, context.within(count), scenes[count - 2] if count > 1 else None)
        if step.check_every and count % step.check_every == 0:
            yield from points_of(context.latest(plan.Check), context.within(count))
    yield Point(
        "summarising the sweep", partial(_summarise, context.key), key=f"{context.key}/rates"
    )


def _summarise(key: str, controls: Controls) -> Finding:
    from ....analysis.planning.sweep import summary, tabulate

    cells = tabulate(
        outcome.to_json()
        for outcome in controls.outcomes.values()
        if isinstance(outcome, SceneResult) and outcome.key.startswith(f"{key}/")
    )
    pairs = [cell.to_json() for cell in cells if cell.setting]
    alone = next((cell.to_json() for cell in cells if not cell.setting), None)
    return Finding(step="sweep", summary=summary(cells), values={"pairs": pairs, "controls": alone})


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

    yield Point("watching", action, extra_s=step.duration_s, watches=True, only_waits=True)
