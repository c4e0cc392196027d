"""One source or two: from a calibration and a window's moments to an assessment."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from ..config.analysis import AnalysisSettings
from ..config.channels import SignalUnit
from ..config.errors import InputError
from .calibration import Calibration
from .inference.evidence import warm_up
from .models.protocol import model_for
from .moments import Moments
from .reasons import Reason
from .verdict.assessment import Assessment
from .verdict.rules import Rules

__all__ = ["Assessment", "Discriminator", "Signals", "warm_up"]


class Signals(NamedTuple):
    """What a rig or a table gives."""

    channels: Sequence[str]  # the sampled ones, then any that are read slowly
    unit: SignalUnit
    rate_hz: float
    gains: Mapping[str, float] = {}


class Discriminator:
    """`channels` are those that the data have: the sampled ones, then any that are read slowly."""

    def __init__(
        self,
        calibration: Calibration,
        settings: AnalysisSettings | None = None,
        channels: Sequence[str] | None = None,
    ) -> None:
        self.calibration = calibration
        self.settings = settings = settings or AnalysisSettings()
        self.data_channels = tuple(calibration.channels if channels is None else channels)
        self.model = model_for(calibration, settings, self.data_channels)
        self.channels, self.prior = self.model.channels, self.model.prior
        self._rules = Rules(self.model, settings)

    @classmethod
    def for_signals(
        cls, calibration: Calibration, settings: AnalysisSettings, signals: Signals
    ) -> Self:
        """Refuses a calibration that does not suit these signals or cannot cover the prior."""
        if calibration.scan.unit != signals.unit:
            raise InputError(
                f"the calibration is in {calibration.scan.unit}, but the data are in {signals.unit}"
            )
        calibration.check_gains(signals.gains)
        return cls(calibration.for_bins(1 / signals.rate_hz), settings, signals.channels)

    def assess(self, moments: Moments, known_fault: Reason | None = None) -> Assessment:
        """If nothing fits, `known_fault` is given as the reason, which spares the search for it."""
        return self._rules.assess(moments, known_fault)

    def with_settings(self, settings: AnalysisSettings) -> "Discriminator":
        return Discriminator(self.calibration, settings, self.data_channels)
