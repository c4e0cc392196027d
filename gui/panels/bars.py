"""The strips around the views: header, replay controls, messages and the log."""

import datetime
from collections.abc import Callable, Mapping
from typing import Any

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QFrame, QPlainTextEdit, QProgressBar, QPushButton, QSlider

from ...acquisition.replay import Substitutes
from ..model import wording
from ..model.app import App
from ..widgets import theme
from ..widgets.editor import Highlighter
from ..widgets.parts import (
    Dropdown,
    ElidedLabel,
    Label,
    Paragraph,
    as_tooltip,
    badge,
    button,
    column,
    row,
    set_tone,
    show_quietly,
    text_field,
)
from ..widgets.theme import px
from .base import Panel

_PROGRESS_STEPS = 1000
_SPEEDS = {0.25: "0.25×", 1.0: "1×", 4.0: "4×", 16.0: "16×", 0.0: "fastest"}
_LOG_LINES = 1000
_BANNER_LINES = 4


class Header(Panel):
    def __init__(self, app: App) -> None:
        super().__init__(app, "header")
        self.rig = ElidedLabel(tone="muted")
        self.simulated = badge("SIMULATED DATA", "purple")
        self.recording = badge("● RECORDING", "red")
        self.lost, self.fault = badge("", "orange"), badge("", "red")
        self.activity, self.time_left = ElidedLabel(size=12), Label(tone="muted", size=12)
        self.progress = QProgressBar()
        self.progress.setTextVisible(False)
        self.progress.setMaximum(_PROGRESS_STEPS)
        self.progress.setFixedHeight(px(4))
        self.pause = button("Pause", self._pause, "The point in hand is repeated on resuming")
        self.pause.setMinimumWidth(px(76))
        self.abort = button("Abort", app.abort, "Ends this run; the queue goes on")
        tip = "Halts the stages, closes the shutters and drops the queue (Esc or F12)"
        self.stop = button("■  STOP  (Esc)", app.stop, tip, "stop")
        activity = row((self.activity, 1), self.time_left)
        work = column(None, activity, self.progress, None, gap=4, margin=(20, 0, 12, 0))
        left = Label("spadelab", size=17, bold=True), self.rig, self.simulated, self.recording
        right = self.lost, self.fault, (work, 1), self.pause, self.abort, self.stop
        self.setLayout(row(*left, *right, gap=8, margin=(14, 7, 8, 7)))

    def refresh(self) -> None:
        app, live, shown = self.app, self.app.live.state, self.app.state
        self.rig.setText(app.session.config.rig.name if app.session else "")
        self.simulated.setVisible(shown.simulated)
        self.recording.setVisible(live.run is not None)
        self.lost.setVisible(shown.lost_samples > 0)
        self.lost.setText(f"{shown.lost_samples:,} SAMPLES LOST")
        self.fault.setVisible(bool(faulty := live.faulty_devices))
        self.fault.setText(f"FAULT: {', '.join(faulty).upper()}")
        self.pause.setText("Resume" if app.paused else "Pause")
        self.pause.setEnabled(bool(app.queue))
        self.abort.setEnabled(app.busy)
        progress = live.progress if app.busy else None
        if progress is None:
            idle = "Ready" if app.connected else "Not connected"
            waiting = "Connecting…" if app.connecting else "Starting…" if app.busy else idle
            self.activity.say("Making the rig safe…" if app.letting_go else waiting, "muted")
        else:
            label = wording.sentence(progress.label) + ": references" * live.taking_references
            self.activity.say(*((f"Paused: {label}", "orange") if app.paused else (label, "")))
        share, left = 0.0, ""
        if progress and progress.total_s:
            share = progress.done_s / progress.total_s
            left = f"{wording.clock(progress.total_s - progress.done_s)} left"
        elif progress:
            left = wording.clock(live.head / live.signals.rate_hz) if live.signals else ""
        self.time_left.setText(left + f"  ·  {len(app.queue) - 1} queued" * (len(app.queue) > 1))
        self.progress.setVisible(bool(progress and progress.total_s))
        self.progress.setValue(round(_PROGRESS_STEPS * min(share, 1.0)))

    def _pause(self) -> None:
        if session := self.app.session:
            (session.resume if self.app.paused else session.pause)()


class _Scrubber(QSlider):
    """Jumps to where it is clicked."""

    def mousePressEvent(self, ev: Any) -> None:
        self.setSliderDown(True)
        self.mouseMoveEvent(ev)

    def mouseMoveEvent(self, ev: Any) -> None:
        self.setSliderPosition(round(self.maximum() * ev.position().x() / self.width()))

    def mouseReleaseEvent(self, ev: Any) -> None:
        self.setSliderDown(False)


