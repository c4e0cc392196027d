"""The Plan view."""


def test_planning(calibrated):
    calibrated.window._view("Plan").form.editors["trials"].setText("1")
    view = calibrated.view("Plan")
    calibrated.until(lambda: view.outlook)
    assert view.outlook.question.trials == 1
    assert dict(fact[:2] for fact in view.summary.facts) == view.outlook.summary()
    calibrated.click(view.quadrant.buttons["without quadrant"])
    (line,) = (series for series in view.map.plotted.shown if series.name == "resolved")
    assert line.y is view.outlook.maps["without quadrant"].resolution_um
