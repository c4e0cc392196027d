"""Small tables for the readers' tests, with the numbers that they hold."""

import numpy as np

from spadelab.acquisition.storage.tables.columns import ChannelMap
from spadelab.acquisition.storage.tables.samples import SampleTable

MODES = ("HG00", "HG10", "HG20", "HG30")
HEADER = "time_s," + ",".join(MODES)


def volts(rows=40, seed=0):
    noise = np.random.default_rng(seed).normal(size=(rows, 4))
    return (np.array([7.0, 0.03, -0.4, 0.2]) + 1e-3 * noise).round(6)


def lines_of(samples, rate_hz=10_000):
    rows = [(row / rate_hz, *values) for row, values in enumerate(samples)]
    return [HEADER] + [",".join(f"{value:.6f}" for value in row) for row in rows]


def text_of(lines):
    return "\n".join(lines) + "\n"


def write(folder, content, name="table.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(data, columns=None, **options):
    """The opened table, and all its samples."""
    table = SampleTable(data, ChannelMap.of(columns), **options)
    return table, np.concatenate([stretch.samples for stretch in table.stretches()])


def write_scan(path, scan, unit=""):
    """From a `SyntheticScan`. `unit` ends each channel's heading."""
    header = ",".join(["time_s,source,position_um", *(name + unit for name in scan.channels)])
    rows = [
        ",".join(map(str, [time_s, source or "dark", x_um if source else "", *readings]))
        for time_s, source, x_um, readings in zip(
            scan.time_s, scan.source, scan.position_um, scan.readings, strict=True
        )
    ]
    path.write_text(text_of([header, *rows]))
    return path


def write_samples(path, channels, samples, rate_hz=10_000):
    rows = np.column_stack([np.arange(len(samples)) / rate_hz, samples])
    np.savetxt(path, rows, "%.9g", ",", header=",".join(["time_s", *channels]), comments="")
    return path
