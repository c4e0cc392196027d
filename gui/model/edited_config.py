"""The config in the editor: its text, its file, and what it last checked out as."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from PyQt6.QtCore import QIODevice, QSaveFile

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


def replace_file(path: Path, text: str) -> None:
    """All or nothing, so that a full disk leaves the old file whole."""
    file = QSaveFile(str(path))
    if not (
        file.open(QIODevice.OpenModeFlag.WriteOnly)
        and file.write(text.encode()) >= 0
        and file.commit()
    ):
        raise InputError(f"{path}: cannot be written: {file.errorString()}")
