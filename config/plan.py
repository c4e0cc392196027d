"""What a run does, step by step. Positions are those of the beam at the sorter."""

import datetime
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SerializeAsAny,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from .base import Settings, Span, key_error
from .channels import SOURCES, SourceNumber
from .errors import suggest
from .spelling import with_decimal_point
from .units import Micrometres, Seconds

MAX_POINTS = 100_000  # in one step
MAX_READINGS = 500_000  # in a plan: several days of measuring without a break
SHORTEST_S = 0.01
_MOST_IN_A_RANGE = 1000
_FEWEST_POSITIONS = 8
_WEEK_S = 7 * 86_400


def _as_list(value: Any) -> Any:
    if isinstance(value, str | int):
        return [int(value) if str(value).isdecimal() else value]
    return value


def _spread(given: Any, validate: ValidatorFunctionWrapHandler) -> tuple[float, ...]:
    """A list of values, or a range such as {from: 1 um, to: 20 um, count: 8, spacing: log}."""
    if not isinstance(given, dict):
        return validate(given)
    keys = {"spacing": "linear"} | {str(key).casefold(): value for key, value in given.items()}
    if set(keys) != {"from", "to", "count", "spacing"}:
        raise ValueError("a range has the keys 'from', 'to' and 'count', and may have 'spacing'")
    ends = [keys["from"], keys["to"]]
    first, last = validate([with_decimal_point(e) if isinstance(e, str) else e for e in ends])
    count, spacing = keys["count"], str(keys["spacing"]).casefold()
    if not isinstance(count, int) or not 2 <= count <= _MOST_IN_A_RANGE:
        raise key_error("count", f"must be a whole number from 2 to {_MOST_IN_A_RANGE}")
    if spacing not in ("linear", "log", "logarithmic"):
        raise key_error("spacing", f"'{spacing}' is not known; expected linear or log")
    if spacing != "linear" and first * last <= 0:
        raise key_error("spacing", "a logarithmic range can neither reach nor cross zero")
    shares = [index / (count - 1) for index in range(count)]
    if spacing == "linear":
        return tuple(round(first + (last - first) * share, 9) for share in shares)
    return tuple(round(first * (last / first) ** share, 9) for share in shares)


_OrRange = WrapValidator(_spread)
Power = Annotated[float, Field(gt=0, le=2)]
Duration = Annotated[Seconds, Field(ge=SHORTEST_S, le=_WEEK_S)]
Share = Annotated[float, Field(gt=0, lt=1)]
Sources = Annotated[
    tuple[SourceNumber, ...],
    BeforeValidator(_as_list),
    AfterValidator(lambda sources: tuple(sorted(set(sources)))),
]


STEP_TYPES: dict[str, type["Step"]] = {}


class Step(Settings):
    """A subclass that gives `step` a name can be written in a plan."""

    step: str
    placed_by: ClassVar[str] = "step"  # the key to blame if a stage cannot reach

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if isinstance(name := cls.model_fields["step"].default, str):
            STEP_TYPES[name] = cls

    def flattened(self) -> Iterator["Step"]:
        """This step, and any inside it."""
        yield self


class Home(Step):
    """Homes stages. Nothing else ever does."""

    step: str = "home"
    sources: Sources = SOURCES
    """Whose stages."""
    always: bool = False
    """Also home a stage that says it is homed."""


class FirstContact(Step):
    """Finds out how the rig is really wired, asking before each move. It writes its findings and
    a corrected config into the run's folder, and fails the run if it finds a mistake."""

    step: str = "first_contact"
    dwell_s: Duration = 0.3
    """Length of one reading."""
    sorter_waist_um: Micrometres = Field(default=320.0, gt=0)
    """The sorter's field waist, which is the ruler. Each beam goes nearly two of them each way."""
    tolerance: float = Field(default=0.1, gt=0)
    """A `beam_per_stage` that is off by more than this share is a mistake."""
    corrects: Path | None = None
    """The config to write a corrected copy of, if it is not this one. It must have the same rig."""


