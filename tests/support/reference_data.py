"""The data in tests/reference, which the project's own simulator did not make."""

import csv
import functools
import json
from pathlib import Path

import numpy as np

from spadelab.analysis.calibration import Calibration
from spadelab.analysis.discrimination import Discriminator
from spadelab.analysis.moments import Moments
from spadelab.analysis.scan import Scan
from spadelab.config.analysis import AnalysisSettings

FOLDER = Path(__file__).parents[1] / "reference"
RELEASED = FOLDER.with_name("released")
_EVIDENCE = json.loads((FOLDER / "evidence" / "cases.json").read_text())
EVIDENCE_CASES = _EVIDENCE["cases"]


def _rows(name):
    with (FOLDER / name).open(newline="") as file:
        return list(csv.reader(file))


@functools.cache
def calibration(name):
    header, *rows = _rows(name)
    words = {"dark": "0", "": "nan"}
    table = np.array([[float(words.get(cell, cell)) for cell in row] for row in rows])
    return Calibration.fit(Scan(header[3:], table[:, 1], table[:, 2], table[:, 3:], table[:, 0]))


def evidence_case(case, **settings):
    """The case's discriminator and moments."""
    settings = AnalysisSettings(model="paper", prior=_EVIDENCE["prior"], **settings)
    discriminator = Discriminator(calibration(f"evidence/{case['scan']}"), settings)
    variance = np.square(case["standard_error"])
    return discriminator, Moments.from_mean(discriminator.channels, case["mean"], variance)


def drifting_scenes():
    """The calibration, and each scene's true separation (0 for one source) and moments."""
    fitted = calibration("drifting/scan.csv")
    separations = [float(row[3]) for row in _rows("drifting/truth.csv")[1:]]
    with np.load(FOLDER / "drifting" / "scenes.npz") as file:
        moments = [Moments.from_samples(fitted.channels, rows, 1e4) for rows in file["samples"]]
    return fitted, list(zip(separations, moments, strict=True))
