"""`power` and `plan` as they are typed."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from spadelab.cli.main import build_app
from spadelab.config.errors import InputError
from spadelab.simulators.synthetic import SyntheticRig

from support.rigs import json_lines, spadelab
from support.table_files import write_scan


def typed(line):
    return CliRunner().invoke(build_app(), line.split(), catch_exceptions=False).stdout


def test_power_as_in_the_design():
    line = (
        "power --scheme binary-spade --placement bright-fixed --photons 500 --separation 0.3 "
        "--brightness 0.3 --offset 0.1 --alpha 0.05 --json"
    )
    (result,) = json_lines(spadelab(*line.split()))
    assert result["power"] == pytest.approx(0.240948, abs=1e-6)
    assert result["blind_separation"] == 0.2


def test_power_with_a_prior_and_infinities():
    line = "power --photons 32 --separation 0.2 --placement centroid-fixed --xi 0 --prior 0.1 0.25"
    result = json.loads(typed(f"{line} --json"))
    assert result["quantum_fisher_information"] == pytest.approx(result["fisher_information"])
    assert result["quantum_kl_divergence"] is result["free_energy"] is None
    assert "1.903613" in typed(line)
    line = "power --photons 32 --separation 0.2 --prior 0.1 0.25 --counts 32,0 --json"
    assert json.loads(typed(line))["free_energy"] == pytest.approx(0.00825, abs=1e-5)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("power --photons 5 --separation nan", "separation"),
        ("power --photons 1e13 --separation 1", "photons"),
        ("power --photons 5 --separation 1 --placement bright", "did you mean 'bright-fixed'"),
        ("power --photons 5 --separation 1 --counts 1,2", "needs --prior"),
        ("power --photons 5 --separation 1 --prior 0.1 1 --counts 1,-2", "whole numbers"),
        ("plan", "name one calibration"),
        ("plan scan.csv --duration 5", "no unit"),
        ("plan scan.csv --q 1.5", "q: "),
        ("plan scan.csv --trials 0", "trials: "),
        ("reproduce --figure fig9 --workers 1", "not a figure"),
        ("reproduce --trials 0 --workers 1", "trials"),
    ],
)
def test_bad_arguments(line, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        typed(line)
    assert not list(tmp_path.iterdir())


def test_plan_from_a_table_is_the_same_with_any_number_of_workers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rig = SyntheticRig(channels=("HG00", "HG10", "HG20"))
    write_scan(Path("scan.csv"), rig.scan(range(-150, 151, 30), passes=2, darks=2, dwell_s=0.05))
    one, two = (typed(f"plan scan.csv --trials 1 --json --workers {count}") for count in (1, 2))
    assert one == two
    assert list(json.loads(one)["maps"]) == ["without_quadrant"]
