"""A whole config: rig, plan, analysis and output."""

from pathlib import Path
from typing import Self

from pydantic import Field

from .analysis import AnalysisSettings
from .base import Settings
from .plan import Plan
from .rig import RigSettings
from .units import Megabytes


class OutputSettings(Settings):
    """Where the run is recorded."""

    folder: Path = Path("runs")
    """Each run gets a new folder in here. A relative path starts at the working folder."""
    name: str = "run"
    """Ends the name of the run's folder, after the date and time."""
    operator: str = ""
    """Who ran it."""
    notes: str = ""
    """Stored with the recording."""
    keep_free_mb: Megabytes = Field(default=200.0, ge=0)
    """The run stops before the disk has less room than this."""
    notify: tuple[str, ...] = ()
    """A program and its arguments, called when the run ends or needs a person."""


class RunConfig(Settings):
    """A config file."""

    rig: RigSettings
    """The devices."""
    plan: Plan = Plan()
    """What the run does."""
    analysis: AnalysisSettings = AnalysisSettings()
    """How the verdict is reached."""
    output: OutputSettings = OutputSettings()
    """Where the run is recorded."""

    def with_plan(self, **changes: object) -> Self:
        return self.model_copy(update={"plan": self.plan.model_copy(update=changes)})

    def with_output(self, **changes: object) -> Self:
        return self.model_copy(update={"output": self.output.model_copy(update=changes)})

    def overridden(self, out: str | Path | None = None, seed: int | None = None) -> Self:
        """With another output folder, or another seed for both the bench and the sweeps."""
        config = self if out is None else self.with_output(folder=Path(out))
        if seed is None:
            return config
        bench = self.rig.bench.model_copy(update={"seed": seed})
        rig = self.rig.model_copy(update={"bench": bench})
        return config.model_copy(update={"rig": rig}).with_plan(seed=seed)
