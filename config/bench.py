"""The simulated bench. Wavelength, widths and HG10's noise follow the first paper; every other
default is an assumption, since the authors' hardware figures are not published."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from .base import Settings, Span
from .channels import ChannelName, SourceNumber
from .units import (
    Hertz,
    Micrometres,
    MicrometresPerSecond,
    MicrometresPerSecondSquared,
    Nanometres,
    Seconds,
    Volts,
    Watts,
)


class BeamSettings(Settings):
    """One laser beam as it arrives at the sorter."""

    waist_um: Micrometres = Field(default=320.0, ge=100, le=1000)
    """Field waist. HG00's fitted width is the root mean square of this and the sorter's."""
    height_um: Micrometres = Field(default=0.0, ge=-1000, le=1000)
    """Offset from the sorter's axis in y, which no stage corrects."""
    tilt_urad: float = Field(default=0.0, ge=-2000, le=2000)
    """Tilt in x, in microradians."""
    defocus: float = Field(default=0.0, ge=-0.5, le=0.5)
    """Quadratic phase in radians at one waist from the centre."""
    coma: float = Field(default=0.0, ge=-0.2, le=0.2)
    """Cubic phase in radians at one waist from the centre."""


class StageMechanics(Settings):
    """Both translation stages."""

    travel_um: Span = (0.0, 25_000.0)
    """Where the limit switches are."""
    axis_at_um: Micrometres = 2_000.0
    """The stage position that puts the beam on the sorter's axis; the stages start there."""
    beam_per_stage: float = 1.0
    """How far the beam moves at the sorter per unit of stage travel."""
    speed_um_per_s: MicrometresPerSecond = Field(default=2_200.0, gt=0)
    """Top speed."""
    acceleration_um_per_s2: MicrometresPerSecondSquared = Field(default=1_500.0, gt=0)
    """Acceleration and braking."""
    settling_s: Seconds = Field(default=0.015, gt=0)
    """Decay time of the ringing after a move."""
    backlash_um: Micrometres = Field(default=3.0, ge=0)
    """Play that the encoder cannot see."""
    repeatability_um: Micrometres = Field(default=0.1, ge=0)
    """Standard deviation of where a move ends."""
    homed: bool = True
    """Whether the stages start homed."""


class DetectorSettings(Settings):
    """Photodiodes, amplifiers and the converter. Noise figures are per sample."""

    gains: dict[ChannelName, float] = {}
    """Volts for one source's whole power, where a channel differs from the built-in value."""
    offset_v: Volts = Field(default=0.003, ge=0)
    """Spread of the channels' dark levels."""
    noise_v: Volts = Field(default=0.00026, ge=0)
    """Electronic noise."""
    shot_noise: float = Field(default=2e-5, ge=0)
    """Shot noise of one source's whole power, as a share of it."""
    laser_noise: float = Field(default=1e-3, ge=0)
    """Relative intensity noise of each laser, common to all channels."""
    bandwidth_hz: Hertz = Field(default=3_000.0, gt=0)
    """The amplifiers' single pole."""
    mains_v: Volts = Field(default=0.00005, ge=0)
    """Amplitude of mains pick-up."""
    mains_frequency_hz: Hertz = Field(default=50.0, gt=0)
    """Frequency of mains pick-up."""
    range_v: Volts = Field(default=10.0, gt=0)
    """Where the converter clips."""
    bits: int = Field(default=16, ge=8, le=24)
    """The converter's resolution."""


DriftKind = Literal["wanders", "random_walk", "ramp", "cycle", "steps", "settled"]


