"""A plan's outlook, drawn."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from ..analysis.planning import KINDS, Outlook, SpotMap
from .figure import BLUE, GREEN, GREY, ORANGE, RED, Figure, label, legend, plot_rates

_KIND_COLOURS = ("#e8f1f8", ORANGE, "#8a9199")


def outlook_figures(outlook: Outlook) -> list[Figure]:
    return [_sensitivity(outlook), _spots(outlook)]


def _sensitivity(outlook: Outlook) -> Figure:
    question, paper = outlook.question, outlook.paper
    scene = f"{question.centroid_um:g} µm with q = {question.q:g}"
    title = f"Pairs at {scene}, in {question.duration_s:g} s"
    figure = Figure("sensitivity", title, outlook.simulated)
    ideal, judged, timed = figure.panels(1, 3, height=3.4)

    ideal.plot(paper.curve_um, paper.success, color=RED, label="Eq. 6")
    figure.record(series="Eq. 6", separation_um=paper.curve_um, rate=paper.success)
    for name, rates, colour in (("known", paper.known, BLUE), ("unknown", paper.unknown, GREEN)):
        series = f"centroid and q {name}"
        columns = plot_rates(ideal, paper.separations_um, rates, colour, series)
        figure.record(series=series, separation_um=paper.separations_um, **columns)
    label(ideal, "Best case: known separation, no drift", "separation / µm", "share of scenes")

    separations_um = outlook.verdicts.separations_um
    for verdict, colour in (("two", GREEN), ("undecided", GREY), ("one", RED)):
        columns = plot_rates(
            judged, separations_um, outlook.verdicts.rates(verdict), colour, verdict
        )
        figure.record(series=f"verdict {verdict}", separation_um=separations_um, **columns)
    label(judged, f"Verdicts of the {outlook.model} model, with drift", "separation / µm")

    timed.plot(outlook.durations_s, outlook.resolution_by_duration_um, color=BLUE, label="resolved")
    figure.record(
        series="resolved", duration_s=outlook.durations_s,
        separation_um=outlook.resolution_by_duration_um,
    )  # fmt: skip
    if np.isfinite(floor_um := outlook.drift_floor_um):
        timed.axhline(floor_um, color=GREY, ls="--", label=f"drift floor, {floor_um:.3g} µm")
    else:
        timed.text(0.5, 0.5, "nothing within the prior", ha="center", transform=timed.transAxes)
    timed.set(xscale="log", xlim=outlook.durations_s[[0, -1]], ylim=(0, 1.1 * timed.get_ylim()[1]))
    label(timed, "What averaging gains", "duration / s", "separation / µm")
    for panel in (ideal, judged, timed):
        legend(panel, loc="best")
    return figure


def _spots(outlook: Outlook) -> Figure:
    figure = Figure("blind-spots", "Pairs that one source can imitate", outlook.simulated)
    panels = figure.panels(1, len(outlook.maps), height=3.6, sharey=True)
    for panel, (name, spots) in zip(panels, outlook.maps.items(), strict=True):
        _draw_map(panel, spots)
        label(panel, name.capitalize(), "centroid / µm")
        figure.record(
            map=name, centroid_um=spots.centroids_um[:, None], separation_um=spots.separations_um,
            sigmas=spots.sigmas, kind=np.array(KINDS)[spots.kinds],
        )  # fmt: skip
    panels[0].set_ylabel("separation / µm")
    keys = [Patch(color=c, label=kind) for c, kind in zip(_KIND_COLOURS, KINDS, strict=True)]
    best = panels[0].plot([], [], "*", color=GREEN, ms=10, label="best centroid")
    figure.canvas.legend(handles=keys + best, loc="outside lower center", ncols=4, frameon=False)
    return figure


def _draw_map(panel: Axes, spots: SpotMap) -> None:
    panel.pcolormesh(
        spots.centroids_um, spots.separations_um, spots.kinds.T,
        cmap=ListedColormap(_KIND_COLOURS), vmin=-0.5, vmax=len(KINDS) - 0.5, shading="nearest",
    )  # fmt: skip
    if spots.best:
        panel.plot(*spots.best, "*", color=GREEN, mec="white", ms=14)
    panel.set_yscale("log")
    panel.yaxis.set_major_formatter("{x:g}")
