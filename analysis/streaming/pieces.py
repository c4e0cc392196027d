"""What a stream of signals is made of."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np


class Samples(NamedTuple):
    time_s: np.ndarray
    values: np.ndarray  # rows x channels
    after_break: bool = False  # these do not follow straight on from the last
    row_numbers: np.ndarray | None = None  # in a table

    def rows(self, first: int, end: int | None = None) -> "Samples":
        rows, after_break = slice(first, end), self.after_break and not first
        numbers = None if self.row_numbers is None else self.row_numbers[rows]
        return Samples(self.time_s[rows], self.values[rows], after_break, numbers)


Piece = Samples | Mapping[str, float]
"""Samples, or a reading of channels that are read slowly."""
