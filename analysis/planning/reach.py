"""The closest pair that a calibration of some age still resolves, and what would help."""

import math
from typing import NamedTuple

from ..curves import SceneParameters
from ..discrimination import Discriminator
from .blind_spots import last_crossing, separation_grid_um
from .forecast import Forecast
from .question import Question

_WORTH_IT = 1.3  # a reach this many times finer is worth the trouble
_SEPARATIONS = 24


class Reach(NamedTuple):
    """Of an equal pair on the null, in a scene of a second. Infinite if none is resolved."""

    unreferenced_um: float
    referenced_um: float
    after_new_scan_um: float  # without references

    @property
    def advice(self) -> str:
        """For scenes without references; empty if nothing would help much."""
        helps = [
            f"{what} would reach {reach_um:.2g} µm"
            for what, reach_um in (("references", self.referenced_um), ("a new scan", self[2]))
            if math.isfinite(reach_um) and _WORTH_IT * reach_um < self.unreferenced_um
        ]
        return f"{', and '.join(helps)}.".capitalize() if helps else ""


def reach(discriminator: Discriminator, age_s: float | None, rate_hz: float = 10_000.0) -> Reach:
    """An unknown age is taken as 8 hours."""
    found, choices = [], (discriminator.calibration, discriminator.settings)
    for age, references in ((age_s, False), (age_s, True), (0.0, False)):
        question = Question(rate_hz=rate_hz, age_s=age, references=references)
        forecast = Forecast(*choices, discriminator.data_channels, question)
        grid_um = separation_grid_um(forecast, _SEPARATIONS)
        scenes = [SceneParameters(discriminator.null_um, d, question.q) for d in grid_um]
        contrast = forecast.contrast(scenes, [question.samples])
        found.append(last_crossing(grid_um, contrast.anywhere[0], question.error))
    return Reach(*found)