class WarmUp(Step):
    """Reads each source in turn, where it stands, until power and leakage stop drifting."""

    step: str = "warm_up"
    interval_s: Duration = 30.0
    """Each source is read once per interval."""
    max_power_drift: float = Field(default=0.005, gt=0)
    """Largest relative spread of a source's power over the last four readings."""
    max_leakage_drift: float = Field(default=2e-5, gt=0)
    """Largest spread of HG10 over HG00, gains divided out, over the last four readings."""
    timeout_s: Duration = 3600.0
    """The run fails if the rig has not settled by then."""


class Dark(Step):
    """Readings with both sources blocked, for the next calibration."""

    step: str = "dark"
    dwell_s: Duration = 1.0
    """Length of one reading."""
    repeats: int = Field(default=5, ge=1, le=MAX_POINTS)
    """Number of readings."""


class Scale(Step):
    """Calibrates the quadrant detector and measures how far each beam moves per stage step."""

    step: str = "scale"
    placed_by = "range"
    range_um: Span = (-600.0, 600.0)
    """Nearly two beam waists each way; over less, crosstalk cannot be told from scale."""
    points: int = Field(default=25, ge=9, le=1000)
    """Positions per source."""
    dwell_s: Duration = 0.2
    """Length of one reading."""
    sorter_waist_um: Micrometres = Field(default=320.0, gt=0)
    """The sorter's field waist, which is the ruler."""
    tolerance: float = Field(default=0.1, gt=0)
    """The run fails if `beam_per_stage` is off by more than this share."""


class ScanStep(Step):
    """Scans each source alone, then fits, saves and adopts the calibration."""

    step: str = "scan"
    placed_by = "range"
    range_um: Span = (-150.0, 150.0)
    """The scanned range; no scene outside it can be analysed."""
    spacing_um: Micrometres = Field(default=10.0, gt=0)
    """Distance between points."""
    fine_within_um: Micrometres = Field(default=20.0, ge=0)
    """Points are denser this close to the null."""
    fine_spacing_um: Micrometres = Field(default=4.0, gt=0)
    """Distance between the denser points."""
    passes: int = Field(default=3, ge=1, le=1000)
    """Repeats of the whole scan. They teach the calibration how the rig drifts."""
    dwell_s: Duration = 1.0
    """Length of one reading."""
    darks: int = Field(default=3, ge=0, le=1000)
    """Dark readings before each source's turn in each pass."""
    revisit_every: int = Field(default=15, ge=0)
    """Go back to the reference point after this many points; 0 for never."""
    reference_um: Micrometres | None = None
    """The point revisited; by default the scanned one nearest the null."""

    @model_validator(mode="after")
    def _has_a_usable_grid(self) -> Self:
        low_um, high_um = self.range_um
        fine_um = min(2 * self.fine_within_um, high_um - low_um)
        count = (high_um - low_um) / self.spacing_um + fine_um / self.fine_spacing_um
        if 2 * self.passes * count > MAX_POINTS:
            raise key_error("spacing", f"a scan may have at most {MAX_POINTS} points")
        if len(self.positions_um()) < _FEWEST_POSITIONS:
            raise key_error(
                "spacing", f"a scan needs at least {_FEWEST_POSITIONS} positions in its range"
            )
        if self.reference_um is not None and not low_um <= self.reference_um <= high_um:
            raise key_error("reference", "must lie within the range")
        return self

    def positions_um(self) -> list[float]:
        low_um, high_um = self.range_um
        fine_low_um = max(low_um, -self.fine_within_um)
        fine_high_um = min(high_um, self.fine_within_um)
        if fine_low_um >= fine_high_um or self.fine_spacing_um >= self.spacing_um:
            return _evenly(low_um, high_um, self.spacing_um)
        return sorted(
            {
                *_evenly(low_um, fine_low_um, self.spacing_um),
                *_evenly(fine_low_um, fine_high_um, self.fine_spacing_um),
                *_evenly(fine_high_um, high_um, self.spacing_um),
            }
        )


def _evenly(low_um: float, high_um: float, spacing_um: float) -> list[float]:
    gaps = max(1, math.ceil((high_um - low_um) / spacing_um - 1e-9))
    return [round(low_um + (high_um - low_um) * index / gaps, 6) for index in range(gaps + 1)]


class Shining(Step):
    """What the steps that set the attenuators have in common."""

    power: Power = 1.0
    """Total brightness, in units of one unattenuated source. Needs attenuators unless 1."""


