"""The readings that a calibration is fitted to."""

from dataclasses import dataclass

import numpy as np

from ..config.channels import SignalUnit
from ..config.errors import InputError

DARK = 0


@dataclass(frozen=True, eq=False)
class Scan:
    """One row per reading: a raw sample, or the mean of a dwell."""

    channels: tuple[str, ...]
    source: np.ndarray  # 1, 2 or DARK
    position_um: np.ndarray  # of the beam at the sorter; NaN for darks
    readings: np.ndarray  # rows x channels
    time_s: np.ndarray | None = None
    variance: np.ndarray | None = None  # rows x channels, of one sample of the dwell
    samples: np.ndarray | None = None  # behind each row, or each row and channel
    clipped: np.ndarray | None = None  # rows x channels
    unit: SignalUnit = "V"

    def __post_init__(self) -> None:
        object.__setattr__(self, "channels", tuple(self.channels))
        column = (len(self.source),)
        table = (*column, len(self.channels))
        for name, kind, shapes in (
            ("source", int, [column]),
            ("position_um", float, [column]),
            ("readings", float, [table]),
            ("time_s", float, [column]),
            ("variance", float, [table]),
            ("samples", int, [column, table]),
            ("clipped", bool, [table]),
        ):
            if getattr(self, name) is None:
                continue
            array = np.asarray(getattr(self, name), dtype=kind)
            if array.shape not in shapes:
                raise InputError(f"the scan's {name} has shape {array.shape}, not {shapes[0]}")
            object.__setattr__(self, name, array)

    def __len__(self) -> int:
        return len(self.source)

    def __repr__(self) -> str:
        darks = np.count_nonzero(self.source == DARK)
        return f"Scan({len(self)} rows, {darks} of them dark; {', '.join(self.channels)})"
