"""A point: the smallest piece of a plan that is finished, repeated or skipped as a whole."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from ...config.channels import SourceNumber
from ...config.plan import AnyStep, Check, ScanStep
from ..events import Outcome

if TYPE_CHECKING:
    from ..rig.assembly import Rig
    from .controls import Controls

S = TypeVar("S", ScanStep, Check)


class Beam(NamedTuple):
    position_um: float | None
    """None leaves the stage where it stands."""
    transmission: float = 1.0


Lit = Mapping[SourceNumber, Beam]
"""The sources that shine; the others are blocked."""


class Exposure(NamedTuple):
    lit: Lit
    duration_s: float


@dataclass(frozen=True)
class Point:
    label: str
    action: Callable[["Controls"], "Outcome | Sequence[Point] | None"]
    """Gives its outcome, or further points to do next."""
    exposures: Sequence[Exposure] = ()
    """What the action will do, for checking limits and estimating time beforehand."""
    extra_s: float | None = 0.0
    """Time beyond that of the exposures; None if it lasts until it is stopped."""
    key: str = ""
    """Under which its outcome is kept. A resumed run skips a point whose outcome it has."""
    judged: bool = False
    """The engine gives verdicts during it, so it is worth watching in real time."""
    needs_calibration: bool = False


@dataclass(frozen=True)
class StepContext:
    """Where a step stands, which is all that turning it into points may depend on."""

    key: str
    rig: "Rig"
    earlier_steps: Sequence[AnyStep] = ()
    seed: int = 1

    def latest(self, kind: type[S]) -> S:
        """The plan's latest step of a kind before this one, or else one with default settings."""
        found = [step for step in self.earlier_steps if isinstance(step, kind)]
        return found[-1] if found else kind()

    def within(self, name: str | int) -> "StepContext":
        return replace(self, key=f"{self.key}/{name}")
