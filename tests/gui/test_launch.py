"""Opening the window, and how it ends."""

import gc
import os
import signal
import subprocess
import sys
import weakref

import pytest
from PyQt6.QtCore import QSettings

from spadelab.acquisition.storage.recording import Recording, find_runs
from spadelab.gui import display
from spadelab.gui.launch import running_window
from spadelab.gui.model.edited_config import EditedConfig

from support.dashboard import WATCH
from support.rigs import SPADELAB, config_file, spadelab, until

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="signals and displays of Linux")


@on_linux
def test_sigterm_closes_the_recording(tmp_path):
    environment = os.environ | {"XDG_CONFIG_HOME": str(tmp_path), "QT_QPA_PLATFORM": "offscreen"}
    command = [*SPADELAB, "run", config_file(tmp_path, *WATCH), "--realtime"]
    with subprocess.Popen(
        command, env=environment, stderr=subprocess.PIPE, encoding="utf-8"
    ) as child:
        try:
            until(lambda: find_runs(tmp_path / "runs") or child.poll() is not None)
        finally:
            child.send_signal(signal.SIGTERM)
        assert "Traceback" not in child.communicate()[1]
    assert child.returncode == 1
    assert Recording(tmp_path / "runs").ending == ("aborted", "stopped by SIGTERM")
    assert (tmp_path / "spadelab" / "dashboard.ini").exists()


@on_linux
def test_with_no_display_the_command_says_so_and_loads_no_qt():
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    done = spadelab("gui", env=environment | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.returncode == 1
    assert "no display was found" in done.stderr
    assert "PyQt6" not in done.stderr


@on_linux
def test_missing_system_libraries_are_named_by_package(monkeypatch):
    def load(library):
        if "cursor" in library or "EGL" in library:
            raise OSError(library)

    monkeypatch.setattr(display, "CDLL", load)
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    assert display.why_no_window().endswith("apt install libegl1)")
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    monkeypatch.setenv("DISPLAY", ":77")
    assert display.why_no_window().endswith("apt install libegl1 libxcb-cursor0)")


def test_a_session_is_let_go_once_it_is_disconnected(qtbot, tmp_path):
    settings = QSettings(str(tmp_path / "layout.ini"), QSettings.Format.IniFormat)
    with running_window(EditedConfig.read(config_file(tmp_path)), settings=settings) as window:
        app, sessions = window.app, []
        for _ in range(3):
            app.connect_rig()
            qtbot.waitUntil(lambda: app.connected, timeout=100_000)
            sessions.append(weakref.ref(app.session))
            app.disconnect_rig()
            qtbot.waitUntil(lambda: not app.letting_go, timeout=100_000)
        gc.collect()
        assert sessions[1]() is None  # the first is frozen with the libraries
    window.deleteLater()
