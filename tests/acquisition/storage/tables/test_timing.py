"""The time column: its rate, its holes, and the ways that it goes wrong."""

import numpy as np
import pytest

from spadelab.acquisition.storage.tables import arrays
from spadelab.acquisition.storage.tables.samples import SampleTable
from spadelab.config.errors import InputError

from support.table_files import MODES, read, volts

ROWS = np.arange(2000)


def table_with(times, heading="time_s"):
    return dict(zip(MODES, volts(len(times)).T, strict=True)) | {heading: times}


@pytest.mark.parametrize(
    ("times", "rate_hz"),
    [
        ((ROWS / 3000).round(4), 3000),
        ((ROWS / 8000).round(4), 8000),
        ((ROWS / 10_000).round(2), 10_000),
        (ROWS // 500 * 0.05, 10_000),
        (1.8e9 + ROWS / 10_000, 10_000),
        (np.delete(ROWS, [5, 6, 900]) / 10_000, 10_000),
        (ROWS / 100 + np.random.default_rng(0).uniform(0, 0.009, 2000), 100),
    ],
)
def test_rate_survives_rounding_jitter_and_lost_rows(times, rate_hz):
    table = SampleTable(table_with(times))
    assert table.rate_hz == pytest.approx(rate_hz, rel=1e-3)
    assert [stretch.hole_s for stretch in table.stretches()] == [0]


@pytest.mark.parametrize("row", [1, 499, 500, 501, 1999])
def test_hole_starts_a_stretch_wherever_it_falls(monkeypatch, row):
    monkeypatch.setattr(arrays, "CHUNK_ROWS", 500)
    table = SampleTable(table_with(ROWS / 10_000 + 3 * (row <= ROWS)))
    after_holes = [stretch for stretch in table.stretches() if stretch.hole_s]
    assert table.rate_hz == 10_000
    assert [(s.row_numbers[0], round(s.hole_s, 3)) for s in after_holes] == [(row + 1, 3)]


def test_a_few_lost_rows_are_reported():
    table, _ = read(table_with(np.delete(ROWS, [5, 900]) / 10_000))
    assert table.table.warnings == [
        "the times are uneven, or a few rows are missing, first at row 6"
    ]


@pytest.mark.parametrize(
    ("data", "rate_hz", "message"),
    [
        (table_with((ROWS - 500 * (ROWS >= 1000)) / 10_000), None, "row 1001.*goes backwards"),
        (table_with(np.where(ROWS == 7, np.nan, ROWS)), None, "row 8.*time is missing"),
        (table_with(ROWS / 10), 1e4, "10 Hz, not 10000 Hz"),
        (table_with(ROWS / 10, "time"), None, "no unit"),
        (table_with(ROWS * 0.0), None, "do not advance"),
        (table_with(ROWS, "index"), None, "--rate"),
    ],
)
def test_times_that_cannot_be_trusted(data, rate_hz, message):
    with pytest.raises(InputError, match=message):
        read(data, rate_hz=rate_hz)
