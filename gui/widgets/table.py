"""A read-only table of plain text."""

from collections.abc import Sequence

from PyQt6.QtCore import QRectF, QSize
from PyQt6.QtGui import QPaintEvent
from PyQt6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from ...reports.plots.series import Numbers
from . import theme
from .canvas import Painter
from .parts import as_tooltip

Cell = str | tuple[str, str]
"""Text, or text and the role of its colour."""


class TextTable(QTreeWidget):
    def __init__(
        self, *headings: str, stretch: int = -1, selectable: bool = False, hint: str = ""
    ) -> None:
        super().__init__()
        self._hint = hint
        self.setHeaderLabels(headings)
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setFont(theme.font(12))
        if not selectable:
            self.setSelectionMode(QTreeWidget.SelectionMode.NoSelection)
        header = self.header()
        assert header is not None
        header.setStretchLastSection(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(stretch % len(headings), QHeaderView.ResizeMode.Stretch)
        self.rows: Sequence[Sequence[Cell]] = ()

    def minimumSizeHint(self) -> QSize:
        return QSize(theme.px(120), theme.px(48))

    @property
    def selected(self) -> int | None:
        chosen = self.selectedItems()
        return self.indexOfTopLevelItem(chosen[0]) if chosen else None

    def select(self, index: int) -> None:
        self.setCurrentItem(self.topLevelItem(index))

    def numbers(self) -> Numbers:
        for cells in self.rows:
            name, *rest = ((cell if isinstance(cell, str) else cell[0]).strip() for cell in cells)
            yield {"series": name, "value": "; ".join(rest)}

    def paintEvent(self, e: QPaintEvent | None) -> None:
        super().paintEvent(e)
        if not self.rows:
            with Painter(self.viewport()) as painter:
                painter.hint(QRectF(painter.window()), self._hint)

    def restyle(self) -> None:
        self.show_rows(self.rows)

    def show_rows(self, rows: Sequence[Sequence[Cell]]) -> None:
        self.rows = rows
        while self.topLevelItemCount() > len(rows):
            self.takeTopLevelItem(len(rows))
        for index, cells in enumerate(rows):
            item = self.topLevelItem(index) or QTreeWidgetItem(self)
            for place, cell in enumerate(cells):
                text, role = cell if isinstance(cell, tuple) else (cell, "text")
                item.setText(place, text)
                item.setToolTip(place, as_tooltip(text))
                item.setForeground(place, theme.colour(role))
