"""What the shared plots show."""

import numpy as np

from spadelab.analysis.calibration import Calibration
from spadelab.analysis.scan import Scan
from spadelab.reports.plots.calibration import of_calibration
from spadelab.reports.run.figures import calibration_figure


def test_every_channel_is_drawn_and_residuals_leave_out_the_power_of_the_laser():
    rng, names = np.random.default_rng(0), ("HG00", "HG10", "HG01", "power")
    x_um, source = np.tile(np.linspace(-150, 150, 31), 2), np.repeat([1, 2], 31)
    t = (x_um / 320) ** 2
    clean = np.column_stack([np.exp(-t), t * np.exp(-t) + 1e-3, 1e-3 * np.exp(-t), 1 + 0 * t])
    readings = clean * rng.normal(1, 0.01, (62, 1)) + rng.normal(0, 1e-5, clean.shape)
    calibration = Calibration.fit(Scan(names, source, x_um, readings, np.arange(62.0)))
    for name, (_, residuals) in of_calibration(calibration).items():
        assert max(np.abs(series.y).max() for series in residuals) < 2e-4, name
    assert {row["y_label"] for row in calibration_figure(calibration).rows} == set(names)
