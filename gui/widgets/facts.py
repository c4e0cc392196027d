"""Named statements in plain text that wraps, scrolls and can be copied."""

from collections.abc import Iterable
from typing import NamedTuple

from PyQt6.QtGui import QTextBlockFormat, QTextCharFormat, QTextCursor
from PyQt6.QtWidgets import QTextEdit

from ...reports.plots.numbers import Numbers
from . import theme


class Fact(NamedTuple):
    name: str
    text: str
    role: str = "muted"
    """Of the name's colour."""


class Facts(QTextEdit):
    def __init__(self) -> None:
        super().__init__()
        self.setReadOnly(True)
        self.setFont(theme.font(12))
        self.setMinimumHeight(theme.px(40))
        self.facts: list[Fact] = []
        if document := self.document():
            document.setDocumentMargin(0)

    def show_facts(self, facts: Iterable[Fact]) -> None:
        self.facts = list(facts)
        self.restyle()

    def numbers(self) -> Numbers:
        return ({"series": fact.name, "value": fact.text} for fact in self.facts)

    def restyle(self) -> None:
        self.clear()
        cursor, spaced = QTextCursor(self.document()), QTextBlockFormat()
        spaced.setTopMargin(theme.px(6))
        for index, (name, text, role) in enumerate(self.facts):
            if index:
                cursor.insertBlock(spaced)
            cursor.insertText(f"{name}\u2028", _coloured(role, 11))
            cursor.insertText(text.replace("\n", "\u2028"), _coloured("text", 12))
        self.moveCursor(QTextCursor.MoveOperation.Start)


def _coloured(role: str, size: float) -> QTextCharFormat:
    style = QTextCharFormat()
    style.setFont(theme.font(size))
    style.setForeground(theme.colour(role))
    return style
