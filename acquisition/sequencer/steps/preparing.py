"""Steps that get the rig ready: homing, warming up, centring, and moves by hand."""

import math
from collections import deque
from collections.abc import Iterator
from functools import partial

import numpy as np

from ....analysis.alignment import geometry
from ....config import plan
from ....config.channels import (
    FIRST_ORDER,
    FUNDAMENTAL,
    SOURCES,
    TOTAL_POWER_CHANNELS,
    SourceNumber,
)
from ....config.errors import SpadelabError
from ...events import Finding
from ...live.thinning import WAITING
from ..controls import Controls
from ..light import Beam, Exposure
from ..points import Point, StepContext, points_of

_WARM_UP_READINGS = 4
_WARM_UP_DWELL_S = 1.0
_NO_LIGHT = 1e-12  # stands in for a reading of zero, so that it can be divided by
_CENTRING_DWELL_S = 0.1
_CENTRING_POINTS = 7
_FINE_CENTRING_UM = 15.0


@points_of.register
def home(step: plan.Home, context: StepContext) -> Iterator[Point]:
    def action(source: SourceNumber, controls: Controls) -> None:
        arm = controls.rig.arms[source]
        if step.always or not arm.stage.is_homed():
            controls.mark("moving")
            arm.home()

    for source in step.sources:
        arm = context.rig.arms[source]
        there_and_back_s = 2 * arm.stage.move_duration_s(abs(arm.settings.zero_um))
        yield Point(f"homing stage {source}", partial(action, source), extra_s=there_and_back_s)


@points_of.register
def wait(step: plan.Wait, context: StepContext) -> Iterator[Point]:
    time_s = step.duration_s
    yield Point("waiting", lambda c: c.rest(time_s), (), time_s, idle_s=time_s, only_waits=True)


@points_of.register
def standby(step: plan.Standby, context: StepContext) -> Iterator[Point]:
    yield Point("standing by", lambda c: c.rest(math.inf), extra_s=None, watches=True)


@points_of.register
def read(step: plan.Read, context: StepContext) -> Iterator[Point]:
    def action(controls: Controls) -> None:
        controls.read(step.duration_s, name="read")

    yield Point("reading", action, extra_s=step.duration_s)


@points_of.register
def prompt(step: plan.Prompt, context: StepContext) -> Iterator[Point]:
    def action(controls: Controls) -> None:
        controls.mark("idle", WAITING)
        controls.ask(step.message)

    if not context.attended:
        context.refuse("needs the operator, but this run is unattended")
    yield Point("waiting for the operator", action, only_waits=True)


@points_of.register
def move(step: plan.Move, context: StepContext) -> Iterator[Point]:
    target_um = step.to_um

    def action(controls: Controls) -> None:
        nonlocal target_um  # fixed at the first try, so that a repeat does not move twice as far
        if target_um is None:
            target_um = controls.rig.arms[step.source].position_um() + (step.by_um or 0.0)
        controls.move(step.source, target_um)
        controls.settle()

    exposure = Exposure({step.source: Beam(step.to_um)}, 0.0)
    yield Point(f"moving source {step.source}", action, [exposure], only_moves=True)


@points_of.register
def light(step: plan.Light, context: StepContext) -> Iterator[Point]:
    yield Point("setting the shutters", lambda c: c.arrange({}, step.sources), [Exposure({}, 0.0)])


@points_of.register
def attenuate(step: plan.Attenuate, context: StepContext) -> Iterator[Point]:
    def action(controls: Controls) -> None:
        controls.mark("moving")
        controls.rig.arms[step.source].set_transmission(step.transmission)
        controls.settle()

    if context.rig.arms[step.source].attenuator is None:
        context.refuse(f"source {step.source} has no attenuator", "source")
    yield Point(f"setting attenuator {step.source}", action, [Exposure({}, 0.0)])


