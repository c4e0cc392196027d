"""Every channel's recent past in stacked lanes, each with its level and headroom."""

import math
import time
from typing import Any

import numpy as np
from PyQt6.QtCore import QLineF, QRectF
from PyQt6.QtGui import QPainter, QPen, QPixmap
from pyqtgraph.Qt.internals import PrimitiveArray

from ...reports.plots.numbers import Numbers
from ...reports.plots.series import Plot, Series
from ..model import wording
from ..model.meter import Readout
from ..model.state import RigState
from ..widgets import theme
from ..widgets.canvas import LEFT, RIGHT, Canvas, Painter, part
from ..widgets.theme import px

_LOW_HEADROOM = 0.1
_LANE_FILL = 0.7
_TIME_TICKS = 5
_EXPORTED_COLUMNS = 1000
_OUT_OF_SIGHT = -10.0


class Traces(Canvas):
    """One upright line per pixel column, from the lowest sample to the highest."""

    def __init__(self) -> None:
        super().__init__()
        self.span_s = 10.0
        self.frames = 0
        self._state, self._readout = RigState(), Readout()
        self._behind_rows = 0.0
        self._drawn: object = None
        self._legend: tuple[object, QPixmap] = None, QPixmap()
        self._lines: Any = PrimitiveArray(QLineF, 4)
        self.setMinimumSize(px(360), px(200))

    def follow(self, state: RigState, readout: Readout) -> None:
        """Blocks come in steps; the picture glides through the newest one until the next is due."""
        self._state, self._readout = state, readout
        if signals := state.signals:
            since_rows = (time.monotonic() - state.block_arrived_s) * signals.rate_hz
            self._behind_rows = max(0.0, signals.block_rows - since_rows)
        drawn = state.block_arrived_s, self._behind_rows, self.span_s, readout
        if drawn != self._drawn:
            self._drawn = drawn
            self.update()

    def numbers(self) -> Numbers:
        if (signals := self._state.signals) is None:
            return iter(())
        lows, highs = self._state.envelopes[self.span_s].columns(_EXPORTED_COLUMNS)
        times_s = np.linspace(-self.span_s, 0, _EXPORTED_COLUMNS, endpoint=False)
        plots = [
            Plot([Series(name, "", times_s, low, "band", high)], "time (s)", f"{name} ({unit})")
            for name, low, high in zip(signals.all_channels, lows, highs, strict=True)
            for unit in [wording.unit_of(name, signals)]
        ]
        return (row for plot in plots for row in plot.numbers())

    def paint(self, painter: Painter, area: QRectF) -> None:
        self.frames += 1
        if (signals := self._state.signals) is None:
            painter.hint(area, "Connect the rig to see its channels")
            return
        plot = area.adjusted(px(76), px(16), -px(140), -px(18))
        count = max(2, round(plot.width() * self.devicePixelRatioF()))
        lows, highs = self._state.envelopes[self.span_s].columns(count, self._behind_rows)
        bottoms, tops = np.fmin.reduce(lows, axis=1), np.fmax.reduce(highs, axis=1)
        self._paint_legend(painter, area, plot, tops - bottoms)

        # Each column reaches to its neighbour, so that a step is drawn as a step.
        lows, highs = (
            np.concatenate([own[:, :1], np.where(beyond, other[:, :-1], own[:, 1:])], axis=1)
            for own, other, beyond in (
                (lows, highs, highs[:, :-1] < lows[:, 1:]),
                (highs, lows, lows[:, :-1] > highs[:, 1:]),
            )
        )
        self._lines.resize(count)
        ends = self._lines.ndarray()
        ends[:, 0] = ends[:, 2] = np.linspace(plot.left(), plot.right(), count, endpoint=False)
        lane = plot.height() / len(lows)
        scales = np.where(tops > bottoms, _LANE_FILL * lane / np.maximum(tops - bottoms, 1e-30), 0)
        middles, scales = ((tops + bottoms) / 2)[:, None], scales[:, None]
        centres = plot.top() + lane * (np.arange(len(lows))[:, None] + 0.5)
        uppers = np.nan_to_num(centres - 0.5 - (highs - middles) * scales, nan=_OUT_OF_SIGHT)
        lowers = np.nan_to_num(centres + 0.5 - (lows - middles) * scales, nan=_OUT_OF_SIGHT)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        for index, name in enumerate(signals.all_channels):
            ends[:, 1], ends[:, 3] = uppers[index], lowers[index]
            painter.setPen(QPen(theme.softened(theme.channel_role(name)), 0))
            painter.drawLines(*self._lines.drawargs())

    def _paint_legend(
        self, painter: Painter, area: QRectF, plot: QRectF, spans: np.ndarray
    ) -> None:
        """Text costs more than the traces, and changes less often, so it is kept as a picture."""
        engine = painter.paintEngine()
        if engine is None or engine.type() != engine.Type.Raster:
            self._write_legend(painter, area, plot, spans)
            return
        ratio = self.devicePixelRatioF()
        key = self._readout, self.size(), ratio, self.span_s, theme.look.dark, self._state.signals
        if key != self._legend[0]:
            picture = self._legend[1]
            if picture.size() != self.size() * ratio:
                picture = QPixmap(self.size() * ratio)
            picture.setDevicePixelRatio(ratio)
            picture.fill(theme.colour("card"))
            with Painter(picture) as own:
                self._write_legend(own, area, plot, spans)
            self._legend = key, picture
        painter.drawPixmap(0, 0, self._legend[1])

    def _write_legend(
        self, painter: Painter, area: QRectF, plot: QRectF, spans: np.ndarray
    ) -> None:
        signals = self._state.signals
        assert signals is not None
        rule, lane = theme.colour("line"), plot.height() / len(spans)
        for tick in range(_TIME_TICKS + 1):
            x = round(plot.left() + plot.width() * tick / _TIME_TICKS)
            ago_s = self.span_s * (1 - tick / _TIME_TICKS)
            painter.fillRect(QRectF(x, plot.top(), 1, plot.height()), rule)
            painter.caption(x, plot.bottom() + px(9), f"−{ago_s:g} s" if ago_s else "now")
        side = QRectF(plot.right(), 0, area.right() - plot.right(), plot.top())
        painter.caption(side.center().x(), px(7), "span", RIGHT)
        painter.caption(side.right(), px(7), "headroom", RIGHT)
        for index, name in enumerate(signals.all_channels):
            top, unit = plot.top() + index * lane, wording.unit_of(name, signals)
            painter.fillRect(QRectF(0, round(top), area.width(), 1), rule)
            self._write_level(painter, QRectF(0, top, plot.left(), lane), name, unit)
            side = QRectF(side.left(), top, side.width(), lane)
            span = wording.quantity(float(spans[index]), unit, 2)
            painter.caption(side.center().x(), side.center().y(), span, RIGHT)
            if (headroom := self._readout.headroom.get(name)) is not None:
                _headroom(painter, part(side, 0.6, 0, 1, 1), headroom)

    def _write_level(self, painter: Painter, box: QRectF, name: str, unit: str) -> None:
        role, middle = theme.channel_role(name), box.center().y()
        if box.height() < px(24):
            painter.text(box, name, 11, role, bold=True)
            return
        level = wording.quantity(self._readout.mean.get(name, math.nan), unit)
        painter.text(QRectF(0, middle - px(12), box.width(), px(13)), name, 11, role, bold=True)
        painter.text(QRectF(0, middle, box.width(), px(13)), level, 11, "muted", align=LEFT)


def _headroom(painter: Painter, box: QRectF, headroom: float) -> None:
    role = "red" if headroom == 0 else "orange" if headroom < _LOW_HEADROOM else "muted"
    words = QRectF(box.left(), box.center().y() - px(10), box.width(), px(13))
    text = f"{min(headroom, 0.99):.0%}" if headroom else "CLIPPED"
    painter.text(words, text, 11, role, bold=role != "muted", align=RIGHT)
    bar = QRectF(box.left(), round(words.bottom() + px(1)), box.width(), px(3))
    painter.fillRect(bar, theme.colour("raised"))
    painter.fillRect(part(bar, 0, 0, 1 - headroom, 1), theme.colour(role))