class Observing(Shining):
    """What a scene and a sweep have in common."""

    duration_s: Duration = 1.0
    """How long a scene lasts; with `until_decided`, the longest it may."""
    until_decided: bool = False
    """End a scene at its first `one` or `two`."""
    references: Literal["auto", "off"] = "auto"
    """`auto` reads each source alone, and a dark, around each scene, unless a device is manual."""
    centre: bool = False
    """First move both sources alike, until the measured centre of light is on the null."""
    measure_truth: bool = False
    """Measure each source's position and power alone, before and after. The engine is not told."""


class Arrange(Shining):
    """Sets both stages and attenuators for a pair, and opens the named sources' shutters."""

    step: str = "arrange"
    placed_by = "centroid"
    sources: Sources = Field(default=SOURCES, min_length=1)
    """Which sources shine. Each keeps its place in the pair, alone too."""
    separation_um: Micrometres = 0.0
    """Source 1 stands half of this left of the centroid, source 2 half of it right."""
    centroid_um: Micrometres = 0.0
    """The pair's midpoint."""
    q: Share = 0.5
    """Source 1's share of the light when both shine. Needs attenuators unless 0.5."""


class Scene(Arrange, Observing):
    """Shows the engine one source or both, and records its verdict."""

    step: str = "scene"
    name: str = ""
    """A label for the result."""


class Sweep(Observing):
    """Scenes over every combination, shuffled among one-source controls, with success rates.

    Each list may be given as a range, such as `{from: 1 um, to: 20 um, count: 8, spacing: log}`.
    """

    step: str = "sweep"
    placed_by = "centroids"
    separations_um: Annotated[tuple[Micrometres, ...], _OrRange] = Field(min_length=1)
    """Separations; a negative one puts source 1 on the right."""
    centroids_um: Annotated[tuple[Micrometres, ...], _OrRange] = Field(default=(0.0,), min_length=1)
    """Midpoints."""
    qs: Annotated[tuple[Share, ...], _OrRange] = Field(default=(0.5,), min_length=1)
    """Source 1's shares of the light."""
    powers: Annotated[tuple[Power, ...], _OrRange] = ()
    """Several values of `power`, in its place."""
    durations_s: Annotated[tuple[Duration, ...], _OrRange] = ()
    """Several values of `duration`, in its place."""
    repeats: int = Field(default=10, ge=1)
    """Scenes per combination."""
    controls: int = Field(default=10, ge=0)
    """One-source scenes, at places that the pairs' sources also take."""
    check_every: int = Field(default=0, ge=0)
    """Run the plan's latest `check` step (or a default one) after this many scenes; 0 for never."""

    @property
    def axes(self) -> dict[str, tuple[float, ...]]:
        """The values that each of a scene's keys takes."""
        return {
            "separation_um": self.separations_um,
            "centroid_um": self.centroids_um,
            "q": self.qs,
            "power": self.powers or (self.power,),
            "duration_s": self.durations_s or (self.duration_s,),
        }

    @model_validator(mode="after")
    def _is_finite(self) -> Self:
        if math.prod(map(len, self.axes.values())) * self.repeats + self.controls > MAX_POINTS:
            raise key_error("repeats", f"a sweep may have at most {MAX_POINTS} scenes")
        return self


class Check(Step):
    """Shows each source alone at known positions, to find out whether the calibration is stale."""

    step: str = "check"
    placed_by = "positions"
    positions_um: tuple[Micrometres, ...] = Field(default=(-43.0, 1.0, 47.0), min_length=1)
    """Where: between the scan's points, and some far enough off axis to show a change of gain."""
    dwell_s: Duration = 0.5
    """Length of one reading."""
    if_stale: Literal["stop", "recalibrate", "continue"] = "stop"
    """`recalibrate` repeats the latest `scan` step, or a default one, then the scenes in doubt."""


class Wait(Step):
    """Does nothing for a while, and records only a glimpse of the signal every five seconds."""

    step: str = "wait"
    duration_s: Duration
    """How long."""


class Prompt(Step):
    """Waits for the operator to confirm."""

    step: str = "prompt"
    message: str
    """What to ask for."""