@points_of.register
def warm_up(step: plan.WarmUp, context: StepContext) -> Iterator[Point]:
    context.require_channels(FUNDAMENTAL, FIRST_ORDER)
    dwell_s = min(_WARM_UP_DWELL_S, step.interval_s / 4)
    exposures = [Exposure({source: Beam(None)}, dwell_s) for source in SOURCES]

    def measure(controls: Controls, exposure: Exposure) -> tuple[float, float]:
        mean, gains = controls.expose(exposure).means, controls.live.signals.gains
        power = next(mean[name] for name in (*TOTAL_POWER_CHANNELS, FUNDAMENTAL) if name in mean)
        hg00, hg10 = (mean[name] / gains.get(name, 1.0) for name in (FUNDAMENTAL, FIRST_ORDER))
        return power, hg10 / (hg00 or _NO_LIGHT)

    def action(controls: Controls) -> Finding:
        clock = controls.rig.clock
        began_s, recent = clock.now_s(), deque(maxlen=_WARM_UP_READINGS)
        while True:
            next_s = clock.now_s() + step.interval_s
            recent.append([measure(controls, exposure) for exposure in exposures])
            powers, leakages = np.moveaxis(np.array(recent), -1, 0)
            power_drift = float(np.max(np.ptp(powers, axis=0) / np.abs(powers).max(axis=0)))
            leakage_drift = float(np.ptp(leakages, axis=0).max())
            state = f"power drifts by {power_drift:.2%} and leakage by {leakage_drift:.1e}"
            waited_s = clock.now_s() - began_s
            if len(recent) == _WARM_UP_READINGS:
                if power_drift <= step.max_power_drift and leakage_drift <= step.max_leakage_drift:
                    values = {"power_drift": power_drift, "leakage_drift": leakage_drift}
                    summary = f"warm after {waited_s:.0f} s: {state}"
                    return Finding(step="warm_up", summary=summary, values=values)
                if waited_s > step.timeout_s:
                    raise SpadelabError(f"the rig has not settled after {waited_s:.0f} s: {state}")
                controls.notify(f"warming up: {state}")
            controls.rest(max(0.0, next_s - clock.now_s()))

    # A resumed run may follow a power cut, so this outcome is not one to carry over.
    yield Point("warming up", action, exposures, (_WARM_UP_READINGS - 1) * step.interval_s)


@points_of.register
def centre(step: plan.Centre, context: StepContext) -> Iterator[Point]:
    context.require_channels(FUNDAMENTAL, FIRST_ORDER)

    def around(middle_um: float, reach_um: float) -> list[Exposure]:
        positions_um = middle_um + np.linspace(-reach_um, reach_um, _CENTRING_POINTS)
        return [
            Exposure({step.source: Beam(float(x), by_zero=True)}, _CENTRING_DWELL_S)
            for x in positions_um
        ]

    def null_um(controls: Controls, exposures: list[Exposure]) -> float:
        readings = [controls.expose(exposure).means for exposure in exposures]
        positions_um = np.array([exposure.lit[step.source].position_um for exposure in exposures])
        leakage = np.array(
            [mean[FIRST_ORDER] / (mean[FUNDAMENTAL] or _NO_LIGHT) for mean in readings]
        )
        found_um = geometry.null_position_um(positions_um, leakage)
        if abs(found_um) > step.within_um:
            raise SpadelabError(
                f"the null of source {step.source} seems to be near {found_um:.0f} µm, beyond the "
                f"{step.within_um:g} µm searched"
            )
        return found_um

    def action(controls: Controls) -> Finding:
        rough_um = null_um(controls, around(0.0, step.within_um))
        reach_um = min(_FINE_CENTRING_UM, step.within_um)
        # The fine search stays inside the range that was checked against the limits.
        middle_um = float(np.clip(rough_um, reach_um - step.within_um, step.within_um - reach_um))
        found_um = null_um(controls, around(middle_um, reach_um))
        controls.arrange({step.source: Beam(found_um, by_zero=True)})
        stage_um = controls.rig.arms[step.source].settings.stage_um(found_um)
        adopt = {"source": step.source, "zero": f"{stage_um:.2f} um"}
        return Finding(
            step="centre",
            summary=f"source {step.source} has its null at {found_um:.2f} µm "
            f"(stage at {stage_um:.2f} µm)",
            values={
                "source": step.source,
                "null_um": found_um,
                "stage_um": stage_um,
                "adopt": adopt,
            },
        )

    yield Point(f"centring source {step.source}", action, 2 * around(0.0, step.within_um))


@points_of.register
def scale(step: plan.Scale, context: StepContext) -> Iterator[Point]:
    context.require_channels(FUNDAMENTAL)
    positions_um = np.linspace(*step.range_um, step.points)

    def action(source: SourceNumber, exposures: list[Exposure], controls: Controls) -> Finding:
        dark, *readings = map(controls.expose, exposures)
        crossing = geometry.Crossing.of(positions_um, readings, dark)
        stretch, quadrant = geometry.measure_scale(crossing, step.sorter_waist_um)
        configured = controls.rig.arms[source].settings.beam_per_stage
        measured = configured * stretch
        summary = f"source {source}: beam_per_stage measures {measured:.3f}, and is {configured:g}"
        values = {"source": source, "beam_per_stage": measured, "configured": configured}
        values |= {"range_um": list(step.range_um), "quadrant": quadrant and vars(quadrant)}
        values["adopt"] = {"source": source, "beam_per_stage": round(measured, 4)}
        finding = Finding(step="scale", summary=f"{summary} in the config", values=values)
        if abs(stretch - 1) > step.tolerance:
            controls.publish(finding)
            raise SpadelabError(f"{finding.summary}; correct rig.source_{source}")
        return finding

    for source in SOURCES:
        lights = [{}, *({source: Beam(float(x), by_zero=True)} for x in positions_um)]
        exposures = [Exposure(lit, step.dwell_s) for lit in lights]
        label, key = f"measuring the scale of stage {source}", f"{context.key}/{source}"
        yield Point(label, partial(action, source, exposures), exposures, key=key)