class ReplayBar(Panel):
    def __init__(self, app: App) -> None:
        super().__init__(app, "header")
        self.name, self.time = ElidedLabel(size=12), Label(tone="muted", size=12)
        self.play = button("Pause", self._play_or_pause)
        self.play.setMinimumWidth(px(64))
        self.scrubber = _Scrubber(Qt.Orientation.Horizontal)
        self.scrubber.setMaximum(_PROGRESS_STEPS)
        self.scrubber.setTracking(False)
        self.scrubber.valueChanged.connect(self._seek)
        self.speed = Dropdown(_SPEEDS)
        self.speed.activated.connect(self._set_speed)
        self.leave = button("Close replay", app.end_replay)
        tip = "Goes back to the run's own settings and calibration"
        self.as_recorded = button("As recorded", lambda: app.replay_with(Substitutes()), tip)
        self._badge, self._total_s = badge("", "blue"), 0.0
        controls = self.play, (self.scrubber, 1), self.time, self.speed, self.leave
        title = self._badge, self.name, self.as_recorded
        self.setLayout(row(*title, *controls, gap=10, margin=(14, 5, 8, 5)))

    def refresh(self) -> None:
        player, progress = self.app.player, self.app.state.progress
        self.setVisible(player is not None)
        if player is None:
            return
        self._badge.say("REPLAY, JUDGED AGAIN" if self.app.judged_again else "REPLAY")
        self.as_recorded.setVisible(self.app.judged_again)
        self.name.say(player.recording.folder.name)
        self.play.setText("Play" if player.paused or player.at_end.is_set() else "Pause")
        if (speed := player.speed or 0.0) != self.speed.currentData():
            self.speed.offer(_SPEEDS | {speed: _SPEEDS.get(speed, f"{speed:g}×")})
            self.speed.show_value(speed)
        if progress and progress.total_s and not self.scrubber.isSliderDown():
            self._total_s = progress.total_s
            show_quietly(self.scrubber, round(_PROGRESS_STEPS * progress.done_s / self._total_s))
        at_s = self._total_s * self.scrubber.sliderPosition() / _PROGRESS_STEPS
        self.time.setText(f"{wording.clock(at_s)} / {wording.clock(self._total_s)}")

    def _seek(self, step: int) -> None:
        if player := self.app.player:
            self.app.state.progress = None  # or the handle would jump back until the seek lands
            player.seek(self._total_s * step / _PROGRESS_STEPS)

    def _play_or_pause(self) -> None:
        if (player := self.app.player) is None:
            return
        player.paused = not (player.paused or player.at_end.is_set())
        if player.at_end.is_set():
            player.seek(0)

    def _set_speed(self) -> None:
        if player := self.app.player:
            player.speed = self.speed.currentData() or None


class Banner(QFrame):
    """A message over the foot of the window. Unlike a dialog, it leaves STOP within reach."""

    def __init__(self, tone: str) -> None:
        super().__init__()
        self.setObjectName("banner")
        set_tone(self, tone)
        self.message = Paragraph(size=14)
        self.buttons: dict[str, QPushButton] = {}
        self._row = row((self.message, 1), margin=(14, 6, 8, 6))
        self.setLayout(self._row)
        self.setMinimumHeight(px(56))
        self.hide()

    def ask(self, text: str, answers: Mapping[str, Callable[[], object] | None]) -> None:
        for old in self.buttons.values():
            old.hide()
            old.deleteLater()
        self.buttons = {
            label: button(label, lambda action=action: self._answered(action))
            for label, action in answers.items()
        }
        for new in self.buttons.values():
            self._row.addWidget(new)
        self.message.say("\n".join(wording.sentence(text).splitlines()[:_BANNER_LINES]))
        self.message.setToolTip(as_tooltip(text))
        self.show()
        self.raise_()

    def _answered(self, action: Callable[[], object] | None) -> None:
        self.hide()
        if action is not None:
            action()


class LogPanel(Panel):
    def __init__(self, app: App) -> None:
        super().__init__(app, "log")
        self.lines = QPlainTextEdit()
        self.lines.setReadOnly(True)
        self.lines.setMaximumBlockCount(_LOG_LINES)
        self.lines.setFont(theme.font(12))
        self.lines.setMinimumHeight(px(36))
        patterns = {role: rf"^\S+ +{level}: .*" for level, role in theme.LEVEL_ROLES.items()}
        self._colours = Highlighter(self.lines, {"muted": ".+"} | patterns)
        self.note = text_field("Add a note to the recording", self._add_note)
        self.note.setFixedWidth(px(250))
        self.setLayout(row((self.lines, 1), column(self.note, margin=4), margin=(8, 2, 4, 0)))

    def refresh(self) -> None:
        self.note.setEnabled(self.app.live.state.run is not None)

    def add(self, level: str, text: str) -> None:
        start = f"{datetime.datetime.now():%H:%M:%S}   " + f"{level}: " * (level != "info")
        self.lines.appendPlainText(start + text.replace("\n", "\N{LINE SEPARATOR}"))

    def _add_note(self) -> None:
        if (text := self.note.text().strip()) and self.app.session:
            self.app.session.note(text)
            self.note.clear()
