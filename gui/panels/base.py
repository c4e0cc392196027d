"""What every panel and view has in common."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QFrame, QGridLayout, QSplitter, QWidget

from ..model.app import App
from ..plots.chart import Chart
from ..widgets.editor import Highlighter
from ..widgets.facts import Facts
from ..widgets.parts import Switch, boxed, choose_path
from ..widgets.table import TextTable
from ..widgets.theme import px

T = TypeVar("T")

WIDE = 2000  # more than any screen leaves for a pane
LIGHTS = {(): "None", (1,): "Source 1", (2,): "Source 2", (1, 2): "Both"}


class Panel(QFrame):
    """`refresh` is called every frame while it shows, and touches only what has changed."""

    def __init__(self, app: App, style: str = "plain") -> None:
        super().__init__()
        self.setObjectName(style)
        self.app = app
        self._drawn: dict[str, tuple[object, ...]] = {}
        self._due_s: dict[str, float] = {}

    def refresh(self) -> None:
        raise NotImplementedError

    def changed(self, part: str, *inputs: object, every_s: float = 0.0) -> bool:
        """Whether a part's inputs differ from those it was last drawn with, and it is due.

        It is not due while background work with its name as the key is unfinished.
        """
        now_s, working = time.monotonic(), self.app.background.is_working_on(part)
        if working or now_s < self._due_s.get(part, 0.0) or self._drawn.get(part) == inputs:
            return False
        self._drawn[part], self._due_s[part] = inputs, now_s + every_s
        return True

    def with_file(
        self,
        dialog: tuple[str, str, Path],
        work: Callable[[Path], T],
        then: Callable[[T], object],
        save: bool = False,
    ) -> None:
        """`dialog` is a caption, filters and where to start. `work` is done off this thread."""
        background = self.app.background
        choose_path(self, *dialog, lambda path: background.run(lambda: work(path), then), save)

    def restyle(self) -> None:
        for child in self.findChildren((Chart, TextTable, Highlighter, Facts)):
            child.restyle()


def side_by_side(name: str, widths: Sequence[int], *widgets: QWidget) -> QSplitter:
    """A divider that the window remembers by its name. `WIDE` panes share the spare room."""
    splitter = QSplitter(Qt.Orientation.Horizontal)
    splitter.setObjectName(name)
    splitter.setHandleWidth(px(8))
    splitter.setChildrenCollapsible(False)
    for index, (widget, width) in enumerate(zip(widgets, widths, strict=True)):
        splitter.addWidget(widget)
        splitter.setStretchFactor(index, int(width >= WIDE))
    splitter.setSizes([px(width) for width in widths])
    return splitter


def grid(cards: Sequence[QWidget]) -> QWidget:
    """Four cards of one size, in two rows."""
    layout = QGridLayout()
    layout.setSpacing(px(8))
    layout.setContentsMargins(0, 0, 0, 0)
    for index, card in enumerate(cards):
        layout.addWidget(card, *divmod(index, 2))
        layout.setRowStretch(index // 2, 1)
        layout.setColumnStretch(index % 2, 1)
    return boxed(layout)


def light_switch(with_none: bool = True) -> Switch:
    choices = {lit: text for lit, text in LIGHTS.items() if lit or with_none}
    return Switch(choices, "Which shutters are open")
