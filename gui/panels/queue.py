"""The queue of plans, and the ways to add to it."""

from collections.abc import Callable
from pathlib import Path

from PyQt6.QtWidgets import QStackedWidget

from ...acquisition.sequencer.preflight import CheckedPlan
from ...config.plan import STEP_TYPES
from ...config.run import RunConfig
from ..model.app import App
from ..model.edited_config import EditedConfig
from ..widgets.form import Form
from ..widgets.parts import (
    Card,
    Dropdown,
    Paragraph,
    button,
    choose_path,
    column,
    enable,
    row,
    scrolling,
)
from ..widgets.table import TextTable
from .base import Panel
from .config import CONFIG_FILES

_STEPS_OFFERED = ("sweep", "scene", "warm_up", "scale", "check", "wait")


class QueuePanel(Panel):
    def __init__(self, app: App) -> None:
        super().__init__(app)
        self.table = TextTable(
            "Plan", "State", stretch=0, selectable=True, hint="Nothing is queued"
        )
        self.remove = button("Remove", self._remove, "Takes a waiting plan off the queue")
        self.add_config = button("Run the config's plan", self._add_config, kind="primary")
        self.add_file = button("From a file…", self._add_file, "Another config's plan, on this rig")
        queue = Card(
            "Queue", self.table, row((self.add_config, 1), self.add_file), beside=[self.remove]
        )

        self.kind = Dropdown({name: name.replace("_", " ") for name in _STEPS_OFFERED})
        self.forms = {name: Form(STEP_TYPES[name]) for name in _STEPS_OFFERED}
        pages = QStackedWidget()
        for name, form in self.forms.items():
            words = (STEP_TYPES[name].__doc__ or "").replace("`", "").split()
            about = Paragraph(" ".join(words), "muted")
            pages.addWidget(scrolling(column(about, form, None)))
        self.kind.currentIndexChanged.connect(pages.setCurrentIndex)
        self.add_step = button("Queue this step", self._add_step)
        step = Card("One step", pages, self.add_step, beside=[self.kind])
        self.setLayout(column((queue, 1), (step, 2)))

    def refresh(self) -> None:
        app = self.app
        enable(app.in_command, self.add_config, self.add_file, self.add_step)
        self.add_config.setText(f"{'Queue' if app.queue else 'Run'} the config's plan")
        enable(any(self.table.selected), self.remove)
        if self.changed("queue", tuple(app.queue), app.paused):
            first = ("paused", "orange") if app.paused else ("running", "blue")
            states = [first, *[("waiting", "muted")] * len(app.queue)]
            self.table.clearSelection()
            self.table.show_rows([[run.label, states[n]] for n, run in enumerate(app.queue)])

    def _remove(self) -> None:
        for index, run in enumerate(self.app.queue):
            if index and index in self.table.selected:
                run.future.cancel()

    def _add_config(self) -> None:
        self._add(self.app.edited.name, self.app.edited.checker())

    def _add_file(self) -> None:
        def add(path: Path) -> None:
            self._add(path.name, lambda: EditedConfig.read(path).checker()())

        choose_path(self, "Queue a config's plan", CONFIG_FILES, Path(), add)

    def _add(self, label: str, load: Callable[[], tuple[RunConfig, CheckedPlan]]) -> None:
        stops = self.app.stops
        self.app.background.run(load, lambda checked: self._offer(label, checked[0], stops))

    def _offer(self, label: str, config: RunConfig, stops: int) -> None:
        """Nothing in the config may be dropped unnoticed, and nothing starts after a stop."""
        app, session = self.app, self.app.session
        if session is None:
            return

        def queue(_: object = None) -> None:
            if app.stops == stops and app.session is session:
                app.run(label, config.plan, config.output)

        def adopt_and_queue() -> None:
            app.background.when_done(session.set_analysis(config.analysis), queue)

        if not config.plan.steps:
            app.say(f"{label}: plan.steps is empty, so there is nothing to run", "error")
        elif config.rig.model_copy(update={"name": session.config.rig.name}) != session.config.rig:
            app.say(f"{label}: its rig is not the one connected; reconnect with it first", "error")
        elif config.analysis != app.live.state.analysis:
            answers = {} if app.queue else {"Use its own": adopt_and_queue}
            question = f"{label} has other analysis settings than those in force."
            app.asked.emit(question, answers | {"Keep those in force": queue, "Cancel": None})
        else:
            queue()

    def _add_step(self) -> None:
        name = self.kind.currentData()
        if step := self.forms[name].value():
            self.app.run_steps(name.replace("_", " "), step)
