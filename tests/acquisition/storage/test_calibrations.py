"""Saved calibrations: exact, never overwritten, and clear about damage."""

import dataclasses
import json
import os
from pathlib import Path

import numpy as np
import pytest

from spadelab.acquisition import InputError, load_calibration, save_calibration
from spadelab.acquisition.storage.calibration_format import (
    calibration_from_json,
    calibration_to_json,
)
from spadelab.analysis.calibration import Calibration

from support.reference_data import RELEASED

VERSION_1 = RELEASED / "calibration-1.json"


@pytest.fixture(scope="module")
def calibration():
    return load_calibration(VERSION_1)


def test_version_1_still_opens(calibration):
    assert calibration.widths_um == pytest.approx((330.19, 322.94), rel=0.02)  # the bench's beams
    assert calibration.range_um == (-150, 150)
    assert (calibration.info.simulated, calibration.info.gains) == (True, {"HG10": 100.0})
    assert calibration.scan.samples.tolist() == [500] * len(calibration.scan)


def test_round_trip_is_exact_and_strict_json(calibration, tmp_path):
    readings = calibration.scan.readings * np.pi
    readings[7, 2] = np.nan
    scan = dataclasses.replace(calibration.scan, readings=readings, clipped=readings > 1e9)
    made = Calibration.fit(scan, calibration.info)
    path = save_calibration(made, tmp_path / "étalon 1.cal")
    assert json.loads(path.read_text(), parse_constant=pytest.fail) == calibration_to_json(made)
    loaded = load_calibration(path)
    for field in dataclasses.fields(scan):
        np.testing.assert_array_equal(getattr(loaded.scan, field.name), getattr(scan, field.name))
    assert (loaded.info, loaded.widths_um) == (made.info, made.widths_um)


@pytest.mark.parametrize("links", [True, False])
def test_never_overwrites(calibration, tmp_path, monkeypatch, links):
    if not links:
        monkeypatch.setattr(Path, "hardlink_to", fail)
    path = save_calibration(calibration, tmp_path / "a.json")
    assert json.loads(path.read_text())["version"] == 1
    path.write_text("precious")
    with pytest.raises(InputError, match="already exists"):
        save_calibration(calibration, path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["precious"]


def fail(*_):
    raise OSError(28, "No space left on device")


def test_failed_write_leaves_nothing(calibration, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", fail)
    for path in (tmp_path / "a.json", tmp_path / "absent" / "a.json"):
        with pytest.raises(InputError, match=r"a\.json: cannot be written"):
            save_calibration(calibration, path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:900], "cut off or damaged"),
        (lambda text: "[" * 100_000, "cut off or damaged"),
        (lambda text: '{"a": 1}', "not a saved calibration"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "upgrade spadelab"),
        (lambda text: text.replace('"readings"', '"reading"'), "has no 'readings'"),
        (lambda text: text.replace('"source": [0, ', '"source": ['), "damaged.*shape"),
    ],
)
def test_damaged_file(tmp_path, change, message):
    path = tmp_path / "a.json"
    path.write_text(change(VERSION_1.read_text()))
    with pytest.raises(InputError, match=rf"a\.json: .*{message}"):
        load_calibration(path)


@pytest.mark.parametrize("wrong", ["text", 7, [], [[1], 2], {"a": None}])
def test_any_wrong_value_in_the_scan_is_an_input_error(wrong):
    saved = json.loads(VERSION_1.read_text())
    for key in saved["scan"]:
        with pytest.raises(InputError):
            calibration_from_json(saved | {"scan": saved["scan"] | {key: wrong}})
