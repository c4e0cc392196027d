"""A view as a picture, with the numbers behind it."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from PyQt6.QtCore import QBuffer, QPoint, QRect, QRectF, QSize
from PyQt6.QtGui import QImage, QPaintDevice
from PyQt6.QtSvg import QSvgGenerator
from PyQt6.QtWidgets import QWidget

from ..config.errors import InputError
from ..config.files import write_files
from ..reports.plots.numbers import to_csv
from .plots.chart import Chart
from .plots.traces import Traces
from .widgets import theme
from .widgets.canvas import RIGHT, Canvas, Painter
from .widgets.facts import Facts
from .widgets.parts import Card
from .widgets.table import TextTable

PICTURE_FILES = "PNG picture (*.png);;SVG drawing (*.svg)"
_PNG_SCALE = 2
_CAPTION_HEIGHT = 26


def capture(view: QWidget, path: Path, caption: str, simulated: bool) -> Callable[[], list[Path]]:
    """Takes the view as it is now. What it returns writes the files, on any thread."""
    size = view.size() + QSize(0, theme.px(_CAPTION_HEIGHT))
    buffer, image = QBuffer(), None
    if path.suffix.lower() == ".svg":
        drawing = QSvgGenerator()
        drawing.setOutputDevice(buffer)
        drawing.setSize(size)
        drawing.setViewBox(QRect(QPoint(), size))
        drawing.setResolution(view.logicalDpiX())
        _paint(view, drawing, size, caption, simulated)
    elif path.suffix.lower() == ".png":
        image = QImage(size * _PNG_SCALE, QImage.Format.Format_RGB32)
        image.setDevicePixelRatio(_PNG_SCALE)
        _paint(view, image, size, caption, simulated)
    else:
        raise InputError(f"{path}: a view is exported as .png or .svg")
    numbers = list(_numbers(view))

    def write() -> list[Path]:
        rows = [
            {"panel": card, **row, "simulated": simulated} for card, each in numbers for row in each
        ]
        if image is not None:
            image.save(buffer, "PNG")
        files = {path.name: bytes(buffer.data().data()), f"{path.stem}.csv": to_csv(rows)}
        return write_files(path.parent, files)

    return write


def _paint(view: QWidget, device: QPaintDevice, size: QSize, caption: str, simulated: bool) -> None:
    with Painter(device) as painter:
        painter.fillRect(QRect(QPoint(), size), theme.colour("page"))
        line = QRectF(theme.px(12), theme.px(6), size.width() - theme.px(24), theme.px(20))
        painter.text(line, caption, 12, "muted")
        painter.text(line, "SIMULATED DATA" * simulated, 12, "purple", True, RIGHT)
        offset = QPoint(0, theme.px(_CAPTION_HEIGHT))
        view.render(painter, offset, flags=QWidget.RenderFlag.DrawChildren)


def _numbers(view: QWidget) -> Iterator[tuple[str, Iterable[dict[str, Any]]]]:
    """By card. Those of charts and traces are many, but from a copy, so they can be read later."""
    for widget in view.findChildren((Canvas, Chart, TextTable, Facts)):
        card = widget.parent()
        if widget.isVisibleTo(view):
            numbers = widget.numbers()
            title = card.title.text() if isinstance(card, Card) else ""
            yield title, numbers if isinstance(widget, Chart | Traces) else list(numbers)
