"""Which function turns each kind of step into points."""

from collections.abc import Callable, Iterator
from typing import Any

from ....config import plan
from ...rig.assembly import Rig
from ..points import Point, StepContext
from . import calibrating as calibration_steps
from . import observing as scene_steps
from . import preparing as setup_steps

_POINTS_OF: dict[type, Callable[[Any, StepContext], Iterator[Point]]] = {
    plan.Home: setup_steps.home,
    plan.WarmUp: setup_steps.warm_up,
    plan.Scale: setup_steps.scale,
    plan.Centre: setup_steps.centre,
    plan.Move: setup_steps.move,
    plan.Light: setup_steps.light,
    plan.Wait: setup_steps.wait,
    plan.Prompt: setup_steps.prompt,
    plan.Dark: calibration_steps.dark,
    plan.ScanStep: calibration_steps.scan,
    plan.Check: calibration_steps.check,
    plan.Scene: scene_steps.scene,
    plan.Sweep: scene_steps.sweep,
    plan.Watch: scene_steps.watch,
}


def expand(
    whole: plan.Plan, rig: Rig
) -> Iterator[tuple[plan.AnyStep, StepContext, Iterator[Point]]]:
    for index, step in enumerate(whole.steps):
        context = StepContext(str(index + 1), rig, whole.steps[:index], whole.seed)
        yield step, context, _POINTS_OF[type(step)](step, context)
