"""One source or two: from a calibration and a window's moments to an assessment."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from ..config.analysis import AnalysisSettings
from ..config.channels import SOURCES, SignalUnit
from ..config.errors import InputError
from .calibration import Calibration
from .calibration.ageing import Timing
from .calibration.drift_filter import OFF_AXIS_WIDTHS
from .inference.evidence import warm_up
from .models.protocol import model_for
from .models.rough_fit import rough_fit
from .moments import Moments
from .reasons import Reason
from .scan import DARK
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

    def assess(
        self, moments: Moments, timing: Timing | None = None, known_fault: Reason | None = None
    ) -> Assessment:
        """Without a `timing` the calibration's age is unknown, and is taken as 8 hours.

        If nothing fits, `known_fault` is given as the reason, which spares the search for it.
        """
        timing = timing or Timing.at(None, moments.duration_s)
        return self._rules.assess(moments, timing, known_fault)

    @property
    def uses_references(self) -> bool:
        return self.model.guarded

    @property
    def null_um(self) -> float:
        """Where reach is best, as far as the prior allows."""
        return float(np.clip(np.mean(self.calibration.nulls_um), *self.prior.centroid_um))

    def centre_of_light_um(self, moments: Moments, timing: Timing) -> float | None:
        model = self.model.robust
        if model.unusable(moments):
            return None
        model = model.for_window(moments).at(timing)
        scene, _ = rough_fit(
            model, model.signal(moments), model.noise(moments), model.prior.any_scene
        )
        return scene.centre_of_light_um

    def aimed_um(self, source: int, light_um: float, timing: Timing) -> float:
        """Where to send a source for its light to land there, given how its beam has strayed."""
        if not self.uses_references or source == DARK:
            return light_um
        return light_um - self.model.robust.history.landing_um(source, timing)

    @property
    def reference_interval_s(self) -> float:
        """How long a scene may go on between references."""
        return self.model.robust.history.disturbances.reference_interval_s

    def reference_visits(self, centre_um: float, off_axis: bool) -> list[tuple[int, float]]:
        """The source and position of each reading in a set, in the order for before a scene.

        Those that matter most come last. `off_axis` adds some that show gains and swapped cables.
        """
        visits = [(DARK, math.nan), *((source, centre_um) for source in SOURCES)]
        if not off_axis:
            return visits
        step_um = OFF_AXIS_WIDTHS * self.calibration.rayleigh_limit_um
        null_um = self.calibration.nulls_um[0]
        apart_um = 2 * step_um * (abs(centre_um - null_um) <= step_um)
        places_um = np.clip([null_um - apart_um, null_um + apart_um], *self.prior.pair.reach_um)
        return [*zip(SOURCES, places_um.tolist(), strict=True), *visits]

    def with_settings(self, settings: AnalysisSettings) -> "Discriminator":
        return Discriminator(self.calibration, settings, self.data_channels)
