"""The dashboard's one window."""

import datetime
import importlib
from pathlib import Path
from typing import Any

from PyQt6.QtCore import QSettings, QSize, Qt, QTimer
from PyQt6.QtGui import QCloseEvent, QKeySequence, QShortcut
from PyQt6.QtWidgets import (
    QApplication,
    QGridLayout,
    QMainWindow,
    QSplitter,
    QStackedWidget,
    QToolButton,
)

from ..acquisition.events import JUDGED_MARKS
from ..acquisition.live.stream import as_failure
from ..config.units import parse_quantity
from .model.adopting import Adopter
from .model.app import App
from .panels.bars import Banner, Header, LogPanel, ReplayBar
from .panels.base import WIDE, Panel
from .widgets import theme
from .widgets.icons import icon
from .widgets.parts import boxed, choose_path, column, row
from .widgets.theme import px

VIEWS = ("Rig", "Align", "Calibrate", "Discriminate", "Sweep", "Plan", "Runs")
_TOOLS = ("Export", "Log", "Theme")
_FRAME_MS = 30
_RAIL_WIDTH = 92
_WINDOW_FRAME = QSize(16, 40)  # the borders and title bar that Windows adds
_EVERYWHERE = Qt.ShortcutContext.ApplicationShortcut
_SETTINGS_GROUP = "layout-version-1"
_VIEW_OF_MARK = {"scan_point": "Calibrate"} | dict.fromkeys(JUDGED_MARKS, "Discriminate")


def _view_class(name: str) -> type[Panel]:
    return getattr(importlib.import_module(f".views.{name.lower()}", __package__), f"{name}View")


