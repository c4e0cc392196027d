"""PicoQuant's time tags, against a histogram of the photons that were written."""

import json
from datetime import datetime

import numpy as np
import pytest
from typer.testing import CliRunner

from spadelab.acquisition.storage.tables.binary import time_tags
from spadelab.acquisition.storage.tables.columns import ChannelMap
from spadelab.acquisition.storage.tables.scans import read_scan
from spadelab.cli.commands.analyze import app
from spadelab.config.errors import InputError

from support.table_files import read, text_of, write, write_ptu

RNG = np.random.default_rng(0)
TICKS = np.sort(RNG.integers(1, 200_500_000, 3000))  # of 1 ns
INPUTS = RNG.integers(0, 3, 3000)
COLUMNS = {"HG00": 1, "HG10": 3}


def histogram(inputs, wanted, bin_ticks):
    bins = TICKS[-1] // bin_ticks
    return np.array(
        [np.bincount(TICKS[inputs == n] // bin_ticks, minlength=bins)[:bins] for n in wanted]
    ).T


@pytest.mark.parametrize("t3", [False, True])
@pytest.mark.parametrize(("records", "rate_hz"), [(1 << 16, 1e3), (7, 1e3), (100, 1e5), (1, 10.0)])
def test_photons_fall_in_their_bins(tmp_path, monkeypatch, t3, records, rate_hz):
    monkeypatch.setattr(time_tags, "CHUNK_RECORDS", records)
    table, counts = read(write_ptu(tmp_path / "a.ptu", TICKS, INPUTS, t3), COLUMNS, rate_hz=rate_hz)
    assert (table.unit, table.rate_hz, table.table.warnings) == ("counts", rate_hz, [])
    assert table.table.epochs_s == (datetime(2026, 3, 17, 12).timestamp(),)
    np.testing.assert_array_equal(counts, histogram(INPUTS, (0, 2), round(1e9 / rate_hz)))


def test_sync_pulses_are_not_photons_of_the_first_input(tmp_path):
    path = write_ptu(tmp_path / "a.ptu", TICKS, INPUTS - 1)
    table, counts = read(path, {"HG00": 1, "HG10": "sync", "HG20": 7})
    np.testing.assert_array_equal(counts, histogram(INPUTS - 1, (0, -1, 6), 10**6))
    assert table.table.warnings == ["input 7 has no photons; inputs are counted from 1"]


@pytest.mark.parametrize("zeros", [0, 4001])
def test_cut_off_file_gives_its_whole_bins(tmp_path, zeros):
    whole = write_ptu(tmp_path / "a.ptu", TICKS, INPUTS).read_bytes()
    table, counts = read(write(tmp_path, whole[:-4001] + bytes(zeros), "b.ptu"), COLUMNS)
    assert "cut off" in table.table.warnings[0] and 100 < len(counts) < 140
    np.testing.assert_array_equal(counts, histogram(INPUTS, (0, 2), 10**6)[: len(counts)])


def test_what_is_refused(tmp_path):
    path = write_ptu(tmp_path / "a.ptu", TICKS, INPUTS)
    for call, message in (
        (lambda: read(path), "--map HG00=1"),
        (lambda: read_scan(path), "source, position_um and file"),
        (lambda: read(path, COLUMNS, rate_hz=1.0), "less than one bin"),
        (lambda: read(path, COLUMNS, rate_hz=9e8), "limit of 100,000,000 bins"),
    ):
        with pytest.raises(InputError, match=message):
            call()


def test_scan_takes_its_readings_from_parts_of_a_file(tmp_path):
    write_ptu(tmp_path / "a.ptu", TICKS, INPUTS)
    listing = "source,position_um,file,from_ms,to_ms\ndark,,a.ptu,,50\n1,5,a.ptu,60.5,200\n"
    scan, table = read_scan(write(tmp_path, listing), ChannelMap.of(COLUMNS))
    counts = histogram(INPUTS, (0, 2), 10**6)
    assert (scan.unit, scan.samples.tolist(), table.bin_s) == ("counts", [50, 139], 1e-3)
    np.testing.assert_allclose(scan.readings, [counts[:50].mean(0), counts[61:200].mean(0)])
    with pytest.raises(InputError, match="line 3, column 'file': has no samples"):
        read_scan(write(tmp_path, listing.replace("60.5,200", "300,400")), ChannelMap.of(COLUMNS))


def test_calibrate_and_analyze_from_time_tags_alone(tmp_path):
    rng, width_um = np.random.default_rng(1), 60.0

    def record(name, positions_um, duration_s, t3=False):
        shift = (np.array(positions_um)[:, None] / (2 * width_um)) ** 2
        shares = np.exp(-shift) * shift ** np.arange(4) / [1, 1, 2, 6]
        rates_hz = 1e6 * (shares + 1e-3).sum(axis=0) / max(len(positions_um), 1) + 200
        inputs = rng.permutation(np.repeat(np.arange(4), rng.poisson(rates_hz * duration_s)))
        ticks = np.sort(rng.integers(1, duration_s * 1e7, len(inputs)))
        return write_ptu(tmp_path / name, ticks, inputs, t3, tick_s=1e-7).name

    rows = [f"dark,,{record(f'dark{n}.ptu', [], 0.5)}" for n in range(3)]
    for source in (1, 2):
        for x_um in range(-144, 145, 12):
            rows.append(f"{source},{x_um},{record(f'{source}_{x_um}.ptu', [x_um], 0.03)}")
    scan = write(tmp_path, text_of(["source,position_um,file", *rows]))
    scenes = [record("one.ptu", [0], 0.1), record("two.ptu", [-10, 60], 0.1, t3=True)]

    def command(*arguments):
        arguments = [*map(str, arguments), "--map", "HG00,HG10,HG20,HG30", "--json"]
        done = CliRunner().invoke(app, arguments, catch_exceptions=False)
        return [json.loads(line) for line in done.stdout.splitlines()]

    assert command("calibrate", scan, "--out", tmp_path / "cal.json")[0]["unit"] == "counts"
    paths = [tmp_path / name for name in scenes]
    one, two = command("analyze", *paths, "--calibration", tmp_path / "cal.json", "--age", "1s")
    assert (one["verdict"], two["verdict"]) == ("one", "two")
    assert two["separation_um"]["low"] < 70 < two["separation_um"]["high"]
