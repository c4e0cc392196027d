"""The papers' figures hold the numbers and the behaviour that the manual claims."""

import csv

import numpy as np
import pytest
from scipy import stats

from spadelab.config.errors import InputError
from spadelab.reports.papers import discrimination, estimation, reproduce, singular
from spadelab.reports.papers.experiment import Experiment


@pytest.fixture(scope="module")
def experiment():
    return Experiment.simulate(seed=1, dwell_s=0.05)


def drawn(draw, *arguments):
    """A figure's rows that have the given values."""
    rows = draw(*arguments, np.random.default_rng(0)).rows
    return lambda **values: [row for row in rows if values.items() <= row.items()]


def test_fig_2_supports_exactly_the_true_hypothesis(experiment):
    rows = drawn(discrimination.three_scenes, experiment, "", 2)(panel="c")
    assert len(rows) == 9
    for row in rows:
        assert (row["relative_belief"] > 1) == (row["hypothesis"] == row["illumination"])


@pytest.mark.parametrize("draw", [discrimination.sensitivity, discrimination.identical])
def test_figs_3_and_5_agree_with_eq_6(experiment, draw):
    rows = drawn(draw, experiment, "", 20)
    theory = {round(row["separation_um"], 6): row["rate"] for row in rows(series="Eq. 6")}
    simulated = rows(series="pair found", nuisance="known")
    assert len(simulated) == 16
    for row in simulated:
        expected = theory[row["separation_um"]]
        assert stats.binomtest(round(20 * row["rate"]), 20, expected).pvalue > 1e-3


def test_fig_6_finds_pairs_only_far_beyond_the_critical_distance(experiment):
    rows = drawn(discrimination.mismodelled, experiment, "", 5)
    found = [
        row["separation_um"] for row in rows(series="pair found", nuisance="known") if row["rate"]
    ]
    assert 2 * rows(series="critical distance, Eq. 7")[0]["separation_um"] < min(found) < 48


def test_figs_4_and_7(experiment):
    rows = drawn(estimation.plausible, experiment, "", 1)
    assert (
        0
        < len(rows(panel="c", series="uniform prior"))
        < len(rows(panel="d", series="uniform prior"))
    )
    (true,) = rows(panel="c", series="true")
    robust = [
        row["separation_um"] for row in rows(panel="a", series="robust") if row["log_belief"] > 0
    ]
    assert min(robust) < true["separation_um"] < max(robust)
    wrong = drawn(estimation.misplaced, experiment, "", 1)(panel="b", series="uniform prior")
    assert min(abs(row["separation_um"] - true["separation_um"]) for row in wrong) > 5


def test_the_second_papers_fig_1(monkeypatch):
    monkeypatch.setattr(singular, "_SEPARATIONS", np.array([0.2, 0.3]))
    monkeypatch.setattr(singular, "_PHOTONS", np.array([100, 1000]))
    rows = drawn(singular.finite_power, "", 1)
    assert [row["power"] for row in rows(panel="b", scheme="binary-spade")] == pytest.approx(
        [0.05, 0.240948], abs=1e-6
    )


def test_files_are_written_once_and_marked_as_simulated(tmp_path):
    name = "singular-asymptotics-fig2"
    pdf, png, table = reproduce(tmp_path, [name], trials=20)
    assert pdf.read_bytes().startswith(b"%PDF")
    assert png.read_bytes().startswith(b"\x89PNG")
    rows = list(csv.DictReader(table.read_text("utf-8").splitlines()))
    assert {row["simulated"] for row in rows} == {"True"}
    exact, local = (
        [float(r["median"]) for r in rows if r["model"] == m] for m in ("exact", "local")
    )
    assert len(exact) == 21
    assert exact == pytest.approx(local, abs=0.06)

    table.write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        reproduce(tmp_path, [name], trials=20)
    assert table.read_text() == "mine"
