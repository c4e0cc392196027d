"""The figures of a run's report."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...acquisition.events import Json
from ...analysis.calibration import Calibration
from ...analysis.inference.rates import Rate
from ..figure import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, Figure, label, legend, plot_rates
from ..plots.calibration import POSITION, of_calibration
from ..plots.series import Plot

_ESTIMATES = {"separation_um": "separation / µm", "centroid_um": "centroid / µm", "q": "q"}
_MOST_CURVES_NAMED = 6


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


def sweep_figure(number: int, values: Json, simulated: bool) -> Figure:
    figure = Figure(f"sweep-{number}", f'Sweep {number}: scenes called "two"', simulated)
    (panel,) = figure.panels(1, 1, height=3.4)
    curves: dict[tuple[float, float], list[Json]] = {}
    for row in values["pairs"]:
        curves.setdefault((row["centroid_um"], row["q"]), []).append(row)
    colours = itertools.cycle((BLUE, GREEN, ORANGE, PURPLE, GREY, "black"))
    for ((centroid_um, q), rows), colour in zip(curves.items(), colours, strict=False):
        name = f"centroid {centroid_um:g} µm, q = {q:g}" * (len(curves) <= _MOST_CURVES_NAMED)
        rates = [Rate(row["two"], row["scenes"]) for row in rows]
        plot_rates(panel, [row["separation_um"] for row in rows], rates, colour, name)
        figure.rows += [{"scenes_show": "pair"} | row for row in rows]
    if controls := values["controls"]:
        plot_rates(panel, [0], [Rate(controls["two"], controls["scenes"])], RED, "one source")
        figure.rows.append({"scenes_show": "one source"} | controls)
    label(panel, "", "separation / µm", 'share called "two"')
    if panel.get_legend_handles_labels()[0]:
        legend(panel, loc="best")
    return figure
