"""Charts, whatever they are given."""

import numpy as np
import pytest

from spadelab.gui.plots.chart import Chart
from spadelab.reports.plots.series import Plot, Series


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
