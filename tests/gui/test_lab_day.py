"""A day's work, by mouse and keyboard, on the simulated rig."""

import csv
import shutil
import xml.etree.ElementTree as ElementTree

import pytest
from PyQt6.QtCore import QPoint, Qt
from PyQt6.QtGui import QImage

from spadelab.acquisition.events import SettingsChanged
from spadelab.acquisition.storage.calibrations import load_calibration
from spadelab.acquisition.storage.recording import Recording, find_runs
from spadelab.gui.window import VIEWS

from support.rigs import PAIR, SHORT_SCAN


def latest_run(folder):
    return Recording(find_runs(folder / "runs")[0])


def test_connect_move_and_align(dashboard):
    operator = dashboard(bench={"crosstalk": 0, "beam_1": {}})
    bench = operator.connect()
    assert operator.window.header.simulated.isVisible()
    operator.until(lambda: operator.app.feed.meter.readout.has_darks)

    arm = operator.view("Rig").arms[1]
    operator.type(arm.target, "30")
    assert "has no unit" in operator.error()
    operator.type(arm.target, "1 m")
    assert "beyond the travel" in operator.error()
    operator.type(arm.target, "0,031 mm")
    operator.click(arm.right)
    operator.click(arm.shutter.buttons[True])
    operator.rest()
    operator.until(lambda: arm.position.text() == "32.00 µm")
    assert bench.truth().positions_um[0] == pytest.approx(32, abs=0.5)
    assert [bench.shutter_is_open(source) for source in (1, 2)] == [True, False]

    align = operator.view("Align")
    gauge = align.gauges["HG10"]
    operator.until(lambda: gauge.best and align.spectrum.plotted.shown)
    assert gauge.best == pytest.approx((32 / 320) ** 2, rel=0.04)
    assert "off axis in x" in align.hint.text()
    operator.click(align.centre[1])
    operator.rest()
    operator.until(lambda: "Aligned" in align.hint.text())
    assert abs(bench.truth().positions_um[0]) < 1


def test_calibrate_save_and_compare(dashboard, recording, tmp_path):
    operator = dashboard(SHORT_SCAN)
    operator.connect()
    view = operator.view("Calibrate")
    operator.type(view.form.editors["spacing"], "200 um")
    operator.click(view.start)
    assert "spacing" in view.form.problem.text()
    assert not operator.app.queue

    operator.type(view.form.editors["spacing"], "25 µm")
    operator.click(view.start)
    operator.rest()
    card = view.calibration
    operator.until(card.grade.isVisible)
    assert card.grade.text().lower() == operator.app.state.calibration.grade.level
    assert latest_run(tmp_path).config().plan.steps[0].spacing_um == 25

    operator.choose(card.save, tmp_path / "mine.json")
    operator.until(lambda: "mine.json" in operator.log)
    assert load_calibration(tmp_path / "mine.json").widths_um[0] == pytest.approx(330, abs=8)
    operator.choose(card.compare, recording.folder)
    residuals = view.cards[1].residuals
    operator.until(lambda: any("earlier" in series.name for series in residuals.plotted.shown))
    assert "nulls have moved" in card.facts.facts[0].text
    operator.choose(card.load, recording.folder / "calibration.json")
    operator.until(lambda: operator.app.state.calibration.info.origin == recording.folder.name)


def test_a_scan_grows_pauses_resumes_and_aborts(dashboard, tmp_path):
    operator = dashboard(SHORT_SCAN | {"passes": 500})
    bench = operator.connect()
    view, header, state = operator.view("Calibrate"), operator.window.header, operator.app.state
    operator.click(view.start)
    operator.until(
        lambda: any(series.style == "band" for series in view.cards[0].curves.plotted.shown)
    )
    assert header.time_left.text().endswith("left")

    operator.click(header.pause)
    operator.until(lambda: header.pause.text() == "Resume")
    points, head = len(state.scan_points), state.head
    operator.until(lambda: state.head > head + 4000)
    assert len(state.scan_points) == points
    operator.click(header.pause)
    operator.until(lambda: len(state.scan_points) > points)

    operator.click(header.abort)
    operator.rest()
    assert latest_run(tmp_path).status == "aborted"
    assert not any(bench.shutter_is_open(source) for source in (1, 2))
    runs = operator.view("Runs")
    operator.click(runs.resume)
    operator.until(lambda: state.run and state.run.resumes)


