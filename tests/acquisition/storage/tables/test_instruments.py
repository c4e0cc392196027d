"""Units, clocks and segments as instruments write them in text."""

import bz2
import gzip
import lzma
import zipfile
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import numpy as np
import pytest

from spadelab.acquisition.storage.tables.columns import ChannelMap, signal_unit
from spadelab.acquisition.storage.tables.opening import grouped, run_path
from spadelab.acquisition.storage.tables.samples import SampleTable
from spadelab.acquisition.storage.tables.text import kinds, lines
from spadelab.acquisition.storage.tables.timing import clock_offset_s
from spadelab.config.errors import InputError

from support.table_files import MODES, acquisitions, lines_of, read, text_of, volts, write

SAMPLES = volts()
LINES = lines_of(SAMPLES)
CLEAN = text_of(LINES)
SCOPE = {"HG00": "CH1", "HG10": "CH2"}


def rows(form, scale=1e3):
    """Two channels, in millivolts unless scaled otherwise."""
    pairs = enumerate(SAMPLES[:, :2] * scale)
    return text_of(
        form.format(n=n, t=f"{n / 1e4 - 0.002:.4e}", a=f"{a:.8e}", b=f"{b:.8e}")
        for n, (a, b) in pairs
    )


TIMED = rows("{t},{a},{b}")
MAKES = {
    "Tektronix MSO4": "Model,MSO4104\n\nHorizontal Units,s,s\nSample Interval,1e-4,1e-4\n"
    "Vertical Units,mV,mV\nVertical Scale,2,2\nLabel,,\nTIME,CH1,CH2\n" + TIMED,
    "Tektronix MSO5": "Model,MSO54\nChannel,CH1,,Channel,CH2\n"
    "Vertical Units,mV,,Vertical Units,mV\n,\nTIME,CH1,,TIME,CH2\n" + rows("{t},{a},,{t},{b}"),
    "Tektronix, side by side": rows("{{0[{n}]}},,{t},{a},,{{1[{n}]}},,{t},{b},").format(
        *(["Record Length,40", f"Source,CH{n}", "Vertical Units,mV"] + [","] * 37 for n in (1, 2))
    ),
    "Keysight Infiniium": ",CH1,CH2\nPoints:,40,40\nXInc:,1e-4,1e-4\nXUnits:,second,second\n"
    "YUnits:,mV,mV\n" + TIMED,
    "Rigol DS1000E": "X,CH1,CH2,\nSecond,mV,mV,\n" + rows("{t},{a},{b},"),
    "Rigol DS2000": "X,CH1,CH2,Start,Increment,\nSequence,mV,mV,-2e-3,1e-4,\n"
    + rows("{n},{a},{b},,"),
    "Rigol DHO": "Time(s),CH1V,CH2V\n" + rows("{t},{a},{b}", 1),
    "Rigol MSO5000": "CH1(mV),CH2(mV),t0 = -0.002s, tInc = 0.0001,\n" + rows("{a},{b},,"),
    "Siglent": "Record Length,40\nSample Interval,CH1:1e-4 CH2:1e-4\n"
    "Vertical Units,CH1:mV CH2:mV,,\nHorizontal Units,s,,\n"
    "\nSource,CH1,CH2\nSecond,Value,Value\n" + TIMED,
    "Siglent, settings beside": "Record Length,40,,Source,CH1,CH2\n"
    "Sample Interval,CH1:1e-4 CH2:1e-4,,Second,mV,mV\n" + rows(",,,{t},{a},{b}"),
    "units above the names": "s,mV,mV\ntime,CH1,CH2\n" + TIMED,
    "a row headed units": "time,CH1,CH2\nunits,mV,mV\n" + TIMED,
    "PicoScope": "Time,CH1,CH2\n(s),(mV),(mV)\n\n" + TIMED,
    "Rohde & Schwarz": "in s,CH1 in mV,CH2 in mV\n" + TIMED,
    "LabOne's plotter": "% Module: Plotter\n% Time (s), CH1 (mV), CH2 (mV)\n"
    + rows("{t}; {a}; {b}"),
    "settings in comments": "# Sample rate: 10 kHz\n# Units: mV\nCH1,CH2\n" + rows("{a},{b}"),
    "a label in brackets": "time (UTC),CH1 (millivolts),CH2 [mv]\n" + TIMED,
}


@pytest.mark.parametrize("large_bytes", [kinds.LARGE_BYTES, 0])
@pytest.mark.parametrize("make", MAKES)
def test_oscilloscopes(tmp_path, monkeypatch, make, large_bytes):
    monkeypatch.setattr(kinds, "LARGE_BYTES", large_bytes)
    table, samples = read(write(tmp_path, MAKES[make]), SCOPE)
    assert (table.rate_hz, table.table.warnings) == (10_000, [])
    np.testing.assert_allclose(samples, SAMPLES[:, :2])


