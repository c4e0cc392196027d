"""Connecting, moving and aligning."""

import pytest

from spadelab.config.loading import load_config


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

    operator.click(operator.window.question.buttons["Adopt"])
    saved = load_config(operator.app.edited.path).rig
    assert saved.source_1.zero_um == pytest.approx(bench.stages[1].encoder_um(), abs=1)
    assert (saved.source_1.zero_um != 2000, saved.source_2.zero_um) == (True, 2000)
    assert not operator.app.edited.modified


def test_photon_counts_have_their_own_units(dashboard):
    counter = {"driver": "simulated_photons", "options": {"rate": "1 kHz"}}
    operator = dashboard(digitizer=counter, power_meter={"driver": "simulated"})
    operator.connect()
    view = operator.view("Align")
    operator.click(view.light.buttons[1,])
    operator.until(lambda: view.gauges["HG10"].ratio and view.spectrum.plotted.shown)
    assert next(view.spectrum.numbers())["y_label"] == "counts/√Hz"
    assert {"HG00 (counts)", "power (W)"} <= {row["y_label"] for row in view.traces.numbers()}
