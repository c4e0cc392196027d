"""The same synthetic samples in the layouts of many instruments, through the command.

In `lab_files`, clean.csv is a 40 µm pair, and clean-one.csv is one source 62 s later.
"""

import functools
import json
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from spadelab import acquisition
from spadelab.cli.commands.analyze import app

FILES = Path(__file__).parent / "lab_files"
WATTS = "--map meters.yaml --calibration scan-watts.csv"
OTHERS = "HG00=PD1,HG10=PD2,HG20=PD3,HG30=PD4"
DAQ = "HG00=Dev1/ai0,HG10=Dev1/ai1,HG20=Dev1/ai2,HG30=Dev1/ai3"


@functools.cache
def analyze(command):
    words = (command + " --calibration scan.csv" * ("--calibration" not in command)).split()
    arguments = [x for word in words for x in sorted(FILES.glob(word)) or [word]]
    done = CliRunner().invoke(
        app, ["analyze", "--json", "--age", "1min", *map(str, arguments)], catch_exceptions=False
    )
    return [json.loads(line) for line in done.stdout.splitlines()], done.stderr, done.exit_code


def assert_same(result, clean, scale=1):
    assert (result["verdict"], result["samples"]) == (clean["verdict"], 400)
    assert result["rate_hz"] == 10_000
    for name, intensity in clean["intensities"].items():
        measured = result["intensities"][name]["measured"]
        assert measured == pytest.approx(scale * intensity["measured"], rel=1e-6)


@pytest.mark.parametrize(
    "command",
    [
        "millivolts.lvm",
        "mixed-units.lvm",
        f"milliwatts.csv {WATTS}",
        f"dbm.csv {WATTS}",
        f"watts.csv {WATTS}",
        "continuous.tdms",
        "continuous.lvm",
        "trailing-zeros.tdms",
        "cut-off-late.tdms",
        "tektronix --map scope.yaml",
        "tektronix/* --map scope.yaml",
        "keysight.csv --map keysight.yaml",
        "rigol-ds1054z.csv --map scope.yaml",
        "zurich.csv --map zurich.yaml --rate 10kHz",
        "cp1252.csv --map cp1252.yaml",
        "time-of-day.csv",
        "us-date.csv",
        "clean.csv.xz",
        "matlab.mat",
        "arrays.npz",
        "workbook.xlsx",
        "plain.h5",
        "netcdf.nc",
        "per-channel",
        "per-channel/*",
        f"other-names.csv --calibration scan-daq.csv --map {OTHERS} --map {DAQ}",
        f"other-names.csv --calibration scan-daq.csv --map {OTHERS} --scan-map {DAQ}",
    ],
)
def test_same_as_the_clean_table(command):
    (clean,), (result,) = analyze("clean.csv")[0], analyze(command)[0]
    assert clean["verdict"] == "two"
    assert_same(result, clean, 1e-3 if WATTS in command else 1)
    assert result["log_bayes_factor"] == pytest.approx(clean["log_bayes_factor"], abs=0.01)
    crashed = command.startswith(("trailing", "cut-off"))
    assert ["cut off" in warning for warning in result["warnings"]] == [True] * crashed


@pytest.mark.parametrize("name", ["appended.tdms", "two-shots.lvm"])
def test_appended_acquisitions_are_judged_apart(name):
    (pair,), (one,) = analyze("clean.csv")[0], analyze("clean-one.csv")[0]
    first, second = analyze(name)[0]
    assert one["verdict"] == "one" and second["start_s"] == pytest.approx(62, abs=1e-4)
    assert_same(first, pair)
    assert_same(second, one)


def test_blocks_under_one_header_are_named():
    (result,) = analyze("two-shots-one-header.lvm")[0]
    assert re.search("2 blocks of 400.*--window 0.04s", result["warnings"][0])


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("unknown-scale.tdms", "'HG10'.*PieceWisePolynomial"),
        ("staggered.tdms", "HG00 at 2026-03-17 14:05:09.25.*HG10 at 2026-03-17 14:06:11.25"),
        ("cut-off-early.tdms", "is cut off.*HG30 has 0"),
        ("milliwatts.csv --map meters.yaml", "is in mW, but the calibration is in V"),
        ("millivolts.lvm " + WATTS, "is in mV, but the calibration is in W"),
        ("keysight.csv", "its columns are 'x-axis', '1'"),
        ("tektronix", "its columns are 'time', 'CH1'"),
        ("cp1252.csv", "not UTF-8"),
    ],
)
def test_refused_by_name(command, message):
    results, errors, status = analyze(command)
    assert (results, status) == ([], 2) and re.search(message, errors)


def test_a_time_of_day_gives_no_age_beside_a_scan_timed_in_seconds():
    (result,) = acquisition.analyze(FILES / "time-of-day.csv", FILES / "scan.csv")
    assert result["calibration_age_s"] is None
