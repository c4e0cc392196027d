"""Stopping, faults, prompts, closing, and what must never be lost."""

import os
import signal
import subprocess
import sys

import pytest
from PyQt6.QtCore import Qt

from spadelab.acquisition.storage.recording import Recording, find_runs
from spadelab.config.bench import Fault
from spadelab.config.loading import bundled_configs, load_config
from spadelab.gui import display

from support.rigs import SPADELAB, config_file, spadelab, until

WATCH = {"step": "light"}, {"step": "watch", "duration": "1 h"}, {"step": "wait", "duration": "1 s"}
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="signals and displays of Linux")


def start_watching(operator):
    bench = operator.connect()
    queue = operator.view("Runs").queue
    operator.click(queue.add_config)
    operator.until(lambda: operator.app.watching)
    assert bench.shutter_is_open(1)
    return bench, queue


def test_the_stop_key_ends_the_run_and_drops_the_queue(dashboard, tmp_path):
    operator = dashboard(*WATCH)
    bench, queue = start_watching(operator)
    for count in (2, 3):
        operator.click(queue.add_config)
        operator.until(lambda count=count: len(queue.table.rows) == count)
    queue.table.select(2)
    operator.click(queue.remove)
    operator.until(lambda: len(queue.table.rows) == 2)

    operator.window.activateWindow()
    operator.until(operator.window.isActiveWindow)
    field = operator.window.log.note
    operator.type(field, "the door slammed")
    operator.qtbot.keyClick(field, Qt.Key.Key_Escape)
    operator.rest()
    (run,) = map(Recording, find_runs(tmp_path / "runs"))
    assert run.ending == ("aborted", "stopped by the operator")
    assert run.notes() == ["the door slammed"]
    assert not bench.shutter_is_open(1)


def test_the_stop_button_halts_a_moving_stage(dashboard):
    operator = dashboard(bench={"stages": {"speed": "50 um/s"}})
    bench = operator.connect()
    operator.type(operator.view("Rig").arms[2].target, "20 mm")
    operator.until(lambda: bench.stages[2].encoder_um() > 2005)
    operator.click(operator.window.header.stop)
    operator.rest()
    assert not bench.stages[2].is_moving
    assert not operator.window.error.isVisible()


def test_a_stop_calls_off_a_run_that_has_not_begun(dashboard):
    operator, started = dashboard(), []
    operator.app.connect_rig(lambda: started.append(True))
    operator.app.stop()
    operator.until(lambda: operator.app.connected)
    assert not started


def test_device_faults_are_shown_and_no_stale_verdict_is(calibrated):
    operator, header = calibrated, calibrated.window.header
    view = operator.view("Discriminate")
    simulator = view.panel.simulator
    operator.click(view.panel.place)
    operator.until(lambda: view.verdict.current)
    operator.click(view.panel.tabs.buttons[2])
    simulator.fault.editors["kind"].show_value("digitizer_disconnect")
    operator.click(simulator.inject)
    operator.until(lambda: view.verdict.status.startswith("NO NEW SAMPLES"))
    assert not view.verdict.current
    assert header.fault.text() == "FAULT: DIGITIZER"

    operator.click(simulator.clear)
    operator.until(lambda: view.verdict.current and header.lost.isVisible())
    assert not header.fault.isVisible()
    assert "were lost" in operator.log

    operator.app.session.bench.inject(Fault(kind="limit_switch", source=2))
    operator.type(operator.view("Rig").arms[2].target, "1 mm")
    assert "ran into a limit switch" in operator.error()


def test_a_prompt_waits_for_the_operator(dashboard):
    operator = dashboard({"step": "prompt", "message": "<i>Lights</i> off"})
    operator.connect()
    operator.click(operator.view("Runs").queue.add_config)
    prompt = operator.window.prompt
    operator.until(prompt.isVisible)
    assert prompt.message.text() == "<i>Lights</i> off"
    assert prompt.message.textFormat() == Qt.TextFormat.PlainText
    operator.click(prompt.buttons["Done"])
    operator.until(lambda: "the run is complete" in operator.log)


def test_closing_during_a_run_asks_and_then_leaves_the_rig_safe(dashboard, tmp_path):
    operator = dashboard(*WATCH)
    window, (bench, _) = operator.window, start_watching(operator)
    assert not window.close()
    operator.click(window.question.buttons["Keep running"])
    assert operator.app.watching
    window.close()
    operator.click(window.question.buttons["Stop and close"])
    operator.until(window.isHidden)
    assert Recording(tmp_path / "runs").ending == ("aborted", "the window was closed")
    assert not bench.shutter_is_open(1)


def test_a_config_is_checked_as_typed_and_never_lost(dashboard, tmp_path):
    demo = bundled_configs()["demo"]
    operator, original = dashboard(path=demo), demo.read_text("utf-8")
    view = operator.view("Rig")
    card = view.config
    card.editor.setPlainText(original.replace("dwell", "dwel", 1))
    operator.until(lambda: "did you mean 'dwell'" in card.finding.text())
    (line,) = card.editor.wrong_lines
    assert "dwell" in original.splitlines()[line - 1]
    operator.click(view.connect_button)
    assert f"line {line}" in operator.error()

    assert not operator.window.close()
    assert "unsaved changes" in operator.window.question.message.text()
    operator.click(operator.window.question.buttons["Stay"])
    card.editor.setPlainText(original.replace("name: demo", "name: mine"))
    (tmp_path / "taken.yaml").write_text("precious")
    operator.choose(card.save_button, tmp_path / "taken.yaml")
    assert "already exists" in operator.error()
    operator.choose(card.save_button, tmp_path / "mine.yaml")
    operator.until(lambda: card.title.text() == "mine.yaml")
    card.editor.setPlainText(original.replace("name: demo", "name: ours"))
    operator.click(card.save_button)
    operator.until(lambda: card.title.text() == "mine.yaml")
    assert load_config(tmp_path / "mine.yaml").rig.name == "ours"
    assert demo.read_text("utf-8") == original
    assert (tmp_path / "taken.yaml").read_text() == "precious"


def test_no_part_of_an_edited_config_is_ignored(dashboard, tmp_path):
    operator = dashboard({"step": "wait", "duration": "10 ms"})
    operator.connect()
    editor, text = operator.view("Rig").config.editor, operator.app.edited.text
    editor.setPlainText(text.replace("2 mm", "3 mm"))
    queue = operator.view("Runs").queue
    operator.click(queue.add_config)
    assert "not the one connected" in operator.error()
    editor.setPlainText(text + "analysis: {model: paper}")
    operator.click(queue.add_config)
    operator.until(operator.window.question.isVisible)
    operator.click(operator.window.question.buttons["Use its own"])
    operator.until(lambda: operator.app.finished_runs)
    assert Recording(tmp_path / "runs").config().analysis.model == "paper"


@on_linux
def test_sigterm_closes_the_recording(tmp_path):
    environment = os.environ | {"XDG_CONFIG_HOME": str(tmp_path), "QT_QPA_PLATFORM": "offscreen"}
    command = [*SPADELAB, "run", config_file(tmp_path, *WATCH), "--realtime"]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as child:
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
