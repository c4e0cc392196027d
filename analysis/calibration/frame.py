"""One frame for both sources, defined by the light and not by each stage's own zero."""

from typing import NamedTuple

import numpy as np

from ...config.channels import FIRST_ORDER, QUAD_X, SOURCES
from ..curves import Curves
from .beams import Beams

_LEAST_SLOPE = 0.5  # of a quadrant that follows the beam: its swing over its largest reading
# Through crosstalk, beams of unlike shapes have unlike nulls.
_NULL_ERROR_WIDTHS = 5e-4
_NULL_ERROR_PER_MISMATCH = 0.06  # of the difference between the beams' widths


class Frame(NamedTuple):
    shifts_um: tuple[float, float]  # for each source, the light's position less the commanded one
    error_um: float  # of each, beyond the beams' own drift
    landmark: str | None  # the channel that ties the two together


def nulls_um(curves: Curves, channels: tuple[str, ...], beams: Beams) -> tuple[float, float]:
    """For each source, where HG10 is darkest."""
    if FIRST_ORDER not in channels:
        return beams.centres_um
    curve, found = curves.of([channels.index(FIRST_ORDER)]), []
    for source, centre_um in zip(SOURCES, beams.centres_um, strict=True):
        ends_um = np.clip(centre_um + beams.width_um * np.array([-0.5, 0.5]), *curves.range_um)
        x_um = np.linspace(ends_um[0], ends_um[1], 30_001)
        found.append(float(x_um[curve.at(source, x_um).argmin()]))
    return found[0], found[1]


def common_frame(curves: Curves, channels: tuple[str, ...], beams: Beams) -> Frame:
    """The source whose landmark is nearer to zero keeps its positions."""
    error_um, landmark = 0.0, QUAD_X
    marks_um = QUAD_X in channels and _crossings_um(curves.of([channels.index(QUAD_X)]))
    if not marks_um:
        marks_um, landmark = nulls_um(curves, channels, beams), FIRST_ORDER
        if FIRST_ORDER not in channels or set(marks_um) & set(curves.range_um):
            return Frame((0.0, 0.0), 0.0, None)
        mismatch_um = float(np.ptp(beams.widths_um))
        error_um = _NULL_ERROR_WIDTHS * beams.width_um + _NULL_ERROR_PER_MISMATCH * mismatch_um
    kept_um = min(marks_um, key=abs)
    return Frame((kept_um - marks_um[0], kept_um - marks_um[1]), error_um, landmark)


def _crossings_um(quadrant: Curves) -> tuple[float, float] | None:
    """Where each beam balances the quadrant, if that follows both."""
    x_um, found = quadrant.knots_um, []
    for source in SOURCES:
        values = quadrant.at(source, x_um)[:, 0]
        steps = np.diff(values)
        steady = abs(steps.sum()) > 0.9 * np.abs(steps).sum()
        if not (steady and np.ptp(values) > _LEAST_SLOPE * np.abs(values).max()):
            return None
        nearest = np.abs(values).argmin()
        found.append(
            float(x_um[nearest] - values[nearest] / quadrant.slope(source, x_um[nearest])[0])
        )
    return found[0], found[1]
