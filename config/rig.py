"""Which devices the rig has, and how they are arranged."""

from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from .base import Settings, key_error
from .bench import BenchSettings
from .channels import SOURCES, SourceNumber
from .problems import Place
from .units import Micrometres, Seconds

DeviceKind = Literal["digitizer", "stage", "shutter", "attenuator", "quadrant", "power_meter"]


class DeviceSettings(Settings):
    """One device."""

    driver: str
    """A built-in or installed driver's name, or an import path such as `mylab.stage:MyStage`."""
    options: dict[str, Any] = {}
    """That driver's own settings."""


class Slot(NamedTuple):
    """A device, and its place in the rig."""

    kind: DeviceKind
    source: SourceNumber | None
    settings: DeviceSettings

    @property
    def name(self) -> str:
        return self.kind.replace("_", " ") + (f" {self.source}" if self.source else "")

    @property
    def place(self) -> Place:
        return ("rig", f"source_{self.source}", self.kind) if self.source else ("rig", self.kind)


class SourceSettings(Settings):
    """The devices in one source's arm."""

    stage: DeviceSettings
    """Moves the beam in x."""
    zero_um: Micrometres
    """The stage position that puts this beam on the sorter's axis."""
    beam_per_stage: float = 1.0
    """How far the beam moves at the sorter per unit of stage travel; negative if reversed."""
    shutter: DeviceSettings
    """Blocks the beam."""
    attenuator: DeviceSettings | None = None
    """Dims the beam. Without one, a scene uses this source at full power."""

    @model_validator(mode="after")
    def _moves_the_beam(self) -> Self:
        if not 1e-3 <= abs(self.beam_per_stage) <= 1e3:
            raise key_error("beam_per_stage", "its size must be between 0.001 and 1000")
        return self

    def stage_um(self, beam_um: float) -> float:
        return self.zero_um + beam_um / self.beam_per_stage

    def beam_um(self, stage_um: float) -> float:
        return (stage_um - self.zero_um) * self.beam_per_stage


class RigSettings(Settings):
    """The devices. Real and simulated ones may be mixed."""

    name: str = "rig"
    """A label for recordings."""
    digitizer: DeviceSettings
    """Samples the photodiodes."""
    source_1: SourceSettings
    """The first source's arm."""
    source_2: SourceSettings
    """The second source's arm."""
    quadrant: DeviceSettings | None = None
    """A quadrant detector with its own reader, if it is not wired to the digitizer."""
    power_meter: DeviceSettings | None = None
    """A power meter, if no power photodiode is wired to the digitizer."""
    run_up_um: Micrometres = Field(default=10.0, ge=0)
    """Stage travel by which every target is approached from below; more than the backlash."""
    settle_s: Seconds = Field(default=0.2, ge=0, le=600)
    """Samples this soon after a move or a shutter change are left out."""
    bench: BenchSettings = BenchSettings()
    """The world that simulated devices share; real devices ignore it."""

    def source(self, number: SourceNumber) -> SourceSettings:
        return self.source_1 if number == 1 else self.source_2

    @property
    def slots(self) -> list[Slot]:
        slots = [Slot("digitizer", None, self.digitizer)]
        for source in SOURCES:
            for kind in ("stage", "shutter", "attenuator"):
                slots.append(Slot(kind, source, getattr(self.source(source), kind)))
        slots += [Slot(kind, None, getattr(self, kind)) for kind in ("quadrant", "power_meter")]
        return [slot for slot in slots if slot.settings]
