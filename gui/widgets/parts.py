"""Labels, buttons, cards and layouts in the dashboard's style."""

import html
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

from PyQt6.QtCore import QPointF, QSignalBlocker, QSize, Qt, pyqtSignal
from PyQt6.QtGui import QPainter, QPaintEvent, QPen
from PyQt6.QtWidgets import (
    QBoxLayout,
    QButtonGroup,
    QCheckBox,
    QComboBox,
    QFileDialog,
    QFrame,
    QLabel,
    QLayout,
    QLineEdit,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QSlider,
    QWidget,
)

from . import theme
from .canvas import Canvas
from .theme import px

Item = QWidget | QLayout | tuple[QWidget | QLayout, int] | None
"""Something to lay out, with its share of spare room if it is a pair; None is a spring."""
Margin = int | tuple[int, int, int, int]
"""All round, or left, top, right and bottom."""


def row(*items: Item, gap: int = 6, margin: Margin = 0) -> QBoxLayout:
    return _box(QBoxLayout.Direction.LeftToRight, items, gap, margin)


def column(*items: Item, gap: int = 8, margin: Margin = 0) -> QBoxLayout:
    return _box(QBoxLayout.Direction.TopToBottom, items, gap, margin)


def _box(way: QBoxLayout.Direction, items: Sequence[Item], gap: int, margin: Margin) -> QBoxLayout:
    box = QBoxLayout(way)
    box.setSpacing(px(gap))
    box.setContentsMargins(*map(px, [margin] * 4 if isinstance(margin, int) else margin))
    for item in items:
        item, share = item if isinstance(item, tuple) else (item, 0)
        if item is None:
            box.addStretch(1)
        elif isinstance(item, QLayout):
            box.addLayout(item, share)
        else:
            box.addWidget(item, share)
    return box


def boxed(layout: QLayout, name: str = "plain") -> QFrame:
    frame = QFrame()
    frame.setObjectName(name)
    frame.setLayout(layout)
    return frame


def scrolling(layout: QLayout) -> QScrollArea:
    layout.setContentsMargins(0, 0, px(2), 0)
    area = QScrollArea()
    area.setWidgetResizable(True)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(boxed(layout))
    return area


def set_tone(widget: QWidget, tone: str) -> None:
    if widget.property("tone") != tone:
        widget.setProperty("tone", tone)
        if style := widget.style():
            style.unpolish(widget)
            style.polish(widget)


def as_tooltip(text: str) -> str:
    """Qt guesses whether a tooltip is markup, so make it markup that shows the text as it is."""
    return text and f"<p>{html.escape(text)}</p>".replace("\n", "<br>")


class Label(QLabel):
    """Always plain text, whatever a user or a device has put in it."""

    def __init__(
        self, text: str = "", tone: str = "", size: float = 13, bold: bool = False
    ) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setFont(theme.font(size, bold))
        self.say(text, tone)

    def say(self, text: str, tone: str | None = None) -> None:
        self.setText(text)
        if tone is not None:
            set_tone(self, tone)


class Paragraph(Label):
    """Wraps, and can be copied."""

    def __init__(self, text: str = "", tone: str = "", size: float = 12) -> None:
        super().__init__(text, tone, size)
        self.setWordWrap(True)
        self.setMinimumWidth(px(60))
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)


class ElidedLabel(Label):
    """One line that is cut short, down to `least_width`, rather than push its neighbours aside."""

    least_width = 0

    def say(self, text: str, tone: str | None = None) -> None:
        if text != self.text():
            self.setToolTip(as_tooltip(text))
        super().say(text, tone)

    def minimumSizeHint(self) -> QSize:
        whole = super().minimumSizeHint()
        return QSize(min(whole.width(), self.least_width), whole.height())

    def paintEvent(self, a0: QPaintEvent | None) -> None:
        shown = self.fontMetrics().elidedText(
            self.text(), Qt.TextElideMode.ElideRight, self.width()
        )
        QPainter(self).drawText(self.rect(), self.alignment(), shown)


def badge(text: str, tone: str) -> Label:
    label = Label(text, tone, 11, bold=True)
    label.setObjectName("badge")
    label.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
    return label


def button(text: str, action: Callable[[], object], tip: str = "", kind: str = "") -> QPushButton:
    made = QPushButton(text)
    made.setObjectName(kind)
    made.setToolTip(as_tooltip(tip))
    # A click leaves no focus behind, so that a stray space bar cannot repeat a move.
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.clicked.connect(lambda: action())
    return made


def enable(enabled: object, *controls: QWidget) -> None:
    for control in controls:
        control.setEnabled(bool(enabled))


