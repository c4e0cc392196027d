"""Everything that happens on a rig, as one ordered stream of typed events.

Fields hold JSON values, so that an event is recorded as it is. The exceptions are those left
out of comparisons: they exist only in the running process.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from numpy.typing import NDArray

from ..config.channels import SignalUnit

if TYPE_CHECKING:
    from ..analysis.calibration import Calibration
    from ..analysis.discrimination import Assessment, Discriminator, Signals
    from ..analysis.moments import Moments
    from ..config.analysis import AnalysisSettings

Json = dict[str, Any]
MarkKind = Literal[
    "idle", "moving", "settling", "dark", "scan_point", "reading", "reference",
    "scene", "watch", "verdict",
]  # fmt: skip
EndStatus = Literal["complete", "aborted", "failed"]
JUDGED_MARKS = ("scene", "watch")
MEASURED_MARKS = ("dark", "scan_point", "reading", "reference")


@dataclass(kw_only=True)
class Event:
    recorded: ClassVar[bool] = True
    sample: int = 0
    """The index of the next sample when this happened, counted from the start of the run."""

    @property
    def next_sample(self) -> int:
        """The index of the next sample after it."""
        return self.sample


Listener = Callable[[Event], None]


@dataclass(kw_only=True)
class Block(Event):
    """Samples as float32, rows by channels: volts, or photon counts."""

    values: NDArray

    @property
    def next_sample(self) -> int:
        return self.sample + len(self.values)


@dataclass(kw_only=True)
class SlowReading(Event):
    values: dict[str, float]
    steady: bool = True
    """False if a mark was set while the reading was being taken."""


@dataclass(kw_only=True)
class Gap(Event):
    """Samples that were never read. The index skips them, so it still tells the time."""

    lost: int
    cause: str
    thinned: bool = False
    """They were read, but left out of the recording because the run was only waiting."""

    @property
    def next_sample(self) -> int:
        return self.sample + self.lost


@dataclass(kw_only=True)
class Unreadable(Gap):
    """Samples that were taken, but that a damaged recording no longer holds."""

    recorded = False


@dataclass(kw_only=True)
class Mark(Event):
    """What the samples are from here to the next mark. The engine does not read `name`."""

    kind: MarkKind
    number: int = 0
    name: str = ""
    samples: int | None = None
    """How many of them count; all if None."""
    until_decided: bool = False
    scene: int | None = None
    """The number of a scene's first mark, on its later parts and on the `verdict` that ends it."""


@dataclass(kw_only=True)
class Connected(Event):
    """What the blocks and slow readings hold, and which devices made them."""

    channels: list[str]
    slow_channels: list[str]
    unit: SignalUnit
    rate_hz: float
    block_rows: int
    clip_v: dict[str, float]
    gains: dict[str, float]
    devices: dict[str, Json]
    simulated: bool

    @property
    def all_channels(self) -> tuple[str, ...]:
        return (*self.channels, *self.slow_channels)

    def described(self) -> "Signals":
        from ..analysis.discrimination import Signals

        return Signals(self.all_channels, self.unit, self.rate_hz, self.gains)

    def discriminator(
        self, calibration: "Calibration", settings: "AnalysisSettings"
    ) -> "Discriminator":
        from ..analysis.discrimination import Discriminator

        return Discriminator.for_signals(calibration, settings, self.described())


@dataclass(kw_only=True)
class RunStarted(Event):
    run_id: str
    started: str
    folder: str
    config: Json
    versions: dict[str, str]
    resumes: str | None = None
    time_origin_s: float = 0.0
    """When this run began, on the time axis of the run that it resumes."""


@dataclass(kw_only=True)
class RunEnded(Event):
    status: EndStatus
    reason: str


@dataclass(kw_only=True)
class SettingsChanged(Event):
    analysis: Json


@dataclass(kw_only=True)
class DeviceChanged(Event):
    """`state` has whichever apply of position_um (of the beam), stage_um, homed, moving, open,
    transmission and fault."""

    device: str
    state: Json


