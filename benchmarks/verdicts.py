"""How often the default verdict is right, on simulated rigs and on the reference data."""

import re
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from harness import Row, main

from spadelab.analysis.discrimination import Discriminator, warm_up

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.reference_data import drifting_scenes
from support.verdict_study import FRESH, Study

SEEDS = range(2001, 2021)  # none of the model's margins was set on these rigs
SCENES = 50

# What is counted, in which condition, and the least and greatest share allowed.
RATES = [
    ("Identical beams: one source", "single", "two", None, 0.01),
    ("Identical beams: one source", "single", "one", 0.75, None),
    ("Pairs 6 µm apart", "6 um", "two", 0.95, None),
    *((f"Pairs {d} µm apart", f"{d} um", "two", None, None) for d in (5, 4, 3)),
    ("Pairs 3 µm apart", "3 um", "one", None, None),
    ("One source, no quadrant", "single, no quadrant", "two", None, 0.01),
    ("One source, single pass, no darks", "single, one pass", "two", None, 0.01),
    ("Pairs 40 µm apart, single pass, no darks", "40 um, one pass", "two", 0.9, None),
    ("One source, 60 s", "single, 60 s", "two", None, 0.01),
    ("One source, stopping at the first decision", "single, first decision", "two", None, 0.01),
    ("One source, waist changed by 0.3 %", "changed waist", "two", None, 0.01),
    ("One of two distinct beams, waist changed", "distinct, changed waist", "two", None, 0.01),
    ("One source, any two channels swapped", "single, swapped", "two", None, 0.01),
    ("One source, ideal sorter, no quadrant", "single, ideal", "two", None, 0.01),
    ("Pairs 6 to 50 µm apart", "wide", "one", None, 0.01),
    ("Pairs 6 to 50 µm apart, no quadrant", "wide, no quadrant", "one", None, 0.01),
    ("Pairs 6 to 50 µm apart, no quadrant", "wide, no quadrant", "two", None, None),
    ("Pairs 6 to 50 µm apart, ideal sorter, no quadrant", "wide, ideal", "one", None, 0.01),
    ("A 2 % companion at 40 µm", "faint companion", "two", None, None),
]
FAULTS = {
    "swap": "Two modes' channels swapped",
    "gain": "20 % gain change on HG00",
    "clipping": "Clipping",
    "dark": "No light",
    "outside": "Source outside the scan",
}


def rate(what, share, count, least=None, most=None):
    limits = [f"{sign} {100 * x:g} %" for sign, x in (("≥", least), ("≤", most)) if x is not None]
    met = (least or 0) <= share <= (most or 1) if limits else None
    return Row(what, ", ".join(limits), f"{100 * share:.1f} % of {count}", met)


def simulated():
    study = Study()
    for seed in SEEDS:
        study.identical_beams(seed, SCENES)
        study.ideal_sorter(seed, SCENES)
        study.distinct_beams(seed, SCENES)
    outcomes = study.outcomes
    for what, condition, verdict, *limits in RATES:
        share = study.share(condition, verdict)
        yield rate(f"{what}: called `{verdict}`", share, len(outcomes[condition]), *limits)
    for what, condition in (("each alone", "distinct single"), ("pairs", "distinct pair")):
        share = study.mean(condition, "right")
        yield rate(f"Distinct beams, {what}: right", share, len(outcomes[condition]), 0.99)
    for what, condition in (
        ("distinct pairs", "distinct pair"),
        ("2 % companion", "faint companion"),
    ):
        share, found = study.mean(condition, "covered"), outcomes[condition]
        yield rate(f"95 % interval covers the separation, {what}", share, len(found), 0.9, 0.99)
        width_um = np.nanmedian([each.width_um for each in found])
        yield Row(f"Its median width, {what}", "", f"{width_um:.2f} µm")
    for condition, what in FAULTS.items():
        share = study.mean(condition, "right")
        yield rate(f"{what}: `misfit` with the cause", share, len(outcomes[condition]), 0.95)

    unhealthy = [name for name in outcomes if name in FAULTS or re.search("waist|swap", name)]
    healthy = [each for name in outcomes if name not in unhealthy for each in outcomes[name]]
    misfits = np.mean([each.verdict == "misfit" for each in healthy])
    yield rate("Healthy scenes called `misfit`", misfits, len(healthy), most=0.01)
    median_ms = 1e3 * np.nanmedian([each.cpu_s for each in healthy])
    yield Row("A whole update, median", "≤ 15 ms", f"{median_ms:.1f} ms", bool(median_ms <= 15))
    worst_ms = 1e3 * np.nanmax([each.cpu_s for found in outcomes.values() for each in found])
    yield Row("A whole update, worst", "≤ 100 ms", f"{worst_ms:.0f} ms", bool(worst_ms <= 100))


def reference():
    calibration, scenes = drifting_scenes()
    discriminator = Discriminator(calibration)
    for separation_um in sorted({separation_um for separation_um, _ in scenes}):
        found = [
            discriminator.assess(moments, FRESH) for d, moments in scenes if d == separation_um
        ]
        verdicts = Counter(each.verdict for each in found)
        what = f"pairs {separation_um:g} µm apart" if separation_um else "one source"
        counts = ", ".join(f"{count} `{verdict}`" for verdict, count in verdicts.most_common())
        yield Row(f"Independent drifting rig, {what}", "", counts)


def measure():
    warm_up()
    yield from reference()
    yield from simulated()


if __name__ == "__main__":
    main(measure)
