"""How a window of samples becomes a verdict."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from .base import Settings, Span
from .channels import CHANNELS, ChannelName
from .errors import suggest
from .units import Micrometres, Nanometres, Seconds, Volts

DEFAULT_CENTROID_UM = (-50.0, 50.0)
DEFAULT_MAX_SEPARATION_UM = 100.0


def _channel_in_any_case(name: Any) -> Any:
    by_folded = {channel.casefold(): channel for channel in CHANNELS}
    channel = by_folded.get(str(name).strip().casefold())
    if channel is None:
        raise ValueError(f"'{name}' is not a channel; {suggest(str(name), CHANNELS)}")
    return channel


_TypedChannel = Annotated[ChannelName, BeforeValidator(_channel_in_any_case)]


class PriorSettings(Settings):
    """What is believed about a scene before it is measured."""

    centroid_um: Span | None = None
    """Range of the pair's midpoint, or of a lone source. Unset: ±50 um, less on a narrow scan."""
    max_separation_um: Annotated[Micrometres, Field(gt=0)] | None = None
    """The widest pair considered. Unset: 100 um, less on a narrow scan."""
    q0: float = Field(default=0.01, gt=0, lt=0.5)
    """A companion with less than this share of the light does not count as a source."""


class _Belief(Settings):
    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        fixed, mean, sigma = (value for _, value in self)
        if (mean is None) != (sigma is None):
            raise ValueError("a Gaussian prior needs both 'mean' and 'sigma'")
        if fixed is not None and mean is not None:
            raise ValueError("give either 'fixed' or 'mean' and 'sigma', not both")
        return self


class LengthBelief(_Belief):
    """A length is held fixed, has a Gaussian prior or, with nothing set, a uniform one."""

    fixed_um: Micrometres | None = None
    """Hold it at this value."""
    mean_um: Micrometres | None = None
    """Centre of a Gaussian prior, which is cut off at the range of the uniform one."""
    sigma_um: Annotated[Micrometres, Field(gt=0)] | None = None
    """Standard deviation of the Gaussian prior."""


class ShareBelief(_Belief):
    """A share of the light is held fixed, has a Gaussian prior or else a uniform one."""

    fixed: Annotated[float, Field(gt=0, lt=1)] | None = None
    """Hold it at this value."""
    mean: Annotated[float, Field(ge=0, le=1)] | None = None
    """Centre of a Gaussian prior, which is cut off at q0 and 1 - q0."""
    sigma: Annotated[float, Field(gt=0)] | None = None
    """Standard deviation of the Gaussian prior."""


class EstimationSettings(Settings):
    """What is known about a pair. It shapes the estimates and never the verdict."""

    separation: LengthBelief = LengthBelief()
    """The distance between the two sources."""
    centroid: LengthBelief = LengthBelief()
    """Their midpoint."""
    q: ShareBelief = ShareBelief()
    """Source 1's share of the light."""

    @field_validator("separation")
    @classmethod
    def _a_distance(cls, belief: LengthBelief) -> LengthBelief:
        if min(belief.fixed_um or 0, belief.mean_um or 0) < 0:
            raise ValueError("a separation cannot be negative")
        return belief


class AnalysisSettings(Settings):
    """The model, its prior and the rule for a verdict."""

    model: Literal["robust", "paper"] = "robust"
    """'robust' allows for drift, brightness and calibration error; 'paper' is as published."""
    channels: tuple[_TypedChannel, ...] | None = None
    """Exactly these channels. Unset: HG00 to HG30, and for 'robust' also quad_x, quad_sum and
    power, and for photon counts HG01 and HG02, where calibration and data have them."""
    use_quadrant: bool = True
    """False leaves the quadrant detector's channels out."""
    prior: PriorSettings = PriorSettings()
    """What is believed about a scene before it is measured."""
    decision_posterior: float = Field(default=0.95, ge=0.5, lt=1)
    """The posterior probability that 'one' or 'two' must reach."""
    window_s: Annotated[Seconds, Field(ge=0.01, le=600)] = 1.0
    """The live verdict is for this much of the latest signal."""
    unknown_offset_v: Annotated[Volts, Field(gt=0)] = 0.004
    """How large a detector's dark offset may be, where the calibration has no darks."""
    dead_time_s: Annotated[Seconds, Field(ge=0)] = 5e-8
    """Roughly how long a photon counter is blind after a count. A scene that is brighter or
    fainter than the scan is allowed an error of that size."""
    estimation: EstimationSettings = EstimationSettings()
    """What is known about a pair. It shapes the estimates and never the verdict."""
    wavelength_nm: Annotated[Nanometres, Field(gt=0)] | None = None
    """With a power meter or `volts_per_watt`, gives the photons behind voltages. Only the bounds
    on precision use it."""
    volts_per_watt: Annotated[float, Field(gt=0)] | None = None
    """What HG00's channel reads for each watt of light in its port, amplifier included."""

    @field_validator("channels")
    @classmethod
    def _distinct(cls, channels: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if channels is not None and not channels:
            raise ValueError("name at least one channel, or leave the key out")
        for index, channel in enumerate(channels or ()):
            if channel in (channels or ())[:index]:
                raise ValueError(f"'{channel}' is named twice")
        return channels