class Move(Step):
    """Moves one beam."""

    step: str = "move"
    placed_by = "to"
    source: SourceNumber
    """Whose beam."""
    to_um: Micrometres | None = None
    """The target."""
    by_um: Micrometres | None = None
    """Or a distance from where it stands."""

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if (self.to_um is None) == (self.by_um is None):
            raise ValueError("give either 'to' or 'by'")
        return self


class Light(Step):
    """Opens the named sources' shutters and closes the others."""

    step: str = "light"
    sources: Sources = SOURCES
    """Which sources shine; [] for none."""


class Attenuate(Step):
    """Sets one source's attenuator."""

    step: str = "attenuate"
    source: SourceNumber
    """Whose attenuator."""
    transmission: float = Field(ge=0, le=1)
    """The share of the source's full power that passes."""


class Centre(Step):
    """Finds HG10's null with one source alone, and leaves the beam there."""

    step: str = "centre"
    placed_by = "within"
    source: SourceNumber
    """Whose beam."""
    within_um: Micrometres = Field(default=100.0, ge=5)
    """How far from zero to look."""


class Watch(Step):
    """Judges whatever light arrives. Nothing moves and no shutter changes."""

    step: str = "watch"
    duration_s: Duration | None = None
    """How long; until stopped if left out."""


class Read(Step):
    """Records every sample for a while, with the light as it is, and judges nothing."""

    step: str = "read"
    duration_s: Duration = 1.0
    """How long."""


class Standby(Step):
    """Waits for steps by hand until it is stopped. A `Lab` in a notebook is a run of this step."""

    step: str = "standby"


def _of_its_kind(given: Any, info: ValidationInfo) -> Step:
    if isinstance(given, Step):
        return given
    keys = given if isinstance(given, dict) else {}
    key = next((key for key in keys if str(key).casefold() == "step"), None)
    if key is None:
        raise ValueError(f"begin each step with 'step: NAME', one of: {', '.join(STEP_TYPES)}")
    kind = str(keys[key]).casefold()
    if kind not in STEP_TYPES:
        raise key_error("step", f"'{keys[key]}' is not a step; {suggest(kind, STEP_TYPES)}")
    others = {other: value for other, value in keys.items() if other != key}
    return STEP_TYPES[kind].model_validate(others, context=info.context)


Steps = tuple[Annotated[SerializeAsAny[Step], BeforeValidator(_of_its_kind)], ...]


class Repeat(Step):
    """Does other steps again and again: a number of times, until a time of day, or both."""

    step: str = "repeat"
    placed_by = "steps"
    times: int | None = Field(default=None, ge=1, le=MAX_POINTS)
    """How many rounds, at most."""
    until: str | None = None
    """A time of day, such as 07:30, after which no round begins."""
    every_s: Seconds = Field(default=0.0, ge=0, le=_WEEK_S)
    """From the start of one round to that of the next, if the round is shorter."""
    steps: Steps = Field(min_length=1)
    """One round."""

    @model_validator(mode="after")
    def _ends(self) -> Self:
        if self.times is None and self.until is None:
            raise ValueError("give 'times', 'until' or both")
        if self.until is not None and not re.fullmatch(r"([01]?\d|2[0-3]):[0-5]\d", self.until):
            raise key_error("until", f"'{self.until}' is not a time of day such as 07:30 or 19:00")
        return self

    def end_after(self, start: datetime.datetime) -> datetime.datetime:
        """When the computer's clock next shows `until`."""
        hour, minute = map(int, str(self.until).split(":"))
        local = start.astimezone().replace(tzinfo=None)
        end = local.replace(hour=hour, minute=minute, second=0, microsecond=0)
        return (end + datetime.timedelta(days=end <= local)).astimezone()

    def flattened(self) -> Iterator[Step]:
        return (inner for step in self.steps for inner in step.flattened())


class Plan(Settings):
    """What the run does."""

    calibration: Path | None = None
    """A saved calibration, scan table or recording to start from, relative to this file."""
    unattended: bool = False
    """Refuse to start if any step or device would need the operator."""
    seed: int = Field(default=1, ge=0)
    """Seeds the order of sweeps."""
    steps: Steps = ()
    """Done in order."""

    def flattened(self) -> list[Step]:
        return [inner for step in self.steps for inner in step.flattened()]
