"""A pyqtgraph plot that is told what to show, and reuses its items from frame to frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, cast

import numpy as np
import pyqtgraph as pg
from numpy.typing import ArrayLike
from PyQt6.QtCore import QPointF, QRectF, QSize, Qt
from PyQt6.QtGui import QFontMetrics, QPainter, QPaintEvent, QPen
from PyQt6.QtWidgets import QGraphicsPathItem, QSizePolicy, QWidget

from ..widgets import theme
from ..widgets.canvas import WRAPPED_CENTRE, Canvas, Numbers, Painter
from ..widgets.theme import px
from .axis import Axis

Style = Literal["line", "thin", "hair", "dashed", "points", "band", "zone", "bars", "cross"]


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


@dataclass(frozen=True, eq=False)
class HeatMap:
    """Values from 0 to 1 on an even grid, indexed [x, y]."""

    name: str
    role: str
    x_edges: np.ndarray
    y_edges: np.ndarray
    values: np.ndarray
    smooth: bool = False


class LegendEntry(NamedTuple):
    """An entry of a legend."""

    name: str
    role: str
    style: Style = "line"


class Chart(pg.PlotWidget):
    """Drag to pan, scroll to zoom, double-click to follow the data again."""

    def __init__(
        self, x_label: str, y_label: str, x_scale: str = "linear", y_scale: str = "linear"
    ) -> None:
        self._axes = {"bottom": Axis("bottom", x_scale), "left": Axis("left", y_scale)}
        super().__init__(axisItems=self._axes, enableMenu=False)
        self.hint = ""
        self.shown: Sequence[Series | HeatMap] = ()
        self._items: dict[tuple[str, str, str], Any] = {}
        self._limits: tuple[Any, Any] = None, None
        self._steered = False
        plot: Any = self.getPlotItem()
        plot.hideButtons()
        self.setAntialiasing(True)
        # Labels overhang their axes, and a partial update would clip them or leave traces.
        self.setViewportUpdateMode(self.ViewportUpdateMode.FullViewportUpdate)
        plot.layout.setContentsMargins(0, px(6), px(10), 0)
        self.box: Any = plot.getViewBox()
        self.box.disableAutoRange()
        for axis in self._axes.values():
            axis.setZValue(self.box.zValue() - 1)  # so that the grid lies under the data
        self.box.sigRangeChangedManually.connect(lambda _: setattr(self, "_steered", True))
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.label(x_label, y_label)
        self.restyle()

    def sizeHint(self) -> QSize:
        return QSize(px(200), px(90))

    def minimumSizeHint(self) -> QSize:
        return QSize(px(140), px(50))

    def label(self, x_label: str, y_label: str) -> None:
        self._axes["bottom"].set_title(x_label)
        self._axes["left"].set_title(y_label)

    def hide_x_labels(self) -> None:
        self._axes["bottom"].bare = True
        self.restyle()

    def restyle(self) -> None:
        self.setBackground(theme.colour("card"))
        for axis in self._axes.values():
            axis.restyle()
        shown, limits, hint = self.shown, self._limits, self.hint
        self.draw([])
        self.draw(shown, *limits)
        self.hint = hint

    def show_hint(self, hint: str) -> None:
        """In place of data."""
        if self.shown or hint != self.hint:
            self.draw([])
            self.hint = hint

    def draw(
        self,
        shown: Sequence[Series | HeatMap],
        x_range: tuple[float, float] | None = None,
        y_range: tuple[float, float] | None = None,
    ) -> None:
        """Later items lie on top. A range that is left out fits the data."""
        self.shown, self.hint, self._limits = shown, "", (x_range, y_range)
        cast(QWidget, self.viewport()).update()  # the hint is no item, so no change shows it
        unused, self._items = self._items, {}
        extents: tuple[list[np.ndarray], list[np.ndarray]] = [], []
        for depth, each in enumerate(shown):
            key = each.name, each.role, each.style if isinstance(each, Series) else "heat"
            item = self._items[key] = unused.pop(key, None) or self._new_item(*key[1:])
            item.setZValue(depth)
            for extent, values in zip(extents, self._fill(item, each), strict=True):
                extent.append(values)
        for item in unused.values():
            self.box.removeItem(item)
        if shown and not self._steered:
            x, y = self._axes.values()
            self.box.setRange(
                xRange=x.range_for(x_range, np.concatenate(extents[0])),
                yRange=y.range_for(y_range, np.concatenate(extents[1])),
                padding=0,
            )

    def numbers(self) -> Numbers:
        labels = {"x_label": self._axes["bottom"].title, "y_label": self._axes["left"].title}
        for each in self.shown:
            if isinstance(each, HeatMap):
                x, y = ((edges[1:] + edges[:-1]) / 2 for edges in (each.x_edges, each.y_edges))
                columns = {"x": x[:, None], "y": y[None, :], "value": each.values}
            else:
                columns = {"x": each.x, "y": each.y}
                columns |= {} if each.y_high is None else {"y_high": each.y_high}
            lists = (array.ravel().tolist() for array in np.broadcast_arrays(*columns.values()))
            for values in zip(*lists, strict=True):
                yield {"series": each.name, **labels, **dict(zip(columns, values, strict=True))}

    def paintEvent(self, ev: QPaintEvent | None) -> None:
        super().paintEvent(ev)  # also when empty, or the view ignores all later changes
        if self.shown:
            return
        with Painter(self.viewport()) as painter:
            painter.fillRect(self.rect(), theme.colour("card"))
            room = QRectF(self.rect()).adjusted(px(16), 0, -px(16), 0)
            painter.text(room, self.hint, 12, "muted", align=WRAPPED_CENTRE)

    def mouseDoubleClickEvent(self, event: Any) -> None:
        self._steered = False
        if self.shown:
            self.draw(self.shown, *self._limits)

    def _new_item(self, role: str, style: str) -> Any:
        colour = theme.colour(role)
        if style == "heat":
            item = pg.ImageItem(axisOrder="col-major")
            shades = np.tile(np.array(colour.getRgb(), np.uint8), (256, 1))
            shades[:, 3] = np.arange(256)
            item.setLookupTable(shades)
        elif style in ("band", "zone"):
            item = QGraphicsPathItem()
            item.setPen(QPen(Qt.PenStyle.NoPen))
            item.setBrush(theme.colour(role, 0.22 if style == "band" else 0.1))
        elif style == "points":
            item = pg.ScatterPlotItem(size=px(5), pen=None, brush=colour, antialias=True)
        elif style == "cross":
            edge = pg.mkPen(theme.colour("card"))
            item = pg.ScatterPlotItem(size=px(15), pen=edge, brush=colour, symbol="+")
        else:
            # A pen wider than a pixel is tens of times slower on a long, noisy curve: hence hair.
            width = theme.look.scale * self.devicePixelRatioF() * (1.6 if style == "line" else 1)
            pen = pg.mkPen(colour, width=1 if style == "hair" else width)
            pen.setStyle(Qt.PenStyle.DashLine if style == "dashed" else Qt.PenStyle.SolidLine)
            item = pg.PlotCurveItem(pen=pen, antialias=True, connect="finite")
        self.box.addItem(item, ignoreBounds=True)
        return item

    def _fill(self, item: Any, each: Series | HeatMap) -> tuple[np.ndarray, np.ndarray]:
        """Returns the plotted coordinates."""
        across, up = self._axes.values()
        if isinstance(each, HeatMap):
            x, y = across.place(each.x_edges), up.place(each.y_edges)
            self.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, each.smooth)
            item.setImage(np.nan_to_num(each.values), levels=(0, 1))
            item.setRect(QRectF(QPointF(x[0], y[0]), QPointF(x[-1], y[-1])))
            return x, y
        x, y = across.place(each.x), up.place(each.y)
        if each.style == "bars" and each.y_high is not None:
            x, y = np.repeat(x, 2), np.column_stack([y, up.place(each.y_high)]).ravel()
        elif each.y_high is not None:
            x, y = np.append(x, x[::-1]), np.append(y, up.place(each.y_high)[::-1])
        finite = np.isfinite(x + y)
        if each.style in ("band", "zone"):
            item.setPath(pg.arrayToQPath(x[finite], y[finite]))
        elif each.style in ("points", "cross"):
            item.setData(x=x[finite], y=y[finite])
        else:
            item.setData(x, y, connect="pairs" if each.style == "bars" else "finite")
        return x[finite], y[finite]


class Legend(Canvas):
    """For a card's title line, where it hides no data."""

    def __init__(self, *entries: LegendEntry) -> None:
        super().__init__()
        self._entries: tuple[LegendEntry, ...] | None = None
        self.show_entries(*entries)

    def show_entries(self, *entries: LegendEntry) -> None:
        if entries != self._entries:
            self._entries = entries
            self.setFixedSize(sum(self._widths()), px(16))
            self.update()

    def _widths(self) -> list[int]:
        metrics = QFontMetrics(theme.font(11))
        return [metrics.horizontalAdvance(name) + px(24) for name, _, _ in self._entries or ()]

    def paint(self, painter: Painter, area: QRectF) -> None:
        left, middle = 0.0, area.center().y()
        for (name, role, style), width in zip(self._entries or (), self._widths(), strict=True):
            centre, arm = QPointF(left + px(13), middle), px(5)
            painter.setPen(QPen(theme.colour(role), 2 * theme.look.scale))
            if style in ("points", "band"):
                size = px(3 if style == "points" else 5)
                dot = QRectF(centre.x() - size, middle - size, 2 * size, 2 * size)
                painter.pill(dot, theme.colour(role, 1.0 if style == "points" else 0.6))
            elif style == "dashed":
                for end in (-arm, arm):
                    painter.drawLine(centre + QPointF(end, 0), centre + QPointF(end / 2, 0))
            else:
                painter.drawLine(centre - QPointF(arm, 0), centre + QPointF(arm, 0))
                if style == "cross":
                    painter.drawLine(centre - QPointF(0, arm), centre + QPointF(0, arm))
            painter.text(QRectF(left + px(23), 0, width, area.height()), name, 11, "muted")
            left += width
