"""`analyze` and `calibrate`, in Python and as commands, on tables from the simulated bench."""

import contextlib
import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from spadelab import acquisition
from spadelab.acquisition import DataWarning, InputError, analyze, load_calibration
from spadelab.acquisition.offline import assessing
from spadelab.acquisition.storage.tables import arrays
from spadelab.analysis.discrimination import Discriminator
from spadelab.analysis.moments import Moments
from spadelab.analysis.streaming.windows import Case
from spadelab.cli.commands.analyze import app
from spadelab.simulators.synthetic import SyntheticRig

from support.rigs import ALONE, PAIR, SHORT_SCAN, config_for, json_lines, spadelab
from support.table_files import write_samples, write_scan

CHANNELS = ("HG00", "HG10", "HG20", "HG30", "HG01", "quad_x", "quad_sum")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mes données (2)")
    rig = SyntheticRig(channels=CHANNELS)
    write_scan(folder / "scan.csv", rig.scan(range(-150, 151, 15), passes=2, darks=3, dwell_s=0.1))
    write_samples(folder / "pair.csv", CHANNELS, rig.pair(-1.0, 30.0).samples)
    for source, position_um in ((1, -15.0), (2, 15.0)):
        write_samples(folder / f"{source}.csv", CHANNELS, rig.single(source, position_um).samples)
    return folder


@pytest.fixture(scope="module")
def calibration(lab):
    return load_calibration(lab / "scan.csv")


@pytest.fixture
def pair(lab):
    return pd.read_csv(lab / "pair.csv")


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_verdicts_match_the_truth(lab, calibration):
    results = analyze([lab / "1.csv", lab / "2.csv", lab / "pair.csv"], calibration)
    assert [(r.verdict, r.source) for r in results] == [("one", 1), ("one", 2), ("two", None)]
    assert results.to_frame()["separation_um.estimate"][2] == pytest.approx(30, abs=2)
    assert "TWO SOURCES" in repr(results[2]) and len(repr(results).splitlines()) == 3


def test_windows_are_those_rows_whatever_the_blocks(pair, calibration, monkeypatch):
    monkeypatch.setattr(arrays, "CHUNK_ROWS", 170)
    results = analyze(pair, calibration, window="30 ms")
    assert [(r.start_s, r.samples) for r in results] == [(0, 300), (0.03, 300), (0.06, 300)]
    moments = Moments.from_samples(CHANNELS, pair[list(CHANNELS)][300:600], 1e4)
    direct = Discriminator(calibration).assess(moments)
    assert results[1].log_bayes_factor == pytest.approx(direct.log_bayes_factor, abs=0.01)


def test_two_lone_sources_either_side_of_a_hole_are_not_a_pair(lab, calibration):
    first, second = (pd.read_csv(lab / f"{source}.csv") for source in (1, 2))
    joined = pd.concat([first, second.assign(time_s=second.time_s + 60)])
    for window in (None, 0.07):
        with pytest.warns(DataWarning, match="time jumps.*row 1001"):
            results = analyze(joined, calibration, window=window)
        assert [(r.start_s, r.verdict, r.source) for r in results] == [
            (0, "one", 1),
            (60, "one", 2),
        ]


@pytest.mark.parametrize("model", ["robust", "paper"])
def test_cell_with_no_number_spoils_only_its_window(pair, calibration, model):
    clean = analyze(pair, calibration, window=0.05, model=model)
    pair.loc[700, "HG10"] = pair.loc[5, "HG01"] = np.nan
    first, second = analyze(pair, calibration, window=0.05, model=model)
    assert first.verdict == clean[0].verdict
    assert first.log_bayes_factor == pytest.approx(clean[0].log_bayes_factor, rel=0.05)
    assert second.verdict == "misfit" and "row 701, column 'HG10'" in second.reason
    json.dumps(second, allow_nan=False)


def test_too_little_data(pair, calibration):
    with pytest.warns(DataWarning, match="too few"):
        assert analyze(pair[:4], calibration)[0].verdict == "misfit"
    with pytest.warns(DataWarning, match="no quad_x"):
        assert "quad_x" not in analyze(pair.drop(columns="quad_x"), calibration)[0].channels
    for data, options, message in (
        (pair[:1], {"rate": 1e4}, "only 1 sample"),
        (pair, {"window": "1 s"}, "only 1,000 sample.*needs 10,000"),
        (pair, {"window": "10 us"}, "holds 0 sample"),
        (pair.drop(columns="HG20"), {}, "no HG20"),
        (
            pair[list(CHANNELS)].abs().round(),
            {"unit": "counts", "rate": 1e4},
            "calibration is in V",
        ),
    ):
        with pytest.raises(InputError, match=message):
            analyze(data, calibration, **options)


