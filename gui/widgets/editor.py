"""A YAML editor with line numbers, colours, and marks on the lines that are wrong."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from PyQt6.QtCore import QRectF, Qt
from PyQt6.QtGui import QKeyEvent, QSyntaxHighlighter
from PyQt6.QtWidgets import QPlainTextEdit

from . import theme
from .canvas import RIGHT, Canvas, Painter
from .theme import px

_GUTTER = 38
_PATTERNS = {
    "orange": r"(?<![\w.])[-+]?\d[\d.]*(?:e[-+]?\d+)?(?: ?[a-zA-Zµ/]+\b)?",
    "blue": r"\b\w+(?=:(?: |$))",
    "muted": r"(?:^|\s)#.*",
}


class Highlighter(QSyntaxHighlighter):
    """Gives what each pattern matches the colour of its role. Later patterns win."""

    def __init__(self, text: QPlainTextEdit, patterns: Mapping[str, str]) -> None:
        super().__init__(text.document())
        self._patterns = patterns

    def restyle(self) -> None:
        self.rehighlight()

    def highlightBlock(self, text: str | None) -> None:
        for role, pattern in self._patterns.items():
            for match in re.finditer(pattern, text or ""):
                self.setFormat(match.start(), len(match[0]), theme.colour(role))


class Editor(QPlainTextEdit):
    def __init__(self) -> None:
        super().__init__()
        self.setFont(theme.font(12, mono=True))
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.wrong_lines: Collection[int] = ()
        self._colours = Highlighter(self, _PATTERNS)
        self._gutter = _Gutter(self)
        self.setViewportMargins(px(_GUTTER), 0, 0, 0)
        self.updateRequest.connect(lambda *_: self._gutter.update())

    def mark_wrong(self, lines: Collection[int]) -> None:
        self.wrong_lines = lines
        self._gutter.update()

    def resizeEvent(self, e: Any) -> None:
        super().resizeEvent(e)
        self._gutter.setGeometry(0, 0, px(_GUTTER), self.height())

    def keyPressEvent(self, e: QKeyEvent | None) -> None:
        """YAML allows no tabs, and a new line mostly keeps the indent of the last."""
        line = self.textCursor().block().text()[: self.textCursor().positionInBlock()]
        if e is not None and e.key() == Qt.Key.Key_Tab:
            self.insertPlainText("  ")
        elif e is not None and e.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.insertPlainText("\n" + " " * (len(line) - len(line.lstrip(" -"))))
            self.ensureCursorVisible()
        else:
            super().keyPressEvent(e)


class _Gutter(Canvas):
    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self.setParent(editor)
        self._editor = editor

    def paint(self, painter: Painter, area: QRectF) -> None:
        editor, block = self._editor, self._editor.firstVisibleBlock()
        while block.isValid():
            line = editor.blockBoundingGeometry(block).translated(editor.contentOffset())
            if line.top() > area.bottom():
                break
            box = QRectF(0, line.top(), area.width() - px(6), editor.fontMetrics().height())
            wrong = block.blockNumber() + 1 in editor.wrong_lines
            if wrong:
                painter.pill(box, theme.colour("red"))
            role, number = "on_colour" if wrong else "faint", str(block.blockNumber() + 1)
            painter.text(box.adjusted(0, 0, -px(4), 0), number, 11, role, wrong, RIGHT)
            block = block.next()
