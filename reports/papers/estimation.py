"""Figs. 4 and 7 of "Experimental Evidence-Based Sub-Rayleigh Source Discrimination".

As there, the grids are centred on the truth and q is held at its true value.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle
from numpy.typing import NDArray
from scipy.special import logsumexp

from ...analysis.curves import SceneParameters
from ...analysis.inference.evidence import GaussianLikelihood
from ..figure import BLUE, GREEN, ORANGE, PURPLE, Figure, label, legend
from .experiment import Experiment, second_for_both

_ROBUST = "robust model, uniform prior"
_FEW_CELLS = 30  # too few to outline


class _Region(NamedTuple):
    """A plausible region to draw. The prior's centre is given as its distance from the truth."""

    name: str
    colour: str
    likelihood: GaussianLikelihood | None
    variance_um2: float = np.inf
    centre_um: tuple[float, float] = (0.0, 0.0)


def plausible(experiment: Experiment, name: str, _: int, rng: np.random.Generator) -> Figure:
    figure = Figure(name, "First paper, Fig. 4: plausible separations and centroids", True)
    panels = figure.panels(2, 2, height=3.4)
    samples, truth = experiment.scenes["both"].samples, _truth(experiment)
    paper, robust = experiment.likelihood(samples), experiment.robust_likelihood(samples)
    for panel, letter, what in zip(panels, "ab", ("separation", "centroid"), strict=False):
        true_um = getattr(truth, f"{what}_um")
        grid_um = true_um + np.linspace(-2, 2, 5000)
        scenes = truth._replace(**{f"{what}_um": grid_um})
        for model, likelihood, colour in (("paper", paper, BLUE), ("robust", robust, GREEN)):
            if likelihood is None:
                continue
            log_belief = _log_belief(likelihood, scenes, np.zeros(len(grid_um)))
            low, high = grid_um[log_belief > 0][[0, -1]]
            text = f"{model} model: {low:.3f} to {high:.3f}"
            panel.plot(grid_um, np.exp(log_belief), color=colour, label=text)
            figure.record(panel=letter, series=model, **scenes._asdict(), log_belief=log_belief)
        panel.plot([true_um] * 2, [0.1, 5e3], "k--", lw=0.8, label=f"true: {true_um:.3f}")
        panel.axhline(1, color="black", lw=0.5)
        panel.set(yscale="log", ylim=(0.1, 3e5))
        label(panel, f"({letter}) The {what} alone", f"{what} / µm", "relative belief")
        legend(panel, loc="upper left")

    elsewhere_um = rng.uniform(-1, 1), rng.uniform(-0.5, 0.5)
    few = experiment.likelihood(rng.choice(samples, 10, replace=False))
    for panel, letter, count, likelihood in zip(
        panels[2:], "cd", (len(samples), 10), (paper, few), strict=True
    ):
        regions = [
            _Region("uniform prior", BLUE, likelihood),
            _Region("Gaussian prior, 0.5 µm²", ORANGE, likelihood, 0.5),
            _Region("Gaussian prior, 0.125 µm²", PURPLE, likelihood, 0.125, elsewhere_um),
            _Region(_ROBUST, GREEN, robust if likelihood is paper else None),
        ]
        _draw(figure, panel, letter, f"Both, from {count:,} samples", truth, regions)
    _legend_below(figure, panels[2:])
    return figure


def misplaced(experiment: Experiment, name: str, _: int, __: np.random.Generator) -> Figure:
    figure = Figure(name, "First paper, Fig. 7: source 2's calibration used for both beams", True)
    truth, right = _truth(experiment), experiment.likelihood(experiment.scenes["both"].samples)
    wrong = replace(right, curves=second_for_both(right.curves))
    regions = [
        _Region("uniform prior", BLUE, wrong),
        _Region("Gaussian prior, 0.5 µm²", ORANGE, wrong, 0.5),
    ]
    near, far = panels = figure.panels(1, 2, height=3.8)
    _draw(figure, near, "a", "In the window of Fig. 4", truth, regions)
    regions[1] = _Region("each source's own calibration", GREEN, right)
    _draw(figure, far, "b", "In a window 36 times as wide", truth, regions, zoom=36)
    _legend_below(figure, panels)
    return figure


def _truth(experiment: Experiment) -> SceneParameters:
    truth = experiment.scenes["both"].truth
    left_um, right_um = truth.positions_um
    return SceneParameters(
        (left_um + right_um) / 2, right_um - left_um, truth.powers[0] / sum(truth.powers)
    )


def _log_belief(
    likelihood: GaussianLikelihood, scenes: SceneParameters, log_prior: NDArray
) -> NDArray:
    """On a grid of hypotheses, over which the prior is normalised."""
    residuals = (likelihood.curves.mixture(*scenes) - likelihood.mean) @ likelihood.whitener.T
    logs = -0.5 * np.sum(residuals**2, axis=-1)
    return logs - np.subtract(logsumexp(logs + log_prior), logsumexp(log_prior))


def _draw(
    figure: Figure,
    panel: Axes,
    letter: str,
    heading: str,
    truth: SceneParameters,
    regions: list[_Region],
    zoom: float = 1.0,
) -> None:
    across = zoom * np.linspace(-1, 1, 100)
    x_um, d_um = np.meshgrid(truth.centroid_um + across, truth.separation_um + across / 2)
    scenes = truth._replace(centroid_um=x_um, separation_um=d_um)
    for layer, (name, colour, likelihood, variance, shift) in enumerate(regions):
        if likelihood is None:
            continue
        centre = truth.centroid_um + shift[0], truth.separation_um + shift[1]
        log_prior = -((x_um - centre[0]) ** 2 + (d_um - centre[1]) ** 2) / (2 * variance)
        log_belief = _log_belief(likelihood, scenes, log_prior)
        inside = log_belief > 0
        # Later regions are drawn finer, so that those which coincide all show.
        if inside.sum() > _FEW_CELLS:
            width = max(2.6 - 0.8 * layer, 1.0)
            panel.contour(x_um, d_um, log_belief, [0], colors=colour, linewidths=width)
        else:
            size = max(9 - 3 * layer, 3)
            panel.plot(x_um[inside], d_um[inside], "s", color=colour, ms=size, clip_on=False)
        panel.plot([], [], color=colour, lw=3, label=name)
        if np.isfinite(variance):
            panel.add_patch(Circle(centre, variance**0.5, fill=False, ec=colour, ls="--", lw=0.8))
        figure.record(
            panel=letter, series=name, centroid_um=x_um[inside], separation_um=d_um[inside],
            q=truth.q, log_belief=log_belief[inside],
        )  # fmt: skip
    panel.plot(*truth[:2], "k+", ms=10, label="true")
    figure.record(panel=letter, series="true", **truth._asdict())
    panel.set(xlim=x_um[0, [0, -1]], ylim=d_um[[0, -1], 0])
    panel.locator_params(nbins=5)
    label(panel, f"({letter}) {heading}", "centroid / µm", "separation / µm")


def _legend_below(figure: Figure, panels: list[Axes]) -> None:
    keys = {
        line.get_label(): line for panel in panels for line in panel.get_legend_handles_labels()[0]
    }
    figure.canvas.legend(
        handles=list(keys.values()), loc="outside lower center", ncols=3, fontsize=8, frameon=False
    )
