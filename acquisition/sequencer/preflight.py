"""All that can be known to be wrong with a plan before anything moves."""

import itertools
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ...config import plan
from ...config.channels import SOURCES, SourceNumber
from ...config.document import Document
from ...config.errors import InputError
from ...config.loading import find_config, parse_config
from ...config.problems import ConfigError, Problem
from ...config.run import RunConfig
from ..live.thinning import KEPT_BLOCKS
from ..rig.assembly import Rig
from ..storage.recording.recorder import EVENT_BYTES_PER_S
from ..storage.recording.segment import SAMPLE_TYPE
from . import steps as steps
from .points import Point, StepContext, durations_s, points_of

if TYPE_CHECKING:
    from ...analysis.calibration import Calibration


@dataclass(frozen=True)
class CheckedPlan:
    """A plan that has passed its checks, and what it will take."""

    points: list[Point]
    steps: list[tuple[str, int, float]]
    """Each step's kind, number of points and seconds."""
    endless: bool
    """It ends with a watch that lasts until it is stopped."""
    mb_per_s: float
    reach_um: dict[SourceNumber, tuple[float, float]]
    """The lowest and highest position of each beam that moves."""
    moved_before_homing: set[SourceNumber]
    calibration: "Calibration | None"
    """The one that the plan names, loaded."""

    @property
    def duration_s(self) -> float:
        return sum(duration_s for _, _, duration_s in self.steps)

    @property
    def size_mb(self) -> float:
        return recorded_s(self.points, self.duration_s) * self.mb_per_s


def recorded_s(points: Sequence[Point], duration_s: float) -> float:
    return duration_s - (1 - KEPT_BLOCKS) * sum(point.idle_s for point in points)


def load_checked(
    config: str | Path | Document, attended: bool = True, folder: Path = Path()
) -> tuple[RunConfig, CheckedPlan]:
    """Read a config and check all of it; each error gives its file and line."""
    if not isinstance(config, Document):
        path = find_config(config)
        config, folder = Document.read(path), path.parent
    parsed = parse_config(config, folder)
    with config.locating():
        return parsed, examine(parsed, Rig(parsed.rig), attended)


def examine(
    config: RunConfig, rig: Rig, attended: bool = True, calibrated: bool = False, key: str = ""
) -> CheckedPlan:
    """Raises every problem at once. `calibrated` says that a calibration is already in force.
    `key` comes before those of the points."""
    attended = attended and not config.plan.unattended
    context = StepContext(config, rig, attended, calibrated or config.plan.calibration is not None)
    if missing := [name for name in config.analysis.channels or () if name not in rig.channels]:
        context.refuse(f"the rig has no channel {missing[0]}", "analysis", "channels")
    if (command := config.output.notify) and not shutil.which(command[0]):
        context.refuse(f"there is no program '{command[0]}'", "output", "notify")
    calibration = _named_calibration(context)
    context = replace(context, named_range_um=calibration and calibration.range_um)
    everything: list[Point] = []
    counts, readings, homed, unhomed = [], 0, set(), set()
    for step, its_context in replace(context, place=("plan",), key=key).steps(config.plan.steps):
        points = []
        for point in points_of(step, its_context):
            points.append(point)
            if (readings := readings + max(1, len(point.exposures))) > plan.MAX_READINGS:
                message = f"a plan may take at most {plan.MAX_READINGS:,} readings"
                raise ConfigError([Problem(its_context.place, message)])
        everything += points
        counts.append(len(points))
        _check_devices(step, its_context, points)
        homed |= {s for h in step.flattened() if isinstance(h, plan.Home) for s in h.sources}
        unhomed |= set(_reach_um(points)) - homed
    if context.problems:
        raise ConfigError(list(context.problems))

    times_s = iter(durations_s(everything, rig))
    digitizer = rig.digitizer
    sample_bytes_per_s = digitizer.rate_hz * len(digitizer.channels) * SAMPLE_TYPE.itemsize
    return CheckedPlan(
        points=everything,
        steps=[
            (step.step, count, sum(itertools.islice(times_s, count)))
            for step, count in zip(config.plan.steps, counts, strict=True)
        ],
        endless=any(point.extra_s is None for point in everything),
        mb_per_s=(sample_bytes_per_s + EVENT_BYTES_PER_S) / 1e6,
        reach_um=_reach_um(everything),
        moved_before_homing=unhomed,
        calibration=calibration,
    )


def _reach_um(points: Sequence[Point]) -> dict[SourceNumber, tuple[float, float]]:
    lights = [lit for p in points for lit in (*p.may_reach, *(e.lit for e in p.exposures))]
    reach_um = {}
    for source in SOURCES:
        beams = [lit[source] for lit in lights if source in lit]
        if targets_um := [beam.position_um for beam in beams if beam.position_um is not None]:
            reach_um[source] = min(targets_um), max(targets_um)
    return reach_um


def _check_devices(step: plan.Step, context: StepContext, points: list[Point]) -> None:
    rig = context.rig
    for source, ends_um in _reach_um(points).items():
        if reason := next(filter(None, map(rig.arms[source].why_unreachable, ends_um)), None):
            context.refuse(reason, step.placed_by)
    sets_light = any(point.exposures and not point.only_moves for point in points)
    if rig.manual_devices and sets_light and not context.attended:
        context.refuse(f"needs the operator at {rig.manual_devices[0]}, but this run is unattended")


def _named_calibration(context: StepContext) -> "Calibration | None":
    config, rig = context.config, context.rig
    if config.plan.calibration is None:
        return None
    from ..storage.calibrations import load_calibration

    try:
        calibration = load_calibration(config.plan.calibration)
        rig.signals({}).discriminator(calibration, config.analysis)
    except InputError as error:
        context.refuse(str(error), "plan", "calibration")
        return None
    return calibration