class DriftSettings(Settings):
    """Slow drift. Each size is a standard deviation during a scan; over a night of 8 hours
    the change is five times that."""

    kind: DriftKind = "wanders"
    """How it grows: as wanders that last from `correlation` to 1,000 times that, as a random walk,
    as an hour's warm-up, in a 20-minute cycle, in a step about once an hour, or not at all."""
    power: float = Field(default=0.002, ge=0, le=0.2)
    """Of each laser's power, relative."""
    gain: float = Field(default=0.001, ge=0, le=0.2)
    """Of each detector's gain, relative."""
    waist: float = Field(default=0.00006, ge=0, le=0.05)
    """Of each beam's waist, relative."""
    dark_v: Volts = Field(default=0.00003, ge=0)
    """Of each dark level."""
    pointing_um: Micrometres = Field(default=0.065, ge=0)
    """Of each beam's position, in x and in y."""
    tilt_urad: float | None = Field(default=None, ge=0)
    """Of each beam's tilt, in microradians. Unset: 3.6 for each micrometre of `pointing`."""
    quadrant_zero_um: Annotated[Micrometres, Field(ge=0)] | None = None
    """Of the quadrant detector's zero. Unset: the same as `pointing`."""
    shapes_apart: bool = False
    """Let the tilts and waists of identical beams drift apart, as those of unlike beams do."""
    correlation_s: Seconds = Field(default=30.0, gt=0)
    """How long the quickest wander, which every kind has, takes to forget its past."""


FaultKind = Literal[
    "gain", "swap", "waist", "pointing", "laser_off", "leaky_shutter", "room_light",
    "overflow", "digitizer_disconnect", "stage_disconnect", "limit_switch",
]  # fmt: skip


class Fault(Settings):
    """Something that goes wrong on the simulated bench."""

    kind: FaultKind
    """What goes wrong."""
    at_s: Seconds = Field(default=0.0, ge=0)
    """When it starts, counted from when it is injected or the bench is made."""
    duration_s: Seconds | None = Field(default=None, gt=0)
    """How long it lasts; for ever if left out, except that an overflow happens once."""
    size: float = 0.2
    """Relative change (gain, waist), shift in µm (pointing) or share of a source's power."""
    source: SourceNumber = 1
    """The beam, shutter or stage affected."""
    channel: ChannelName = "HG00"
    """The channel whose gain changes, or the first of two swapped."""
    other_channel: ChannelName = "HG10"
    """The second of two swapped channels."""

    @model_validator(mode="after")
    def _physical(self) -> Self:
        if self.kind == "waist" and abs(self.size) > 0.5:
            raise ValueError("a waist changes by at most 0.5 of itself")
        if self.kind in ("leaky_shutter", "room_light") and self.size < 0:
            raise ValueError("stray light cannot be negative")
        return self


class BenchSettings(Settings):
    """The one simulated world that all simulated devices and emulators share."""

    seed: int = Field(default=1, ge=0)
    """Seeds crosstalk, offsets, noise and drift."""
    age_s: Seconds = Field(default=0.0, ge=0, le=1e7)
    """The bench has drifted for this long when it starts, as on the morning after a scan."""
    wavelength_nm: Nanometres = Field(default=1550.0, gt=0)
    """Of both lasers."""
    source_power_w: Watts = Field(default=1e-4, gt=0)
    """What a power meter reads for one unattenuated source."""
    sorter_waist_um: Micrometres = Field(default=320.0, ge=100, le=1000)
    """Field waist of the sorter's modes."""
    crosstalk: float = Field(default=1e-3, ge=0, le=0.1)
    """Mean share of power that one mode leaks into another; 0 is an ideal sorter."""
    beam_1: BeamSettings = BeamSettings(
        waist_um=340.07, height_um=1.5, tilt_urad=6.0, defocus=0.01, coma=0.004
    )
    """Source 1; by default HG00's fitted width is about 330 µm."""
    beam_2: BeamSettings = BeamSettings(
        waist_um=325.85, height_um=-2.0, tilt_urad=-4.0, defocus=-0.015, coma=-0.003
    )
    """Source 2; by default HG00's fitted width is about 323 µm."""
    identical_beams: bool = False
    """Give source 2 the shape of source 1."""
    stages: StageMechanics = StageMechanics()
    """Mechanics."""
    detectors: DetectorSettings = DetectorSettings()
    """Noise and electronics."""
    drift: DriftSettings = DriftSettings()
    """Slow wander."""
    faults: tuple[Fault, ...] = ()
    """Faults that come by themselves."""
