"""The prior of each hypothesis, fitted to the range that was scanned."""

from dataclasses import dataclass, replace

from ...config.analysis import DEFAULT_CENTROID_UM, DEFAULT_MAX_SEPARATION_UM, PriorSettings
from ...config.errors import InputError
from .evidence import ParameterPrior, Region


@dataclass(frozen=True)
class ScenePrior:
    """The prior's settings, with the defaults filled in for one calibration."""

    centroid_um: tuple[float, float]
    max_separation_um: float
    q0: float
    either_side: bool

    def together(self, q_low: float, q_high: float) -> Region:
        """Both beams at one position."""
        return Region(
            ParameterPrior(*self.centroid_um),
            ParameterPrior(0.0, 0.0),
            ParameterPrior(q_low, q_high),
        )

    @property
    def pair(self) -> Region:
        apart, q = ParameterPrior(0.0, self.max_separation_um), ParameterPrior(self.q0, 1 - self.q0)
        return Region(ParameterPrior(*self.centroid_um), apart, q, self.either_side)

    @property
    def any_scene(self) -> Region:
        """All three hypotheses at once, for finding a best fit."""
        return replace(self.pair, q=ParameterPrior(0.0, 1.0))

    @property
    def lone(self) -> tuple[Region, Region]:
        return self.together(1 - self.q0, 1.0), self.together(0.0, self.q0)

    @property
    def regions(self) -> dict[str, Region]:
        return {"source_1": self.lone[0], "source_2": self.lone[1], "both": self.pair}


def fit_prior(
    settings: PriorSettings, range_um: tuple[float, float], either_side: bool = True
) -> ScenePrior:
    """Defaults shrink to fit the scanned range; a prior that needs more than that is refused."""
    low, high = range_um
    centroid, separation = settings.centroid_um, settings.max_separation_um
    if centroid is None:
        # Stage coordinates need not have the sorter's axis at zero.
        well_inside = min(-low, high) >= min((high - low) / 8, DEFAULT_MAX_SEPARATION_UM)
        middle = 0.0 if well_inside else (low + high) / 2
        room = min(middle - low, high - middle)
        arm = min(room, DEFAULT_MAX_SEPARATION_UM) / 2 if separation is None else separation / 2
        half = max(min(DEFAULT_CENTROID_UM[1], room - arm), 1e-3)
        centroid = (middle - half, middle + half)
    if separation is None:
        room = min(centroid[0] - low, high - centroid[1])
        separation = max(min(DEFAULT_MAX_SEPARATION_UM, 2 * room), 1.0)
    reach = centroid[0] - separation / 2, centroid[1] + separation / 2
    if reach[0] < low - 1e-6 or reach[1] > high + 1e-6:
        raise InputError(
            f"the prior puts sources from {reach[0]:.4g} to {reach[1]:.4g} um, but the "
            f"calibration covers only {low:.4g} to {high:.4g} um and is never extrapolated; "
            "narrow prior.centroid or prior.max_separation, or scan a wider range"
        )
    return ScenePrior(centroid, separation, settings.q0, either_side)
