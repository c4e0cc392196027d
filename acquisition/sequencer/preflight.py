"""All that can be known to be wrong with a plan before anything moves."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ...analysis.inference.prior import fit_prior
from ...config import plan
from ...config.channels import SOURCES, SourceNumber
from ...config.document import Document
from ...config.errors import InputError
from ...config.loading import find_config, parse_config
from ...config.problems import ConfigError, Problem
from ...config.run import RunConfig
from ...drivers.protocols import needs_operator
from ..rig.assembly import Rig
from ..storage.recording.recorder import EVENT_BYTES_PER_S
from ..storage.recording.segment import SAMPLE_TYPE
from .estimate import durations_s
from .points import Point, StepContext
from .steps.calibrating import recalibration
from .steps.expansion import expand

if TYPE_CHECKING:
    from ...analysis.calibration import Calibration

MAX_PLAN_POINTS = 2 * plan.MAX_POINTS

_NEEDED_CHANNELS = {
    plan.WarmUp: ("HG00", "HG10"),
    plan.Centre: ("HG00", "HG10"),
    plan.Scale: ("HG00",),
    plan.ScanStep: ("HG00",),
}
_KEYS_THAT_PLACE_BEAMS = {
    plan.ScanStep: "range",
    plan.Scale: "range",
    plan.Scene: "centroid",
    plan.Sweep: "centroids",
    plan.Check: "positions",
    plan.Move: "to",
    plan.Centre: "within",
}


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
        return self.duration_s * self.mb_per_s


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
    config: RunConfig, rig: Rig, attended: bool = True, calibrated: bool = False
) -> CheckedPlan:
    """Raises every problem at once. `calibrated` says that a calibration is already in force."""
    attended = attended and not config.plan.unattended
    problems = list(_analysis_problems(config, rig))
    calibration = _named_calibration(config, rig, problems)
    calibrated = calibrated or config.plan.calibration is not None
    everything: list[Point] = []
    counts, homed, unhomed = [], set(), set()
    for index, (step, context, expanding) in enumerate(expand(config.plan, rig)):
        points = list(itertools.islice(expanding, MAX_PLAN_POINTS + 1 - len(everything)))
        everything += points
        counts.append(len(points))
        if len(everything) > MAX_PLAN_POINTS:
            message = f"a plan may have at most {MAX_PLAN_POINTS} points"
            raise ConfigError([Problem(("plan", "steps", index), message)])
        found = _step_problems(step, context, points, attended, calibrated)
        problems += [Problem(("plan", "steps", index, *place), text) for place, text in found]
        calibrated = calibrated or isinstance(step, plan.ScanStep)
        homed |= set(step.sources) if isinstance(step, plan.Home) else set()
        unhomed |= set(_reach_um(points)) - homed
    if problems:
        raise ConfigError(problems)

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
    reach_um = {}
    for source in SOURCES:
        beams = [e.lit[source] for point in points for e in point.exposures if source in e.lit]
        if targets_um := [beam.position_um for beam in beams if beam.position_um is not None]:
            reach_um[source] = min(targets_um), max(targets_um)
    return reach_um


def _step_problems(
    step: plan.AnyStep, context: StepContext, points: list[Point], attended: bool, calibrated: bool
) -> Iterator[Problem]:
    rig = context.rig
    checks = isinstance(step, plan.Sweep) and step.check_every
    check = context.latest(plan.Check) if checks else step
    if isinstance(check, plan.Check) and check.if_stale == "recalibrate":
        points = points + recalibration(context)
    for source, ends_um in _reach_um(points).items():
        if reason := next(filter(None, map(rig.arms[source].why_unreachable, ends_um)), None):
            yield Problem((_KEYS_THAT_PLACE_BEAMS[type(step)],), reason)
    if isinstance(step, plan.Scene | plan.Sweep):
        yield from _brightness_problems(step, rig, points)
    if not calibrated and any(point.needs_calibration for point in points):
        yield Problem((), "needs a calibration: put a scan step before it, or set plan.calibration")
    if missing := [c for c in _NEEDED_CHANNELS.get(type(step), ()) if c not in rig.channels]:
        yield Problem((), f"needs the channel {missing[0]}, which the rig does not have")
    if not attended:
        manual = [name for name, device in rig.devices.items() if needs_operator(device)]
        sets_light = any(point.exposures for point in points) and not isinstance(step, plan.Move)
        if isinstance(step, plan.Prompt):
            yield Problem((), "needs the operator, but this run is unattended")
        elif manual and sets_light:
            yield Problem((), f"needs the operator at {manual[0]}, but this run is unattended")


def _brightness_problems(
    step: plan.Scene | plan.Sweep, rig: Rig, points: list[Point]
) -> Iterator[Problem]:
    sources, key, qs = (
        (step.sources, "q", [step.q]) if isinstance(step, plan.Scene) else (SOURCES, "qs", step.qs)
    )
    if bare := [source for source in sources if rig.arms[source].attenuator is None]:
        message = f"cannot be set, since source {bare[0]} has no attenuator"
        if len(sources) == 2 and any(q != 0.5 for q in qs):
            yield Problem((key,), message)
        if step.power != 1:
            yield Problem(("power",), message)
    beams = (beam for point in points for e in point.exposures for beam in e.lit.values())
    if (most := max(beam.transmission for beam in beams)) > 1 + 1e-9:
        yield Problem(("power",), f"asks one source for {most:g} times its full power")


def _analysis_problems(config: RunConfig, rig: Rig) -> Iterator[Problem]:
    if missing := [c for c in config.analysis.channels or () if c not in rig.channels]:
        yield Problem(("analysis", "channels"), f"the rig has no channel {missing[0]}")
    for step in config.plan.steps:
        if isinstance(step, plan.ScanStep):
            try:
                fit_prior(config.analysis.prior, step.range_um, config.analysis.model != "paper")
            except InputError as error:
                yield Problem(("analysis", "prior"), str(error))
                return


def _named_calibration(
    config: RunConfig, rig: Rig, problems: list[Problem]
) -> "Calibration | None":
    if config.plan.calibration is None:
        return None
    from ...analysis.discrimination import Discriminator
    from ..storage.calibrations import load_calibration

    try:
        calibration = load_calibration(config.plan.calibration)
        calibration.check_gains(rig.digitizer.gains)
        Discriminator(calibration, config.analysis, rig.channels)
    except InputError as error:
        problems.append(Problem(("plan", "calibration"), str(error)))
        return None
    return calibration
