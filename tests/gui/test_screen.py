"""What is on the screen, which `grab` cannot tell: it paints afresh what the screen never did."""

import numpy as np
from PyQt6.QtGui import QImage

from spadelab.gui.plots.chart import Chart
from spadelab.reports.plots.series import Plot, Series

from support.rigs import PAIR, SHORT_SCAN


def pixels(picture):
    image = picture.toImage().convertToFormat(QImage.Format.Format_RGB32)
    return np.frombuffer(image.constBits().asstring(image.sizeInBytes()), np.uint8).astype(int)


def stale_share(operator):
    window = operator.window
    window.timer.stop()
    operator.qtbot.wait(200)
    on_screen = pixels(window.screen().grabWindow(window.winId()))
    afresh = pixels(window.grab())
    window.timer.start()
    return np.mean(np.abs(on_screen - afresh) > 8)


def watch_fill(operator, name, begin):
    """Look at a view while it is empty, and again once all its charts have data."""
    view = operator.view(name)
    assert stale_share(operator) < 1e-4, f"{name}, empty"
    begin(view)
    operator.until(lambda: all(chart.plotted.shown for chart in view.findChildren(Chart)))
    assert stale_share(operator) < 1e-4, f"{name}, filled"


def test_charts_that_begin_empty_reach_the_screen(dashboard):
    operator = dashboard(SHORT_SCAN, PAIR)
    operator.connect()
    operator.until(lambda: operator.app.feed.meter.readout.has_darks)
    watch_fill(operator, "Align", lambda view: operator.click(view.light.buttons[1,]))
    watch_fill(operator, "Calibrate", lambda view: operator.click(view.start))
    operator.rest()
    watch_fill(operator, "Discriminate", lambda view: operator.click(view.panel.place))
    operator.app.stop()
    operator.rest()
    operator.window._view("Plan").form.editors["trials"].setText("1")
    watch_fill(operator, "Plan", lambda view: None)


def test_a_hint_replaces_the_last_one(dashboard):
    operator = dashboard()
    chart = operator.view("Plan").verdicts
    operator.qtbot.wait(100)
    chart.draw(Plot(hint="Another hint, long enough to cover many pixels"))
    assert stale_share(operator) < 1e-4


def test_labels_that_overhang_their_axis_leave_nothing_behind(dashboard):
    operator = dashboard()
    chart = operator.view("Plan").verdicts
    for end in (1000, 1060, 1000, 1070):
        chart.draw(
            Plot([Series("line", "text", [0, end], [0, end])], x_range=(0, end), y_range=(0, end))
        )
        assert stale_share(operator) == 0
