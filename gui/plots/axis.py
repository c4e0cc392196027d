"""A chart's axis: linear, logarithmic, or logarithmic on both sides of zero."""

import math
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import ArrayLike
from PyQt6.QtCore import QLineF, QRectF
from PyQt6.QtGui import QPainter

from ...reports.plots.series import Range
from ..model import wording
from ..widgets import theme
from ..widgets.canvas import CENTRE, RIGHT, UNCLIPPED
from ..widgets.theme import px

_MARGIN = 0.06
_LOOSEST_FIT = 0.6
_LARGEST_DECADE = 30


class Axis(pg.AxisItem):
    """Draws its own grid and labels, in a fraction of the time that the general axis takes."""

    def __init__(self, side: str) -> None:
        self._upright = side == "left"
        self._fitted = 0.0, 0.0
        self.title, self.kind = "", "linear"
        self.bare = False
        """Grid only, for a chart that lies on top of another with the same axis."""
        super().__init__(side)
        self.setGrid(255)  # so that the plot's area counts as this item's own

    def restyle(self) -> None:
        if self._upright:
            self.setWidth(px(56))
        else:
            self.setHeight(px(6 if self.bare else 32))
        self.update()

    def place(self, values: ArrayLike) -> np.ndarray:
        """Where values lie along the axis."""
        values = np.asarray(values, dtype=float)
        if self.kind == "log":
            return np.log10(np.where(values > 0, values, np.nan))
        return np.arcsinh(values / 2) if self.kind == "signed log" else values

    def range_for(self, wanted: Range, placed: np.ndarray) -> tuple[float, float]:
        """The range stays while it still suits the data, so that the axis does not jitter."""
        if wanted is not None:
            low, high = self.place(wanted)
            return low, high
        if not len(placed):
            return 0.0, 1.0
        low, high = float(placed.min()), float(placed.max())
        before_low, before_high = self._fitted
        inside = before_low <= low and high <= before_high
        if not (inside and high - low > _LOOSEST_FIT * (before_high - before_low)):
            margin = _MARGIN * ((high - low) or abs(high) or 1.0)
            self._fitted = low - margin, high + margin
        return self._fitted

    def paint(self, p: QPainter, opt: Any, widget: Any) -> None:
        view: Any = self.linkedView()
        plot: QRectF = view.mapRectToItem(self, view.rect())
        low, high = self.range
        length = plot.height() if self._upright else plot.width()
        ticks = self._ticks(low, high, max(2.0, length / px(22 if self._upright else 56)))
        along = [(at - low) / (high - low) * length for at, _ in ticks]
        if self._upright:
            along = [plot.bottom() - each for each in along]
            lines = [QLineF(plot.left(), y, plot.right(), y) for y in along]
            boxes = [QRectF(plot.left() - px(5), y, 0, 0) for y in along]
        else:
            along = [plot.left() + each for each in along]
            lines = [QLineF(x, plot.top(), x, plot.bottom()) for x in along]
            boxes = [QRectF(x, plot.bottom() + px(10), 0, 0) for x in along]
        p.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        p.setPen(theme.colour("line"))
        for line in lines:
            p.drawLine(line)
        if self.bare:
            return
        p.setFont(theme.font(11))
        p.setPen(theme.colour("muted"))
        for box, (_, text) in zip(boxes, ticks, strict=True):
            p.drawText(box, (RIGHT if self._upright else CENTRE) | UNCLIPPED, text)
        if self._upright:
            p.rotate(-90)
            middle = max(
                plot.center().y(), p.fontMetrics().horizontalAdvance(self.title) / 2 - px(4)
            )
            box = QRectF(-middle, px(7), 0, 0)
        else:
            box = QRectF(plot.center().x(), plot.bottom() + px(24), 0, 0)
        p.drawText(box, CENTRE | UNCLIPPED, self.title)

    def _ticks(self, low: float, high: float, most: float) -> list[tuple[float, str]]:
        if self.kind == "linear":
            labelled = _even_steps(low, high, most)
        elif self.kind == "signed log":
            every = math.ceil((high - low) / math.log(10) / (1.4 * most))
            labelled = [(0.0, "0")] + [
                (sign * 10.0**power, "−" * (sign < 0) + wording.decade(power))
                for power in range(every, _LARGEST_DECADE, every)
                for sign in (-1, 1)
            ]
        elif high - low > 2 or math.floor(high) > math.ceil(low):
            every = math.ceil((high - low) / (1.5 * most))
            powers = range(
                max(math.ceil(low), -_LARGEST_DECADE), min(math.ceil(high), _LARGEST_DECADE)
            )
            labelled = [(10.0**n, wording.decade(n)) for n in powers if n % every == 0]
        elif high - low > 0.8:
            values = np.outer(10.0 ** np.arange(math.floor(low), high), [1, 2, 5]).ravel()
            labelled = [(value, f"{value:g}") for value in values]
        else:
            labelled = _even_steps(10**low, 10**high, most / 2)
        placed = [(float(self.place(value)), text) for value, text in labelled]
        return [(at, text) for at, text in placed if low <= at <= high]


def _even_steps(low: float, high: float, most: float) -> list[tuple[float, str]]:
    """Round values, at least two of them even if that is a squeeze."""
    rough = (high - low) / most
    steps = [size * 10.0 ** math.floor(math.log10(rough)) for size in (0.2, 0.5, 1, 2, 5, 10)]
    enough = [step for step in steps if math.floor(high / step) > math.ceil(low / step)]
    step = next((step for step in enough if step >= rough), enough[-1])
    decimals = max(0, -math.floor(math.log10(step) + 1e-9))
    spec = f".{decimals}f" if decimals <= 4 and max(-low, high) < 1e6 else ".3g"
    values = [count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return [(value, wording.number(value, spec) if value else "0") for value in values]
