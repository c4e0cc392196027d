"""One source or two: from a calibration and a window's moments to an assessment."""

from collections.abc import Sequence
from functools import cached_property

from ..config.analysis import AnalysisSettings
from ..config.channels import QUADRANT_CHANNELS
from ..config.errors import InputError
from .calibration import Calibration
from .inference.evidence import warm_up
from .models.paper import PaperModel
from .models.robust import RobustModel
from .moments import Moments
from .verdict.assessment import Assessment

__all__ = ["Assessment", "Discriminator", "warm_up"]

_SORTER_CHANNELS = ("HG00", "HG10", "HG20", "HG30")
# Counts have no quadrant, and the y modes help instead: they show a beam's shape but not its x.
_EXTRA_CHANNELS = {"V": ("quad_x", "quad_sum", "power"), "counts": ("HG01", "HG02")}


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
        chosen = _choose_channels(calibration, settings, self.data_channels)
        if settings.model == "paper":
            self.model = PaperModel(calibration, settings, chosen, "power" in self.data_channels)
        elif calibration.scan.unit == "counts":
            from .models.counts import CountModel  # voltages need not wait for its imports

            self.model = CountModel(calibration, settings, chosen)
        else:
            self.model = RobustModel(calibration, settings, chosen)
        self.channels = self.model.channels
        self.prior = self.model.prior

    @cached_property
    def robust(self) -> RobustModel:
        """For its error budget, whichever model gives the verdicts."""
        if isinstance(self.model, RobustModel):
            return self.model
        return RobustModel(self.calibration, self.settings, self.channels)

    def assess(self, moments: Moments, known_fault: str | None = None) -> Assessment:
        """If nothing fits, `known_fault` is given as the reason, which spares the search for it."""
        if isinstance(self.model, RobustModel):
            return self.model.assess(moments, known_fault)
        return self.model.assess(moments)

    def with_settings(self, settings: AnalysisSettings) -> "Discriminator":
        return Discriminator(self.calibration, settings, self.data_channels)


def _choose_channels(
    calibration: Calibration, settings: AnalysisSettings, present: tuple[str, ...]
) -> tuple[str, ...]:
    chosen: Sequence[str] | None = settings.channels
    if chosen is None:
        # A sorter may lack the higher modes, but data must have those that were calibrated.
        chosen = [
            *_SORTER_CHANNELS[:2],
            *(c for c in _SORTER_CHANNELS[2:] if c in calibration.channels),
        ]
        if settings.model == "robust":
            extras = _EXTRA_CHANNELS[calibration.scan.unit]
            chosen += [c for c in extras if c in calibration.channels and c in present]
    chosen = tuple(c for c in chosen if settings.use_quadrant or c not in QUADRANT_CHANNELS)
    for owner, has in (("calibration has", calibration.channels), ("data have", present)):
        if missing := [name for name in chosen if name not in has]:
            raise InputError(
                f"the {owner} no {' or '.join(missing)} (only {', '.join(has) or 'others'}); "
                "to analyse without, list the channels to use under analysis.channels"
            )
    needed = 2 if settings.model == "robust" else 1
    if len([name for name in chosen if name != "power" or needed == 2]) < needed:
        raise InputError(
            f"analysis.channels leaves too few channels for the {settings.model} model"
        )
    return chosen