@pytest.mark.parametrize(
    ("heading", "columns", "expected"),
    [
        ("HG00 (nA)", None, 2.5e-9),
        ("hg00_uW", None, 2.5e-6),
        ("PM [dBm]", {"HG00": "PM"}, 1e-3 * 10**0.25),
        ("PM (mW) mean", {"HG00": "PM (mW) mean"}, 2.5e-3),
        ("PM_mW", {"HG00": "PM_mW"}, 2.5e-3),
        ("Channel A", {"HG00": "Channel A"}, 2.5),
        ("Voltage (Filtered)", {"HG00": "Voltage (Filtered)"}, 2.5),
        ("PD (lux)", {"HG00_mV": "PD"}, 2.5e-3),
        ("HG00 (a.u.)", None, 2.5),
    ],
)
def test_unit_in_a_heading(heading, columns, expected):
    assert read({heading: [2.5, 2.5]}, columns, rate_hz=1.0)[1][0, 0] == pytest.approx(expected)


@pytest.mark.parametrize("unit", ["lux", "dB", "dBV", "%", "°C", "Hz", "cps", "mm"])
@pytest.mark.parametrize("mapped", ["PD", "PD ({})", None])
def test_unit_that_cannot_be_converted_is_refused_by_name(unit, mapped):
    data = {f"{'PD' if mapped else 'HG00'} ({unit})": [2.5, 2.5]}
    with pytest.raises(InputError, match=f"is in '{unit}'"):
        read(data, mapped and {"HG00": mapped.format(unit)}, rate_hz=1.0)


@pytest.mark.parametrize(
    ("scanned", "heading", "given", "outcome"),
    [
        ("mW", "HG00", None, "states no unit, and the scan's was mW"),
        ("mW", "HG00", "mW", 2.5e-3),
        ("W", "HG00", None, 2.5),
        ("V", "HG00 (uA)", None, "in uA, but the calibration is in V"),
        ("", "HG00 (mW)", "mW", "say --unit W"),
        ("", "HG00 (mW)", "W", 2.5e-3),
    ],
)
def test_units_of_scan_and_samples_must_agree(scanned, heading, given, outcome):
    info = SimpleNamespace(units={"HG00": scanned})
    calibration = SimpleNamespace(scan=SimpleNamespace(unit="V"), channels=MODES, info=info)

    def value():
        table = SampleTable({heading: [2.5] * 2}, None, 1.0, signal_unit(given), calibration)
        return next(table.stretches()).samples[0, 0]

    if isinstance(outcome, str):
        with pytest.raises(InputError, match=outcome):
            value()
    else:
        assert value() == pytest.approx(outcome)


def test_columns_of_times_that_start_apart(tmp_path):
    with pytest.raises(InputError, match=r"not sampled together.*-0\.002, 62"):
        read(write(tmp_path, "TIME,CH1,TIME,CH2\n" + rows("{t},{a},62.{n:04},{b}")), SCOPE)


def test_title_above_settings_beside_the_samples_costs_no_row(tmp_path):
    content = "Run 3\n" + MAKES["Tektronix, side by side"] + "# the end\n"
    np.testing.assert_allclose(read(write(tmp_path, content), SCOPE)[1], SAMPLES[:, :2])


def dated(tmp_path, start, form):
    times = [(start + timedelta(seconds=n / 10)).strftime(form) for n in range(40)]
    body = [f"{time};{a};{b}" for time, (a, b) in zip(times, SAMPLES[:, :2], strict=True)]
    return write(tmp_path, text_of(["Date;" * (";" in form) + "Time;HG00;HG10", *body]))


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%S.%f",
        "%Y/%m/%d %H:%M:%S.%f",
        "%d.%m.%Y %H:%M:%S,%f",
        "%d/%m/%Y %H:%M:%S.%f",
        "%m/%d/%y %I:%M:%S.%f %p",
        "%d-%b-%Y %H:%M:%S.%f",
        "%b %d, %Y %H:%M:%S.%f",
        "%H:%M:%S.%f %d/%m/%Y",
        "%a %b %d %H:%M:%S.%f %Y",
        "%d/%m/%Y;%H:%M:%S.%f",
        "%H:%M:%S.%f",
        "%I:%M:%S.%f %p",
    ],
)
def test_dates_and_times_of_day_run_through_midnight(tmp_path, form):
    start = datetime(2026, 3, 17, 23, 59, 58)
    table = SampleTable(dated(tmp_path, start, form))
    (stretch,) = table.stretches()
    assert table.rate_hz == 10 and not table.table.warnings
    unix_s = [stretch.time_s[0] + epoch_s for epoch_s in table.table.epochs_s]
    assert unix_s == [start.timestamp()] * ("%d" in form)


