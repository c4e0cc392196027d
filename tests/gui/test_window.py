"""Stopping, prompts, closing and the layout."""

import threading

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QLineEdit

from spadelab.acquisition.events import RunEnded
from spadelab.acquisition.storage.recording import Recording, find_runs
from spadelab.gui.widgets.parts import Card
from spadelab.gui.window import VIEWS

from support.dashboard import WATCH


def start_watching(operator):
    bench = operator.connect()
    queue = operator.view("Runs").queue
    operator.click(queue.add_config)
    operator.until(lambda: operator.app.watching)
    assert bench.shutter_is_open(1)
    return bench, queue


def test_every_view_fits_a_small_screen_and_the_layout_is_remembered(dashboard):
    first = dashboard()
    for banner in (first.window.error, first.window.prompt):
        banner.ask("something", {"Done": None})
    for name in VIEWS:
        first.view(name).grab()
    smallest = first.window.minimumSizeHint()
    assert smallest.width() <= 1053
    assert smallest.height() <= 620  # of 1920×1080 at 150 %, less taskbar and title
    first.click(first.window.rail["Log"])
    first.click(first.window.rail["Theme"])
    colour = first.window.grab().toImage().pixelColor(2, 2)
    assert first.window.close()

    second = dashboard()
    assert second.window.log.isHidden()
    assert second.window.grab().toImage().pixelColor(2, 2) == colour
    assert colour.lightness() > 200


def test_the_stop_key_ends_the_run_and_drops_the_queue(dashboard, tmp_path):
    operator = dashboard(*WATCH)
    bench, queue = start_watching(operator)
    for count in (2, 3):
        operator.click(queue.add_config)
        operator.until(lambda count=count: len(queue.table.rows) == count)
    queue.table.selectRow(2)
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


def test_no_title_is_cut_no_field_is_unexplained_and_a_banner_moves_nothing(dashboard):
    operator = dashboard()
    window = operator.window
    window.resize(1053, 620)
    for name in VIEWS:
        view = operator.view(name)
        view.grab()
        for title in (card.title for card in view.findChildren(Card) if card.isVisible()):
            assert title.width() >= title.sizeHint().width(), title.text()
        empty = [field for field in view.findChildren(QLineEdit) if not field.text()]
        assert not {"", "not set", "optional"} & {field.placeholderText() for field in empty}, name
    before = view.mapTo(window, view.rect().topLeft()), view.size()
    operator.app.say("a long message " * 30, "error")
    operator.qtbot.wait(50)
    assert window.error.isVisible()
    assert (view.mapTo(window, view.rect().topLeft()), view.size()) == before


def test_a_run_that_is_finishing_says_so(dashboard):
    operator, gate = dashboard({"step": "wait", "duration": "10 ms"}), threading.Event()
    operator.connect()
    operator.app.session.stream.subscribe(lambda event: isinstance(event, RunEnded) and gate.wait())
    operator.click(operator.view("Runs").queue.add_config)
    try:
        operator.until(lambda: operator.window.header.activity.text() == "Finishing the run")
    finally:
        gate.set()
    operator.until(lambda: operator.window.header.activity.text() == "Ready")
