"""The Runs view: what is queued, and what has been recorded."""

import datetime
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PyQt6.QtCore import QUrl
from PyQt6.QtGui import QDesktopServices
from PyQt6.QtWidgets import QPushButton

from ...acquisition.events import Json
from ...acquisition.storage.recording import Recording, find_runs
from ...acquisition.storage.recording.folder import is_being_written
from ...config.errors import InputError
from ...config.run import RunConfig
from ...drivers.protocols import Identity
from ..model import wording
from ..model.app import App
from ..model.edited_config import EditedConfig
from ..panels.base import WIDE, Panel, side_by_side
from ..panels.queue import QueuePanel
from ..widgets.facts import Fact, Facts
from ..widgets.parts import Card, ElidedLabel, button, choose_path, column, enable, row, text_field
from ..widgets.table import Cell, TextTable

_HEADINGS = "Started", "Name", "Data", "Length", "Status"
_MOST_LISTED = 500
_READ_AT_ONCE = 25
_STATUS_ROLES = {"complete": "green", "running": "blue", "aborted": "orange"}
_RESUMABLE = ("aborted", "failed", "interrupted")


@dataclass(frozen=True)
class _Entry:
    folder: Path
    recording: Recording | None
    status: str
    cells: list[Cell]
    problem: str = ""


class RunsView(Panel):
    def __init__(self, app: App) -> None:
        super().__init__(app)
        self._folder: Path | None = None
        self._entries: list[_Entry] = []
        self._looks = 0
        self.queue = QueuePanel(app)
        hint = "Every scan, watch and plan is recorded, and appears here"
        self.table = TextTable(*_HEADINGS, selectable=True, hint=hint)
        self.table.itemSelectionChanged.connect(self._describe)
        self.table.itemDoubleClicked.connect(self._replay)
        self.where = ElidedLabel(tone="muted", size=12)
        self.folder = button("Folder…", self._choose_folder)
        past = Card("Past runs", self.table, beside=[self.where, self.folder])

        self.details = Facts()
        self.replay = button("Replay", self._replay, kind="primary")
        self.reuse = button("Reuse settings", self._reuse, "Puts this run's config in the editor")
        self.resume = button("Resume", self._resume, "Goes on from its last finished point")
        self.note = text_field("Add a note to this run", self._add_note)
        self.report = button("Write report", self._report, "One HTML file, with its figures")
        self.tables = button("Write tables", self._tables, "The scan, scenes and results as CSV")
        actions = column(
            row(self.report, self.tables), row((self.replay, 1), self.reuse, self.resume), gap=6
        )
        chosen = Card("Selected run", self.details, self.note, actions)
        self.setLayout(
            row(side_by_side("runs", (330, WIDE, 360), self.queue, past, chosen), margin=8)
        )

    @property
    def _entry(self) -> _Entry | None:
        index = self.table.selected
        return None if index is None else self._entries[index]

    @property
    def _recording(self) -> Recording | None:
        return self._entry and self._entry.recording

    def showEvent(self, a0: object) -> None:
        self._looks += 1

    def refresh(self) -> None:
        app, entry = self.app, self._entry
        self.queue.refresh()
        enable(self._recording, self.replay, self.reuse, self.note)
        for control in (self.report, self.tables):
            enable(self._recording and not app.background.is_working_on(control), control)
        self.resume.setEnabled(app.can_start and entry is not None and entry.status in _RESUMABLE)
        folder = self._folder or app.output.folder
        news = folder, app.live.state.run, app.finished_runs, self._looks
        if self.changed("runs", *news):
            self.where.say(str(folder))
            known = {each.folder: each for each in self._entries if each.status != "running"}
            app.background.run(lambda: _entries(folder, known), self._list, key="runs")

    def _list(self, found: tuple[list[_Entry], bool]) -> None:
        entries, more = found
        self._looks += more
        chosen = self._entry and self._entry.folder
        self.table.clearSelection()
        self._entries = entries
        self.table.show_rows([entry.cells for entry in entries])
        if folders := [entry.folder for entry in entries]:
            self.table.select(folders.index(chosen) if chosen in folders else 0)

    def _describe(self) -> None:
        entry, recording = self._entry, self._recording
        self._show_problem(entry.problem if entry else "")

        def show(about: Json) -> None:
            if self._recording is recording:
                self.details.show_facts(_details(about))

        if entry is not None and entry.status == "running":
            self.details.show_facts([Fact("Status", "running"), Fact("Folder", str(entry.folder))])
        elif recording is not None:
            self.app.background.run(recording.info, show, self._show_problem)

    def _show_problem(self, problem: object) -> None:
        self.details.show_facts([Fact("Unreadable", str(problem), "red")] * bool(problem))

    def _choose_folder(self) -> None:
        start = self._folder or self.app.output.folder
        choose_path(self, "A folder of runs", "", start, partial(setattr, self, "_folder"))

    def _replay(self) -> None:
        if entry := self._entry:
            self.app.background.run(lambda: Recording(entry.folder), self.app.replay)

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

    def _publish(self, write: Callable[[Recording], Path], control: QPushButton) -> None:
        app, recording = self.app, self._recording

        def written(path: Path) -> None:
            app.say(f"saved {path}")
            address = QUrl.fromLocalFile(str(path.resolve()))
            answers = {"Open": lambda: QDesktopServices.openUrl(address), "Dismiss": None}
            app.asked.emit(f"saved {path}", answers)

        if recording is not None:
            app.background.run(lambda: write(recording), written, key=control)

    def _add_note(self) -> None:
        recording, text = self._recording, self.note.text().strip()

        def added(_: None) -> None:
            self.note.clear()
            self._describe()

        if recording is not None and text:
            self.app.background.run(lambda: recording.add_note(text), added)


