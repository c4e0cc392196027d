"""Opens the window, and sees to it that the rig is left safe however the window ends."""

import contextlib
import gc
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Literal

from PyQt6.QtCore import QSettings
from PyQt6.QtWidgets import QApplication

from ..acquisition.interrupts import caught_signals
from ..acquisition.live.stream import Listener
from ..acquisition.session import Pace
from ..acquisition.storage.recording import Recording
from ..config.loading import bundled_configs
from ..config.run import RunConfig
from .model.app import Desk, Job
from .model.edited_config import Draft
from .window import Window

# Each call from Qt into Python must win the interpreter back from the engine. At Python's own
# 5 ms, one frame's calls would add up to a visible stall.
_SWITCH_INTERVAL_S = 0.0005


def open_dashboard(
    config: RunConfig | None,
    path: Path | None,
    start: Literal["nothing", "run"] | Recording = "nothing",
    pace: Pace = "realtime",
    listener: Listener | None = None,
) -> int:
    """Returns the exit status: 1 if a run was to be started, and did not complete.

    A `Recording` is resumed. With no `config`, the file at `path` is opened, or else the demo's.
    """
    draft = Draft.of(config, path) if config else Draft.read(path or bundled_configs()["demo"])
    started: list[Job] = []
    with running_window(draft, pace, listener) as window:
        desk = window.desk

        def begin() -> None:
            assert config is not None
            if isinstance(start, Recording):
                started.append(desk.resume_run(start))
            else:
                started.append(desk.run(draft.name, config.plan, config.output))

        if start != "nothing":
            window.show_view("Align")
            window.following = True
            desk.connect_rig(begin, config)
        QApplication.exec()
    return int(start != "nothing" and not any(job.completed for job in started))


def open_replay(recording: Recording, speed: float | None, listener: Listener | None = None) -> int:
    with running_window(Draft.of(recording.config())) as window:
        window.desk.replay(recording, speed, listener)
        player = window.desk.player
        QApplication.exec()
    return int(player is not None and player.failure is not None)


@contextlib.contextmanager
def running_window(
    draft: Draft,
    pace: Pace = "realtime",
    listener: Listener | None = None,
    settings: QSettings | None = None,
) -> Generator[Window]:
    """A window on the screen. Leaving the block waits until the rig is safe."""
    application = QApplication.instance() or QApplication(["spadelab"])
    QApplication.setStyle("Fusion")
    scope = QSettings.Format.IniFormat, QSettings.Scope.UserScope
    desk = Desk(draft, pace, listener)
    window = Window(desk, settings or QSettings(*scope, "spadelab", "dashboard"))
    with contextlib.ExitStack() as undo:
        caught = undo.enter_context(caught_signals())
        window.timer.timeout.connect(lambda: caught and window.leave(f"stopped by {caught[0]}"))
        undo.callback(setattr, sys, "excepthook", sys.excepthook)
        sys.excepthook = lambda _kind, error, _trace: window.report(error)
        undo.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(_SWITCH_INTERVAL_S)
        undo.callback(gc.unfreeze)
        # A full collection over all the imported libraries would stall a frame.
        desk.streaming.connect(gc.freeze)
        undo.callback(desk.close)
        window.show()
        window.prepare_views()
        yield window
    del application
