"""Simulated photon counters: beside a quadrant, with dead time, and on faint companions."""

import sys
from pathlib import Path

import numpy as np
from harness import Row, main

from spadelab.analysis.discrimination import Discriminator, warm_up
from spadelab.config.analysis import AnalysisSettings

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.ageing_study import counting_lab, dimmed

SEEDS = range(7000, 7020)
WAIST_UM = 320


def share(what, hits, least=0.0, most=1.0):
    target = f"≥ {100 * least:g} %" if least else f"≤ {100 * most:g} %" * (most < 1)
    met = bool(least <= np.mean(hits) <= most) if target else None
    return Row(what, target, f"{sum(hits)} of {len(hits)}", met)


def few_photons(seeds):
    pairs, singles = [], []
    for seed in seeds:
        lab = counting_lab(seed, photon_rate_hz=1e5)
        for _ in range(10):
            pairs.append(lab.unreferenced(lab.pair(20, WAIST_UM / 5), 0.1).verdict == "two")
            singles.append(lab.unreferenced(lab.single(48), 0.1).verdict == "two")
    yield share("10,000 photons, quadrant: pairs 64 µm apart found", pairs, least=0.95)
    yield share("10,000 photons, quadrant: one source called `two`", singles, most=0.005)


def dead_time(seeds):
    verdicts = []
    for seed in seeds:
        for rate_hz, power in ((2e6, 1 / 3), (2e6 / 3, 3.0)):
            counters = {"photon_rate_hz": rate_hz, "dead_time_s": 5e-8, "afterpulsing": 0.01}
            lab = counting_lab(seed, quadrant=bool(seed % 2), **counters)
            for take in [lab.unreferenced] * 8 + [lab.referenced] * 2:
                verdicts.append(take(dimmed(lab.single(48), power), 2.0).verdict)
    what = "50 ns of dead time, up to 2 MHz, rates threefold apart: one source called"
    yield share(f"{what} `two`", [verdict == "two" for verdict in verdicts], most=0.005)
    yield share(f"{what} `misfit`", [verdict == "misfit" for verdict in verdicts], most=0.01)


def faint_companions(seeds):
    prior = {"q0": 1e-4, "centroid_um": (-120, 120), "max_separation_um": 240}
    found = {duration_s: [] for duration_s in (15.0, 60.0)}
    for seed in seeds:
        lab = counting_lab(seed, scan={"positions_um": np.linspace(-260, 260, 53)})
        lab.discriminator = Discriminator(lab.calibration, AnalysisSettings(prior=prior))
        for duration_s, hits in found.items():
            for side in (-1, 1):
                lit = {1: (0.0, 1.0), 2: (side * WAIST_UM / 2, 1e-3)}
                hits.append(lab.referenced(lit, duration_s).verdict == "two")
    for duration_s, hits in found.items():
        yield share(
            f"A companion 1,000 times fainter at 160 µm, {2 * duration_s:g} million photons", hits
        )


def measure(seeds=SEEDS):
    warm_up()
    for study in (few_photons, dead_time, faint_companions):
        yield from study(seeds)


if __name__ == "__main__":
    main(measure)