def show_quietly(slider: QSlider, value: int) -> None:
    """Moves the handle without its being taken for the operator's doing."""
    with QSignalBlocker(slider):
        slider.setValue(value)


def text_field(hint: str, on_enter: Callable[[], object]) -> QLineEdit:
    made = QLineEdit()
    made.setPlaceholderText(hint)
    made.returnPressed.connect(on_enter)
    return made


class Switch(QFrame):
    """A row of choices, of which at most one is lit. `chosen` is emitted only by the user."""

    chosen = pyqtSignal(object)

    def __init__(self, choices: Mapping[Any, str], tip: str = "") -> None:
        super().__init__()
        self.setObjectName("segments")
        self.setToolTip(as_tooltip(tip))
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
        self.buttons = {
            value: button(text, lambda value=value: self.chosen.emit(value))
            for value, text in choices.items()
        }
        self._group = QButtonGroup(self)
        for each in self.buttons.values():
            each.setCheckable(True)
            self._group.addButton(each)
        self.setLayout(row(*self.buttons.values(), gap=1, margin=2))
        self.show_value(next(iter(choices)))

    @property
    def value(self) -> Any:
        return next((value for value, each in self.buttons.items() if each.isChecked()), None)

    def fill_width(self) -> None:
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)

    def show_value(self, shown: Hashable) -> None:
        if shown != self.value:
            self._group.setExclusive(False)
            for value, each in self.buttons.items():
                each.setChecked(value == shown)
            self._group.setExclusive(True)


class Dropdown(QComboBox):
    def __init__(self, choices: Mapping[Any, str] | None = None) -> None:
        super().__init__()
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.setMaxVisibleItems(16)
        self.offer(choices or {})

    def offer(self, choices: Mapping[Any, str]) -> None:
        """Keeps the current choice, if it is still on offer."""
        current = self.currentData()
        self.clear()
        for value, text in choices.items():
            self.addItem(text, value)
        self.show_value(current)

    def show_value(self, value: object) -> None:
        self.setCurrentIndex(max(0, self.findData(value)))

    def wheelEvent(self, e: Any) -> None:
        e.ignore()  # scrolling a form must not change it

    def paintEvent(self, e: QPaintEvent | None) -> None:
        super().paintEvent(e)
        arm = px(3.5)
        tip = QPointF(self.width() - px(12), (self.height() + arm) / 2)
        _stroke(self, "muted", [tip + QPointF(-arm, -arm), tip, tip + QPointF(arm, -arm)])


class CheckBox(QCheckBox):
    """A style sheet can colour the box, but not draw the tick in it."""

    def paintEvent(self, a0: QPaintEvent | None) -> None:
        super().paintEvent(a0)
        if self.isChecked():
            corners = (4.5, 0), (7, 2.5), (11.5, -3)
            _stroke(
                self, "on_colour", [QPointF(px(x), self.height() / 2 + px(y)) for x, y in corners]
            )


def _stroke(widget: QWidget, role: str, points: Sequence[QPointF]) -> None:
    with QPainter(widget) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(theme.colour(role), 1.6 * theme.look.scale))
        painter.drawPolyline(*points)


class Card(QFrame):
    """A titled panel. `beside` goes at the right end of the title's line."""

    def __init__(
        self, title: str, *content: Item, beside: Sequence[Item] = (), gap: int = 6
    ) -> None:
        super().__init__()
        self.setObjectName("card")
        self.title = ElidedLabel(title, bold=True)
        self.title.least_width = px(220)
        self.title.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        spring = [] if beside and isinstance(beside[0], Canvas) else [None]  # a legend is its own
        heading = row(self.title, *spring, *beside)
        self.setLayout(column(heading, *content, gap=gap, margin=(12, 8, 12, 10)))


def choose_path(
    parent: QWidget,
    caption: str,
    filters: str,
    start: Path,
    then: Callable[[Path], object],
    save: bool = False,
) -> QFileDialog:
    """A file, or a folder if there are no filters. Never modal: the stop button must stay live."""
    dialog = QFileDialog(parent.window(), caption, str(start.resolve()), filters)
    dialog.setOption(QFileDialog.Option.DontUseNativeDialog)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    if save:
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)

        def follow(chosen: str) -> None:
            dialog.setDefaultSuffix(chosen.partition("*.")[2].split()[0].rstrip(")"))

        dialog.filterSelected.connect(follow)
        follow(filters)
    else:
        modes = QFileDialog.FileMode
        dialog.setFileMode(modes.ExistingFile if filters else modes.Directory)
    dialog.fileSelected.connect(lambda name: then(Path(name)))
    dialog.show()
    return dialog
