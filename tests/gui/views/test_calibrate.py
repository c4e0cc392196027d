"""Scanning, and keeping calibrations."""

import pytest

from spadelab.acquisition.storage.calibrations import load_calibration

from support.dashboard import latest_run
from support.rigs import SHORT_SCAN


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
