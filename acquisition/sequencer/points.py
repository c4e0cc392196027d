"""A point: the smallest piece of a plan that is finished, repeated or skipped as a whole."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import singledispatch
from typing import NamedTuple, TypeVar

from ...config import plan
from ...config.channels import SourceNumber
from ...config.problems import Place, Problem
from ...config.run import RunConfig
from ..events import Outcome
from ..rig.assembly import BLOCK_S, Rig
from .controls import Controls
from .light import Exposure, Lit

S = TypeVar("S", plan.ScanStep, plan.Check)


@dataclass(frozen=True)
class Point:
    label: str
    action: Callable[[Controls], "Yield"]
    exposures: Sequence[Exposure] = ()
    """What the action will do, for checking limits and estimating time beforehand."""
    extra_s: float | None = 0.0
    """Time beyond that of the exposures; None if it lasts until it is stopped."""
    idle_s: float = 0.0
    """The part of `extra_s` in which it only waits, and the recording is thinned."""
    key: str = ""
    """Under which its outcome is kept. A resumed run skips a point whose outcome it has."""
    may_reach: Sequence[Lit] = ()
    """The furthest that it may take the beams, if that depends on what it finds."""
    only_moves: bool = False
    """It touches no shutter or attenuator, whatever its exposures say."""
    only_waits: bool = False
    """It leaves nothing behind that later points need."""
    watches: bool = False
    """It leaves the light to others, so steps by hand may interrupt it."""


class Retake(NamedTuple):
    """A finished point, to be done again."""

    key: str


Yield = Outcome | Sequence[Point | Retake] | None
"""What a point gives: its outcome, or what to do next."""


@dataclass(frozen=True)
class StepContext:
    """Where a step stands, which is all that turning it into points may depend on."""

    config: RunConfig
    rig: Rig
    attended: bool
    calibrated: bool
    """Before the plan begins."""
    step: plan.Step | None = None
    """As it stands in the plan, which for one scene of a sweep is the sweep."""
    key: str = ""
    place: Place = ()
    earlier_steps: Sequence[plan.Step] = ()
    rounds: tuple[int, ...] = ()
    """Of the repeats that it is inside."""
    named_range_um: tuple[float, float] | None = None
    """Of the calibration that the plan names."""
    problems: dict[Problem, None] = field(default_factory=dict)
    """Of the whole plan, each once and in order."""

    def latest(self, kind: type[S]) -> S:
        """The plan's latest step of a kind before this one, or else one with default settings."""
        found = [step for step in self.earlier_steps if isinstance(step, kind)]
        return found[-1] if found else kind()

    def within(self, name: str | int) -> "StepContext":
        return replace(self, key=f"{self.key}/{name}".lstrip("/"))

    def steps(self, steps: Sequence[plan.Step]) -> Iterator[tuple[plan.Step, "StepContext"]]:
        """Each of a list of steps that stands here, with its own context."""
        earlier = self.earlier_steps
        for index, step in enumerate(steps):
            place = (*self.place, "steps", index)
            yield (
                step,
                replace(self.within(index + 1), step=step, place=place, earlier_steps=earlier),
            )
            earlier = (*earlier, *step.flattened())

    def refuse(self, message: str, *keys: str) -> None:
        self.problems[Problem((*self.place, *keys), message)] = None

    def require_channels(self, *names: str) -> None:
        if missing := [name for name in names if name not in self.rig.channels]:
            self.refuse(f"needs the channel {missing[0]}, which the rig does not have")

    def require_calibration(self) -> None:
        scanned = any(isinstance(step, plan.ScanStep) for step in self.earlier_steps)
        if not (self.calibrated or scanned):
            self.refuse("needs a calibration: put a scan step before it, or set plan.calibration")


@singledispatch
def points_of(step: plan.Step, context: StepContext) -> Iterator[Point]:
    """Each kind of step registers the function that says what it needs and what it does."""
    raise NotImplementedError(f"no function is registered for the step '{step.step}'")


def durations_s(points: Sequence[Point], rig: Rig) -> list[float]:
    """Worked out without touching the rig. Each beam is taken to start on the axis."""
    approached_um: dict[SourceNumber, float] = {}
    durations = []
    for point in points:
        total_s = point.extra_s or 0.0
        for exposure in point.exposures:
            total_s += rig.settings.settle_s + exposure.duration_s + BLOCK_S
            for source, beam in exposure.lit.items():
                if beam.position_um is None:
                    continue
                arm = rig.arms[source]
                at_um = approached_um.get(source, arm.settings.zero_um)
                for waypoint_um in arm.waypoints_um(approached_um.get(source), beam.position_um):
                    total_s += arm.stage.move_duration_s(abs(waypoint_um - at_um))
                    at_um = approached_um[source] = waypoint_um
        durations.append(total_s)
    return durations