def test_flags_change_only_their_own_keys_of_the_config(lab, tmp_path):
    config = tmp_path / "a.yaml"
    config.write_text("analysis:\n  estimation:\n    centroid: {fixed: -1 µm}\n", "utf-8")
    flags = ["--config", config, "--known", "q=0.5", "--known", "separation=29um+-1um"]
    files = [lab / "pair.csv", "--calibration", lab / "scan.csv"]
    done = invoke("analyze", *files, *flags, "--no-quadrant", "--sensitivity", "--json")
    result = json.loads(done.stdout)
    assert (result["q"]["high"], result["centroid_um"]["low"]) == (0.5, -1)
    assert result["channels"] == ["HG00", "HG10", "HG20", "HG30"]
    tried = {variation["setting"] for variation in result["sensitivity"]["variations"]}
    assert tried >= {"q0", "window", "quadrant"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": "0.1"}, "window: '0.1' has no unit"),
        ({"rate": -1}, "above zero"),
        ({"modle": "paper"}, "did you mean 'model'"),
        ({"prior": {"q0": 2}}, r"analysis\.prior\.q0"),
        ({"unit": "lux"}, "must be counts, or"),
        ({}, "needs a calibration"),
    ],
)
def test_bad_arguments(pair, options, message):
    with pytest.raises(InputError, match=message):
        analyze(pair, **options)


def test_one_bad_file_among_many(lab, tmp_path):
    cut, bad = tmp_path / "cut.csv", tmp_path / "bad.csv"
    cut.write_text((lab / "pair.csv").read_text()[:-40])
    bad.write_text("time_s,HG00\n0,oops\n")
    done = spadelab("analyze", lab / "1.csv", bad, cut, "--calibration", lab / "scan.csv", "--json")
    assert done.returncode == 2
    assert [json.loads(line)["verdict"] for line in done.stdout.splitlines()] == ["one", "two"]
    assert f"error: {bad}, line 2" in done.stderr
    assert f"warning: {cut}: line 1001 looks cut off" in done.stderr


def test_saved_calibration_gives_the_same_result_and_stays_marked(lab, calibration, tmp_path):
    scan, saved = tmp_path / "scan.csv", tmp_path / "cal.json"
    scan.write_text("# simulated data\n" + (lab / "scan.csv").read_text().replace("HG10", "ai1"))
    done = invoke("calibrate", scan, "--map", "HG10=ai1", "--out", saved)
    assert "Simulated" in done.stdout and "held-out residuals" in done.stdout
    (result,) = analyze(lab / "pair.csv", saved)
    assert result == analyze(lab / "pair.csv", calibration)[0] | {"simulated": True}
    text = invoke("analyze", lab / "pair.csv", "--calibration", saved, "--sensitivity").stdout
    assert "TWO SOURCES  [simulated data]" in text and "quadrant left out" in text


def test_a_run_keeps_its_own_settings_and_lends_its_calibration(tmp_path):
    config = config_for(tmp_path, SHORT_SCAN, ALONE, PAIR)
    analysis = config.analysis.model_copy(update={"use_quadrant": False})
    run = acquisition.run(config.model_copy(update={"analysis": analysis}))
    results = analyze(run, sensitivity=True, estimation={"q": {"fixed": 0.5}})
    assert [r.truth["sources"] for r in results] == [1, 2]
    assert (results[1].verdict, results[1].q["low"]) == ("two", 0.5)
    assert "quad_x" not in results[1].intensities
    for result in results:
        (half,) = (v for v in result.sensitivity["variations"] if v["value"] == "0.15 s")
        assert (half["log_bayes_factor"] > 0) == (result.truth["sources"] == 2)
    assert json_lines(spadelab("calibrate", run.folder, "--json"))[0]["simulated"]


def test_importing_the_package_loads_nothing_heavy_and_every_name_resolves():
    code = "import sys, spadelab.acquisition; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
    assert all(getattr(acquisition, name).__name__ == name for name in dir(acquisition))


@pytest.fixture
def eager_helpers(monkeypatch):
    """Counts the batches that other processes take, and lets none start without them."""
    taken, real_pool = [], assessing.process_pool

    @contextlib.contextmanager
    def pool_of(count):
        with real_pool(count) as pool:

            def submit(function, *arguments):
                future = pool.submit(function, *arguments)
                taken.append(arguments) if arguments else future.result()
                return future

            yield SimpleNamespace(submit=submit)

    monkeypatch.setattr(assessing, "process_pool", pool_of)
    monkeypatch.setattr(assessing, "_BATCH", 2)
    return taken


def test_other_processes_change_no_result(pair, calibration, eager_helpers):
    pair.loc[700, "HG10"] = np.nan
    shared = analyze(pair, calibration, window="4 ms", workers=2)
    assert len(eager_helpers) >= 2 and len(shared) == 25
    assert shared == analyze(pair, calibration, window="4 ms")


def test_a_hundred_windows_start_no_process(pair, calibration, monkeypatch):
    monkeypatch.setattr(assessing, "process_pool", lambda count: pytest.fail("one was started"))
    assert len(analyze(pair, calibration, window="1 ms", workers=2)) == 100


def test_windows_before_a_bad_place_are_still_given(lab, calibration):
    judge = Discriminator(calibration)
    moments = Moments.from_samples(CHANNELS, pd.read_csv(lab / "pair.csv")[list(CHANNELS)], 1e4)

    def jobs():
        yield from ((Case(judge, moments, None, 0.0, 0, []), number) for number in range(3))
        raise InputError("line 4 is bad")

    given = []
    with pytest.raises(InputError, match="line 4"):
        for _, number, assessment in assessing.assessed(jobs()):
            given.append((number, assessment.verdict))
    assert given == [(0, "two"), (1, "two"), (2, "two")]
