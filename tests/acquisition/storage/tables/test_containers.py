"""Containers, each written by its own library."""

import h5py
import netCDF4
import numpy as np
import openpyxl
import pytest
import scipy.io

from spadelab.acquisition.storage.tables import table as tables
from spadelab.acquisition.storage.tables.scans import read_scan
from spadelab.config.errors import InputError

from support.table_files import MODES, read, volts, write

SAMPLES = volts()
COLUMNS = dict(zip(MODES, SAMPLES.T, strict=True))
BY_NUMBER = {mode: number for number, mode in enumerate(MODES, 1)}


def hdf5(path, datasets, **options):
    with h5py.File(path, "w", **options) as file:
        file.update(datasets)


def matlab_73(path):
    hdf5(
        path,
        {f"run/{k}": v[None] for k, v in COLUMNS.items()} | {"fs": [[1e4]]},
        userblock_size=512,
    )
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def packed_hdf5(path):
    with h5py.File(path, "w") as file:
        file.attrs["sample_rate"] = 1e4
        for name, values in COLUMNS.items():
            codes = np.round((values - 1) * 1e6).astype("i4")
            dataset = file.create_dataset(
                f"a/b/{name}", data=codes, chunks=(7,), compression="gzip"
            )
            dataset.attrs.update(
                {"units": np.bytes_("mV"), "scale_factor": 1e-3, "add_offset": 1e3}
            )


def netcdf(path, form, rows=40):
    with netCDF4.Dataset(path, "w", format=form) as file:
        file.createDimension("time", 40)
        time = file.createVariable("time", "i4", "time")
        time[:], time.units = 100 * np.arange(40), "microseconds since 2026-03-17 14:05:09Z"
        for name, values in COLUMNS.items():
            file.createVariable(name, "f8", "time")[:rows] = values[:rows]


def workbook(path):
    book = openpyxl.Workbook()
    book.active.append(["Notes of the day"])
    sheet = book.create_sheet("scan")
    for row in (["source", "position_mm", "HG00"], ["dark", None, 0.5], [1, 0.25, 1.5]):
        sheet.append(row)
    sheet = book.create_sheet("samples")
    for row in (["Run 3"], [], ["time", *MODES, "note"], ["ms", *["mV"] * 4]):
        sheet.append(row)
    for n, row in enumerate((1e3 * SAMPLES).tolist()):
        sheet.append([n / 10, *row, *['"a\tb\nc'] * (n == 3)])
    book.save(path)


WRITERS = {
    "struct.mat": lambda p: scipy.io.savemat(
        p, {"s": COLUMNS, "Fs": 1e4, "who": "x"}, do_compression=True
    ),
    "matrix.mat": lambda p: scipy.io.savemat(p, {"data": SAMPLES, "dt": 1e-4}),
    "old.mat": lambda p: scipy.io.savemat(p, COLUMNS | {"fs": 1e4}, format="4"),
    "new.mat": matlab_73,
    "notes.npz": lambda p: np.savez_compressed(p, **COLUMNS, rate_hz=1e4, notes={"a": 1}),
    "matrix.npz": lambda p: np.savez(p, samples=SAMPLES.T, t=np.arange(40) / 1e4),
    "compound.h5": lambda p: hdf5(
        p, {"log": np.rec.fromarrays(SAMPLES.T, names=MODES), "dt": 1e-4}
    ),
    "packed.hdf5": packed_hdf5,
    "new.nc": lambda p: netcdf(p, "NETCDF4"),
    "classic.nc": lambda p: netcdf(p, "NETCDF3_CLASSIC"),
    "book.xlsx": workbook,
}


@pytest.mark.parametrize("name", WRITERS)
def test_container_whole_and_cut_off(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    columns = BY_NUMBER if name.startswith("matrix") else None
    table, samples = read(path, columns)
    assert (table.rate_hz, table.table.warnings) == (10_000, [])
    np.testing.assert_allclose(samples, SAMPLES, atol=1e-12)
    assert table.table.epochs_s == ((1773756309.0,) if name.endswith(".nc") else ())
    with pytest.raises(InputError, match="cut off"):
        read(write(tmp_path, path.read_bytes()[: path.stat().st_size // 2], f"cut{name}"), columns)


def test_workbook_gives_its_scan_too(tmp_path):
    workbook(tmp_path / "a.xlsx")
    scan, _ = read_scan(tmp_path / "a.xlsx")
    assert (scan.source.tolist(), scan.position_um[1]) == ([0, 1], 250)


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_rows_that_netcdf_never_wrote_are_left_out(tmp_path, form):
    netcdf(tmp_path / "a.nc", form, rows=30)
    table, samples = read(tmp_path / "a.nc")
    np.testing.assert_array_equal(samples, SAMPLES[:30])
    assert table.table.warnings == ["rows with no values are left out, first at row 31"]


@pytest.mark.parametrize(
    "options",
    [{"chunks": (10,)}, {}, {"external": [("other.bin", 0, h5py.h5f.UNLIMITED)]}],
)
def test_hdf5_rows_that_are_not_in_the_file_are_refused(tmp_path, options):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("HG00", (10**12,), float, **options)
    with pytest.raises(InputError, match="never written"):
        read(tmp_path / "a.h5", rate_hz=1e4)


def test_a_converters_codes_do_not_pass_as_volts(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"HG00": SAMPLES[:, 0], "HG10": np.arange(40, dtype="i2")})
        file["HG10"].attrs["units"] = "V"
    with pytest.raises(InputError, match="'HG10' holds only whole numbers"):
        read(tmp_path / "a.h5", rate_hz=1e4)


@pytest.mark.parametrize("name", ["struct.mat", "notes.npz", "book.xlsx", "packed.hdf5"])
def test_limit_on_what_is_unpacked(tmp_path, monkeypatch, name):
    WRITERS[name](path := tmp_path / name)
    monkeypatch.setattr(tables, "MAX_LOADED_BYTES", 20 if "hdf5" in name else path.stat().st_size)
    if name == "notes.npz":
        np.savez_compressed(path, HG00=np.zeros(10_000))
    with pytest.raises(InputError, match="more than the limit"):
        read(path)


def test_cut_off_npy_gives_its_whole_rows(tmp_path):
    np.save(path := tmp_path / "a.npy", SAMPLES)
    table, samples = read(write(tmp_path, path.read_bytes()[:-9], "b.npy"), BY_NUMBER, rate_hz=1e4)
    assert "cut off" in table.table.warnings[0]
    np.testing.assert_array_equal(samples, SAMPLES[:-1])
