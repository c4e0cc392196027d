"""Scan tables, and how a table says that it holds photon counts."""

import numpy as np
import pytest

from spadelab.acquisition.storage.tables import arrays, scans
from spadelab.acquisition.storage.tables.columns import ChannelMap, signal_unit
from spadelab.acquisition.storage.tables.scans import read_scan
from spadelab.acquisition.storage.tables.text import kinds
from spadelab.config.errors import InputError

from support.table_files import read, text_of, write

CLEAN = text_of(
    [
        "time_s,source,position_um,HG00,HG10",
        "1,dark,,0.001,-0.002",
        "2,1,-250,3.5,0.25",
        "3,1,125,4.5,0.125",
        "4,2,-250,3.25,0.5",
    ]
)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("dark,,", " Dark ,0,")
        .replace("\n2,1,", "\n2,1.0,")
        .replace("4,2", "4,Source 2"),
        CLEAN.replace("dark,,", "0,NaN,"),
        CLEAN.replace("dark,,", "dark - ").replace(",", " "),
        CLEAN.replace("position_um", "Position (µm)").encode("cp1252"),
        CLEAN.replace("position_um", "pos [mm]").replace("-250", "-.25").replace(",125", ",.125"),
    ],
)
@pytest.mark.parametrize("large_bytes", [kinds.LARGE_BYTES, 0])
def test_forms_of_one_scan(tmp_path, monkeypatch, content, large_bytes):
    monkeypatch.setattr(kinds, "LARGE_BYTES", large_bytes)
    scan, table = read_scan(write(tmp_path, content))
    assert (scan.channels, scan.unit, table.warnings) == (("HG00", "HG10"), "V", [])
    assert (scan.source.tolist(), scan.time_s.tolist()) == ([0, 1, 1, 2], [1, 2, 3, 4])
    np.testing.assert_array_equal(scan.position_um, [np.nan, -250, 125, -250])
    assert scan.readings.tolist() == [[0.001, -0.002], [3.5, 0.25], [4.5, 0.125], [3.25, 0.5]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("3,1,", "3,3,", "line 4, column 'source': '3' is not 1, 2 or dark"),
        ("3,1,", "3,,", "line 4, column 'source'"),
        (",125,", ",,", "line 4, column 'position_um': only a dark"),
        ("4.5", "inf", "line 4, column 'HG00': is too large"),
        ("position_um", "position", "has no unit"),
        ("source", "laser", "no column for the source.*'laser'"),
    ],
)
def test_bad_scan(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        read_scan(write(tmp_path, CLEAN.replace(old, new)))


def test_reading_with_no_value_is_left_out_aloud(tmp_path):
    scan, table = read_scan(write(tmp_path, CLEAN.replace("4.5", "")))
    assert np.isnan(scan.readings).sum() == 1
    assert table.warnings == ["cells with no value are left out, first at line 4, column 'HG00'"]


def test_clock_that_restarts_is_not_used_to_order_the_rows(tmp_path):
    restarted = CLEAN.replace("\n3,", "\n1,").replace("\n4,", "\n2,")
    assert read_scan(write(tmp_path, restarted))[0].time_s is None
    shuffled = CLEAN.replace("\n3,", "\n0,")
    assert read_scan(write(tmp_path, shuffled))[0].time_s.tolist() == [1, 2, 0, 4]


def test_scan_is_not_taken_for_samples(tmp_path):
    with pytest.raises(InputError, match="--calibration"):
        read(write(tmp_path, CLEAN))


def test_long_raw_scan_is_pooled_to_the_same_means(monkeypatch):
    monkeypatch.setattr(scans, "MAX_EXACT_ROWS", 2000)
    monkeypatch.setattr(arrays, "CHUNK_ROWS", 1100)
    dwell = np.repeat(np.arange(20), 300)
    values = np.random.default_rng(0).normal(size=len(dwell))
    values[1234] = np.nan
    data = {"source": dwell % 2 + 1, "position_um": dwell, "HG00": values}
    scan, _ = read_scan(data)
    assert len(scan) < 40 and scan.samples.sum() == len(dwell)
    assert np.nanmedian(scan.variance) == pytest.approx(1, abs=0.1)
    for position in range(20):
        rows = (scan.position_um == position) & np.isfinite(scan.readings[:, 0])
        pooled = np.average(scan.readings[rows, 0], weights=scan.samples[rows])
        assert pooled == pytest.approx(np.nanmean(values[dwell == position]))

    monkeypatch.setattr(scans, "MAX_READINGS", 3000)
    with pytest.raises(InputError, match="limit of 3,000"):
        read_scan(data | {"position_um": np.arange(len(dwell))})


COUNTS = {"HG00": [900, 950, 870], "HG10": [0, 2, 1]}


@pytest.mark.parametrize(
    ("data", "options", "unit"),
    [
        (COUNTS, {"unit": "counts"}, "counts"),
        (COUNTS, {"expected_unit": "counts"}, "counts"),
        ({f"{name} (Counts)": column for name, column in COUNTS.items()}, {}, "counts"),
        (COUNTS, {"unit": "V"}, "V"),
        ({"HG00": [0, 0, 0], "HG10": [0, 0, 0]}, {}, "V"),
    ],
)
def test_unit_is_as_stated(data, options, unit):
    assert read(data, rate_hz=100.0, **options)[0].unit == unit


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (COUNTS, {}, "--unit counts"),
        (COUNTS | {"HG10": [0, 2.5, 1]}, {"expected_unit": "counts"}, "row 2, column 'HG10'"),
        (COUNTS | {"HG10": [0, 2, -1]}, {"unit": "counts"}, "row 3, column 'HG10'"),
        ({"HG00_V": [1.5, 2.5], "HG10": [1, 2]}, {"unit": "counts"}, "both in volts and"),
    ],
)
def test_unit_is_never_guessed(data, options, message):
    with pytest.raises(InputError, match=message):
        read(data, rate_hz=100.0, **options)


@pytest.mark.parametrize("mark", ",. ")
def test_counts_with_grouped_thousands_are_not_read_as_fractions(tmp_path, mark):
    content = f"source;position_um;HG00;HG10\n1;0;1{mark}992;4\n1;5;987;11\n"
    with pytest.raises(InputError, match="may group thousands"):
        read_scan(write(tmp_path, content), given=signal_unit("counts"))


def test_forms_of_a_channel_map(tmp_path):
    path = write(tmp_path, "time_ms: t\r\nHG00: Dev1/ai0, left\r\nhg10: 3\r\npower:\r\n", "m.yaml")
    expected = {"time_s": "t", "HG00": "Dev1/ai0, left", "HG10": "3"}
    for given in (path, ["time_ms=t,HG00=Dev1/ai0, left, power=", "HG10 = 3"]):
        channel_map = ChannelMap.of(given)
        assert (channel_map.headings, channel_map.left_out) == (expected, {"power"})
    assert ChannelMap.of("time_s,,HG00").headings == {"time_s": "1", "HG00": "3"}
    for wrong, message in (("HG1O=a", "did you mean 'HG10'"), ("HG00=a,HG10=A", "repeats")):
        with pytest.raises(InputError, match=message):
            ChannelMap.of(wrong)
