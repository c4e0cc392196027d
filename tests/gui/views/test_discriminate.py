"""The live verdict."""

import re

import pytest

from spadelab.acquisition.events import SettingsChanged
from spadelab.config.bench import Fault

from support.dashboard import latest_run
from support.rigs import PAIR, SHORT_SCAN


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
    operator.until(lambda: panel.simulator.brightness[1].value() == 50)
    panel.simulator.brightness[2].setValue(12)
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
    alone = PAIR | {"sources": [1], "centroid": "0 um", "separation": "40 um", "references": "off"}
    modes = {"driver": "simulated", "options": {"channels": ["HG00", "HG10", "HG20", "HG30"]}}
    operator = dashboard(SHORT_SCAN, alone, bench=ideal, digitizer=modes)
    operator.connect()
    operator.click(operator.view("Runs").queue.add_config)
    view = operator.view("Discriminate")
    operator.until(lambda: "might not be called two" in view.advice.text())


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


def test_an_old_calibration_shows_its_age_and_a_scene_its_references(dashboard, recording):
    start = {"calibration": str(recording.folder / "calibration.json")}
    operator = dashboard(plan=start, bench={"age": "8 h"})
    operator.connect()
    operator.app.session.pace = "fast"
    view = operator.view("Discriminate")
    operator.until(lambda: "with references" in view.advice.text())
    assert re.match(r"The calibration is now 8\.\d h old", view.advice.text())
    today = operator.app.reach.of(operator.app.state)
    assert today.referenced_um < today.unreferenced_um > today.after_new_scan_um

    view.panel.scene.editors["duration"].setText("0.2 s")
    operator.click(view.panel.take)
    operator.until(lambda: view.panel.results.rows)
    (filed,) = (scene.outcome.result for scene in operator.app.state.scenes)
    assert view.verdict.result == filed
    assert f"h old, with {filed['references']} references" in view.verdict.status
    card = operator.view("Calibrate").calibration
    operator.until(lambda: "a new scan would reach" in card.facts.toPlainText())
    assert card.age.text().endswith("h old")
