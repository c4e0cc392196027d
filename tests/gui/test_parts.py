"""What the views are built from."""

import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spadelab.acquisition import events
from spadelab.config import plan
from spadelab.config.analysis import AnalysisSettings
from spadelab.config.errors import InputError
from spadelab.gui.model import wording
from spadelab.gui.model.edited_config import EditedConfig
from spadelab.gui.model.envelope import Envelope
from spadelab.gui.model.state import RigState
from spadelab.gui.plots.chart import Chart
from spadelab.gui.widgets.form import Form
from spadelab.reports.plots.series import Plot, Series


@given(st.lists(st.integers(-9000, 9000).filter(bool), min_size=1, max_size=20))
def test_the_envelope_holds_every_extreme_and_every_gap(sizes):
    envelope, rng = Envelope(2, rate_hz=1000, span_s=6), np.random.default_rng(0)
    history = [np.full((2, 6000), np.nan, np.float32)]
    for size in sizes:
        block = rng.standard_normal((2, abs(size)), dtype=np.float32)
        if size < 0:
            envelope.skip(-size)
            block[:] = np.nan
        else:
            envelope.add(block)
        history.append(block)
    samples = np.concatenate(history, axis=1)
    columns = samples[:, : samples.shape[1] // 12 * 12][:, -6000:].reshape(2, 500, 12)
    lows, highs = envelope.columns(500)
    # Of a block longer than the span, only the span is kept.
    np.testing.assert_array_equal(lows[:, 1:], np.fmin.reduce(columns, axis=2)[:, 1:])
    np.testing.assert_array_equal(highs[:, 1:], np.fmax.reduce(columns, axis=2)[:, 1:])


@pytest.mark.parametrize(
    "settings",
    [
        plan.ScanStep(range_um=(-80.5, 90), reference_um=3),
        plan.Sweep(separations_um=(2, 4.5), qs=(0.1, 0.5), until_decided=True),
        plan.Scene(sources=(2,), name="007"),
        plan.Check(if_stale="recalibrate"),
        AnalysisSettings(model="paper", channels=("HG00", "HG10")),
    ],
    ids=lambda settings: type(settings).__name__,
)
def test_a_form_gives_back_what_it_shows(qapp, settings):
    assert Form(type(settings), settings).value() == settings


@pytest.mark.parametrize("typed", ["1,5 um, 3 µm", "1.5um;0.003 mm", "1500 nm,3 um,"])
def test_lists_are_read_as_people_type_them(qapp, typed):
    form = Form(plan.Sweep)
    assert form.value() is None
    assert form.problem.text() == "separations: is required"
    form.editors["separations"].setText(typed)
    assert form.value().separations_um == (1.5, 3)


@pytest.mark.parametrize("scale", ["linear", "log", "signed log"])
@pytest.mark.parametrize(
    "y", [[0, 0], [np.nan, np.inf], [-1e9, 1e12], [9.86, 9.87], [1e-12, 3e-12]]
)
def test_a_chart_survives_any_numbers(qtbot, scale, y):
    chart = Chart()
    qtbot.addWidget(chart)
    chart.draw(Plot([Series("y", "blue", [0, 1], y)], y_scale=scale))
    chart.grab()  # an error in painting fails the test
    assert np.isfinite(chart.box.viewRange()).all()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_opens_however_it_was_saved(tmp_path, encoding):
    path = tmp_path / "rig.yaml"
    path.write_bytes("zero: 2 µm\r\n\tbroken".encode(encoding))
    assert EditedConfig.read(path).text == "zero: 2 µm\n\tbroken"
    path.write_bytes("zero: 2 µm".encode("cp1252"))
    with pytest.raises(InputError, match="not UTF-8"):
        EditedConfig.read(path)


def test_a_late_result_of_one_scene_is_not_shown_for_the_next():
    state = RigState()
    state.take(events.Mark(kind="scene", number=2))
    state.take(events.Update(number=1, end=0, window={}, scene={}, changed=False))
    state.take(events.SceneEnded(number=1, result={"verdict": "two"}))
    assert state.shown_result(True) is None
    assert not state.verdict_is_current


def test_a_verdict_that_has_fallen_behind_the_samples_is_not_current(recording):
    state, samples = RigState(live=False), np.zeros((10_000, 10), np.float32)
    state.take(recording.signals)
    state.take(events.Mark(kind="watch", number=1))
    state.take(events.Update(number=1, end=0, window={}, scene={}, changed=False))
    state.take(events.Block(sample=0, values=samples))
    assert state.verdict_is_current
    state.take(events.Block(sample=10_000, values=samples))
    assert not state.verdict_is_current


def test_wording():
    assert wording.quantity(-0.0123456, "V") == "−12.3 mV"
    assert wording.quantity(4321.4, "counts") == "4321 counts"
    assert wording.scientific(8.8e-5) == "8.80×10⁻⁵"
    assert wording.clock(3725) == "1:02:05"
    now = datetime.datetime.fromisoformat("2026-03-01T15:00:00+01:00")
    assert wording.age("2026-03-01T09:00:00+00:00", now) == "5 h old"
