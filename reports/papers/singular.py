"""Figs. 1 and 2 of "Singular Asymptotics of SPADE in Quantum Source Discrimination"."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from ...analysis import photons
from ...analysis.photons import Measurement, Pair, PriorWindow
from ...analysis.photons.measurement import Placement, Scheme
from ..figure import BLUE, GREEN, GREY, RED, Figure, label, legend

_BRIGHTNESS, _OFFSET, _ALPHA = 0.3, 0.1, 0.05
_SCHEMES: dict[Scheme, tuple[str, str]] = {
    "direct": ("direct imaging", BLUE),
    "binary-spade": ("binary SPADE", RED),
}
_SEPARATIONS = np.arange(41) / 50
_PHOTONS = np.geomspace(100, 100_000, 19).round().astype(int)
_WINDOWS = PriorWindow(0.10, 0.25), PriorWindow(0.10, 0.30), PriorWindow(0.15, 0.40)
_SAMPLE_SIZES = 2 ** np.arange(5, 12)
_PAPERS_SEED = 12345


def finite_power(name: str, _: int, __: np.random.Generator) -> Figure:
    figure = Figure(
        name,
        "Second paper, Fig. 1: exact Neyman-Pearson power at ε = 0.3, θ = 0.1 σ, α = 0.05",
        simulated=False,
    )
    panels = figure.panels(2, 4, sharey=True)
    _power_row(figure, panels[:4], "abcd", "bright-fixed", "Bright source fixed, as in the paper")
    _power_row(figure, panels[4:], "efgh", "centroid-fixed", "Centroid fixed (its Eq. 40)")
    return figure


def _power_row(
    figure: Figure, panels: list[Axes], letters: str, placement: Placement, heading: str
) -> None:
    def draw(index: int, separations: NDArray, counts: NDArray, line: str) -> None:
        for scheme, (scheme_name, colour) in _SCHEMES.items():
            measurement = Measurement(scheme, placement, _OFFSET)
            powers = [
                photons.power(measurement, Pair(separation, _BRIGHTNESS), count, _ALPHA)
                for separation, count in zip(*np.broadcast_arrays(separations, counts), strict=True)
            ]
            along = counts if len(counts) > 1 else separations
            panels[index].plot(along, powers, line, color=colour, label=scheme_name)
            figure.record(
                panel=letters[index], placement=placement, scheme=scheme,
                photons=counts, separation_sigma=separations, power=powers,
            )  # fmt: skip

    for index, count in enumerate((200, 500, 2000)):
        draw(index, _SEPARATIONS, np.array([count]), "-")
        label(panels[index], f"({letters[index]}) n = {count}", "separation s / σ")
        if placement == "bright-fixed":
            panels[index].axvline(2 * _OFFSET, color=GREY, ls="--", lw=1, label="blind: s = 2θ")
    for separation, line in ((0.05, ":"), (0.1, "--"), (0.2, "-")):
        draw(3, np.array([separation]), _PHOTONS, line)
    panels[3].set_xscale("log")
    label(panels[3], f"({letters[3]}) s / σ = 0.05 dotted, 0.1 dashed, 0.2 solid", "photons n")
    panels[0].set_ylabel(f"{heading}\npower", fontsize=9)
    panels[0].set_ylim(0, 1.03)
    legend(panels[0], loc="upper left")


def centred_free_energy(name: str, trials: int, _: np.random.Generator) -> Figure:
    figure = Figure(
        name,
        "Second paper, Fig. 2: centred free energy of direct imaging, median and 10 to 90 %",
        simulated=True,
    )
    rng = np.random.default_rng(_PAPERS_SEED)
    imaging = Measurement("direct")
    counts = np.array(
        [
            [photons.pixel_counts(rng.standard_normal(size)) for _ in range(trials)]
            for size in _SAMPLE_SIZES
        ]
    )
    centre = photons.invariants(imaging).leading_terms(_SAMPLE_SIZES)[:, None]
    ways = (
        ("exact", photons.free_energy, BLUE, "o-"),
        ("local", photons.local_free_energy, GREEN, "x--"),
    )
    panels = figure.panels(1, 3, height=3.4, sharey=True)
    for panel, window in zip(panels, _WINDOWS, strict=True):
        for way, free_energy, colour, line in ways:
            centred = free_energy(imaging, counts, window) - centre
            low, median, high = np.quantile(centred, [0.1, 0.5, 0.9], axis=1)
            panel.fill_between(_SAMPLE_SIZES, low, high, color=colour, alpha=0.2, lw=0)
            panel.plot(_SAMPLE_SIZES, median, line, color=colour, ms=4, label=way)
            figure.record(
                max_brightness=window.brightness, max_separation_sigma=window.separation,
                model=way, photons=_SAMPLE_SIZES, median=median, low=low, high=high, trials=trials,
            )  # fmt: skip
        largest = (window.brightness * window.separation) ** 2 / 2
        heading = f"ε ≤ {window.brightness:g}, s ≤ {window.separation:g} σ, D ≤ {largest:.4g}"
        label(panel, heading, "photons n")
        panel.set_xscale("log", base=2)
        panel.set_xticks(_SAMPLE_SIZES, map(str, _SAMPLE_SIZES))
    panels[0].set_ylabel("F − (½ log n − log log n)")
    legend(panels[0], loc="lower left")
    return figure