def test_discriminate_with_live_changes(calibrated, tmp_path):
    operator = calibrated
    view = operator.view("Discriminate")
    panel, verdict = view.panel, view.verdict
    operator.type(panel.scene.editors["separation"], "40 um")
    operator.click(panel.place)
    operator.until(lambda: verdict.current and verdict.headline == "Two sources")
    assert verdict.result["separation_um"]["estimate"] == pytest.approx(40, abs=2)
    assert view.beliefs.hypotheses["both"]["relative_belief"] == pytest.approx(2)

    operator.click(panel.tabs.buttons[2])
    panel.simulator.show_truth.setChecked(True)
    operator.until(lambda: "truth" in [each.name for each in view.posterior.plotted.shown])
    assert view.posterior.plotted.shown[-1].x[0] == pytest.approx(40, abs=0.6)
    panel.simulator.brightness[2].setValue(25)
    operator.until(
        lambda: verdict.result and abs((verdict.result["q"]["estimate"] or 0) - 0.8) < 0.05
    )

    operator.click(panel.tabs.buttons[1])
    operator.type(panel.analysis.editors["prior.max_separation"], "5 mm")
    operator.until(lambda: "Not applied" in panel.analysis.problem.text())
    operator.type(panel.analysis.editors["prior.max_separation"], "60 um")
    operator.until(lambda: operator.app.state.analysis.prior.max_separation_um == 60)

    operator.click(panel.tabs.buttons[0])
    operator.click(panel.light.buttons[1,])
    operator.until(lambda: verdict.current and verdict.headline == "One source")
    operator.click(panel.watch)
    operator.rest()
    operator.until(lambda: verdict.status.startswith("ENDED"))
    assert not verdict.current
    *_, last = latest_run(tmp_path).events(SettingsChanged)
    assert last.analysis["prior"]["max_separation"] == "60 um"


def test_the_live_view_warns_of_an_ambiguous_spot(dashboard):
    ideal = {"crosstalk": 0, "identical_beams": True, "beam_1": {}}
    alone = PAIR | {"sources": [1], "centroid": "0 um", "separation": "40 um"}
    modes = {"driver": "simulated", "options": {"channels": ["HG00", "HG10", "HG20", "HG30"]}}
    operator = dashboard(SHORT_SCAN, alone, bench=ideal, digitizer=modes)
    operator.connect()
    operator.click(operator.view("Runs").queue.add_config)
    view = operator.view("Discriminate")
    operator.until(view.blind_spot.isVisible)
    assert "might not be called two" in view.blind_spot.text()


def test_a_plan_may_use_the_calibration_loaded_in_the_window(dashboard, recording):
    operator = dashboard(PAIR)
    operator.connect()
    operator.click(operator.view("Runs").queue.add_config)
    assert "needs a calibration" in operator.error()
    operator.choose(operator.view("Calibrate").calibration.load, recording.folder)
    operator.until(lambda: operator.app.state.calibration)
    operator.click(operator.view("Runs").queue.add_config)
    operator.until(lambda: "both: two" in operator.log)


def test_planning(calibrated):
    calibrated.window._view("Plan").form.editors["trials"].setText("1")
    view = calibrated.view("Plan")
    calibrated.until(lambda: view.outlook)
    assert view.outlook.question.trials == 1
    assert dict(fact[:2] for fact in view.summary.facts) == view.outlook.summary()
    calibrated.click(view.quadrant.buttons["without quadrant"])
    (line,) = (series for series in view.map.plotted.shown if series.name == "resolved")
    assert line.y is view.outlook.maps["without quadrant"].resolution_um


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
    near_the_end = QPoint(round(0.96 * scrubber.width()), scrubber.height() // 2)
    operator.qtbot.mouseClick(scrubber, Qt.MouseButton.LeftButton, pos=near_the_end)
    operator.until(lambda: window.view_name == "Discriminate")
    view = window.show_view("Discriminate")
    operator.until(lambda: view.verdict.headline == "Two sources")
    assert view.verdict.status.startswith("REPLAY")
    operator.click(replay_bar.play)
    operator.until(
        lambda: app.state.final and view.posterior.plotted.shown and view.history.plotted.shown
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
    operator.until(lambda: operator.log.count("saved") == 2)
    assert any((folder / "export").glob("*.csv"))
    assert any((folder / "report").glob("*.html"))


def test_photon_counts_have_their_own_units(dashboard):
    counter = {"driver": "simulated_photons", "options": {"rate": "1 kHz"}}
    operator = dashboard(digitizer=counter, power_meter={"driver": "simulated"})
    operator.connect()
    view = operator.view("Align")
    operator.click(view.light.buttons[1,])
    operator.until(lambda: view.gauges["HG10"].ratio and view.spectrum.plotted.shown)
    assert next(view.spectrum.numbers())["y_label"] == "counts/√Hz"
    assert {"HG00 (counts)", "power (W)"} <= {row["y_label"] for row in view.traces.numbers()}


def test_every_view_fits_a_small_screen_and_the_layout_is_remembered(dashboard):
    first = dashboard()
    for banner in (first.window.error, first.window.prompt):
        banner.ask("something", {"Done": None})
    for name in VIEWS:
        first.view(name).grab()
    smallest = first.window.minimumSizeHint()
    assert smallest.width() <= 1366
    assert smallest.height() <= 700
    first.click(first.window.rail["Log"])
    first.click(first.window.rail["Theme"])
    colour = first.window.grab().toImage().pixelColor(2, 2)
    assert first.window.close()

    second = dashboard()
    assert second.window.log.isHidden()
    assert second.window.grab().toImage().pixelColor(2, 2) == colour
    assert colour.lightness() > 200
