"""Editing, saving and queueing a config."""

from spadelab.acquisition.storage.recording import Recording
from spadelab.config.loading import bundled_configs, load_config

from support.rigs import PAIR


def test_a_plan_may_use_the_calibration_loaded_in_the_window(dashboard, recording):
    operator = dashboard(PAIR)
    operator.connect()
    operator.click(operator.view("Runs").queue.add_config)
    assert "needs a calibration" in operator.error()
    operator.choose(operator.view("Calibrate").calibration.load, recording.folder)
    operator.until(lambda: operator.app.state.calibration)
    operator.click(operator.view("Runs").queue.add_config)
    operator.until(lambda: "both: two" in operator.log)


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
