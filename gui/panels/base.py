"""What every page of the window has in common."""

import time
from collections.abc import Sequence

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QGridLayout, QSplitter, QWidget

from ..model.app import App
from ..plots.chart import Chart
from ..widgets.editor import Editor
from ..widgets.facts import Facts
from ..widgets.parts import Switch, panel
from ..widgets.table import TextTable
from ..widgets.theme import px

LIGHTS = {(): "None", (1,): "Source 1", (2,): "Source 2", (1, 2): "Both"}


class View(QWidget):
    """`refresh` is called every frame while the view shows, and touches only what has changed."""

    def __init__(self, app: App) -> None:
        super().__init__()
        self.app = app
        self._drawn: dict[str, tuple[object, ...]] = {}
        self._due_s: dict[str, float] = {}

    def refresh(self) -> None:
        raise NotImplementedError

    def changed(self, part: str, *inputs: object, every_s: float = 0.0) -> bool:
        """Whether a part's inputs differ from those it was last drawn with, and it is due."""
        now_s = time.monotonic()
        if self._drawn.get(part) == inputs or now_s < self._due_s.get(part, 0.0):
            return False
        self._drawn[part], self._due_s[part] = inputs, now_s + every_s
        return True

    def restyle(self) -> None:
        for kind in (Chart, TextTable, Editor, Facts):
            for widget in self.findChildren(kind):
                widget.restyle()


def side_by_side(name: str, widths: Sequence[int], *widgets: QWidget) -> QSplitter:
    """A divider that the window remembers by its name. A width of 0 takes the spare room."""
    splitter = QSplitter(Qt.Orientation.Horizontal)
    splitter.setObjectName(name)
    splitter.setHandleWidth(px(8))
    splitter.setChildrenCollapsible(False)
    for index, (widget, width) in enumerate(zip(widgets, widths, strict=True)):
        splitter.addWidget(widget)
        splitter.setStretchFactor(index, int(not width))
    splitter.setSizes([px(width or 2000) for width in widths])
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
    return panel(layout)


def light_switch(with_none: bool = True) -> Switch:
    choices = {lit: text for lit, text in LIGHTS.items() if lit or with_none}
    return Switch(choices, "Which shutters are open")
