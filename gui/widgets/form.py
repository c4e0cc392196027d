"""A form made from a settings model: its keys, units, help and checks are the config file's."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Generic, Literal, TypeVar, get_args, get_origin

from pydantic.fields import FieldInfo
from PyQt6.QtCore import pyqtSignal
from PyQt6.QtWidgets import QCheckBox, QGridLayout, QLineEdit, QWidget

from ...config.base import Settings, yaml_key
from ...config.document import Document
from ...config.errors import InputError
from ...config.problems import ConfigError, validate
from .parts import CheckBox, Dropdown, Label, Paragraph, as_tooltip, column, set_tone
from .theme import px

S = TypeVar("S", bound=Settings)
Place = tuple[str, ...]

# A comma between two digits is a decimal one.
_BETWEEN_ITEMS = re.compile(r";|(?<!\d),|,(?!\d)")
_WHEN_UNSET = re.compile(r"(?:Unset:|by default) (?:the )?([^,.]+)|; ([^;]+) if left out")


class Form(QWidget, Generic[S]):
    """`only` names the keys to show, as in 'prior.q0'. The others keep the values last shown."""

    edited = pyqtSignal()

    def __init__(self, model: type[S], shown: S | None = None, only: Sequence[str] = ()) -> None:
        super().__init__()
        self._model = model
        self._fields = dict(_leaves(model))
        self._typed: dict[str, Any] = {}
        self.editors: dict[str, Any] = {}
        self.problem = Paragraph(tone="red")
        self.problem.hide()
        grid = QGridLayout()
        grid.setHorizontalSpacing(px(8))
        grid.setVerticalSpacing(px(4))
        grid.setColumnStretch(1, 1)
        keys = [tuple(key.split(".")) for key in only] or [
            k for k in self._fields if k != ("step",)
        ]
        keys.sort(key=lambda key: not (only or self._fields[key].is_required()))
        for line, key in enumerate(keys):
            name = Label(" ".join(key).replace("_", " "), "muted", 12)
            editor = self.editors[".".join(key)] = self._editor(self._fields[key])
            editor.setAccessibleName(name.text())
            for place, widget in enumerate((name, editor)):
                widget.setToolTip(as_tooltip(self._fields[key].description or ""))
                grid.addWidget(widget, line, place)
        self.setLayout(column(grid, self.problem, gap=4))
        self.suggest(_defaults(model))
        self.show_typed(shown.as_typed() if shown else _defaults(model))

    def show_typed(self, typed: dict[str, Any]) -> None:
        self._typed = typed
        for key, editor in self.editors.items():
            value = _at(typed, key)
            if isinstance(editor, QCheckBox):
                editor.setChecked(bool(value))
            elif isinstance(editor, Dropdown):
                editor.show_value(value)
            else:
                editor.setText(_as_text(value))
                editor.setCursorPosition(0)
        self.complain("")

    def suggest(self, typed: dict[str, Any]) -> None:
        """Shows, in each field that is empty, the value that applies."""
        for key, editor in self.editors.items():
            if isinstance(editor, QLineEdit) and (text := _as_text(_at(typed, key))):
                editor.setPlaceholderText(text)

    def value(self) -> S | None:
        """None if something is wrong, which is then shown at its field."""
        typed = self._typed
        try:
            for key, editor in self.editors.items():
                path = tuple(key.split("."))
                typed = _with(typed, path, _read(editor, self._fields[path]))
            settings = validate(self._model, typed)
        except InputError as error:
            problems = error.problems if isinstance(error, ConfigError) else ()
            places = [".".join(p for p in each.place if isinstance(p, str)) for each in problems]
            self.complain(str(error), places)
            return None
        self.complain("")
        return settings

    def complain(self, text: str, keys: Sequence[str] = ()) -> None:
        self.problem.say(text)
        self.problem.setVisible(bool(text))
        for key, editor in self.editors.items():
            set_tone(editor, "red" if key in keys else "")

    def _editor(self, field: FieldInfo) -> QWidget:
        if field.annotation is bool:
            box = CheckBox()
            box.setMinimumHeight(px(22))
            box.clicked.connect(self.edited)
            return box
        if get_origin(field.annotation) is Literal:
            values = get_args(field.annotation)
            choice = Dropdown({value: str(value).replace("_", " ") for value in values})
            choice.setMinimumWidth(px(60))
            choice.activated.connect(self.edited)
            return choice
        line = QLineEdit()
        line.setPlaceholderText("required" if field.is_required() else _when_unset(field))
        line.editingFinished.connect(self.edited)
        return line


def _leaves(model: type[Settings], above: Place = ()) -> Iterator[tuple[Place, FieldInfo]]:
    model.model_rebuild()
    for name, field in model.model_fields.items():
        key, kind = (*above, yaml_key(name)), field.annotation
        if isinstance(kind, type) and issubclass(kind, Settings):
            yield from _leaves(kind, key)
        else:
            yield key, field


def _defaults(model: type[Settings]) -> dict[str, Any]:
    return model.model_construct().model_dump(mode="json", by_alias=True, warnings=False)


def _at(typed: Any, key: str) -> Any:
    for name in key.split("."):
        typed = (typed or {}).get(name)
    return typed


def _as_text(value: Any) -> str:
    items = value if isinstance(value, list) else [] if value is None else [value]
    return re.sub(r"(?<=\d) um\b", " µm", ", ".join(map(str, items)))


def _when_unset(field: FieldInfo) -> str:
    """What the field's help says of that."""
    said = _WHEN_UNSET.search(field.description or "")
    return _as_text(said[1] or said[2]) if said else "optional" if field.default is None else "none"


def _holds_a_list(annotation: Any) -> bool:
    return get_origin(annotation) is tuple or any(map(_holds_a_list, get_args(annotation)))


def _read(editor: Any, field: FieldInfo) -> Any:
    """As it would stand in a file. None leaves the key out."""
    if isinstance(editor, QCheckBox):
        return editor.isChecked()
    if isinstance(editor, Dropdown):
        return editor.currentData()
    text = editor.text().strip()
    if text.startswith("{") and _holds_a_list(field.annotation):  # a range
        return Document(text, editor.accessibleName()).values
    if text and _holds_a_list(field.annotation):
        return [item.strip() for item in _BETWEEN_ITEMS.split(text) if item.strip()]
    return text or None


def _with(typed: dict[str, Any], key: Place, value: Any) -> dict[str, Any]:
    inner = _with(typed.get(key[0], {}), key[1:], value) if key[1:] else value
    return {name: each for name, each in (typed | {key[0]: inner}).items() if each is not None}
