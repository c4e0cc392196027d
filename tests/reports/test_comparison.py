"""`compare`: runs side by side, pooled, and the trends of their calibrations."""

import csv
import json
import shutil

import pytest
from typer.testing import CliRunner

from spadelab.acquisition import Recording
from spadelab.acquisition.events import SceneResult
from spadelab.cli.commands.publishing import app
from spadelab.reports.comparison.runs import compare

from support.reference_data import RELEASED
from support.rigs import PAIR, config_for, connected


def table(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def test_runs_side_by_side_pooled_and_over_time(tmp_path):
    first, second = RELEASED / "run-1", RELEASED / "disturbed-run-1"
    arguments = ["compare", second, first, first, tmp_path / "absent", "--out", tmp_path, "--json"]
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 2 and "absent: no such run" in done.stderr
    rows = {row["run"]: row for row in map(json.loads, done.stdout.splitlines())}
    assert [
        (rows[str(r)]["one"], rows[str(r)]["two"], rows[str(r)]["misfit"]) for r in (first, second)
    ] == [(1, 1, 0), (1, 1, 1)]
    calibration, row = Recording(second).calibration(), rows[str(second)]
    assert (row["width_1_um"], row["width_2_um"]) == pytest.approx(calibration.widths_um)
    assert abs(row["zero_1_um"]) < 5 and 0 < row["crosstalk_floor"] < 0.01 and row["reach_um"] >= 0

    cells = table(tmp_path / "cells.csv")
    totals = [
        sum(int(cell[key]) for cell in cells) for key in ("one", "two", "misfit", "set_aside")
    ]
    assert totals == [2, 2, 0, 1], "the scene whose light changed counts in no rate"
    assert {row["panel"] for row in table(tmp_path / "trends.csv")} == {
        "Crosstalk floor",
        "Widths",
        "Zeros",
        "Reach",
    }
    assert "Simulated data" in (tmp_path / "comparison.html").read_text("utf-8")


def test_a_resumed_runs_scenes_are_pooled_once(tmp_path):
    scene = PAIR | {"duration": "0.05 s", "references": "off"}
    plan = {"calibration": str(RELEASED / "disturbed-run-1")}
    session, log = connected(config_for(tmp_path, scene, scene, plan=plan))
    with session:
        log.on(SceneResult, action=session.stop)
        stopped = session.run().result(100).recording
        session.resume_run(stopped).result(100)
    found = compare([tmp_path])
    assert ([len(run.results) for run in found.runs], len(found.pooled())) == ([1, 2], 2)
    shutil.rmtree(stopped.folder)
    assert len(compare([tmp_path]).pooled()) == 2
