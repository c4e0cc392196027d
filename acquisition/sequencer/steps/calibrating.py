"""Steps that make a calibration, and find out when it has gone stale."""

import datetime
import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from ....analysis.inference.prior import fit_prior
from ....analysis.scan import DARK
from ....config import plan
from ....config.channels import FUNDAMENTAL, SOURCES, SourceNumber
from ....config.errors import InputError, SpadelabError
from ...events import CalibrationChanged, Finding, Notice, Outcome, ScanPoint, SceneResult
from ...storage.scan_points import scan_of
from ..controls import Controls
from ..light import Beam, Exposure
from ..points import Point, Retake, StepContext, points_of

_MOST_RETAKES = 2  # of one scene; a rig that keeps going stale must not stretch the plan for ever
_Visit = tuple[SourceNumber, float] | None
"""A source and its position, or None for a dark."""


@points_of.register
def dark(step: plan.Dark, context: StepContext) -> Iterator[Point]:
    for index in range(step.repeats):
        yield _dwell("darks", None, step.dwell_s, f"{context.key}/{index}")


@points_of.register
def scan(step: plan.ScanStep, context: StepContext) -> Iterator[Point]:
    from ....analysis.models.protocol import MODELS

    context.require_channels(FUNDAMENTAL)
    analysis = context.config.analysis
    model = MODELS[analysis.model][context.rig.digitizer.unit]
    try:
        fit_prior(analysis.prior, step.range_um, model.either_side)
    except InputError as error:
        replace(context, place=()).refuse(str(error), "analysis", "prior")
    numbers = itertools.count()
    for scan_pass, source in itertools.product(range(1, step.passes + 1), SOURCES):
        label = f"scanning source {source}, pass {scan_pass} of {step.passes}"
        for visit in _turn(step, source, context):
            yield _dwell(label, visit, step.dwell_s, f"{context.key}/{next(numbers)}")
    yield Point("fitting the calibration", _fit, key=f"{context.key}/fit")
    yield Point("saving the calibration", _save)


def _turn(step: plan.ScanStep, source: SourceNumber, context: StepContext) -> Iterator[_Visit]:
    """One source's part of a pass, in the direction in which its stage needs no run-up."""
    forwards = context.rig.arms[source].settings.beam_per_stage > 0
    positions_um = step.positions_um()[:: 1 if forwards else -1]
    reference_um = min(positions_um, key=abs) if step.reference_um is None else step.reference_um
    yield from [None] * step.darks
    for count, position_um in enumerate(positions_um, 1):
        yield source, position_um
        if step.revisit_every and count % step.revisit_every == 0:
            yield source, reference_um


def _dwell(label: str, visit: _Visit, dwell_s: float, key: str) -> Point:
    source, target_um = visit or (None, None)
    exposure = Exposure({source: Beam(target_um, by_zero=True)} if source else {}, dwell_s)

    def action(controls: Controls) -> ScanPoint:
        moments = controls.expose(exposure, kind="scan_point" if source else "dark")
        return ScanPoint(
            source=source or DARK,
            target_um=target_um,
            position_um=controls.rig.arms[source].position_um(by_zero=True) if source else None,
            time_s=controls.time_s - dwell_s / 2,
            samples=dict.fromkeys(moments.channels, moments.count) | dict(moments.slow_counts),
            mean=moments.means,
            variance=dict(zip(moments.channels, map(float, moments.variance), strict=True)),
            clipped=list(moments.clipped),
        )

    return Point(label, action, [exposure], key=key)


def _since(controls: Controls, is_start: Callable[[Outcome], bool]) -> list[Outcome]:
    latest_first = reversed(controls.outcomes.values())
    return list(itertools.takewhile(lambda outcome: not is_start(outcome), latest_first))[::-1]


def _vouches(outcome: Outcome) -> bool:
    """Whether it told how the calibration stood at the time."""
    is_check = isinstance(outcome, Finding) and outcome.step == "check"
    return is_check or isinstance(outcome, CalibrationChanged)


