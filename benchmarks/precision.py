"""A sweep on a simulated counting rig without drift: the error against the rig's own bound."""

import tempfile

import numpy as np
from harness import Row, main

from spadelab.acquisition import run
from spadelab.analysis.inference.rates import Rate
from spadelab.config.loading import load_config
from spadelab.config.problems import validate
from spadelab.config.run import RunConfig
from spadelab.reports.precision import precision

STILL = {"power": 0, "gain": 0, "waist": 0, "dark": "0 V", "pointing": "0 um"}
SEPARATIONS = ["30 um", "50 um", "80 um"]
CASES = [  # beams, duration, references and the bench's seed
    ("identical", "0.05 s", "auto", 5),
    ("identical", "0.05 s", "off", 2),
    ("identical", "1 s", "off", 3),
    ("unlike", "0.05 s", "auto", 3),
    ("unlike", "0.05 s", "off", 4),
]
REPEATS = 100


def swept(folder, beams, duration, references, seed):
    typed = load_config("photons").as_typed()
    typed["rig"]["bench"] = {"seed": seed, "drift": STILL, "stages": {"repeatability": "0 um"}}
    typed["rig"]["bench"]["identical_beams"] = beams == "identical"
    typed["analysis"]["estimation"] = {"centroid": {"fixed": "0 um"}, "q": {"fixed": 0.5}}
    sweep = {"step": "sweep", "separations": SEPARATIONS, "repeats": REPEATS, "controls": 0}
    typed["plan"]["steps"][1:] = [sweep | {"duration": duration, "references": references}]
    typed["output"]["folder"] = folder
    return precision(run(validate(RunConfig, typed)))


def measure():
    for beams, duration, references, seed in CASES:
        with tempfile.TemporaryDirectory() as folder:
            found = swept(folder, beams, duration, references, seed)
        squares = np.concatenate(
            [(cell.errors_um / found.bounds[cell.setting].rig_um) ** 2 for cell in found.cells]
        )
        ratio = np.sqrt(squares.mean())
        error = squares.std() / np.sqrt(len(squares)) / (2 * ratio)
        covered = Rate(*np.sum([cell.coverage for cell in found.cells], axis=0))
        what = f"Counts, q and centroid known, {beams} beams, {duration}, references {references}"
        yield Row(
            f"{what}: RMS error over bound", "1.1", f"{ratio:.2f} ± {error:.2f}", ratio <= 1.1
        )
        met = 0.92 <= covered.value <= 0.99
        yield Row(f"{what}: 95 % intervals cover", "92 to 99 %", str(covered), met)


if __name__ == "__main__":
    main(measure)
