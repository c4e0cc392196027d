"""TDMS and .npy files written by their own libraries, and tables in memory."""

import numpy as np
import pandas as pd
import pytest
from nptdms import ChannelObject, TdmsWriter

from spadelab.acquisition.storage.tables import arrays
from spadelab.acquisition.storage.tables.scans import read_scan
from spadelab.config.errors import InputError

from support.table_files import MODES, read, volts, write

SAMPLES = volts()
BY_NUMBER = {mode: number for number, mode in enumerate(MODES, 1)}
WAVEFORM = {"wf_increment": 1e-4, "unit_string": "Volts"}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(arrays, "CHUNK_ROWS", 16)


def write_tdms(path, *segments):
    with TdmsWriter(path) as writer:
        for channels in segments:
            writer.write_segment([ChannelObject(*channel) for channel in channels])
    return path


def modes(samples, group="Untitled", properties=WAVEFORM):
    return [(group, mode, samples[:, n].copy(), properties) for n, mode in enumerate(MODES)]


def test_tdms_in_segments(tmp_path):
    path = write_tdms(tmp_path / "a.TDMS", modes(SAMPLES[:25]), modes(SAMPLES[25:]))
    table, samples = read(path)
    assert table.rate_hz == 10_000
    np.testing.assert_array_equal(samples, SAMPLES)


def test_tdms_written_channel_by_channel_with_a_column_of_text(tmp_path):
    segments = [[channel] for channel in modes(SAMPLES)]
    sources = ("Untitled", "source", ["dark", "1", "2", "2"] * 10)
    path = write_tdms(
        tmp_path / "a.tdms", *segments, [sources, ("g", "position_mm", SAMPLES[:, 0])]
    )
    scan, _ = read_scan(path)
    assert scan.source.tolist() == [0, 1, 2, 2] * 10
    np.testing.assert_array_equal(scan.readings, SAMPLES)


def test_tdms_unit_is_applied(tmp_path):
    channels = modes(SAMPLES * 1e3, properties=WAVEFORM | {"unit_string": "mV"})
    np.testing.assert_allclose(read(write_tdms(tmp_path / "a.tdms", channels))[1], SAMPLES)


def test_cut_off_tdms_gives_its_whole_rows(tmp_path):
    path = write_tdms(tmp_path / "a.tdms", modes(SAMPLES[:25]), modes(SAMPLES[25:]))
    path.write_bytes(path.read_bytes()[:-20])
    table, samples = read(path)
    assert "cut off" in table.table.warnings[0]
    assert 25 <= len(samples) < 40
    np.testing.assert_array_equal(samples, SAMPLES[: len(samples)])


def test_tdms_name_in_two_groups_needs_the_group(tmp_path):
    path = write_tdms(tmp_path / "a.tdms", modes(SAMPLES * 2, "before") + modes(SAMPLES, "after"))
    with pytest.raises(InputError, match=r"'after/HG00'.*'before/HG00'"):
        read(path)
    _, samples = read(path, {mode: f"after/{mode}" for mode in MODES})
    np.testing.assert_array_equal(samples, SAMPLES)


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ((SAMPLES[:30, 3].copy(), WAVEFORM), "HG30 has 30"),
        ((SAMPLES[:, 3].copy(), {"wf_increment": 1e-3}), "different rates"),
    ],
)
def test_tdms_channels_that_do_not_line_up(tmp_path, last, message):
    path = write_tdms(tmp_path / "a.tdms", [*modes(SAMPLES)[:3], ("Untitled", "HG30", *last)])
    with pytest.raises(InputError, match=message):
        read(path)


def test_labviews_default_step_is_not_taken_for_a_rate(tmp_path):
    path = write_tdms(tmp_path / "a.tdms", modes(SAMPLES, properties={"wf_increment": 1.0}))
    with pytest.raises(InputError, match="--rate"):
        read(path)
    assert read(path, rate_hz=500.0)[0].rate_hz == 500


@pytest.mark.parametrize(
    ("array", "columns"),
    [
        (SAMPLES, BY_NUMBER),
        (SAMPLES.T, BY_NUMBER),
        (SAMPLES.astype(">f8"), BY_NUMBER),
        (np.rec.fromarrays(SAMPLES.T, names=MODES), None),
    ],
)
def test_npy(tmp_path, array, columns):
    np.save(tmp_path / "a.npy", array)
    np.testing.assert_array_equal(read(tmp_path / "a.npy", columns, rate_hz=1e4)[1], SAMPLES)


def test_files_that_are_not_what_they_claim(tmp_path):
    np.save(tmp_path / "pickled.npy", np.array([[{}, {}]] * 3), allow_pickle=True)
    np.save(tmp_path / "line.npy", SAMPLES[:, 0])
    np.save(tmp_path / "complex.npy", SAMPLES * 1j)
    np.save(tmp_path / "cut.npy", SAMPLES)
    write(tmp_path, (tmp_path / "cut.npy").read_bytes()[:-9], "cut.npy")
    for name in ("text.npy", "text.tdms", "book.xlsx"):
        write(tmp_path, "time_s,HG00,HG10,HG20,HG30,quad_x\n0,1,2,3,4,5\n", name)
    for name in ("empty.npy", "empty.tdms"):
        write(tmp_path, "", name)
    for path in [*tmp_path.iterdir(), tmp_path / "absent.csv", tmp_path]:
        with pytest.raises(InputError, match=path.name):
            read(path, BY_NUMBER, rate_hz=1e4)


def test_data_frames_and_dicts():
    frame = pd.DataFrame(SAMPLES, columns=list(MODES))
    stamps = pd.date_range("2027-01-02", periods=40, freq="10ms", name="time")
    for data in (
        frame.assign(time_ms=np.arange(40) * 10, note="x"),
        frame.set_index(stamps),
        frame.to_dict("list") | {"time_s": np.arange(40) / 100},
    ):
        table, samples = read(data)
        assert table.rate_hz == pytest.approx(100, rel=1e-5)
        np.testing.assert_array_equal(samples, SAMPLES)
