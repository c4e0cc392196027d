"""A pyqtgraph plot that is told what to show, and reuses its items from frame to frame."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import QPointF, QRectF, QSize, Qt
from PyQt6.QtGui import QFontMetrics, QPainter, QPaintEvent, QPen
from PyQt6.QtWidgets import QGraphicsPathItem, QSizePolicy, QWidget

from ...reports.plots.numbers import Numbers
from ...reports.plots.series import HeatMap, Plot, Series
from ..widgets import theme
from ..widgets.canvas import LEFT, Canvas, Painter
from ..widgets.parts import Card
from ..widgets.theme import px
from .axis import Axis

_LEGEND_LINE = 14
_Entry = tuple[str, str, str, int]  # of a legend: name, role, style and width


class Chart(pg.PlotWidget):
    """Drag to pan, scroll to zoom, double-click to follow the data again."""

    def __init__(self) -> None:
        self._axes = {"bottom": Axis("bottom"), "left": Axis("left")}
        super().__init__(axisItems=self._axes, enableMenu=False)
        self.plotted, self.legend = Plot(), Legend()
        self._items: dict[tuple[str, str, str], Any] = {}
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
        self.restyle()

    def sizeHint(self) -> QSize:
        return QSize(px(200), px(90))

    def minimumSizeHint(self) -> QSize:
        return QSize(px(140), px(50))

    def card(self, title: str, *controls: QWidget, legend_below: bool = False) -> Card:
        if legend_below:
            return Card(title, self.legend, self, beside=controls, gap=2)
        return Card(title, self, beside=[self.legend, *controls], gap=2)

    def hide_x_labels(self) -> None:
        self._axes["bottom"].bare = True
        self.restyle()

    def restyle(self) -> None:
        self.setBackground(theme.colour("card"))
        for axis in self._axes.values():
            axis.restyle()
        plot = self.plotted
        self.draw(Plot())
        self.draw(plot)

    def draw(self, plot: Plot) -> None:
        self.plotted, (x, y) = plot, self._axes.values()
        x.title, x.kind, y.title, y.kind = plot.x_label, plot.x_scale, plot.y_label, plot.y_scale
        cast(QWidget, self.viewport()).update()  # the hint is no item, so no change shows it
        self.legend.explain(plot)
        unused, self._items = self._items, {}
        extents: tuple[list[np.ndarray], list[np.ndarray]] = [], []
        for depth, each in enumerate(plot.shown):
            key = each.name, each.role, each.style
            item = self._items[key] = unused.pop(key, None) or self._new_item(*key[1:])
            item.setZValue(depth)
            for extent, values in zip(extents, self._fill(item, each), strict=True):
                extent.append(values)
        for item in unused.values():
            self.box.removeItem(item)
        if plot.shown and not self._steered:
            self.box.setRange(
                xRange=x.range_for(plot.x_range, np.concatenate(extents[0])),
                yRange=y.range_for(plot.y_range, np.concatenate(extents[1])),
                padding=0,
            )

    def numbers(self) -> Numbers:
        return self.plotted.numbers()

    def paintEvent(self, ev: QPaintEvent | None) -> None:
        super().paintEvent(ev)  # also when empty, or the view ignores all later changes
        if self.plotted.shown:
            return
        with Painter(self.viewport()) as painter:
            painter.fillRect(self.rect(), theme.colour("card"))
            room = QRectF(self.rect()).adjusted(px(16), 0, -px(16), 0)
            painter.hint(room, self.plotted.hint)

    def mouseDoubleClickEvent(self, event: Any) -> None:
        self._steered = False
        self.draw(self.plotted)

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
    """For a card's title line, where it hides no data. It wraps if it must."""

    _entries: Sequence[_Entry] = ()

    def explain(self, plot: Plot) -> None:
        named, width = plot.legend(), QFontMetrics(theme.font(11)).horizontalAdvance
        entries = [(name, s.role, s.style, width(name) + px(24)) for name, s in named.items()]
        if entries != self._entries:
            self._entries = entries
            self.resizeEvent(None)

    def resizeEvent(self, a0: object) -> None:
        self.setFixedHeight(px(_LEGEND_LINE) * len(self._lines()))
        self.update()

    def _lines(self) -> list[list[_Entry]]:
        lines: list[list[_Entry]] = [[]]
        for entry in self._entries:
            if lines[-1] and sum(each[-1] for each in (*lines[-1], entry)) > self.width():
                lines.append([])
            lines[-1].append(entry)
        return lines

    def paint(self, painter: Painter, area: QRectF) -> None:
        for index, line in enumerate(self._lines()):
            left = area.right() - sum(entry[-1] for entry in line)
            self._paint_line(
                painter, QPointF(left + px(13), px(_LEGEND_LINE) * (index + 0.5)), line
            )

    def _paint_line(self, painter: Painter, centre: QPointF, entries: list[_Entry]) -> None:
        arm = QPointF(px(5), 0)
        for name, role, style, width in entries:
            painter.setPen(QPen(theme.colour(role), 2 * theme.look.scale))
            if style == "points":
                painter.dot(centre, px(3), theme.colour(role))
            elif style in ("band", "zone", "heat"):
                painter.dot(centre, px(5), theme.colour(role, 0.6))
            else:
                for end in (-arm, arm):
                    painter.drawLine(centre + end, centre + end / 2 * (style == "dashed"))
                    if style == "cross":
                        painter.drawLine(centre, centre + QPointF(0, end.x()))
            painter.caption(centre.x() + px(10), centre.y(), name, LEFT)
            centre += QPointF(width, 0)
