"""The config in the editor: its text, its file, and what it last checked out as."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from PyQt6.QtCore import QIODevice, QSaveFile

from ..acquisition.preflight import Outlook, load_checked
from ..config.document import Document
from ..config.errors import InputError
from ..config.loading import bundled_configs, config_to_yaml, load_config
from ..config.run import RunConfig


@dataclass
class Draft:
    text: str
    path: Path | None
    config: RunConfig | None = None
    """The latest valid one."""
    saved_text: str = ""

    @classmethod
    def read(cls, path: Path) -> Self:
        """Any YAML file, so that a config with mistakes can be opened and put right."""
        try:
            Document.read(path)
        except InputError as error:
            if "invalid YAML" not in str(error) and "duplicate key" not in str(error):
                raise
        text = path.read_text(encoding="utf-8-sig")
        return cls(text, path, saved_text=text)

    @classmethod
    def of(cls, config: RunConfig, path: Path | None = None) -> Self:
        """The file's own text, comments and all, if it says exactly this config."""
        if path is not None and load_config(path) == config:
            draft = cls.read(path)
            draft.config = config
            return draft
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

    def checker(self) -> Callable[[], tuple[RunConfig, Outlook]]:
        """Checks the text as it is now, on whichever thread calls it."""
        text, name, folder = self.text, self.name, self.path.parent if self.path else Path()
        return lambda: load_checked(Document(text, name), folder=folder)


def replace_file(path: Path, text: str) -> None:
    """All or nothing, so that a full disk leaves the old file whole."""
    file = QSaveFile(str(path))
    if not (
        file.open(QIODevice.OpenModeFlag.WriteOnly)
        and file.write(text.encode()) >= 0
        and file.commit()
    ):
        raise InputError(f"{path}: cannot be written: {file.errorString()}")