def _entries(folder: Path, known: dict[Path, _Entry]) -> tuple[list[_Entry], bool]:
    """The newest runs, a batch further than last time, and whether there are more to read."""
    runs = find_runs(folder)[:_MOST_LISTED]
    unread = [run for run in runs if run not in known]
    known = known | {run: _entry(run) for run in unread[:_READ_AT_ONCE]}
    progress = any(known[run].status != "running" for run in unread[:_READ_AT_ONCE])
    return [known[run] for run in runs if run in known], progress and len(unread) > _READ_AT_ONCE


def _entry(folder: Path) -> _Entry:
    try:
        recording = Recording(folder)
        status, length = "running", ""
        if not is_being_written(folder):  # reading all its events would take time from the run
            status, length = recording.status, wording.clock(recording.duration_s)
    except InputError as error:
        return _Entry(
            folder, None, "", ["", folder.name, "", "", ("unreadable", "red")], str(error)
        )
    started = datetime.datetime.fromisoformat(recording.run.started)
    cells: list[Cell] = [
        f"{started:%Y-%m-%d  %H:%M:%S}",
        recording.run.config["output"]["name"],
        ("simulated", "purple") if recording.signals.simulated else ("measured", "muted"),
        length,
        (status, _STATUS_ROLES.get(status, "red")),
    ]
    return _Entry(folder, recording, status, cells)


def _details(about: Json) -> list[Fact]:
    rate = wording.quantity(about["rate_hz"], "Hz")
    scenes = Counter((scene["scene"], scene["verdict"]) for scene in about["scenes"])
    lines = {
        "Status": [": ".join(filter(None, (about["status"], about["reason"])))],
        "Notes": about["notes"],
        "Scenes": [
            f"{name}: {verdict}" + f" ({n} times)" * (n > 1)
            for (name, verdict), n in scenes.items()
        ],
        "Folder": [about["folder"]],
        "Operator": [about["operator"]],
        "Samples": [f"{about['samples']:,} at {rate}; {about['lost_samples']:,} lost"],
        "Devices": [f"{name}: {Identity(**device)}" for name, device in about["devices"].items()],
    }
    facts = (Fact(name, "\n".join(filter(None, texts))) for name, texts in lines.items())
    return [fact for fact in facts if fact.text]