def _fit(controls: Controls) -> CalibrationChanged:
    from ....analysis.calibration import Calibration, CalibrationInfo
    from ...storage.calibration_format import calibration_to_json

    controls.mark("idle")
    signals = controls.live.signals
    since = _since(controls, lambda outcome: isinstance(outcome, CalibrationChanged))
    points = [outcome for outcome in since if isinstance(outcome, ScanPoint)]
    info = CalibrationInfo(
        gains=signals.gains,
        created=datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
        simulated=signals.simulated,
        bin_s=1 / signals.rate_hz if signals.unit == "counts" else None,
        origin=Path(controls.run.folder).name if controls.run else "",
    )
    calibration = Calibration.fit(scan_of(points, signals), info)
    return CalibrationChanged(saved=calibration_to_json(calibration), calibration=calibration)


def _save(controls: Controls) -> None:
    from ...storage.calibrations import save_calibration

    calibration = controls.live.calibration
    assert calibration is not None and controls.run is not None
    folder = Path(controls.run.folder)
    count = len(list(folder.glob("calibration*.json")))
    path = folder / (f"calibration-{count + 1}.json" if count else "calibration.json")
    save_calibration(calibration, path)
    widths = " and ".join(f"{width_um:.1f}" for width_um in calibration.widths_um)
    controls.notify(
        f"calibration graded {calibration.grade.level}: widths {widths} µm, "
        f"Rayleigh limit {calibration.rayleigh_limit_um:.1f} µm; saved as {path}"
    )
    for graded in calibration.grade.checks:
        if graded.level != "good":
            controls.publish(Notice(level="warning", text=f"{graded.name}: {graded.text}"))


@lru_cache(maxsize=1)  # a sweep may hold thousands of one check
def _alone_at(positions_um: tuple[float, ...], dwell_s: float) -> list[Exposure]:
    return [Exposure({source: Beam(x)}, dwell_s) for source in SOURCES for x in positions_um]


@points_of.register
def check(step: plan.Check, context: StepContext) -> Iterator[Point]:
    context.require_calibration()
    exposures = _alone_at(step.positions_um, step.dwell_s)
    key = f"{context.key}/check"
    rescan = context.latest(plan.ScanStep) if step.if_stale == "recalibrate" else None

    def measure(controls: Controls) -> Finding:
        checks = [controls.compare(each, controls.refer(each)) for each in exposures]
        faults = [found.reason for found in checks if not found.fits]
        summary = f"the calibration is stale: {faults[0]}" if faults else "the calibration holds"
        values = {"stale": bool(faults), "points": [found.to_json() for found in checks]}
        since = _since(controls, _vouches) if faults else []
        if doubted := [each.key for each in since if isinstance(each, SceneResult) and each.key]:
            summary += f" {len(doubted)} scene(s) since the last check are in doubt."
            sums = [
                each.key for each in since if isinstance(each, Finding) and each.step == "sweep"
            ]
            values |= {"doubted": doubted, "summaries": sums}
        return Finding(step="check", summary=summary, values=values)

    def act(controls: Controls) -> list[Point | Retake]:
        finding = controls.outcomes[key]
        if not isinstance(finding, Finding) or not finding.values["stale"]:
            return []
        if step.if_stale == "stop" and not finding.carried:
            raise SpadelabError(finding.summary)
        doubted = finding.values.get("doubted", ()) if step.if_stale != "continue" else ()
        again = [Retake(key) for key in doubted if key.count("/again") < _MOST_RETAKES]
        again += map(Retake, finding.values.get("summaries", ()))
        if step.if_stale == "stop":  # resumed after that stop: has the rig been put right?
            return [*check(step, context.within("again")), *again]
        afresh = replace(context.within("recalibration"), earlier_steps=())
        return [*(scan(rescan, afresh) if rescan else ()), *again]

    yield Point("checking the calibration", measure, exposures, key=key)
    ends = [dict.fromkeys(SOURCES, Beam(x_um)) for x_um in (rescan.range_um if rescan else ())]
    yield Point("checking the calibration", act, may_reach=ends)
