"""The measurement being planned."""

from typing import Annotated

from pydantic import Field

from ...config.base import Settings
from ...config.units import Hertz, Micrometres, Seconds


class Question(Settings):
    """The measurement being planned."""

    duration_s: Seconds = Field(default=1.0, gt=0, le=1e6)
    """How long a scene is averaged."""
    rate_hz: Hertz = Field(default=10_000.0, ge=0.01, le=1e9)
    """Samples, or counting bins, per second."""
    centroid_um: Micrometres | None = None
    """The pair's midpoint. Unset: the middle of the prior."""
    separation_um: Annotated[Micrometres, Field(gt=0)] | None = None
    """The smallest separation that matters. Unset: 10 um, less on a narrow scan."""
    q: float = Field(default=0.5, gt=0, lt=1)
    """Source 1's share of the light."""
    power: float = Field(default=1.0, ge=1e-9, le=100)
    """The scene's brightness, in units of one source during the calibration."""
    age_s: Annotated[Seconds, Field(ge=0)] | None = 0.0
    """The calibration's age at the time. Unknown, which means 8 hours, if it is empty."""
    references: bool = True
    """Whether references are taken around the scene, as a run does by default."""
    error: float = Field(default=1e-3, ge=1e-12, lt=0.5)
    """The error probability that counts as resolving a pair."""
    trials: int = Field(default=24, ge=1, le=100_000)
    """Simulated verdicts per separation."""

    @property
    def samples(self) -> int:
        return max(1, round(self.duration_s * self.rate_hz))
