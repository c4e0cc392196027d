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
from ..widgets.parts import Card, Dropdown, Paragraph, as_tooltip, button, choose_path, row
from .base import Panel

CONFIG_FILES = "Configs (*.yaml *.yml)"
_CHECK_AFTER_S = 0.3
_MOST_PROBLEMS_SHOWN = 4


class ConfigCard(Panel):
    def __init__(self, app: App) -> None:
        super().__init__(app)
        self._shown: EditedConfig | None = None
        self._typed_s = 0.0
        self.editor = Editor()
        self.editor.textChanged.connect(self._typed)
        self.finding = Paragraph()
        self.examples = Dropdown({None: "Examples"} | {name: name for name in bundled_configs()})
        self.examples.activated.connect(self._open_example)
        self.open_button = button("Open…", self._choose)
        self.save_button = button("Save", self._save)
        self.save_as_button = button("Save as…", self._save_as)
        beside = self.examples, self.open_button, self.save_button, self.save_as_button
        card = Card("", (self.editor, 1), self.finding, beside=beside)
        self.title = card.title
        self.setLayout(row(card))

    def refresh(self) -> None:
        app, edited = self.app, self.app.edited
        if edited is not self._shown:
            self._shown = None  # so that showing it does not count as typing
            self.editor.setPlainText(edited.text)
            self._shown, self._typed_s = edited, 0.0
        self.title.setText(edited.name + " (edited)" * edited.modified)
        self.save_button.setEnabled(edited.modified or edited.own_path is None)
        resting = time.monotonic() - self._typed_s > _CHECK_AFTER_S
        # The path counts, since relative paths start at the file's folder.
        if resting and self.changed("config", edited, edited.text, edited.path):
            app.background.run(
                edited.checker(), partial(self._valid, edited), self._invalid, "config"
            )

    def _typed(self) -> None:
        if self._shown is not None and self.editor.toPlainText() != self._shown.text:
            self._shown.text, self._typed_s = self.editor.toPlainText(), time.monotonic()

    def _valid(self, edited: EditedConfig, checked: tuple[RunConfig, CheckedPlan]) -> None:
        edited.config, plan = checked
        text = f"The plan takes {wording.cost(plan)}"
        text += ", then watches until it is stopped." if plan.endless else "."
        self.finding.say(f"✓ Valid. {text if plan.steps else 'It has no plan.'}", "green")
        self.finding.setToolTip("")
        self.editor.mark_wrong(())

    def _invalid(self, error: SpadelabError) -> None:
        lines = [line.removeprefix(f"{self.app.edited.name}, ") for line in str(error).splitlines()]
        self.finding.say("\n".join(lines[:_MOST_PROBLEMS_SHOWN]), "red")
        self.finding.setToolTip(as_tooltip(str(error)))
        found = (re.match(r"line (\d+)", line) for line in lines)
        self.editor.mark_wrong({int(match[1]) for match in found if match})

    def _open_example(self) -> None:
        if name := self.examples.currentData():
            self.app.edit_config(EditedConfig.read(bundled_configs()[name]))
        self.examples.show_value(None)

    def _choose(self) -> None:
        dialog = "Open a config", CONFIG_FILES, self.app.edited.own_path or Path()
        self.with_file(dialog, EditedConfig.read, self.app.edit_config)

    def _save(self) -> None:
        if (path := self.app.edited.own_path) is None:
            self._save_as()
        else:
            self._write(path, replace=True)

    def _save_as(self) -> None:
        start = self.app.edited.own_path or Path("rig.yaml")
        write = partial(self._write, replace=False)
        choose_path(self, "Save the config as a new file", CONFIG_FILES, start, write, save=True)

    def _write(self, path: Path, replace: bool) -> None:
        edited, text = self.app.edited, self.app.edited.text

        def saved(_: object) -> None:
            edited.path, edited.saved_text = path, text
            self.app.say(f"saved {path}")

        self.app.background.run(partial(replace_file if replace else write_new, path, text), saved)
