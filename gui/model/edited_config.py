"""The config in the editor: its text, its file, and what it last checked out as."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from PyQt6.QtCore import QIODevice, QSaveFile
from ruamel.yaml import YAML

from ...acquisition.rig.assembly import Rig
from ...acquisition.sequencer.preflight import CheckedPlan, examine
from ...config.document import MAX_BYTES, Document
from ...config.errors import InputError
from ...config.loading import bundled_configs, config_to_yaml, load_config, parse_config
from ...config.run import RunConfig


@dataclass(eq=False)
class EditedConfig:
    text: str
    path: Path | None
    config: RunConfig | None = None
    """The latest valid one."""
    saved_text: str = ""

    @classmethod
    def read(cls, path: Path) -> Self:
        """Unchecked, so that a config with mistakes can be opened and put right."""
        try:
            if path.stat().st_size > MAX_BYTES:
                raise InputError(f"{path}: a config may have at most {MAX_BYTES // 1000} kB")
            content = path.read_bytes()
            text = content.decode(json.detect_encoding(content)).replace("\r\n", "\n")
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {error.strerror}") from None
        except UnicodeError:
            raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
        return cls(text, path, saved_text=text)

    @classmethod
    def of(cls, config: RunConfig, path: Path | None = None) -> Self:
        """The file's own text, comments and all, if it says exactly this config."""
        if path is not None and load_config(path) == config:
            edited = cls.read(path)
            edited.config = config
            return edited
        text = config_to_yaml(config)
        return cls(text, None, config, text)

    @property
    def name(self) -> str:
        return self.path.name if self.path else "unsaved config"

    @property
    def modified(self) -> bool:
        return self.text != self.saved_text

    @property
    def own_path(self) -> Path | None:
        """Where it may be saved without asking. A bundled config is never overwritten."""
        bundled = [path.resolve() for path in bundled_configs().values()]
        return None if self.path is None or self.path.resolve() in bundled else self.path

    def with_source_value(self, source: int, key: str, value: object) -> Self:
        """One key of `rig.source_N` is set in the text, and all else stays as it was typed."""
        before = parse_config(Document(self.text, self.name), Path()).as_typed()
        place, text = ("rig", f"source_{source}"), _without_source_alias(self.text)
        node = _value_at(_rig_node(text), place[1])
        if old := _value_at(node, key):
            text = f"{text[: old.start_mark.index]}{value}{text[old.end_mark.index :]}"
        else:
            first = node.value[0][0].start_mark
            gap = ", " if node.flow_style else "\n" + " " * first.column
            text = f"{text[: first.index]}{key}: {value}{gap}{text[first.index :]}"
        after = parse_config(Document(text, self.name), Path()).as_typed()
        before["rig"][place[1]][key] = after["rig"][place[1]][key]
        if after != before:
            raise InputError(f"{self.name}: {'.'.join(place)} shares a value; edit it by hand")
        return replace(self, text=text)

    def checker(self) -> Callable[[], tuple[RunConfig, CheckedPlan]]:
        """Checks the text as it is now, on whichever thread calls it.

        A plan may count on a calibration made in the window; its run is refused if there is none.
        """
        text, name, folder = self.text, self.name, self.path.parent if self.path else Path()

        def check() -> tuple[RunConfig, CheckedPlan]:
            document = Document(text, name)
            config = parse_config(document, folder)
            with document.locating():
                return config, examine(config, Rig(config.rig), calibrated=True)

        return check


def _without_source_alias(text: str) -> str:
    """`source_2: *arm` is written out, so that one source can change alone."""
    sources = [
        pair for pair in _rig_node(text).value if pair[0].value.casefold().startswith("source_")
    ]
    (_, first), (name, second) = sources
    if first is not second:
        return text
    lines = text[first.value[0][0].start_mark.index : first.end_mark.index]
    if first.flow_style:
        copy = f" {{{lines}"
    else:
        copy = "\n" + " " * first.value[0][0].start_mark.column + lines.rstrip()
    head, tail = text[: name.end_mark.index], text[name.end_mark.index :]
    return head + re.sub(r"\s*\*[^\s,}]+", lambda _: copy, tail, count=1)


def _rig_node(text: str) -> Any:
    return _value_at(YAML(typ="safe", pure=True).compose(text), "rig")


def _value_at(mapping: Any, key: str) -> Any:
    return next((value for name, value in mapping.value if name.value.casefold() == key), None)


def replace_file(path: Path, text: str) -> None:
    """All or nothing, so that a full disk leaves the old file whole."""
    file = QSaveFile(str(path))
    if not (
        file.open(QIODevice.OpenModeFlag.WriteOnly)
        and file.write(text.encode()) >= 0
        and file.commit()
    ):
        raise InputError(f"{path}: cannot be written: {file.errorString()}")
