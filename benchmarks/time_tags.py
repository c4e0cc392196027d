"""PicoQuant's time tags: `analyze` against only decoding them, and its memory."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from analyze import peak_mb
from harness import Row, main, median_s
from ptufile import PtuFile

from spadelab.acquisition import analyze, load_calibration, save_calibration

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.table_files import write_ptu

PHOTONS_PER_S = 2_000_000
WAIST_UM = 60.0
MAP = "HG00=1,HG10=2,HG20=3,HG30=4"


def shares(position_um):
    shift = (np.asarray(position_um)[..., None] / (2 * WAIST_UM)) ** 2
    return np.exp(-shift) * shift ** np.arange(4) / [1, 1, 2, 6] + 1e-3


def write_tags(path, duration_s, t3):
    rng, count = np.random.default_rng(0), PHOTONS_PER_S * duration_s
    tick_s = 12.5e-9 if t3 else 5e-12
    ticks = 1 + (rng.exponential(1 / PHOTONS_PER_S / tick_s, count).cumsum()).astype(np.int64)
    inputs = rng.choice(4, count, p=shares(10) / shares(10).sum())
    return write_ptu(path, ticks, inputs, t3, tick_s)


def decode(path):
    with PtuFile(path) as file:
        file.decode_records()


def measure():
    position_um = np.tile(np.arange(-144, 145, 12.0), 2)
    counts = np.random.default_rng(0).poisson(PHOTONS_PER_S * shares(position_um)) / 1000
    scan = {"source": np.repeat([1, 2], len(counts) // 2), "position_um": position_um}
    scan |= {f"HG{order}0": counts[:, order] for order in range(4)}
    calibration = load_calibration(scan, unit="counts", scan_bin="1 ms")
    with tempfile.TemporaryDirectory() as name:
        saved = save_calibration(calibration, Path(name) / "calibration.json")
        for mode in ("T2", "T3"):
            path = write_tags(Path(name) / "long.ptu", 15, mode == "T3")
            own_s = median_s(lambda path=path: analyze(path, calibration, columns=MAP))
            peer_s = median_s(lambda path=path: decode(path))
            what = f"Python `analyze` of 30 million photons, {mode}: speed against only decoding"
            peer = f"ptufile: {peer_s:.2f} s"
            yield Row(what, "0.5×", f"{peer_s / own_s:.2f}×", own_s <= 2 * peer_s, peer)
        short = write_tags(Path(name) / "short.ptu", 1, True)
        least, most = (
            peak_mb("analyze", each, "--calibration", saved, "--map", MAP) for each in (short, path)
        )
        measured = f"{most:.0f} MB ({least:.0f} MB for 2 million)"
        yield Row("Peak memory of `analyze` on those photons", "", measured)


if __name__ == "__main__":
    main(measure)
