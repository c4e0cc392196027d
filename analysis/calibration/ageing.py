"""When samples were taken, and the references around them. Ages count from the scan's end."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from ..moments import Moments
from ..scan import DARK, Scan

NIGHT_S = 8 * 3600.0
REFERENCE_DWELL_S = 0.2  # whole cycles of the mains at 50 and at 60 Hz
REFERENCE_INTERVAL_S = 3.0  # of a scene between references, on a usual rig
_LONGEST_VISIT_S = 5.0  # a longer stay in a table is several references


@dataclass(frozen=True, eq=False)
class Reference:
    """One source alone, or a dark. With no `mean` it is only planned, and reads as foreseen."""

    source: int
    position_um: float  # of the light
    age_s: float  # of its middle
    duration_s: float = REFERENCE_DWELL_S
    mean: Mapping[str, float] = field(default_factory=dict)
    variance: Mapping[str, float] = field(default_factory=dict)  # of the mean, where known

    @classmethod
    def of(cls, source: int, position_um: float | None, age_s: float, moments: Moments) -> Self:
        spoilt = (*moments.clipped, *moments.not_finite)
        mean, variance = (
            {c: v for c, v in zip(moments.channels, values, strict=True) if c not in spoilt}
            for values in (moments.mean.tolist(), np.diag(moments.covariance).tolist())
        )
        position_um = math.nan if position_um is None else position_um
        return cls(source, position_um, age_s, moments.duration_s, mean, variance)


class Timing(NamedTuple):
    """A window's stretches of samples as (start, end) ages, and the references in order of age."""

    spans_s: Sequence[tuple[float, float]]
    references: Sequence[Reference] = ()
    known: bool = True  # if not, the age is a guess

    @classmethod
    def at(cls, age_s: float | None, duration_s: float = 0.0) -> "Timing":
        """An unknown age is taken as a night."""
        start_s = NIGHT_S if age_s is None else age_s
        return cls(((start_s, start_s + duration_s),), (), age_s is not None)

    @property
    def age_s(self) -> float | None:
        return max(self.spans_s[0][0], 0.0) if self.known else None


def references_in(scan: Scan, origin_s: float) -> list[Reference]:
    """A reference for each visit in a table with times. `origin_s` is its time at age zero."""
    assert scan.time_s is not None
    order = np.argsort(scan.time_s, kind="stable")
    source, age_s, readings = (
        scan.source[order],
        scan.time_s[order] - origin_s,
        scan.readings[order],
    )
    position_um = np.where(source == DARK, 0.0, scan.position_um[order])
    if scan.clipped is not None:
        readings = np.where(scan.clipped[order], np.nan, readings)
    keys = np.array([source, position_um.round(), age_s // _LONGEST_VISIT_S])
    references = []
    for rows in np.split(np.arange(len(scan)), np.flatnonzero(np.diff(keys).any(axis=0)) + 1):
        mean, variance = (
            readings[rows].mean(axis=0),
            readings[rows].var(axis=0) / max(len(rows) - 1, 1),
        )
        read = [column for column, value in enumerate(mean) if math.isfinite(value)]
        by_name = ({scan.channels[c]: float(each[c]) for c in read} for each in (mean, variance))
        place = int(source[rows[0]]), float(position_um[rows].mean()), float(age_s[rows].mean())
        references.append(Reference(*place, float(np.ptp(age_s[rows])), *by_name))
    return references