class MainWindow(QMainWindow):
    """Only the view in front is kept up to date."""

    def __init__(self, app: App, settings: QSettings) -> None:
        super().__init__()
        self.app, self._settings = app, settings
        self.following = False
        """Turn to the view that suits what a run is doing, until the operator picks one."""
        self._views: dict[str, Panel] = {}
        self._request: str | None = None
        self._player: object = None
        self._leaving = False
        self._adopter = Adopter(app)
        self._last_failure = ""
        settings.beginGroup(_SETTINGS_GROUP)
        screen = self.screen()
        room = screen.availableGeometry().size() if screen else QSize(1366, 768)
        theme.fit_to_screen(screen.size().height() if screen else room.height())
        QApplication.setFont(theme.font())
        self.setWindowTitle("spadelab")
        self.setWindowIcon(icon("Discriminate"))
        self._lay_out()
        self.resize((room - _WINDOW_FRAME).boundedTo(QSize(px(1600), px(940))))
        if geometry := settings.value("geometry"):
            self.restoreGeometry(geometry)

        # Esc also closes menus and dialogs, so there it is left alone; F12 works in those too.
        QShortcut(QKeySequence("Esc"), self, app.stop)
        QShortcut(QKeySequence("F12"), self, app.stop, context=_EVERYWHERE)
        app.said.connect(self._hear)
        app.asked.connect(self.question.ask)
        app.woken.connect(self._hurry)
        self.timer = QTimer(self)
        self.timer.setTimerType(Qt.TimerType.PreciseTimer)
        self.timer.timeout.connect(self.frame)
        self.timer.start(_FRAME_MS)
        self.view_name = "Rig"
        self.set_dark(settings.value("dark", True, bool))
        self.show_view("Rig")

    def _lay_out(self) -> None:
        app = self.app
        self.header, self.replay_bar, self.log = Header(app), ReplayBar(app), LogPanel(app)
        self.prompt, self.question, self.error = Banner("blue"), Banner("orange"), Banner("red")
        self.rail = {name: self._rail_button(name) for name in (*VIEWS, *_TOOLS)}
        for number, name in enumerate(VIEWS, 1):
            self.rail[name].setCheckable(True)
            self.rail[name].setShortcut(f"Ctrl+{number}")
            self.rail[name].setToolTip(f"Ctrl+{number}")
            self.rail[name].clicked.connect(lambda _, name=name: self._turn_to(name))
        for name in _TOOLS:
            self.rail[name].setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
            self.rail[name].setIconSize(QSize(px(18), px(18)))
            self.rail[name].setStyleSheet(f"padding: {px(3)}px {px(6)}px")
        self.rail["Export"].setToolTip("This view as PNG or SVG, with its numbers as CSV")
        self.rail["Export"].clicked.connect(self._export)
        self.rail["Log"].clicked.connect(lambda: self.log.setVisible(self.log.isHidden()))
        self.rail["Theme"].clicked.connect(lambda: self.set_dark(not theme.look.dark))
        buttons = list(self.rail.values())
        rail = column(*buttons[: len(VIEWS)], None, *buttons[len(VIEWS) :], gap=2, margin=5)

        self._stack = QStackedWidget()
        pages = QSplitter(Qt.Orientation.Vertical)
        pages.setObjectName("pages")
        pages.setChildrenCollapsible(False)
        pages.setHandleWidth(1)
        pages.addWidget(self._stack)
        pages.addWidget(self.log)
        pages.setStretchFactor(0, 1)
        pages.setSizes([px(WIDE), px(56)])
        self._restore(pages)
        self.log.setHidden(self._settings.value("log hidden", False, bool))
        body = row(side := boxed(rail, "rail"), (pages, 1), gap=0)
        banners = self.prompt, self.question, self.error
        self._chrome = self.header, self.replay_bar, *banners, side, self.log
        layers = QGridLayout()  # both in one cell, so that a banner moves nothing
        layers.setContentsMargins(0, 0, 0, 0)
        layers.addLayout(column(self.header, self.replay_bar, (body, 1), gap=0), 0, 0)
        layers.addLayout(column(None, *banners, gap=0, margin=(_RAIL_WIDTH, 0, 0, 0)), 0, 0)
        self.setCentralWidget(boxed(layers))

    def _rail_button(self, name: str) -> QToolButton:
        made = QToolButton()
        made.setText(name)
        made.setIcon(icon(name))
        made.setIconSize(QSize(px(22), px(22)))
        made.setFixedWidth(px(_RAIL_WIDTH - 10))
        made.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        return made

    def show_view(self, name: str) -> Any:
        view = self._view(name)
        self.view_name = name
        self._stack.setCurrentWidget(view)
        for each in VIEWS:
            self.rail[each].setChecked(each == name)
        self.frame()
        return view

    def prepare_views(self) -> None:
        """Build the other views now, one a frame, so that opening one never holds up a run."""

        def build_next(_: object = None) -> None:
            if name := next((name for name in VIEWS if name not in self._views), None):
                self.app.background.run(
                    lambda: _view_class(name), lambda _: build_next(self._view(name))
                )

        self.app.background.run(lambda: parse_quantity("1 µm", "um"), build_next)  # loads the units

    def set_dark(self, dark: bool) -> None:
        theme.choose(dark)
        for name, each in self.rail.items():
            each.setIcon(icon(name))
        for part in self._chrome:
            theme.dress(part)
        self.log.restyle()
        self._view(self.view_name)

    def _view(self, name: str) -> Panel:
        """In today's theme. Hidden views are left in the old one until they are needed."""
        if name not in self._views:
            self._views[name] = _view_class(name)(self.app)
            self._stack.addWidget(self._views[name])
            for splitter in self._views[name].findChildren(QSplitter):
                self._restore(splitter)
        if theme.dress(view := self._views[name]):
            view.restyle()
        return view

    def frame(self) -> None:
        app = self.app
        app.tick()
        if self._leaving and not app.letting_go:
            self.close()
            return
        self._adopter.offer_news()
        if (request := app.live.state.request) != self._request:
            self._request = request
            self.prompt.hide()
            if request and app.session:
                self.prompt.ask(request, {"Done": app.session.answer})
        if app.player is not self._player:
            self._player, self.following = app.player, app.player is not None
            if self.following:
                self.show_view("Align")
        wanted = _VIEW_OF_MARK.get(app.state.activity, self.view_name)
        if wanted == "Discriminate" and app.state.calibration is None:
            wanted = self.view_name
        elif app.state.sweeping:
            wanted = "Sweep"
        if self.following and wanted != self.view_name:
            self.show_view(wanted)
        for part in (self.header, self.replay_bar, self.log, self._views[self.view_name]):
            part.refresh()

    def _hurry(self) -> None:
        if self.view_name == "Discriminate" and self.timer.isActive():
            self.frame()

    def report(self, error: BaseException) -> None:
        """For what no slot has caught. The rig runs on, and the stop button still works."""
        if repr(error) != self._last_failure:
            self._last_failure = repr(error)
            self.app.fail(as_failure(error, "the dashboard"))

    def leave(self, reason: str = "the window was closed") -> None:
        """Close without asking, once the rig is safe and the recording is closed."""
        if not self._leaving:
            self._leaving = True
            self.app.end_replay()
            self.app.disconnect_rig(reason)

    def closeEvent(self, a0: QCloseEvent | None) -> None:
        assert a0 is not None
        app = self.app
        if not self._leaving:
            if app.busy:
                text = "The rig is at work. Closing stops it, and keeps what has been recorded."
                answers = {"Stop and close": self.leave, "Keep running": None}
            else:
                text, answers = "", {"Close without saving": self.leave, "Stay": None}
            if text := text + f" {app.edited.name} has unsaved changes." * app.edited.modified:
                self.question.ask(text.strip(), answers)
            else:
                self.leave()
        a0.setAccepted(self._leaving and not app.letting_go)
        if a0.isAccepted() and self.timer.isActive():
            self.timer.stop()
            self._remember()

    def _turn_to(self, name: str) -> None:
        self.following = False
        self.show_view(name)

    def _hear(self, level: str, text: str) -> None:
        self.log.add(level, text)
        if level == "error":
            self.error.ask(text, {"Dismiss": None})

    def _export(self) -> None:
        from .export import PICTURE_FILES, capture

        name, app = self.view_name, self.app

        def export(path: Path) -> None:
            run = app.state.run
            when = f"{datetime.datetime.now():%Y-%m-%d %H:%M:%S}"
            caption = "  ·  ".join(filter(None, (name, when, run and Path(run.folder).name)))
            write = capture(self._views[name], path, caption, app.state.simulated)
            app.background.run(
                write, lambda paths: app.say(f"saved {' and '.join(map(str, paths))}")
            )

        start = Path(f"{name.lower()}-{datetime.datetime.now():%Y%m%d-%H%M%S}")
        choose_path(self, "Export this view", PICTURE_FILES, start, export, save=True)

    def _restore(self, splitter: QSplitter) -> None:
        if state := self._settings.value(f"divider {splitter.objectName()} {theme.look.scale}"):
            splitter.restoreState(state)

    def _remember(self) -> None:
        settings = self._settings
        settings.setValue("geometry", self.saveGeometry())
        settings.setValue("dark", theme.look.dark)
        settings.setValue("log hidden", self.log.isHidden())
        for splitter in self.findChildren(QSplitter):
            key = f"divider {splitter.objectName()} {theme.look.scale}"
            settings.setValue(key, splitter.saveState())
        settings.sync()
