"""A quick curve through one source's readings, to look at while its scan is unfinished."""

import numpy as np

from .fitted import Band
from .smoothing import Basis

_LENGTH_RANGES = 0.47  # of the range: the length over which a curve is taken to be smooth
_MOST_TERMS_PER_POSITION = 0.6
_FEWEST_POSITIONS = 5


def preview_curve(positions_um: np.ndarray, readings: np.ndarray, at_um: np.ndarray) -> Band | None:
    """Least squares for each column of `readings`, with errors from the scatter about the fit.

    None while there are too few positions to tell a curve from its scatter.
    """
    distinct = len(np.unique(positions_um.round(1)))
    if distinct < _FEWEST_POSITIONS:
        return None
    basis = Basis.covering(positions_um, _LENGTH_RANGES * float(np.ptp(at_um)))
    terms = min(len(basis), int(_MOST_TERMS_PER_POSITION * distinct))
    design, wanted = ((basis.at(x) / basis.sizes)[:, :terms] for x in (positions_um, at_um))
    solver = np.linalg.pinv(design)
    residuals = readings - design @ (solver @ readings)
    scatter = np.sqrt((residuals**2).sum(axis=0) / (len(positions_um) - terms))
    weights = wanted @ solver
    return Band(weights @ readings, np.outer(np.linalg.norm(weights, axis=1), scatter))
