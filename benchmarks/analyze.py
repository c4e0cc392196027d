"""`analyze` on tables: start-up, reading speed by format, memory, and a long raw scan."""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from harness import SPADELAB, Row, main, median_s, spadelab
from nptdms import ChannelObject, TdmsWriter

from spadelab.acquisition import analyze, load_calibration
from spadelab.config.channels import CHANNELS
from spadelab.simulators.synthetic import SyntheticRig

RATE_HZ = 10_000
LONG_S = 100
SAMPLES_PER_DWELL = 10_000


def write_text(path, header, blocks, separator=",", point="."):
    with path.open("w") as file:
        file.write(separator.join(header) + "\n")
        for block in blocks:
            row = separator.join(["%.9g"] * block.shape[1]) + "\n"
            file.write((row * len(block) % tuple(block.ravel().tolist())).replace(".", point))
    return path


def timed_seconds(samples, count):
    """The same second of samples again and again, with times that run on."""
    for second in range(count):
        yield np.column_stack([second + np.arange(len(samples)) / RATE_HZ, samples])


def scan_blocks(scan, raw):
    rng = np.random.default_rng(0)
    for row, readings in enumerate(scan.readings):
        count = SAMPLES_PER_DWELL if raw else 1
        noise = raw * np.sqrt(scan.variance[row]) * rng.normal(size=(count, len(readings)))
        where = np.tile([scan.source[row], scan.position_um[row]], (count, 1))
        yield np.column_stack([where, readings + noise])


def peak_mb(*arguments):
    process = psutil.Popen([*SPADELAB, *map(str, arguments)], stdout=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    assert process.returncode == 0
    return peak / 1e6


def measure():
    rig = SyntheticRig()
    scan = rig.scan(dwell_s=0.1)
    second = rig.pair(-1.0, 20.0, duration_s=1.0).samples
    header, scan_header = ["time_s", *CHANNELS], ["source", "position_um", *CHANNELS]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        scan_table = write_text(folder / "scan.csv", scan_header, scan_blocks(scan, raw=False))
        calibration = load_calibration(scan_table)

        small = write_text(folder / "small.csv", header, timed_seconds(second[:1000], 1))
        spadelab("analyze", small, "--calibration", scan_table)  # fills the kernels' cache
        took_s = median_s(lambda: spadelab("analyze", small, "--calibration", scan_table))
        yield Row("`analyze`, one table of 1,000 rows", "2 s", f"{took_s:.2f} s", took_s <= 2)
        took_s = median_s(lambda: analyze(small, calibration))
        yield Row("The same in Python, calibration loaded", "", f"{1e3 * took_s:.0f} ms")

        long = write_text(folder / "long.csv", header, timed_seconds(second, LONG_S))
        excel = write_text(folder / "excel.csv", header, timed_seconds(second, LONG_S), ";", ",")
        array = np.concatenate(list(timed_seconds(second, LONG_S)))
        np.save(folder / "long.npy", np.rec.fromarrays(array.T, names=header))
        with TdmsWriter(folder / "long.tdms") as writer:
            for block in timed_seconds(second, LONG_S):
                columns = zip(header, block.T.copy(), strict=True)
                writer.write_segment([ChannelObject("rig", *column) for column in columns])
        for what, path, peer in (
            ("CSV", long, lambda: pd.read_csv(long)),
            ("CSV with decimal commas", excel, lambda: pd.read_csv(excel, sep=";", decimal=",")),
            ("TDMS", folder / "long.tdms", None),
            (".npy", folder / "long.npy", None),
        ):
            took_s = median_s(lambda path=path: analyze(path, calibration), repeats=3)
            what = f"Python `analyze`, {LONG_S} s of 10 channels at 10 kHz, {what}"
            if peer is None:
                yield Row(what, "", f"{took_s:.2f} s")
                continue
            peer_s = median_s(peer, repeats=3)
            measured = f"{took_s / peer_s:.1f}× ({took_s:.2f} s)"
            reading = f"pandas, reading only: {peer_s:.2f} s"
            yield Row(what, "2× pandas", measured, took_s <= 2 * peer_s, reading)
        took_s = median_s(lambda: analyze(long, calibration, window=1.0), repeats=1)
        yield Row("The CSV in 1 s windows", "", f"{took_s:.2f} s")

        least, most = (peak_mb("analyze", p, "--calibration", scan_table) for p in (small, long))
        what = f"Peak memory of `analyze` on that CSV ({long.stat().st_size / 1e6:.0f} MB)"
        yield Row(what, "500 MB", f"{most:.0f} MB ({least:.0f} MB for 1,000 rows)", most <= 500)

        raw = write_text(folder / "raw.csv", scan_header, scan_blocks(scan, raw=True))
        began = time.perf_counter()
        most = peak_mb("calibrate", raw)
        what = f"`calibrate`, a scan of {len(scan.source) * SAMPLES_PER_DWELL:,} raw samples"
        yield Row(what, "", f"{time.perf_counter() - began:.1f} s, {most:.0f} MB")


if __name__ == "__main__":
    main(measure)
