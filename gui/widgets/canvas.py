"""The base of the widgets that paint themselves, which is far cheaper than laying out labels."""

from typing import Self

from PyQt6.QtCore import QPointF, QRectF, Qt
from PyQt6.QtGui import QColor, QPainter, QPaintEvent
from PyQt6.QtWidgets import QSizePolicy, QWidget

from ...reports.plots.numbers import Numbers
from . import theme

_ALIGN = Qt.AlignmentFlag
LEFT = int(_ALIGN.AlignLeft | _ALIGN.AlignVCenter)
RIGHT = int(_ALIGN.AlignRight | _ALIGN.AlignVCenter)
CENTRE = int(_ALIGN.AlignCenter)
WRAPPED = int(_ALIGN.AlignLeft | _ALIGN.AlignTop) | int(Qt.TextFlag.TextWordWrap)
UNCLIPPED = int(Qt.TextFlag.TextDontClip)
_SMALLEST_TEXT = 10


class Painter(QPainter):
    def __enter__(self) -> Self:
        return self

    def text(
        self,
        box: QRectF,
        text: str,
        size: float = 12,
        role: str = "text",
        bold: bool = False,
        align: int = LEFT,
    ) -> None:
        self.setFont(theme.font(size, bold))
        self.setPen(theme.colour(role))
        self.drawText(box, align | UNCLIPPED, text)

    def hint(self, box: QRectF, text: str, size: float = 12) -> None:
        """What stands in for data that there is none of."""
        self.text(box, text, size, "muted", align=CENTRE | int(Qt.TextFlag.TextWordWrap))

    def caption(self, x: float, y: float, text: str, align: int = CENTRE) -> None:
        """A tick's label or a column's heading, anchored at a point."""
        self.text(QRectF(x, y, 0, 0), text, 11, "muted", align=align)

    def dot(self, centre: QPointF, radius: float, colour: QColor) -> None:
        self.setPen(Qt.PenStyle.NoPen)
        self.setBrush(colour)
        self.drawEllipse(centre, radius, radius)

    def fitted(
        self, box: QRectF, text: str, size: float, role: str, bold: bool = False, align: int = LEFT
    ) -> None:
        """Text that shrinks to fit its box, and never leaves it."""
        self.setPen(theme.colour(role))
        while True:
            self.setFont(theme.font(size, bold))
            needed = self.boundingRect(box, align, text).size()
            fits = needed.width() <= box.width() and needed.height() <= box.height()
            if fits or size <= _SMALLEST_TEXT:
                break
            size = int(size * 0.92)
        self.drawText(box, align, text)

    def pill(self, box: QRectF, colour: QColor, radius: float = 3) -> None:
        self.setPen(Qt.PenStyle.NoPen)
        self.setBrush(colour)
        self.drawRoundedRect(box, theme.px(radius), theme.px(radius))


class Canvas(QWidget):
    """Subclasses draw in `paint`, on a card's colour."""

    def __init__(self) -> None:
        super().__init__()
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def paint(self, painter: Painter, area: QRectF) -> None:
        raise NotImplementedError

    def numbers(self) -> Numbers:
        """What is drawn, as rows for an export."""
        return iter(())

    def paintEvent(self, a0: QPaintEvent | None) -> None:
        with Painter(self) as painter:
            painter.fillRect(self.rect(), theme.colour("card"))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self.paint(painter, QRectF(self.rect()))


def part(area: QRectF, left: float, top: float, right: float, bottom: float) -> QRectF:
    """A piece of an area, between shares of its width and height."""
    width, height = area.width(), area.height()
    return area.adjusted(left * width, top * height, (right - 1) * width, (bottom - 1) * height)