def test_time_zone_is_applied(tmp_path):
    start = datetime.fromisoformat("2026-03-17T14:05:09-05:30")
    table = SampleTable(dated(tmp_path, start, "%Y-%m-%d %H:%M:%S.%f%z"))
    assert next(table.stretches()).time_s[0] + table.table.epochs_s[0] == start.timestamp()


def test_ambiguous_date_matters_only_if_it_changes_an_interval_or_an_age(tmp_path):
    def clock(day, hour, minute=0, second=0):
        start = datetime(2026, 3, day, hour, minute, second, tzinfo=UTC)
        table = SampleTable(dated(tmp_path, start, "%d/%m/%Y %H:%M:%S.%f"))
        return next(table.stretches()).time_s[0], table.table.epochs_s

    (early_s, early), (late_s, late) = clock(4, 10), clock(4, 12)
    assert late_s + clock_offset_s(late, early) - early_s == 7200
    assert clock_offset_s(late, ()) is None
    with pytest.raises(InputError, match="--age"):
        clock_offset_s(clock(5, 10)[1], early)
    with pytest.raises(InputError, match=r"line 22.*which is the day"):
        clock(4, 23, 59, 58)
    assert len(clock(12, 23, 59, 58)[1]) == 1  # the 13th settles it


@pytest.mark.parametrize("characters", [1 << 20, 300])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN + text_of(LINES[1:]),
        f"Date,2026-03-17\n{CLEAN}Date,2026-03-18\n{CLEAN}",
        2 * text_of(line.partition(",")[2] for line in LINES),
        2 * ("# " + text_of(line.partition(",")[2] for line in LINES)),
    ],
    ids=["clock restarts", "with settings", "no times", "numpy's header"],
)
def test_appended_acquisitions(tmp_path, monkeypatch, content, characters):
    monkeypatch.setattr(lines, "CHUNK_CHARACTERS", characters)
    table = SampleTable(write(tmp_path, content), rate_hz=1e4)
    np.testing.assert_array_equal(acquisitions(table), [SAMPLES, SAMPLES])
    assert "analysed apart" in table.table.warnings[0]


def lvm(*segments, x_column=False):
    """Each segment is what its header changes, and holds the same 40 rows."""
    text = ["LabVIEW Measurement\t", "Time\t10:00:00", "***End_of_Header***\t"]
    for changes in segments:
        usual = {"Channels": 2, "Date": "2026/03/17", "Time": "10:00:00", "Y_Unit_Label": "Volts"}
        for key, value in (usual | {"X0": 0, "Delta_X": 0.01} | changes).items():
            text.append(
                "\t".join(map(str, [key, *(value if type(value) is list else [value] * 2)]))
            )
        text += ["***End_of_Header***\t\t", "X_Value\tHG00\tHG10\tComment"]
        text += [
            f"{n / 100 if x_column else ''}\t{a}\t{b}" for n, (a, b) in enumerate(SAMPLES[:, :2])
        ]
    return text_of(text)


@pytest.mark.parametrize("x_column", [False, True])
@pytest.mark.parametrize(
    ("second", "lengths"),
    [
        ({"Time": "10:00:00.4"}, [80]),
        ({"Time": "10:00:00.412"}, [80]),
        ({"X0": 0.4}, [80]),
        ({"Time": "10:00:00.4", "X0": 0.4}, [80]),
        ({"X0": 9}, [40, 40]),
        ({"Time": "10:00:01"}, [40, 40]),
        ({"Date": "2026/03/18", "Time": "10:00:00.4"}, [40, 40]),
    ],
)
def test_labview_segments_part_only_at_a_pause(tmp_path, second, lengths, x_column):
    table = SampleTable(write(tmp_path, lvm({}, second, x_column=x_column)))
    assert [len(samples) for samples in acquisitions(table)] == lengths
    assert table.table.epochs_s == (datetime(2026, 3, 17, 10).timestamp(),)


