"""A plot as plain data. A `role` names a colour, which each theme gives its own shade."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from ...analysis.inference.rates import Rate
from .numbers import Numbers, rows_of

SOURCE_ROLES = {1: "blue", 2: "orange"}
VERDICT_ROLES = {"one": "blue", "two": "green", "undecided": "yellow", "misfit": "red"}
SHARES = (-0.04, 1.04)  # an axis from 0 to 1, with room for the markers

Style = Literal["line", "thin", "hair", "dashed", "points", "band", "zone", "bars", "cross"]
Range = tuple[float, float] | None


@dataclass(frozen=True, eq=False)
class Series:
    name: str
    role: str
    x: ArrayLike
    y: ArrayLike
    style: Style = "line"
    y_high: ArrayLike | None = None
    """The top of a band, a zone or error bars, whose bottom is `y`."""

    def scaled(self, factor: float) -> "Series":
        y_high = None if self.y_high is None else np.multiply(self.y_high, factor)
        return replace(self, y=np.multiply(self.y, factor), y_high=y_high)

    def columns(self) -> dict[str, ArrayLike]:
        return {"x": self.x, "y": self.y} | ({} if self.y_high is None else {"y_high": self.y_high})


@dataclass(frozen=True, eq=False)
class HeatMap:
    """Values from 0 to 1 on a grid that is even along the axes, indexed [x, y]."""

    name: str
    role: str
    x_edges: np.ndarray
    y_edges: np.ndarray
    values: np.ndarray
    smooth: bool = False
    style: ClassVar = "heat"

    def columns(self) -> dict[str, ArrayLike]:
        x, y = ((edges[1:] + edges[:-1]) / 2 for edges in (self.x_edges, self.y_edges))
        return {"x": x[:, None], "y": y, "value": self.values}


@dataclass(frozen=True, eq=False)
class Plot:
    """Later items lie on top. A range that is left out fits the data."""

    shown: Sequence[Series | HeatMap] = ()
    x_label: str = ""
    y_label: str = ""
    x_scale: str = "linear"
    y_scale: str = "linear"
    x_range: Range = None
    y_range: Range = None
    hint: str = ""
    """Said in place of data."""

    def legend(self) -> dict[str, Series | HeatMap]:
        """Items whose names agree up to a comma share an entry, which looks like the last."""
        return {each.name.partition(", ")[0]: each for each in self.shown}

    def numbers(self) -> Numbers:
        labels = {"x_label": self.x_label, "y_label": self.y_label}
        for each in self.shown:
            yield from rows_of(series=each.name, **labels, **each.columns())


def rate_series(name: str, role: str, x: ArrayLike, rates: Sequence[Rate]) -> list[Series]:
    low, high = np.transpose([rate.interval for rate in rates])
    values = [rate.value for rate in rates]
    return [
        Series(f"{name}, 95 % interval", role, x, low, "bars", high),
        Series(f"{name}, joined", role, x, values, "hair"),
        Series(name, role, x, values, "points"),
    ]
