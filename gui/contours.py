"""The line around a region of a grid."""

import numpy as np
from contourpy import contour_generator


def outline(
    x_edges: np.ndarray, y_edges: np.ndarray, values: np.ndarray, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """Closed lines, parted by NaN, around the cells above `level`. `values` is indexed [x, y]."""
    x, y = (np.r_[e[0], (e[1:] + e[:-1]) / 2, e[-1]] for e in (x_edges, y_edges))
    # Capped, so that the line runs between two cells however steep the step is.
    capped = np.pad(np.minimum(values, 2 * level), 1)
    ((points,),) = contour_generator(x, y, capped.T, line_type="ChunkCombinedNan").lines(level)  # pyright: ignore
    return (np.empty(0), np.empty(0)) if points is None else (points[:, 0], points[:, 1])