@pytest.mark.parametrize(
    ("segments", "message"),
    [
        (({}, {"Y_Unit_Label": "mV"}), "other units"),
        (({}, {"Delta_X": 0.1}), "other rates"),
        (({"Delta_X": [0.1, 0.01]},), "different rates"),
        (({"Time": ["10:00:00", "10:01:02"]},), "not sampled together"),
        (({"X0": [0, 3]},), r"HG00 at .*:00\.0+, HG10 at .*:03\.0+"),
        (({"X0": [0, 1e300]},), "X0 cannot be read"),
        (({"Y_Unit_Label": ["Volts", "Deg C"]},), "'HG10' is in 'Deg C'"),
    ],
)
def test_labview_headers_that_disagree(tmp_path, segments, message):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path, lvm(*segments)))


@pytest.mark.parametrize("by_rows", [True, False])
def test_labone_chunks_part_where_their_ticks_jump(tmp_path, by_rows):
    ticks = (4e9 + 6000 * np.arange(40) + 6e7 * (np.arange(40) >= 30)).astype(np.int64)
    fields = {"timestamp": ticks, "x": SAMPLES[:, 0], "y": SAMPLES[:, 1]}
    if by_rows:
        text = ["chunk;timestamp;size;fieldname;;;"] + [
            f"{chunk};0;10;{name};" + ";".join(map(str, values[10 * chunk :][:10])) + ";nan"
            for chunk in range(4)
            for name, values in fields.items()
        ]
    else:
        text = ["chunk;timestamp;x;y"]
        text += [";".join(map(str, ["0", *row])) for row in zip(*fields.values(), strict=True)]
    path, columns = write(tmp_path, text_of(text)), ChannelMap.of("HG00=x,HG10=y")
    first, second = acquisitions(SampleTable(path, columns, 1e4))
    np.testing.assert_array_equal(np.vstack([first, second]), SAMPLES[:, :2])
    assert len(first) == 30
    with pytest.raises(InputError, match="--rate"):
        SampleTable(path, columns)


@pytest.mark.parametrize("library", [gzip, bz2, lzma])
def test_compressed_text_whole_cut_off_and_as_a_bomb(tmp_path, monkeypatch, library):
    name = "a.csv" + {gzip: ".gz", bz2: ".bz2", lzma: ".xz"}[library]
    samples = volts(4000)
    packed = library.compress(text_of(lines_of(samples)).encode(), *[1] * (library is bz2))
    np.testing.assert_array_equal(read(write(tmp_path, packed, name))[1], samples)
    table, part = read(write(tmp_path, packed[:-3000], name))
    assert "cut off" in table.table.warnings[0] and 2000 < len(part) < 4000
    np.testing.assert_array_equal(part, samples[: len(part)])
    monkeypatch.setattr(lines, "ALWAYS_INFLATED_BYTES", 0)
    with pytest.raises(InputError, match="200 times its size"):
        read(write(tmp_path, library.compress(CLEAN.encode() + b"\n" * 10**6), name))


def test_zip_of_one_table(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", CLEAN)
    np.testing.assert_array_equal(read(tmp_path / "a.zip")[1], SAMPLES)


@pytest.mark.parametrize("zeros", [1, 4096, 3_000_000])
def test_zeros_after_a_crash_are_left_out(tmp_path, zeros):
    table, samples = read(write(tmp_path, CLEAN[:-4] + "\0" * zeros))
    np.testing.assert_array_equal(samples, SAMPLES[:-1])
    assert "zeros" in table.table.warnings[0]


def channel_file(folder, name, column, start_s=0.0, count=40):
    body = [
        f"{start_s + n / 1e4:.4f},{value * 1e3}" for n, value in enumerate(SAMPLES[:count, column])
    ]
    return write(folder, text_of(["Record Length,Analog:40", "Second,mV", *body]), name)


def test_a_file_for_each_channel(tmp_path):
    paths = [channel_file(tmp_path, f"CH{n + 1}_{shot}.csv", n) for n in (0, 1) for shot in "ab"]
    first, second, other = grouped([*paths, {}], ChannelMap.of(SCOPE))
    assert (first.paths, second.paths, other) == (tuple(paths[::2]), tuple(paths[1::2]), {})
    np.testing.assert_allclose(read(first, SCOPE)[1], SAMPLES[:, :2])
    assert run_path(tmp_path) is None
    with pytest.raises(InputError, match=r"CH1_a\.csv and CH1_b\.csv both hold HG00"):
        read(tmp_path, SCOPE)

    channel_file(tmp_path, "CH2_a.csv", 1, count=30)
    table, samples = read(first, SCOPE)
    assert len(samples) == 30 and "CH2_a.csv ends early" in table.table.warnings[0]
    channel_file(tmp_path, "CH2_a.csv", 1, start_s=62)
    with pytest.raises(InputError, match=r"its time is 62 where CH1_a\.csv has 0"):
        read(first, SCOPE)