@dataclass(kw_only=True)
class Notice(Event):
    """A line for the log. Level `note` is the operator's own."""

    level: Literal["info", "warning", "error", "note"]
    text: str


@dataclass(kw_only=True)
class Request(Event):
    """The operator is asked for something; None once it is answered or withdrawn."""

    text: str | None


@dataclass(kw_only=True)
class Progress(Event):
    """Seconds are the rig's own, so they pass faster on a fast-forwarded simulation."""

    recorded = False
    label: str
    done_s: float
    total_s: float | None
    paused: bool = False


@dataclass(kw_only=True)
class ReferenceRead(Event):
    """One source alone, or a dark (source 0), from which the calibration's drift is told."""

    source: int
    position_um: float | None
    """Of the light, in the calibration's frame."""
    start: int
    """The index of its first sample."""
    duration_s: float
    mean: dict[str, float]
    variance: dict[str, float]
    """Of that mean."""

    @classmethod
    def of(cls, source: int, position_um: float | None, start: int, moments: "Moments") -> Self:
        from ..analysis.calibration.ageing import Reference

        read = Reference.of(source, position_um, 0.0, moments)
        return cls(
            source=source,
            position_um=position_um,
            start=start,
            duration_s=read.duration_s,
            mean=dict(read.mean),
            variance=dict(read.variance),
        )


@dataclass(kw_only=True)
class Outcome(Event):
    """What one finished point of a plan gave. A resumed run carries these over."""

    key: str = ""
    carried: bool = False


@dataclass(kw_only=True)
class ScanPoint(Outcome):
    """One dwell. Source 0 is a dark."""

    source: int
    target_um: float | None
    position_um: float | None
    time_s: float
    samples: dict[str, int]
    mean: dict[str, float]
    variance: dict[str, float]
    clipped: list[str]


@dataclass(kw_only=True)
class CalibrationChanged(Outcome):
    saved: Json
    """As in a saved calibration file."""
    age_s: float | None = None
    """At this event. None for one that the run has fitted, whose age its own times give."""
    age_known: bool = False
    references: list[Json] = field(default_factory=list)
    """Those that it has had before this run."""
    calibration: "Calibration | None" = field(default=None, repr=False, compare=False)


@dataclass(kw_only=True)
class SceneResult(Outcome):
    """A whole scene's verdict, and what the engine was not told."""

    number: int
    name: str
    result: Json
    commanded: Json | None = None
    measured: Json | None = None
    truth: Json | None = None
    """From the simulated bench."""
    doubted: bool = field(default=False, compare=False)
    """Set once a later check finds the calibration stale."""

    def to_json(self, result: Json | None = None) -> Json:
        known = {"commanded": self.commanded, "measured": self.measured, "truth": self.truth}
        known |= {"doubted": self.doubted}
        return {"scene": self.name, **(result or self.result)} | {
            k: v for k, v in known.items() if v
        }


@dataclass(kw_only=True)
class Finding(Outcome):
    step: Literal["warm_up", "scale", "check", "sweep", "centre", "repeat", "first_contact"]
    summary: str
    values: Json


@dataclass(kw_only=True)
class EngineOutput(Event):
    """Computed from the events before it, so a replay computes it again."""

    number: int
    """Of the mark that it belongs to."""


@dataclass(kw_only=True)
class Measured(EngineOutput):
    recorded = False
    moments: "Moments | None" = field(default=None, repr=False, compare=False)
    """None if a gap cut into the reading."""


@dataclass(kw_only=True)
class Update(EngineOutput):
    """The live verdict, ten times a second, for the samples before `end`."""

    end: int
    window: Json
    scene: Json
    changed: bool
    """The light has just changed unasked, and the scene's evidence starts again."""
    window_assessment: "Assessment | None" = field(default=None, repr=False, compare=False)
    scene_assessment: "Assessment | None" = field(default=None, repr=False, compare=False)


@dataclass(kw_only=True)
class SceneEnded(EngineOutput):
    result: Json | None
    """None if there was nothing to judge with."""
    assessment: "Assessment | None" = field(default=None, repr=False, compare=False)
