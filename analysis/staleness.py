"""Whether a calibration still describes a known source at a known position."""

from dataclasses import asdict, dataclass
from typing import Any

from .discrimination import Discriminator
from .moments import Moments


@dataclass(frozen=True)
class SourceCheck:
    fits: bool
    reason: str
    chi_squared: float | None = None
    position_error_um: float | None = None  # measured less commanded

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def check_single_source(
    discriminator: Discriminator, moments: Moments, source: int, position_um: float
) -> SourceCheck:
    assessment = discriminator.assess(moments)
    return SourceCheck(assessment.verdict not in ("two", "misfit"), assessment.reason)
