"""Small tables for the readers' tests, with the numbers that they hold."""

import struct
from types import SimpleNamespace

import numpy as np

from spadelab.acquisition.storage.tables.columns import ChannelMap, signal_unit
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


def read(data, columns=None, unit=None, expected_unit=None, **options):
    """The opened table, and all its samples."""
    if expected_unit:
        scan = SimpleNamespace(unit=expected_unit)
        options["calibration"] = SimpleNamespace(scan=scan, channels=())
    table = SampleTable(data, ChannelMap.of(columns), unit=signal_unit(unit), **options)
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


def acquisitions(table):
    """The samples of each that an opened table holds."""
    found = []
    for stretch in table.stretches():
        if stretch.hole_s or not found:
            found.append([])
        found[-1].append(stretch.samples)
    return [np.concatenate(parts) for parts in found]


def write_ptu(path, ticks, inputs, t3=False, tick_s=1e-9):
    """As a MultiHarp saves them, by PicoQuant's description. Input -1 is the sync, in T2."""
    bits = 10 if t3 else 25
    wraps = np.diff(ticks >> bits, prepend=0)
    assert wraps.max(initial=0) < 1 << bits
    photons = np.where(inputs < 0, 1 << 31, inputs << 25) | ticks & (1 << bits) - 1 | t3 << 12
    places = np.flatnonzero(wraps)
    records = np.insert(photons, places, 0x7F << 25 | wraps[places]).astype("<u4")
    tags = {
        "File_CreatingTime": (0x21000008, "d", 46_098.5),  # noon on 17 March 2026
        "Measurement_Mode": (0x10000008, "q", 3 if t3 else 2),
        "TTResultFormat_TTTRRecType": (0x10000008, "q", 0x00010307 if t3 else 0x00010207),
        "TTResultFormat_BitsPerRecord": (0x10000008, "q", 32),
        "MeasDesc_GlobalResolution": (0x20000008, "d", tick_s),
        "TTResult_NumberOfRecords": (0x10000008, "q", len(records)),
        "Header_End": (0xFFFF0008, "q", 0),
    }
    header = [
        struct.pack(f"<32siI{f}", k.encode(), -1, kind, v) for k, (kind, f, v) in tags.items()
    ]
    path.write_bytes(b"".join([b"PQTTTR\0\0", b"1.0.00\0\0", *header, records.tobytes()]))
    return path
