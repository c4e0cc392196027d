"""A read-only table of plain text. Only the rows in sight cost anything."""

from collections.abc import Sequence
from typing import Any

from PyQt6.QtCore import QAbstractTableModel, QModelIndex, QRectF, QSize, Qt, pyqtSignal
from PyQt6.QtGui import QPaintEvent
from PyQt6.QtWidgets import QHeaderView, QTableView

from ...reports.plots.numbers import Numbers
from . import theme
from .canvas import Painter
from .parts import as_tooltip

Cell = str | tuple[str, str]
"""Text, or text and the role of its colour."""
_DATA = Qt.ItemDataRole


def _text_and_role(cell: Cell) -> tuple[str, str]:
    return cell if isinstance(cell, tuple) else (cell, "text")


class _Cells(QAbstractTableModel):
    def __init__(self, headings: Sequence[str]) -> None:
        super().__init__()
        self.headings = headings
        self.rows: Sequence[Sequence[Cell]] = ()

    def rowCount(self, parent: Any = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: Any = None) -> int:
        return len(self.headings)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        across = orientation == Qt.Orientation.Horizontal
        return self.headings[section] if across and role == _DATA.DisplayRole else None

    def data(self, index: QModelIndex, role: int = 0) -> Any:
        if role in (_DATA.DisplayRole, _DATA.ToolTipRole, _DATA.ForegroundRole):
            text, colour = _text_and_role(self.rows[index.row()][index.column()])
            if role == _DATA.ForegroundRole:
                return theme.colour(colour)
            return text if role == _DATA.DisplayRole else as_tooltip(text)
        return None


class TextTable(QTableView):
    """The column `stretch` takes the spare room, and wraps where that is too little."""

    selection_changed = pyqtSignal()

    def __init__(
        self, *headings: str, stretch: int = -1, selectable: bool = False, hint: str = ""
    ) -> None:
        super().__init__()
        self.hint, self._cells = hint, _Cells(headings)
        self.setModel(self._cells)
        self.setShowGrid(False)
        self.setFont(theme.font(12))
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        modes = self.SelectionMode
        self.setSelectionMode(modes.ExtendedSelection if selectable else modes.NoSelection)
        across, down = self.horizontalHeader(), self.verticalHeader()
        assert across is not None
        assert down is not None
        down.hide()
        down.setMinimumSectionSize(theme.px(24))
        down.setDefaultSectionSize(theme.px(24))
        across.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        across.setHighlightSections(False)
        across.setResizeContentsPrecision(0)
        across.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        across.setSectionResizeMode(stretch % len(headings), QHeaderView.ResizeMode.Stretch)
        across.sectionResized.connect(self._fit_rows)

    @property
    def rows(self) -> Sequence[Sequence[Cell]]:
        return self._cells.rows

    @property
    def selected(self) -> list[int]:
        return sorted({index.row() for index in self.selectedIndexes()})

    def show_rows(self, rows: Sequence[Sequence[Cell]]) -> None:
        """Nothing stays selected, unless the rows are the same as before."""
        if rows != self.rows:
            self._cells.beginResetModel()
            self._cells.rows = rows
            self._cells.endResetModel()
            self._fit_rows()

    def restyle(self) -> None:
        self._fit_rows()

    def numbers(self) -> Numbers:
        texts = [[_text_and_role(cell)[0] for cell in cells] for cells in self.rows]
        return iter([{"series": name, "value": "; ".join(rest)} for name, *rest in texts])

    def minimumSizeHint(self) -> QSize:
        return QSize(theme.px(120), theme.px(48))

    def selectionChanged(self, selected: Any, deselected: Any) -> None:
        super().selectionChanged(selected, deselected)
        self.selection_changed.emit()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        super().scrollContentsBy(dx, dy)
        self._fit_rows()

    def paintEvent(self, e: QPaintEvent | None) -> None:
        super().paintEvent(e)
        if not self.rows:
            with Painter(self.viewport()) as painter:
                painter.hint(QRectF(painter.window()), self.hint)

    def _fit_rows(self, *_: object) -> None:
        for index in range(max(0, self.rowAt(0)), len(self.rows)):
            if self.rowViewportPosition(index) > self.height():
                break
            self.resizeRowToContents(index)
