"""Error rates and reach at each age of the calibration, on a random family of drifting rigs."""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from harness import Row, main

from spadelab.analysis.calibration.ageing import Timing
from spadelab.analysis.discrimination import warm_up

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.ageing_study import CHANNELS, KINDS, Lab, bench_of

FIRST_SEED = 5000  # none of the model's margins was set on a rig from here on
AGES_S = {"0": 0, "10 min": 600, "1 h": 3600, "8 h": 8 * 3600, "24 h": 24 * 3600}
ANYWHERE_UM = 49


def any_pair(lab):
    """Across the prior, with the separation even in its logarithm so that close pairs count."""
    separation_um = np.exp(lab.rng.uniform(np.log(1), np.log(95)))
    return lab.pair(ANYWHERE_UM, separation_um, lab.rng.uniform(0.02, 0.98))


def errors(lab):
    for name, take, singles in (("without", lab.unreferenced, 4), ("with", lab.referenced, 2)):
        for within_um in [5, ANYWHERE_UM, ANYWHERE_UM, ANYWHERE_UM][:singles]:
            yield ("single", name), take(lab.single(within_um))
        yield ("pair", name), take(any_pair(lab))


def reach(lab):
    for _ in range(2):
        yield "1 s within 5 µm: single sources `one`", lab.referenced(lab.single(5))
        yield "1 s within 5 µm: 3 µm pairs found", lab.referenced(lab.pair(5, 3))
    yield "1 s within 45 µm: 8 µm pairs found", lab.referenced(lab.pair(45, 8))
    yield "A lab's own references: 5 µm pairs found", lab.with_own_references(lab.pair(5, 5))
    for within_um in (5, 45):
        trial = lab.unreferenced(lab.pair(within_um, 30), claimed=Timing.at(None))
        yield f"Unknown age, no references, within {within_um} µm: 30 µm pairs found", trial


def depth(lab):
    for separation_um in (1.5, 1.0):
        trial = lab.referenced(lab.pair(45, separation_um), 60, centre=True)
        yield f"60 s, centred from within 45 µm: {separation_um:g} µm pairs found", trial


def study(scenes, rigs, first_seed, kinds=KINDS, ages=AGES_S, **bench):
    """found[condition][age or kind]: the trials."""
    found = defaultdict(lambda: defaultdict(list))
    for seed in range(first_seed, first_seed + rigs):
        kind = kinds[seed % len(kinds)]
        lab = Lab(bench_of(seed, kind, **bench))
        for age in ages:
            lab.age_to(AGES_S[age])
            for condition, trial in scenes(lab):
                found[condition][age].append(trial)
                found[condition][kind].append(trial)
    return found


def row(what, groups, counts, least=0.0, most=1.0):
    """The share of trials that count: in all, and the range over the ages and kinds of drift."""
    shares = [np.mean([counts(trial) for trial in trials]) for trials in groups.values()]
    every = [counts(trial) for age in AGES_S for trial in groups.get(age, ())]
    limits = [f"≥ {100 * least:g} %"] * (least > 0) + [f"≤ {100 * most:g} %"] * (most < 1)
    measured = f"{sum(every)} of {len(every)}, {100 * np.mean(every):.2f} %; "
    measured += f"{100 * min(shares):.2f} to {100 * max(shares):.2f} % by age and kind"
    met = bool(least <= min(shares) and max(shares) <= most) if limits else None
    return Row(what, ", ".join(limits), measured, met)


def called(*verdicts):
    return lambda trial: trial.verdict in verdicts


def error_rates(rigs=200):
    for beams, count in (("Identical", rigs), ("Distinct", rigs // 2)):
        found = study(errors, count, FIRST_SEED, usual_size=False, identical=beams == "Identical")
        for name, most in (("without", 1.0), ("with", 0.99)):
            singles, pairs = found["single", name], found["pair", name]
            both = {key: singles[key] + pairs[key] for key in singles}
            where = f"{beams} beams, {name} references"
            yield row(f"{where}: one source called `two`", singles, called("two"), most=0.002)
            yield row(f"{where}: the interval covers", pairs, lambda t: t.covered, 0.92, most)
            yield row(
                f"{where}: `one` beyond its limit", pairs, lambda t: t.limit_broken, most=0.02
            )
            yield row(f"{where}: `misfit`", both, called("misfit"), most=0.01)
        times_ms = [1e3 * t.cpu_s for groups in found.values() for t in groups["1 h"]]
        measured = f"{np.median(times_ms):.0f} ms median, {max(times_ms):.0f} ms worst"
        yield Row(
            f"{beams} beams: one assessment", "≤ 100 ms", measured, bool(max(times_ms) <= 100)
        )


def reaches(rigs=60, first_seed=FIRST_SEED + 1000):
    found = study(reach, rigs, first_seed, kinds=KINDS[:1])
    found |= study(depth, rigs * 2 // 3, first_seed, KINDS[:1], ages=["0", "8 h", "24 h"])
    for what, groups in found.items():
        aimed_at = not any(words in what for words in ("45 µm: 30", ": 1 µm"))
        verdict, least = ("one", 0.9) if "single" in what else ("two", 0.95 * aimed_at)
        yield row(what, groups, called(verdict), least)


def hasty_scans(rigs=40):
    """One pass, no darks and no quadrant, just before the scenes."""
    found = defaultdict(list)
    for seed in range(FIRST_SEED, FIRST_SEED + rigs):
        lab = Lab(bench_of(seed, identical=bool(seed % 2)), CHANNELS[:4], passes=1, darks=0)
        for _ in range(2):
            power = lab.rng.uniform(0.7, 1.9)
            other = {s: (x_um, power * q) for s, (x_um, q) in lab.pair(5, 40).items()}
            found["as bright as the scan"].append(lab.unreferenced(lab.pair(5, 40)))
            found["0.7 to 1.9 times as bright"].append(lab.unreferenced(other))
            found["the same, with references"].append(lab.referenced(other))
    for what, trials in found.items():
        yield row(
            f"One pass, no darks, no quadrant: 40 µm pairs, {what}",
            {"0": trials},
            called("two"),
            0.9,
        )


def measure():
    warm_up()
    yield from reaches()
    yield from hasty_scans()
    yield from error_rates()


if __name__ == "__main__":
    main(measure)
