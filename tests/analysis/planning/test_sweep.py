"""A sweep's statistics, on made-up results whose answers are known."""

import json

import numpy as np
import pytest
from scipy.stats import binomtest

from spadelab.analysis.planning.sweep import summary, tabulate


def scene(verdict, estimate=None, sources=2, separation_um=5.0, **more):
    asked = {"sources": sources, "separation_um": separation_um, "centroid_um": 0, "q": 0.5}
    limits = (None, None) if estimate is None else (estimate - 1, estimate + 1)
    return {
        "verdict": verdict,
        "samples": 100,
        "separation_um": dict(zip(("estimate", "low", "high"), (estimate, *limits), strict=True)),
        "commanded": asked | {"power": 1, "duration_s": 1},
    } | more


def test_every_verdict_counts_towards_the_error_and_the_best_truth_is_used():
    (cell,) = tabulate(
        [
            scene("two", 7.0),
            scene("undecided", 4.5),
            scene("one", 3.0, truth={"separation_um": 3.5}, measured={"separation_um": 9}),
            scene("misfit"),
            scene("two", 50.0, changes=1),
            scene("two", 50.0, doubted=True),
        ]
    )
    row = cell.to_json()
    assert [row[key] for key in ("scenes", "one", "two", "undecided", "misfit")] == [6, 1, 1, 1, 1]
    assert (row["set_aside"], row["two_rate"], row["coverage"]) == (2, 1 / 3, 2 / 3)
    assert row["bias_um"] == pytest.approx(1 / 3)
    assert row["spread_um"] == pytest.approx(np.std([2, -0.5, -0.5], ddof=1))
    assert row["rms_um"] == pytest.approx(np.sqrt(4.5 / 3))


def test_scenes_that_could_not_be_judged_are_shown_and_tighten_no_bound():
    cells = tabulate([scene("misfit"), scene("misfit", sources=1)] * 10)
    assert [(row["low"], row["high"]) for row in (c.to_json() for c in cells)] == [(0, 1)] * 2
    assert "controls: none could be judged; 10 misfit" in summary(cells)
    json.dumps([cell.to_json() for cell in cells], allow_nan=False)
    (some,) = tabulate([scene("misfit", sources=1)] * 7 + [scene("one", 1.0, sources=1)] * 3)
    assert some.to_json()["high"] == pytest.approx(binomtest(0, 3).proportion_ci().high)


@pytest.mark.parametrize("shape", ["normal", "laplace"])
def test_each_stated_error_is_the_scatter_between_sweeps(shape):
    errors = getattr(np.random.default_rng(1), shape)(0.3, 1, (150, 60))
    cells = tabulate(
        scene("two", d + error, separation_um=d) for d, row in enumerate(errors) for error in row
    )
    for name in ("bias_um", "spread_um", "rms_um"):
        values, stated = np.transpose([getattr(cell, name) for cell in cells])
        assert np.sqrt(np.mean(stated**2)) == pytest.approx(values.std(), rel=0.15), name
