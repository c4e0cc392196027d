"""`power`, `plan`, `reproduce` and `report`, and how often photon counts give a wrong verdict."""

import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from harness import Row, main, median_s, spadelab

from spadelab.acquisition import run, save_calibration
from spadelab.analysis.calibration import Calibration
from spadelab.analysis.calibration.ageing import Timing
from spadelab.analysis.discrimination import Discriminator, warm_up
from spadelab.analysis.inference.rates import Rate
from spadelab.analysis.moments import Moments
from spadelab.analysis.scan import Scan
from spadelab.config.bench import BenchSettings
from spadelab.simulators.photon_counter import CountingOptions, SyntheticCountingRig
from spadelab.simulators.synthetic import SyntheticRig

RIGS = 12
# Photons per scene, as brightness and seconds at 2e6 photons per second.
EXPOSURES = {"200": (1e-3, 0.1), "2e4": (0.01, 1.0), "2e6": (1.0, 1.0), "6e7": (1.0, 30.0)}


def timed(what, limit_s, *arguments, repeats=3):
    seconds = median_s(lambda: spadelab(*arguments), repeats)
    target = f"{limit_s} s" if limit_s else ""
    return Row(what, target, f"{seconds:.2f} s", seconds <= limit_s if limit_s else None)


def commands(folder):
    for scheme, photons, separation in (
        ("binary-spade", 500, 0.3),
        ("spade", 500, 0.3),
        ("direct", 500, 0.3),
        ("spade", 10**12, 1e-5),
        ("direct", 10**12, 1e-5),
    ):
        options = "--photons", photons, "--separation", separation, "--offset", 0.1
        yield timed(
            f"`power`, {scheme}, {photons:g} photons", 2, "power", "--scheme", scheme, *options
        )
    for points in (31, 601):
        scan = SyntheticRig().scan(np.linspace(-150, 150, points), passes=2, dwell_s=0.1)
        saved = save_calibration(Calibration.fit(Scan(**scan._asdict())), folder / f"{points}.json")
        yield timed(f"`plan`, from a scan of {len(scan.source):,} dwells", 10, "plan", saved)
    yield timed("`report` of the demo", None, "report", run("demo", folder).folder, repeats=1)
    yield timed("`reproduce`, all figures", 180, "reproduce", "--out", folder / "papers", repeats=1)


def counting():
    """Rigs with distinct or identical beams, with and without crosstalk and darks."""
    rng = np.random.default_rng(0)
    singles, pairs = ({name: Counter() for name in EXPOSURES} for _ in range(2))
    covered, durations_s = [], []
    for seed in range(RIGS):
        bench = BenchSettings(
            seed=100 + seed, identical_beams=seed % 2 == 0, crosstalk=1e-3 * (seed % 3 > 0)
        )
        rig = SyntheticCountingRig(bench, CountingOptions(rate_hz=100))
        scan = rig.scan(range(-150, 151, 10), passes=2, darks=3 * (seed % 4 != 3))
        judge = Discriminator(Calibration.fit(Scan(**scan._asdict(), unit="counts")))
        for name, exposure in EXPOSURES.items():
            for index in range(30):
                at_um, apart_um = rng.uniform(-10, 10), rng.choice([-1, 1]) * rng.uniform(20, 80)
                alone = index < 25
                scene = (
                    rig.single(1 + index % 2, at_um, *exposure)
                    if alone
                    else rig.pair(at_um, apart_um, rng.uniform(0.3, 0.7), *exposure)
                )
                moments = Moments.from_samples(rig.channels, scene.samples, rig.rate_hz)
                began = time.process_time()
                found = judge.assess(moments, Timing.at(0.0))
                durations_s.append(time.process_time() - began)
                (singles if alone else pairs)[name][found.verdict] += 1
                if not alone and found.separation_um:
                    true_um = scene.truth.to_json()["separation_um"]
                    covered.append(found.separation_um.low <= true_um <= found.separation_um.high)

    for what, tallies, verdict in (
        ('one source called "two"', [singles], "two"),
        ('pairs called "one"', [pairs], "one"),
        ('healthy scenes called "misfit"', [singles, pairs], "misfit"),
    ):
        pooled = sum((each for tally in tallies for each in tally.values()), Counter())
        rate = Rate(pooled[verdict], pooled.total())
        yield Row(f"Counts: {what}", "1 %", f"{rate.hits} of {rate.trials}", rate.value <= 0.01)
    for name in EXPOSURES:
        one, two = singles[name], pairs[name]
        right = f"{one['one'] / one.total():.0%} and {two['two'] / two.total():.0%}"
        yield Row(f"Counts, {name} photons: singles and 20 to 80 µm pairs identified", "", right)
    share = statistics.mean(map(float, covered))
    yield Row("Counts: 95 % intervals that cover the separation", "", f"{share:.1%}")
    median_ms, worst_ms = 1e3 * statistics.median(durations_s), 1e3 * max(durations_s)
    times = f"{median_ms:.0f} ms median, {worst_ms:.0f} ms worst"
    yield Row("Counts: one verdict", "100 ms worst", times, worst_ms <= 100)


def measure():
    warm_up()
    with tempfile.TemporaryDirectory() as folder:
        yield from commands(Path(folder))
    yield from counting()


if __name__ == "__main__":
    main(measure)
