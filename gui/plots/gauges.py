"""The Align view's large displays: a mode ratio on a log scale, and the quadrant's spot."""

import math
from collections import deque

from PyQt6.QtCore import QPointF, QRectF, Qt
from PyQt6.QtGui import QFontMetrics, QPen, QPolygonF

from ...config.channels import FUNDAMENTAL
from ...reports.plots.numbers import Numbers
from ..model import wording
from ..widgets import theme
from ..widgets.canvas import CENTRE, LEFT, RIGHT, Canvas, Painter, part
from ..widgets.theme import px

_DECADES = 6
# A sample of each piece, its size and its lift. The exponent matters most from afar.
_FIGURE = ("8.88", 1.0, 0.0), (" ×10", 0.45, -0.19), ("−8", 0.7, 0.15)
_TRAIL = 30
_SPOT_RANGES = (0.01, 0.03, 0.1, 0.3, 1.0)


class RatioGauge(Canvas):
    def __init__(self, mode: str) -> None:
        super().__init__()
        self.mode = mode
        self.ratio: float | None = None
        self.best: float | None = None
        self.setMinimumSize(px(170), px(84))

    def show_ratio(self, ratio: float | None, best: float | None) -> None:
        if (ratio, best) != (self.ratio, self.best):
            self.ratio, self.best = ratio, best
            self.update()

    def numbers(self) -> Numbers:
        for series, value in (("now", self.ratio), ("best", self.best)):
            if value is not None:
                yield {"series": series, "y_label": f"{self.mode} / {FUNDAMENTAL}", "y": value}

    def paint(self, painter: Painter, area: QRectF) -> None:
        role = theme.channel_role(self.mode)
        figure = area.adjusted(0, 0, 0, -px(40))
        width = sum(share * _width_per_size(widest) for widest, share, _ in _FIGURE)
        size = min(0.95 * figure.height() / theme.look.scale, 0.97 * figure.width() / width)
        if self.ratio is None:
            painter.text(figure, "–", size, "faint", bold=True)
        else:
            mantissa, exponent = f"{self.ratio:.2e}".split("e")
            texts = mantissa, " ×10", wording.number(int(exponent), "d")
            for text, (_, share, lift) in zip(texts, _FIGURE, strict=True):
                painter.text(figure.translated(0, -px(lift * size)), text, share * size, role, True)
                figure.adjust(painter.fontMetrics().horizontalAdvance(text), 0, 0, 0)

        bar = QRectF(0, area.bottom() - px(30), area.width(), px(13))
        painter.pill(bar, theme.colour("raised"))
        if self.ratio is not None:
            painter.pill(part(bar, 0, 0, _share(self.ratio), 1), theme.colour(role))
        for decade in range(_DECADES + 1):
            x = bar.width() * decade / _DECADES
            if 0 < decade < _DECADES:
                painter.fillRect(round(x), round(bar.top()), px(1), px(13), theme.colour("card"))
            if decade % 2 == 0:
                align = {0: LEFT, _DECADES: RIGHT}.get(decade, CENTRE)
                painter.caption(x, bar.bottom() + px(9), wording.decade(decade - _DECADES), align)
        if self.best is not None:
            tip, arm = QPointF(bar.width() * _share(self.best), bar.top() + px(1)), px(5)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(theme.colour("text"))
            corners = [tip, tip + QPointF(-arm, -1.7 * arm), tip + QPointF(arm, -1.7 * arm)]
            painter.drawPolygon(QPolygonF(corners))


def _width_per_size(text: str) -> float:
    return QFontMetrics(theme.font(100, bold=True)).horizontalAdvance(text) / 100


def _share(ratio: float) -> float:
    return min(max(1 + math.log10(ratio) / _DECADES, 0.02), 1.0)


class QuadrantDisplay(Canvas):
    """Zooms in as the spot nears the middle."""

    def __init__(self) -> None:
        super().__init__()
        self._trail: deque[tuple[float, float]] = deque(maxlen=_TRAIL)
        self._hint = ""
        self.setMinimumSize(px(120), px(110))

    def show_spot(self, spot: tuple[float, float] | None, hint: str) -> None:
        if spot is None:
            self._trail.clear()
        else:
            self._trail.append(spot)
        self._hint = hint
        self.update()

    def numbers(self) -> Numbers:
        for x, y in self._trail:
            yield {"series": "spot", "x_label": "x / sum", "x": x, "y_label": "y / sum", "y": y}

    def paint(self, painter: Painter, area: QRectF) -> None:
        field = area.adjusted(0, 0, 0, -px(32))
        centre, radius = field.center(), min(field.width(), field.height()) / 2 - px(2)
        painter.setPen(QPen(theme.colour("line"), px(1)))
        painter.setBrush(theme.colour("field"))
        for share in (1.0, 0.5):
            painter.drawEllipse(centre, share * radius, share * radius)
        for arm in (QPointF(radius, 0), QPointF(0, radius)):
            painter.drawLine(centre - arm, centre + arm)
        words = QRectF(0, field.bottom() + px(2), area.width(), px(30))
        if not self._trail:
            painter.hint(words, self._hint, 11)
            return
        farthest = max(math.hypot(*spot) for spot in self._trail)
        reach = next((r for r in _SPOT_RANGES if farthest < 0.9 * r), max(farthest, 1.0))
        for count, (x, y) in enumerate(self._trail, 1):
            size, alpha = (5, 1.0) if count == len(self._trail) else (2, 0.4 * count / _TRAIL)
            at = centre + QPointF(x, -y) * (radius / reach)
            painter.dot(at, px(size), theme.colour("blue", alpha))
        x, y = (wording.number(value, "+.4f") for value in self._trail[-1])
        painter.text(part(words, 0, 0, 1, 0.5), f"x {x}   y {y}", 11, align=CENTRE)
        painter.caption(centre.x(), words.bottom() - px(7), f"of the sum; rim at {reach:.2g}")
