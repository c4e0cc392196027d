"""Opens the window, and sees to it that the rig is left safe however the window ends."""

import contextlib
import gc
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Literal

from PyQt6.QtCore import QSettings, Qt
from PyQt6.QtWidgets import QApplication

from ..acquisition.interrupts import caught_signals
from ..acquisition.live.stream import Listener
from ..acquisition.session import Pace
from ..acquisition.storage.recording import Recording
from ..config.loading import bundled_configs
from ..config.run import RunConfig
from .model.app import App, QueuedRun
from .model.edited_config import EditedConfig
from .window import MainWindow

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
    edited = (
        EditedConfig.of(config, path)
        if config
        else EditedConfig.read(path or bundled_configs()["demo"])
    )
    started: list[QueuedRun] = []
    with running_window(edited, pace, listener) as window:
        app = window.app

        def begin() -> None:
            assert config is not None
            if isinstance(start, Recording):
                started.append(app.resume_run(start))
            else:
                started.append(app.run(edited.name, config.plan, config.output))

        if start != "nothing":
            window.show_view("Align")
            window.following = True
            app.connect_rig(begin, config)
        QApplication.exec()
    return int(start != "nothing" and not any(queued.completed for queued in started))


def open_replay(recording: Recording, speed: float | None, listener: Listener | None = None) -> int:
    with running_window(EditedConfig.of(recording.config())) as window:
        window.app.replay(recording, speed, listener)
        player = window.app.player
        QApplication.exec()
    return int(player is not None and player.failure is not None)


@contextlib.contextmanager
def running_window(
    edited: EditedConfig,
    pace: Pace = "realtime",
    listener: Listener | None = None,
    settings: QSettings | None = None,
) -> Generator[MainWindow]:
    """A window on the screen. Leaving the block waits until the rig is safe."""
    application = QApplication.instance() or QApplication(["spadelab"])
    QApplication.setStyle("Fusion")
    scope = QSettings.Format.IniFormat, QSettings.Scope.UserScope
    app = App(edited, pace, listener)
    window = MainWindow(app, settings or QSettings(*scope, "spadelab", "dashboard"))
    with contextlib.ExitStack() as undo:
        caught = undo.enter_context(caught_signals())
        window.timer.timeout.connect(lambda: caught and window.leave(f"stopped by {caught[0]}"))
        undo.callback(setattr, sys, "excepthook", sys.excepthook)
        sys.excepthook = lambda _kind, error, _trace: window.report(error)
        undo.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(_SWITCH_INTERVAL_S)
        undo.callback(gc.unfreeze)
        # A full collection over all the imported libraries would stall a frame.
        # Only once, or every session would be kept for ever.
        app.streaming.connect(gc.freeze, Qt.ConnectionType.SingleShotConnection)  # pyright: ignore[reportCallIssue]
        undo.callback(app.close)
        undo.callback(window.timer.stop)
        window.show()
        window.prepare_views()
        yield window
    del application
