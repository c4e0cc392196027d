"""Forms made from settings models."""

import pytest

from spadelab.config import plan
from spadelab.config.analysis import AnalysisSettings
from spadelab.gui.widgets.form import Form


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


@pytest.mark.parametrize(
    "typed",
    ["1,5 um, 3 µm", "1.5um;0.003 mm", "1500 nm,3 um,", "{from: 1.5 um, to: 3 um, count: 2}"],
)
def test_lists_are_read_as_people_type_them(qapp, typed):
    form = Form(plan.Sweep)
    assert form.value() is None
    assert form.problem.text() == "separations: is required"
    form.editors["separations"].setText(typed)
    assert form.value().separations_um == (1.5, 3)
