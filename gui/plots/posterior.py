"""What the Discriminate view shows beyond the verdict. For a worker thread."""

import functools
from collections.abc import Callable

import numpy as np
from contourpy import contour_generator

from ...acquisition.events import Json
from ...analysis.inference.estimation import Joint
from ...analysis.planning import SpotWatch
from ...analysis.verdict.assessment import Assessment
from ...reports.plots.series import HeatMap, Plot, Series

_BINS = 40
_BELIEF_CAP = 3.0  # keeps a steep edge from spreading as it is blended

spot_watch: Callable[..., SpotWatch] = functools.lru_cache(maxsize=1)(SpotWatch)


def joint_plot(assessment: Assessment, truth: Json | None) -> Plot:
    assert assessment.posterior and assessment.separation_um and assessment.centroid_um
    joint = assessment.posterior.joint(bins=_BINS)
    density = _blended(joint.density)
    shade = np.sqrt(density / density.max())
    shown: list[Series | HeatMap] = [
        HeatMap("density, root over peak", "green", joint.x_edges, joint.y_edges, shade, True),
        Series("RB > 1", "text", *plausible_outline(joint), "thin"),
    ]
    if assessment.verdict == "two":
        place = [assessment.separation_um.estimate], [assessment.centroid_um.estimate]
        shown.append(Series("estimate", "text", *place, "cross"))
    if truth and truth["sources"]:
        place = [truth["separation_um"]], [truth["centroid_um"]]
        shown.append(Series("truth", "red", *place, "cross"))
    return Plot(shown, "separation (µm)", "centroid (µm)")


def plausible_outline(joint: Joint) -> tuple[np.ndarray, np.ndarray]:
    """Closed lines, parted by NaN."""
    x, y = (np.r_[e[0], (e[1:] + e[:-1]) / 2, e[-1]] for e in (joint.x_edges, joint.y_edges))
    belief = _blended(np.minimum(joint.relative_belief, _BELIEF_CAP))
    lines = contour_generator(x, y, np.pad(belief, 1).T, line_type="Separate").lines(1.0)
    parted = [np.vstack([line, [np.nan, np.nan]]) for line in map(np.asarray, lines)]
    points = np.vstack([np.empty((0, 2)), *parted])
    return points[:, 0], points[:, 1]


def _blended(grid: np.ndarray) -> np.ndarray:
    """Each cell with its neighbours, or the few samples in the tails would fray the picture."""
    grid = np.pad(grid, 1, mode="edge")
    for _ in range(2):
        grid = ((grid[:-2] + 2 * grid[1:-1] + grid[2:]) / 4).T
    return grid
