"""The Runs view: what is queued, and what has been recorded."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from PyQt6.QtCore import QUrl
from PyQt6.QtGui import QDesktopServices
from PyQt6.QtWidgets import QPushButton

from ...acquisition.events import Json
from ...acquisition.storage.recording import Recording
from ...config.files import new_folder
from ...config.run import RunConfig
from ...drivers.protocols import Identity
from ..model import wording
from ..model.app import App
from ..model.edited_config import EditedConfig
from ..model.past_runs import PastRun, list_runs
from ..panels.base import WIDE, Panel, side_by_side
from ..panels.queue import QueuePanel
from ..widgets.facts import Fact, Facts
from ..widgets.parts import Card, ElidedLabel, button, choose_path, column, enable, row, text_field
from ..widgets.table import Cell, TextTable

_HEADINGS = "Started", "Name", "Data", "Length", "Status"
_LOOK_EVERY_S = 5.0
_NO_RUNS = "Every scan, watch and plan is recorded, and appears here"
_STATUS_ROLES = {"complete": "green", "running": "blue", "aborted": "orange"}
_RESUMABLE = ("aborted", "failed", "interrupted")


class RunsView(Panel):
    def __init__(self, app: App) -> None:
        super().__init__(app)
        self._folder: Path | None = None
        self._runs: list[PastRun] = []
        self.queue = QueuePanel(app)
        self.table = TextTable(*_HEADINGS, stretch=1, selectable=True, hint="Looking for runs…")
        self.table.selection_changed.connect(self._describe)
        self.table.doubleClicked.connect(self._replay)
        self.where = ElidedLabel(tone="muted", size=12)
        self.folder = button("Folder…", self._choose_folder)
        tip = "The selected runs, or all if only one is: side by side, pooled, and the rig's trends"
        self.compare = button("Compare", self._compare, tip)
        past = Card("Past runs", self.table, beside=[self.where, self.folder, self.compare])

        self.details = Facts()
        self.replay = button("Replay", self._replay, kind="primary")
        self.reuse = button("Reuse", self._reuse, "Puts this run's config in the editor")
        self.resume = button("Resume", self._resume, "Goes on from its last finished point")
        self.note = text_field("Add a note to this run", self._add_note)
        self.report = button("Write report", self._report, "One HTML file, with its figures")
        self.tables = button("Write tables", self._tables, "The scan, scenes and results as CSV")
        actions = column(
            row(self.report, self.tables), row((self.replay, 1), self.reuse, self.resume), gap=6
        )
        chosen = Card("Selected run", self.details, self.note, actions)
        self.setLayout(
            row(side_by_side("runs", (310, WIDE, 310), self.queue, past, chosen), margin=8)
        )

    @property
    def _selected(self) -> PastRun | None:
        return next((self._runs[index] for index in self.table.selected), None)

    @property
    def _recording(self) -> Recording | None:
        return self._selected and self._selected.recording

    def refresh(self) -> None:
        app, run = self.app, self._selected
        self.queue.refresh()
        enable(self._recording, self.replay, self.reuse, self.note)
        for control in (self.report, self.tables):
            enable(self._recording and not app.background.is_working_on(control), control)
        enable(self._runs and not app.background.is_working_on(self.compare), self.compare)
        enable(app.can_start and run and run.status in _RESUMABLE, self.resume)
        folders = [self._folder] if self._folder else [app.output.folder, *app.used_folders]
        news = app.live.state.run, app.finished_runs, time.monotonic() // _LOOK_EVERY_S
        if self.changed("runs", folders, *news):
            self.where.say(str(folders[0]))
            self._read_on(list_runs(folders, self._runs))

    def _read_on(self, listing: Iterator[list[PastRun]]) -> None:
        def show(runs: list[PastRun] | None) -> None:
            if runs is not None:
                self._list(runs)
                self._read_on(listing)

        self.app.background.run(lambda: next(listing, None), show, key="runs")

    def _list(self, runs: list[PastRun]) -> None:
        chosen, folders = self._selected, [run.folder for run in runs]
        self._runs, self.table.hint = runs, _NO_RUNS
        self.table.show_rows([_cells(run) for run in runs])
        if not runs:
            self.table.reset()  # shows the new hint
            self._describe()
        elif not self.table.selected:
            self.table.selectRow(
                folders.index(chosen.folder) if chosen and chosen.folder in folders else 0
            )

    def _describe(self) -> None:
        run, recording = self._selected, self._recording
        self._show_problem(run.problem if run else "")

        def show(about: Json) -> None:
            if self._recording is recording:
                self.details.show_facts(_details(about))

        if run is not None and run.status == "running":
            self.details.show_facts([Fact("Status", "running"), Fact("Folder", str(run.folder))])
        elif recording is not None:
            self.app.background.run(recording.info, show, self._show_problem)

    def _show_problem(self, problem: object) -> None:
        self.details.show_facts([Fact("Unreadable", str(problem), "red")] * bool(problem))

    def _choose_folder(self) -> None:
        start = self._folder or self.app.output.folder
        choose_path(self, "A folder of runs", "", start, partial(setattr, self, "_folder"))

    def _replay(self) -> None:
        if run := self._selected:
            self.app.background.run(lambda: Recording(run.folder), self.app.replay)

    def _resume(self) -> None:
        if recording := self._recording:
            self.app.resume_run(recording)

    def _reuse(self) -> None:
        app, recording = self.app, self._recording

        def adopt(config: RunConfig) -> None:
            app.edit_config(EditedConfig.of(config))
            if app.session and app.can_start:
                app.background.when_done(app.session.set_analysis(config.analysis))

        if recording is not None:
            app.background.run(recording.config, adopt)

    def _report(self) -> None:
        def write(recording: Recording) -> Path:
            from ...reports.run import write_report

            return write_report(recording.folder)

        self._publish(write, self.report)

    def _tables(self) -> None:
        def write(recording: Recording) -> Path:
            from ...acquisition.storage.export import export

            export(Recording(recording.folder), folder := recording.folder / "export", False)
            return folder

        self._publish(write, self.tables)

    def _compare(self) -> None:
        chosen = [self._runs[index] for index in self.table.selected]
        folders = [run.folder for run in (chosen if chosen[1:] else self._runs) if run.recording]

        def write() -> Path:
            from ...reports.comparison.page import write_comparison
            from ...reports.comparison.runs import compare

            return write_comparison(compare(folders), new_folder(folders[0].parent / "comparison"))

        if folders:
            self.app.background.run(write, self._offer, key=self.compare)

    def _publish(self, write: Callable[[Recording], Path], control: QPushButton) -> None:
        if recording := self._recording:
            self.app.background.run(lambda: write(recording), self._offer, key=control)

    def _offer(self, path: Path) -> None:
        self.app.say(f"saved {path}")
        address = QUrl.fromLocalFile(str(path.resolve()))
        answers = {"Open": lambda: QDesktopServices.openUrl(address), "Dismiss": None}
        self.app.asked.emit(f"saved {path}", answers)

    def _add_note(self) -> None:
        recording, text = self._recording, self.note.text().strip()

        def added(_: None) -> None:
            self.note.clear()
            self._describe()

        if recording is not None and text:
            self.app.background.run(lambda: recording.add_note(text), added)


def _cells(run: PastRun) -> list[Cell]:
    status = run.status, _STATUS_ROLES.get(run.status, "red")
    if run.recording is None:
        return ["", run.folder.name, "", "", status]
    return [
        f"{run.started:%Y-%m-%d %H:%M:%S}",
        run.recording.run.config["output"]["name"],
        ("simulated", "purple") if run.recording.signals.simulated else ("measured", "muted"),
        "" if run.duration_s is None else wording.clock(run.duration_s),
        status,
    ]


def _details(about: Json) -> list[Fact]:
    rate = wording.quantity(about["rate_hz"], "Hz")
    scenes = Counter(f"{each['scene']}: {wording.outcome(each)}" for each in about["scenes"])
    lines = {
        "Status": [": ".join(filter(None, (about["status"], about["reason"])))],
        "Notes": about["notes"],
        "Scenes": [line + f" ({n} times)" * (n > 1) for line, n in scenes.items()],
        "Folder": [about["folder"]],
        "Operator": [about["operator"]],
        "Samples": [f"{about['samples']:,} at {rate}; {about['lost_samples']:,} lost"],
        "Devices": [f"{name}: {Identity(**device)}" for name, device in about["devices"].items()],
    }
    facts = (Fact(name, "\n".join(filter(None, texts))) for name, texts in lines.items())
    return [fact for fact in facts if fact.text]
