"""One frame for both sources, defined by the light and not by each stage's own zero."""

import math
from typing import NamedTuple

import numpy as np

from ...config.channels import FIRST_ORDER, QUAD_X, SOURCES
from ..curves import Curves
from .beams import Beams

_LEAST_SLOPE = 0.5  # of a quadrant that follows the beam: its swing over its largest reading
# Through crosstalk, beams of unlike shapes have unlike nulls.
_NULL_ERROR_WIDTHS = 5e-4
_NULL_ERROR_PER_MISMATCH = 0.2  # of the difference between the beams' widths
_WRONG_ZERO_WIDTHS = 0.03  # the usual error of a `zero` that is wrong, as half are taken to be


class Frame(NamedTuple):
    shifts_um: tuple[float, float]  # for each source, the light's position less the commanded one
    error_um: float  # of each, beyond the beams' own drift
    landmark: str | None  # the channel that ties the two together

    @property
    def offset_um(self) -> float:
        """How far source 2's light lands to the right of source 1's, when both are sent alike."""
        return self.shifts_um[1] - self.shifts_um[0]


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
    marks_um = QUAD_X in channels and _crossings_um(curves.of([channels.index(QUAD_X)]))
    if marks_um:
        return Frame(_shifts_um(marks_um, 1.0), 0.0, QUAD_X)
    marks_um = nulls_um(curves, channels, beams)
    if FIRST_ORDER not in channels or set(marks_um) & set(curves.range_um):
        return Frame((0.0, 0.0), 0.0, None)
    # Nulls that lie apart may show a wrong zero, or only that the beams are unlike.
    apart_um, mismatch_um = marks_um[1] - marks_um[0], float(np.ptp(beams.widths_um))
    error_um = _NULL_ERROR_WIDTHS * beams.width_um + _NULL_ERROR_PER_MISMATCH * mismatch_um
    if_right = math.exp(-0.5 * (apart_um / error_um) ** 2) / error_um
    wrong = 1 / (1 + if_right * _WRONG_ZERO_WIDTHS * beams.width_um)
    variance = wrong * error_um**2 + wrong * (1 - wrong) * apart_um**2
    return Frame(_shifts_um(marks_um, wrong), math.sqrt(variance / 2), FIRST_ORDER)


def _shifts_um(marks_um: tuple[float, float], share: float) -> tuple[float, float]:
    kept_um = min(marks_um, key=abs)
    return share * (kept_um - marks_um[0]), share * (kept_um - marks_um[1])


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
