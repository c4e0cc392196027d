"""The config's editor. What is typed is checked as soon as the typing rests."""

import re
import time
from functools import partial
from pathlib import Path

from ...acquisition.sequencer.preflight import CheckedPlan
from ...config.errors import SpadelabError
from ...config.files import write_new
from ...config.loading import bundled_configs
from ...config.run import RunConfig
from ..model import wording
from ..model.app import App
from ..model.edited_config import EditedConfig, replace_file
from ..widgets.editor import Editor
from ..widgets.parts import Card, Dropdown, Label, as_tooltip, button, choose_path

CONFIG_FILES = "Configs (*.yaml *.yml)"
_CHECK_AFTER_S = 0.3
_MOST_PROBLEMS_SHOWN = 4


class ConfigCard(Card):
    def __init__(self, app: App) -> None:
        self._app = app
        self._shown: EditedConfig | None = None
        self._checked_text: str | None = None
        self._typed_s = 0.0
        self.editor = Editor()
        self.editor.textChanged.connect(self._typed)
        self.finding = Label(size=12, wrap=True)
        self.examples = Dropdown({None: "Examples"} | {name: name for name in bundled_configs()})
        self.examples.activated.connect(self._open_example)
        self.open_button = button("Open…", self._choose)
        self.save_button = button("Save", self._save)
        self.save_as_button = button("Save as…", self._save_as)
        beside = self.examples, self.open_button, self.save_button, self.save_as_button
        super().__init__("", (self.editor, 1), self.finding, beside=beside)

    def refresh(self) -> None:
        app, edited = self._app, self._app.edited
        if edited is not self._shown:
            self._shown = None  # so that showing it does not count as typing
            self.editor.setPlainText(edited.text)
            self._shown, self._checked_text, self._typed_s = edited, None, 0.0
        self.title.setText(edited.name + " (edited)" * edited.modified)
        self.save_button.setEnabled(edited.modified or edited.own_path is None)
        resting = time.monotonic() - self._typed_s > _CHECK_AFTER_S
        if edited.text != self._checked_text and resting and not app.background.is_working_on(self):
            self._checked_text = edited.text
            app.background.run(
                edited.checker(), partial(self._valid, edited), self._invalid, key=self
            )

    def _typed(self) -> None:
        if self._shown is not None and self.editor.toPlainText() != self._shown.text:
            self._shown.text, self._typed_s = self.editor.toPlainText(), time.monotonic()

    def _valid(self, edited: EditedConfig, checked: tuple[RunConfig, CheckedPlan]) -> None:
        edited.config, outlook = checked
        text = f"The plan takes {wording.clock(outlook.duration_s)} and {outlook.size_mb:,.0f} MB"
        text += ", then watches until it is stopped." if outlook.endless else "."
        self.finding.say(f"✓ Valid. {text if outlook.steps else 'It has no plan.'}", "green")
        self.finding.setToolTip("")
        self.editor.mark_wrong(())

    def _invalid(self, error: SpadelabError) -> None:
        lines = [
            line.removeprefix(f"{self._app.edited.name}, ") for line in str(error).splitlines()
        ]
        self.finding.say("\n".join(lines[:_MOST_PROBLEMS_SHOWN]), "red")
        self.finding.setToolTip(as_tooltip(str(error)))
        found = (re.match(r"line (\d+)", line) for line in lines)
        self.editor.mark_wrong({int(match[1]) for match in found if match})

    def _open_example(self) -> None:
        if name := self.examples.currentData():
            self._open(bundled_configs()[name])
        self.examples.show_value(None)

    def _choose(self) -> None:
        start = self._app.edited.own_path or Path()
        choose_path(self, "Open a config", self._open, CONFIG_FILES, start)

    def _open(self, path: Path) -> None:
        self._app.background.run(lambda: EditedConfig.read(path), self._app.edit_config)

    def _save(self) -> None:
        if (path := self._app.edited.own_path) is None:
            self._save_as()
        else:
            self._write(path, replace=True)

    def _save_as(self) -> None:
        start = self._app.edited.own_path or Path("rig.yaml")
        write = partial(self._write, replace=False)
        choose_path(self, "Save the config as a new file", write, CONFIG_FILES, start, save=True)

    def _write(self, path: Path, replace: bool) -> None:
        edited, text = self._app.edited, self._app.edited.text

        def saved(_: None) -> None:
            edited.path, edited.saved_text = path, text
            self._checked_text = None  # relative paths start at the file's folder
            self._app.say(f"saved {path}")

        self._app.background.run(partial(replace_file if replace else write_new, path, text), saved)
