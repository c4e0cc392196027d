"""The figures of a run's report."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...analysis.calibration import Calibration
from ...analysis.planning.sweep import SweepCell
from ..figure import BLUE, GREY, RED, Figure, label
from ..plots.calibration import POSITION, of_calibration
from ..plots.precision import found_shares, verdict_shares
from ..plots.series import Plot

_ESTIMATES = {"separation_um": "separation / µm", "centroid_um": "centroid / µm", "q": "q"}


def calibration_figure(calibration: Calibration) -> Figure:
    figure = Figure("calibration", "Calibration curves and residuals", calibration.info.simulated)
    channels = of_calibration(calibration)
    panels = figure.panels(len(channels), 2, height=1.45, sharex=True)
    figure.canvas.set_figwidth(10)
    unit = {"counts": "counts per bin"}.get(calibration.scan.unit, calibration.scan.unit)
    titles = f"Readings and fit ({unit})", f"Readings less fit ({unit})"
    for row, (name, both) in enumerate(channels.items()):
        for panel, shown, title in zip(panels[2 * row :], both, titles, strict=False):
            figure.draw(panel, Plot(shown, POSITION, name), title, panel is panels[0])
            label(panel, title * (row == 0), POSITION * (row == len(channels) - 1), name)
    return figure


def estimates_figure(pairs: Sequence[dict[str, Any]], simulated: bool) -> Figure:
    """`pairs` are rows of the table of scenes."""
    figure = Figure("estimates", "Estimates against the truth", simulated)
    origins = " or ".join(dict.fromkeys(row["truth_from"] for row in pairs))
    for panel, (key, name) in zip(figure.panels(1, 3), _ESTIMATES.items(), strict=True):
        true, estimate, low, high = (
            np.array([row[column] for row in pairs], dtype=float)
            for column in (f"true_{key}", key, f"{key}_low", f"{key}_high")
        )
        covered = (low <= true) & (true <= high)
        for rows, colour in ((covered, BLUE), (~covered, RED)):
            panel.vlines(true[rows], low[rows], high[rows], color=colour, lw=0.8, alpha=0.45)
            panel.plot(true[rows], estimate[rows], "o", color=colour, ms=3)
        panel.axline((true[0], true[0]), slope=1, color=GREY, lw=0.8, ls="--")
        panel.locator_params(nbins=5)
        panel.ticklabel_format(useOffset=False)
        heading = f"{covered.sum()} of {len(pairs)} intervals hold the truth"
        label(panel, heading, f"{origins} {name}", f"estimated {name}")
        figure.record(
            quantity=key, number=[row["number"] for row in pairs], true=true, estimate=estimate,
            low=low, high=high, truth_from=[row["truth_from"] for row in pairs],
        )  # fmt: skip
    return figure


def sweep_figure(number: int, cells: Sequence[SweepCell], simulated: bool) -> Figure:
    figure = Figure(f"sweep-{number}", f"Sweep {number}", simulated)
    figure.draw_row(
        {"Pairs that were found": found_shares(cells), "All verdicts": verdict_shares(cells)}
    )
    shown = ("pair" if cell.setting else "one source" for cell in cells)
    figure.rows = [
        {"scenes_show": s} | cell.to_json() for s, cell in zip(shown, cells, strict=True)
    ]
    return figure
