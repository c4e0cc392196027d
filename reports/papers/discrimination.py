"""Figs. 2, 3, 5 and 6 of "Experimental Evidence-Based Sub-Rayleigh Source Discrimination"."""

from dataclasses import replace

import numpy as np

from ...analysis.discrimination import Discriminator
from ...analysis.inference.hypotheses import PRIOR_PROBABILITY
from ...analysis.inference.rates import Rate
from ...analysis.planning.known_scene import KnownScene
from ...config.analysis import DEFAULT_CENTROID_UM, AnalysisSettings
from ...config.channels import SOURCES
from ..figure import BLUE, GREEN, GREY, ORANGE, RED, Figure, label, legend, plot_rates
from .experiment import JUST_AFTER, Experiment, second_for_both

_BLOCK = 50
_NAMES = {"source_1": "source 1", "source_2": "source 2", "both": "both"}
_COLOURS = {"source_1": BLUE, "source_2": ORANGE, "both": GREEN}


def three_scenes(experiment: Experiment, name: str, trials: int, _: np.random.Generator) -> Figure:
    figure = Figure(name, "First paper, Fig. 2: which sources shine", simulated=True)
    scene_panel, *panels = figure.panels(1, 3, height=3.6)
    x_um = np.linspace(-400, 400, 401)
    for source, key in zip(SOURCES, _NAMES, strict=False):
        at_um = experiment.scenes["both"].truth.positions_um[source - 1]
        width_um = experiment.calibration.widths_um[source - 1]
        profile = np.exp(-(((x_um - at_um) / width_um) ** 2))
        text = f"{_NAMES[key]} at {at_um:.2f} µm, width {width_um:.1f} µm"
        scene_panel.plot(x_um, profile, color=_COLOURS[key], label=text)
        scene_panel.plot([at_um] * 2, [0.3, 1], color=_COLOURS[key], lw=0.8)
        figure.record(panel="a", illumination=key, position_um=at_um, width_um=width_um)
    scene_panel.set_ylim(0, 1.05)
    label(scene_panel, "(a) The two sources", "position / µm", "fitted profile")
    legend(scene_panel, loc="lower center")

    for panel, letter, model in zip(panels, "bc", ("paper", "robust"), strict=True):
        judge = Discriminator(experiment.calibration, AnalysisSettings(model=model))
        ticks = []
        for place, (shown, scene) in enumerate(experiment.scenes.items()):
            whole = judge.assess(experiment.moments(scene.samples), JUST_AFTER)
            blocks = scene.samples.reshape(-1, _BLOCK, scene.samples.shape[1])[:trials]
            parts = [
                judge.assess(experiment.moments(block), JUST_AFTER).hypotheses for block in blocks
            ]
            right = sum(
                [k for k, h in each.items() if h.relative_belief > 1] == [shown] for each in parts
            )
            ticks.append(f"{_NAMES[shown]}\nverdict: {whole.verdict}\n{right}/{len(parts)} blocks")
            for shift, (key, hypothesis) in enumerate(whole.hypotheses.items(), -1):
                at, belief = place + 0.27 * shift, hypothesis.relative_belief
                bar = panel.bar(
                    at, belief, 0.25, color=_COLOURS[key], label=None if place else _NAMES[key]
                )
                panel.bar_label(bar, fmt="%.1f", fontsize=8)
                figure.record(
                    panel=letter, model=model, illumination=shown, hypothesis=key,
                    prior=PRIOR_PROBABILITY[key], **vars(hypothesis), verdict=whole.verdict,
                    blocks_right=right, blocks=len(parts),
                )  # fmt: skip
        panel.axhline(1, color=GREY, ls="--", lw=1)
        panel.set_xticks(range(len(ticks)), ticks, fontsize=8)
        panel.set_ylim(0, 5)
        heading = "The paper's model" if model == "paper" else "spadelab's robust model"
        shown_as = f"illumination (blocks have {_BLOCK} samples)"
        label(panel, f"({letter}) {heading}", shown_as, "relative belief")
        legend(panel, loc="upper center", ncols=3, columnspacing=0.8)
    return figure


def sensitivity(experiment: Experiment, name: str, trials: int, rng: np.random.Generator) -> Figure:
    figure = Figure(name, "First paper, Fig. 3: finding a pair in one sample", simulated=True)
    scene = experiment.known_scene()
    return _success(figure, scene, scene, 16.0, trials, rng)


def identical(experiment: Experiment, name: str, trials: int, rng: np.random.Generator) -> Figure:
    figure = Figure(name, "First paper, Fig. 5: identical beams, modelled as such", simulated=True)
    scene = experiment.known_scene()
    scene = replace(scene, curves=second_for_both(scene.curves))
    return _success(figure, scene, scene, 16.0, trials, rng)


def mismodelled(experiment: Experiment, name: str, trials: int, rng: np.random.Generator) -> Figure:
    figure = Figure(name, "First paper, Fig. 6: distinct beams, modelled as identical", True)
    truth = experiment.known_scene()
    model = replace(truth, curves=second_for_both(truth.curves))
    return _success(figure, truth, model, 48.0, trials, rng)


def _success(
    figure: Figure,
    truth: KnownScene,
    model: KnownScene,
    widest_um: float,
    trials: int,
    rng: np.random.Generator,
) -> Figure:
    known, unknown = figure.panels(1, 2, height=3.6, sharey=True)
    curve_um, separations_um = np.linspace(0, widest_um, 161), np.linspace(0, widest_um, 17)[1:]
    theory, critical_um = model.success(curve_um), model.critical_distance_um()
    known.plot(curve_um, theory, color=RED, label="Eq. 6")
    figure.record(series="Eq. 6", separation_um=curve_um, rate=theory)
    figure.record(series="critical distance, Eq. 7", separation_um=critical_um)
    figure.record(series="critical distance, exact", separation_um=model.crossings_um())
    for what, apart, colour in (("pair found", 1, BLUE), ("false pair, at d = 0", 0, GREY)):
        means = [(truth.simulate(apart * d, trials, rng), d) for d in separations_um]
        hits = {
            "known": [model.found_when_known(*each) for each in means],
            "unknown": [model.found_when_unknown(*each, DEFAULT_CENTROID_UM) for each in means],
        }
        for panel, (nuisance, found) in zip((known, unknown), hits.items(), strict=True):
            columns = plot_rates(
                panel, separations_um, [Rate(n, trials) for n in found], colour, what
            )
            figure.record(series=what, nuisance=nuisance, separation_um=separations_um, **columns)
    for panel in (known, unknown):
        panel.set_xlim(0, 1.03 * widest_um)
        panel.axvline(critical_um, color=RED, ls=":", label=f"Eq. 7: {critical_um:.1f} µm")
        legend(panel, loc="center right")
    label(known, "(a) Centroid and q known", "separation d / µm", "probability")
    label(unknown, "(b) Centroid and q unknown", "separation d / µm")
    return figure
