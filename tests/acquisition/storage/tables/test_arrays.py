"""TDMS and .npy files written by their own libraries, and tables in memory."""

import numpy as np
import pandas as pd
import pytest
from nptdms import ChannelObject, TdmsWriter

from spadelab.acquisition.storage.tables import arrays
from spadelab.acquisition.storage.tables.samples import SampleTable
from spadelab.acquisition.storage.tables.scans import read_scan
from spadelab.config.errors import InputError

from support.table_files import MODES, acquisitions, read, volts, write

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


def starting(seconds, **others):
    start = np.datetime64("2026-03-17T14:05:09") + np.timedelta64(round(seconds * 1e6), "us")
    return WAVEFORM | {"wf_start_time": start} | others


@pytest.mark.parametrize(
    ("second", "lengths"),
    [
        (starting(0), [40]),
        (starting(0.0025), [40]),
        ({}, [40]),
        (starting(0, wf_start_offset=5.0), [25, 15]),
        (starting(-60), [25, 15]),
    ],
)
def test_tdms_segments_part_only_at_a_pause(tmp_path, second, lengths):
    segments = modes(SAMPLES[:25], properties=starting(0)), modes(SAMPLES[25:], properties=second)
    table = SampleTable(write_tdms(tmp_path / "a.tdms", *segments))
    assert [len(samples) for samples in acquisitions(table)] == lengths
    assert table.table.epochs_s == (1773756309,)


def test_tdms_channel_that_starts_a_little_later_is_aligned(tmp_path):
    late = ("Untitled", "HG30", np.roll(SAMPLES[:, 3], -20), starting(0.002))
    path = write_tdms(tmp_path / "a.tdms", [*modes(SAMPLES, properties=starting(0))[:3], late])
    table, samples = read(path)
    np.testing.assert_array_equal(samples, SAMPLES[20:])
    assert "different times" in table.table.warnings[0]


LINEAR = {
    "NI_Scaling_Status": "unscaled",
    "NI_Number_Of_Scales": 1,
    "NI_Scale[0]_Scale_Type": "Linear",
    "NI_Scale[0]_Linear_Slope": 1e-6,
    "NI_Scale[0]_Linear_Y_Intercept": 0.0,
}
CODES = (SAMPLES * 1e6).round().astype("i4")


def test_tdms_scale_is_applied(tmp_path):
    path = write_tdms(tmp_path / "a.tdms", modes(CODES, properties=WAVEFORM | LINEAR))
    np.testing.assert_allclose(read(path)[1], SAMPLES)


@pytest.mark.parametrize(
    ("segments", "message"),
    [
        ([{}], "whole numbers"),
        ([{"NI_Scaling_Status": "unscaled"}], "raw values"),
        ([LINEAR | {"NI_Scale[0]_Scale_Type": "AdvancedAPI"}], "whole numbers"),
        ([LINEAR, LINEAR | {"NI_Scale[0]_Linear_Slope": 2e-6}], "changes its NI_Scale"),
        ([LINEAR, {"unit_string": "mV"}], "changes its unit_string from Volts to mV"),
    ],
)
def test_tdms_raw_values_never_pass_as_volts(tmp_path, segments, message):
    written = (modes(CODES, properties=WAVEFORM | each) for each in segments)
    with pytest.raises(InputError, match=message):
        read(write_tdms(tmp_path / "a.tdms", *written))


def test_tdms_zeros_left_by_a_crash_are_not_samples(tmp_path):
    path = write_tdms(tmp_path / "a.tdms", modes(SAMPLES[:25]), modes(SAMPLES[25:]))
    path.write_bytes(path.read_bytes()[:-20] + bytes(4096))
    np.testing.assert_array_equal(read(path)[1], SAMPLES[:37])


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
    write(tmp_path, (tmp_path / "cut.npy").read_bytes()[:40], "cut.npy")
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
