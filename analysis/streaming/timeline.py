"""A calibration's life, on the clock of the data that it judges."""

from collections.abc import Sequence
from typing import NamedTuple

from ..calibration.ageing import Reference, Timing


class Timeline(NamedTuple):
    scan_ended_s: float
    known: bool = True  # if not, that time is a guess
    references: Sequence[Reference] = ()

    def timing(self, spans_s: Sequence[tuple[float, float]]) -> Timing:
        ages_s = [(start - self.scan_ended_s, end - self.scan_ended_s) for start, end in spans_s]
        return Timing(ages_s, self.references, self.known)
