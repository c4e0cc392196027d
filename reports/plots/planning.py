"""The plots of a plan's outlook."""

import math

import numpy as np

from ...analysis.planning import KINDS, Outlook, SpotMap
from .precision import BOUND_STYLES
from .series import SHARES, VERDICT_ROLES, HeatMap, Plot, Series, rate_series

_SEPARATION = "separation (µm)"
_SPOT_ROLES = {"ambiguous": "orange", "blind": "purple"}
_SPOT_SHADE = 0.4


def verdicts_plot(outlook: Outlook) -> Plot:
    verdicts, shown = outlook.verdicts, []
    for name in ("one", "undecided", "two"):
        shown += rate_series(
            name, VERDICT_ROLES[name], verdicts.separations_um, verdicts.rates(name)
        )
    return Plot(shown, _SEPARATION, "share of scenes", y_range=SHARES)


def paper_plot(outlook: Outlook) -> Plot:
    paper = outlook.paper
    shown = [
        Series("Eq. 6", "text", paper.curve_um, paper.success),
        *rate_series("scene known", "blue", paper.separations_um, paper.known),
        *rate_series("unknown", "orange", paper.separations_um, paper.unknown),
    ]
    return Plot(shown, _SEPARATION, "probability of success")


def duration_plot(outlook: Outlook) -> Plot:
    floor_um, by_duration_um = outlook.drift_floor_um, outlook.resolution_by_duration_um
    if math.isinf(floor_um):
        return Plot(hint="Here no amount of averaging resolves the prior's widest pair")
    times_s, here = outlook.durations_s, [outlook.question.duration_s]
    shown = [
        Series("drift floor", "orange", times_s[[0, -1]], [floor_um] * 2, "dashed"),
        Series("resolution", "blue", times_s, by_duration_um),
        Series("this scene", "text", here, [outlook.resolution_um], "cross"),
    ]
    y_range = floor_um / 2, 2 * by_duration_um[np.isfinite(by_duration_um)].max(initial=floor_um)
    return Plot(shown, "averaging time (s)", "resolved from (µm)", "log", "log", y_range=y_range)


def precision_plot(outlook: Outlook) -> Plot:
    x_um, shown = list(outlook.precision), []
    for field, (name, role, style) in BOUND_STYLES.items():
        y_um = np.array([getattr(each, field) for each in outlook.precision.values()])
        shown += [Series(name, role, x_um, y_um, style)] * bool(np.isfinite(y_um).any())
    return Plot(shown, _SEPARATION, "least rms error (µm)", "log", "log")


def spots_plot(spots: SpotMap) -> Plot:
    x_um, y_um = _edges(spots.centroids_um), np.exp(_edges(np.log(spots.separations_um)))
    shown: list[Series | HeatMap] = [
        HeatMap(kind, role, x_um, y_um, _SPOT_SHADE * (spots.kinds == KINDS.index(kind)))
        for kind, role in _SPOT_ROLES.items()
    ]
    shown.append(Series("resolved", "text", spots.centroids_um, spots.resolution_um))
    if best := spots.best:
        shown.append(Series("best", "green", [best[0]], [best[1]], "cross"))
    ranges = (x_um[0], x_um[-1]), (y_um[0], y_um[-1])
    return Plot(shown, "centroid (µm)", _SEPARATION, "linear", "log", *ranges)


def _edges(centres: np.ndarray) -> np.ndarray:
    half = (centres[1] - centres[0]) / 2
    return np.append(centres - half, centres[-1] + half)
