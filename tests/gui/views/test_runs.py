"""Past runs: replaying and publishing them."""

import csv
import math
import shutil
import xml.etree.ElementTree as ElementTree

import pytest
from PyQt6.QtCore import QPoint, Qt
from PyQt6.QtGui import QImage

from support.reference_data import RELEASED


def test_replay_scrub_note_reuse_and_export(dashboard, recording, tmp_path):
    operator = dashboard()
    window, app, runs = operator.window, operator.app, operator.view("Runs")
    operator.choose(runs.folder, recording.folder.parent)
    operator.type(runs.note, "<b>good day</b>")
    operator.until(lambda: "<b>good day</b>" in runs.details.toPlainText())
    assert recording.notes() == ["<b>good day</b>"]
    operator.click(runs.reuse)
    operator.until(lambda: app.edited.config == recording.config())

    operator.click(runs.replay)
    replay_bar = window.replay_bar
    operator.until(lambda: replay_bar.isVisible() and app.state.progress)
    operator.click(replay_bar.play)
    scrubber = replay_bar.scrubber
    near_the_end = QPoint(round(0.99 * scrubber.width()), scrubber.height() // 2)
    operator.qtbot.mouseClick(scrubber, Qt.MouseButton.LeftButton, pos=near_the_end)
    operator.until(lambda: window.view_name == "Discriminate")
    view = window.show_view("Discriminate")
    operator.until(lambda: view.verdict.headline == "Two sources")
    operator.until(lambda: view.verdict.status.startswith("SO FAR, TAKING REFERENCES"))
    assert 0 <= app.state.calibration_age_s - view.verdict.result["calibration_age_s"] < 5
    operator.click(replay_bar.play)
    operator.until(
        lambda: app.state.scenes[1:] and view.posterior.plotted.shown and view.history.plotted.shown
    )
    live_result = recording.results()[-1]
    assert view.verdict.result["hypotheses"] == live_result["hypotheses"]

    for name in ("a.png", "b.svg"):
        operator.choose(window.rail["Export"], tmp_path / name)
        operator.until(lambda name=name: name in operator.log)
    assert QImage(str(tmp_path / "a.png")).width() == 2 * view.width()
    words = "".join(ElementTree.parse(tmp_path / "b.svg").getroot().itertext())
    assert "Two sources" in words
    assert "SIMULATED DATA" in words
    with (tmp_path / "a.csv").open(encoding="utf-8") as file:
        rows = {(row["series"], row["y_label"]): row for row in csv.DictReader(file)}
    evidence = live_result["hypotheses"]["both"]["log_evidence"]
    assert float(rows["both", "log_evidence"]["y"]) == pytest.approx(evidence)
    operator.choose(window.rail["Export"], tmp_path / "a.svg")
    assert "already exists" in operator.error()

    operator.click(window.rail["Theme"])
    for name in ("Align", "Calibrate", "Rig"):
        operator.view(name).grab()
    assert not window.show_view("Rig").arms[1].controls.isEnabled()
    operator.click(replay_bar.leave)
    assert app.state.signals is None


def test_a_past_run_is_published(dashboard, recording, tmp_path):
    folder = shutil.copytree(recording.folder, tmp_path / "runs" / "copy")
    operator = dashboard()
    runs = operator.view("Runs")
    operator.click(runs.tables)
    operator.click(runs.report)
    operator.click(runs.compare)
    operator.until(lambda: operator.log.count("saved") >= 2)  # each page takes seconds
    operator.until(lambda: operator.log.count("saved") == 3)
    assert any((tmp_path / "runs" / "comparison").glob("*.html"))
    assert any((folder / "export").glob("*.csv"))
    assert any((folder / "report").glob("*.html"))


def test_a_replay_is_judged_again_with_other_settings_or_another_calibration(dashboard, recording):
    operator = dashboard()
    app, own = operator.app, recording.results()[-1]["hypotheses"]

    def played(begin):
        before = app.state
        begin()
        operator.until(lambda: app.state is not before and len(app.state.scenes) == 2)
        return app.state.scenes[-1].to_json()["hypotheses"]

    app.replay(recording, None)
    operator.until(lambda: app.state.calibration)
    form = operator.view("Discriminate").panel.analysis
    operator.type(form.editors["prior.max_separation"], "5 mm")
    operator.until(lambda: "Not applied" in form.problem.text())
    narrower = played(lambda: operator.type(form.editors["prior.max_separation"], "50 um"))
    gain = narrower["both"]["log_evidence"] - own["both"]["log_evidence"]
    assert gain == pytest.approx(math.log(2), abs=0.1)  # the prior is half as wide
    assert played(lambda: operator.click(operator.window.replay_bar.as_recorded)) == own

    load = operator.view("Calibrate").calibration.load
    played(lambda: operator.choose(load, RELEASED / "run-1" / "calibration.json"))
    assert app.state.calibration.info.origin != recording.folder.name
    assert app.state.scenes[-1].to_json()["hypotheses"] != own
