"""Text tables as people and programs save them give the numbers of the clean one."""

import re

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spadelab.acquisition.storage.tables.text import kinds
from spadelab.acquisition.storage.tables.text import lines as text_lines
from spadelab.config.errors import InputError

from support.table_files import HEADER, MODES, lines_of, read, text_of, volts, write

SAMPLES = volts()
LINES = lines_of(SAMPLES)
CLEAN = text_of(LINES)
BODY = text_of(LINES[1:])
QUICK = settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture(autouse=True, params=["numpy", "pandas"])
def parser(request, monkeypatch):
    if request.param == "pandas":
        monkeypatch.setattr(kinds, "LARGE_BYTES", 0)


def each_line(change):
    return text_of(map(change, LINES))


def with_line(index, line):
    return text_of([*LINES[:index], line, *LINES[index + 1 :]])


def with_cell(index, place, cell):
    cells = LINES[index].split(",")
    cells[place] = cell
    return with_line(index, ",".join(cells))


def quoted(line, mark="."):
    return ",".join(f'"{cell.replace(".", mark)}"' for cell in line.split(","))


SAME_AS_CLEAN = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "unicode text from Excel": CLEAN.replace(",", "\t").encode("utf-16"),
    "title in a code page": ("Mesure d'été\n" + CLEAN).encode("cp1252"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted": each_line(quoted),
    "quoted decimal commas": each_line(lambda line: quoted(line, ",")),
    "spaces after commas": CLEAN.replace(",", ", "),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "numpy's header": "# " + CLEAN.replace(",", " "),
    "title and details": "Run 12\nOperator,someone\nGains,10,10\n\n" + CLEAN,
    "numbers above the header": "1550,320\n" + CLEAN,
    "comment that lists the modes": "# HG00, HG10, HG20, HG30\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "row of units": f"{HEADER}\n[s],[V],[V],[V],[V]\n{BODY}",
    "row of no units": f"{HEADER}\n,-,-,-,-\n{BODY}",
    "names as words": "Time (s),hg 00 [V],HG_10 / V,HG₂₀,hg30 in volts\n" + BODY,
    "empty rows": with_line(5, f"\n  \n,,,,\n{LINES[5]}") + ",,,,\n\n",
    "row of separators": with_line(5, f",,,,\n{LINES[5]}"),
    "comment among the rows": with_line(5, f"# lamp off\n{LINES[5]}"),
    "header repeated": with_line(5, f"{HEADER}\n{LINES[5]}"),
    "trailing separator": each_line(lambda line: line + ","),
    "index column": text_of([f",{HEADER}", *(f"7,{line}" for line in LINES[1:])]),
    "notes column": text_of([f"{HEADER},note", f'{LINES[1]},"a, b\nc"'])
    + text_of(f"{line},ok" for line in LINES[2:]),
    "columns reversed": each_line(lambda line: ",".join(reversed(line.split(",")))),
    "typographic minus": CLEAN.replace("-", "−"),
}


@pytest.mark.parametrize("block_characters", [1 << 20, 300])
@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_reads_like_the_clean_table(tmp_path, monkeypatch, form, block_characters):
    monkeypatch.setattr(text_lines, "CHUNK_CHARACTERS", block_characters)
    table, samples = read(write(tmp_path, SAME_AS_CLEAN[form]))
    assert (table.channels, table.rate_hz, table.table.warnings) == (MODES, 10_000, [])
    np.testing.assert_array_equal(samples, SAMPLES)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        ("Dear colleague,\nhere it is.\n", "has no table"),
        (bytes(range(256)) * 9, "has no table"),
        (with_cell(3, 2, "about 3"), "line 4, column 'HG10': 'about 3' is not a number"),
        (with_cell(3, 0, "#DIV/0!"), "line 4, column 'time_s': '#DIV/0!'"),
        (with_cell(3, 2, "1_0"), "'1_0' is not a number"),
        (with_cell(3, 2, '"1,234"'), "same decimal mark"),
        (with_cell(3, 2, '"0.03'), "line 4: has a quotation mark"),
        (with_line(3, "0.0002,7.0,-0.4,0.2"), "line 4: has 4 cells, but the table has 5"),
        (with_cell(3, 2, "0.0\0\0"), "line 4, column 'HG10'"),
        (each_line(lambda line: line + ",").replace("0.000200,", "0,000200,"), "line 4: has 7"),
        (CLEAN.replace(".", ","), "with decimal commas"),
        (CLEAN.replace("HG20", "hg10"), "'HG10' and 'hg10' could both be HG10"),
        (f"{HEADER}\nms,V,V,V,V\n{BODY}", "'time_s' is said to be in both ms and s"),
        (f"{HEADER}\ns,V,lux,V,V\n{BODY}", "'HG10' is in 'lux'"),
        ("t,ai0,ai1,ai2,ai3\n" + BODY, "its columns are 't', 'ai0', 'ai1'"),
        (BODY, "5 columns have no headings"),
        (CLEAN + "9" * 100_001, "line 42: is longer than the limit"),
        (HEADER + ",x" * 1000 + "\n" + BODY, "the limit is 1,000"),
    ],
    ids=lambda value: repr(value[-30:]),
)
def test_bad_table_is_refused_with_its_place(tmp_path, content, message):
    with pytest.raises(InputError, match=f"table.csv.*{re.escape(message)}"):
        read(write(tmp_path, content))


@pytest.mark.parametrize("row", [1, 9])
def test_short_row_is_refused_though_the_last_column_is_unused(tmp_path, row):
    lines = [f"{HEADER},temperature", *(f"{line},21.5" for line in LINES[1:])]
    lines[row] = lines[row].replace(f"{SAMPLES[row - 1, 1]:.6f},", "")
    with pytest.raises(InputError, match=f"line {row + 1}: has 5 cells"):
        read(write(tmp_path, text_of(lines)))


@pytest.mark.parametrize("cell", ["", "NaN", "n/a", "#N/A", " "])
def test_cell_with_no_value_is_nan(tmp_path, cell):
    _, samples = read(write(tmp_path, with_cell(3, 2, cell)))
    assert np.argwhere(np.isnan(samples)).tolist() == [[2, 1]]


@pytest.mark.parametrize("form", ["{:.6f}", "{:.5e}", "{!r}"])
def test_a_file_cut_anywhere_in_its_last_line_gives_no_false_value(tmp_path, form):
    samples = SAMPLES * [1, 1, 1, 1e-4]
    rows = [",".join(map(form.format, row)) for row in samples.tolist()]
    whole = text_of([",".join(MODES), *rows]).rstrip()
    for cut in range(1, len(rows[-1])):
        table, found = read(write(tmp_path, whole[:-cut]), rate_hz=1e4)
        np.testing.assert_allclose(found, samples[: len(found)], atol=1e-5)
        assert len(found) == 40 - len(table.table.warnings)


def test_channel_map_and_units(tmp_path):
    header = "Zeit (ms),Détecteur 0,ai1 [mV],HG30,HG20\n"
    columns = {"time": "zeit", "HG00_mV": "Détecteur 0", "hg10": "ai1", "HG20": "HG30"}
    table, samples = read(write(tmp_path, header + BODY), columns | {"HG30": "HG20"})
    assert table.rate_hz == 1e7
    np.testing.assert_allclose(samples, SAMPLES * [1e-3, 1e-3, 1, 1])


def test_columns_with_no_headings_go_by_number(tmp_path):
    path = write(tmp_path, BODY.replace(",", "\t").replace(".", ","))
    _, samples = read(path, {"time_s": 1, "HG00": 2, "HG10": 4})
    np.testing.assert_array_equal(samples, SAMPLES[:, [0, 2]])


def test_mapped_or_empty_column_that_is_lacking_is_reported(tmp_path):
    content = text_of([f"{HEADER},power", *(f"{line}," for line in LINES[1:])])
    table, _ = read(write(tmp_path, content), {"quad_x": "ai77"})
    assert table.channels == MODES
    empty, absent = table.table.warnings
    assert "'power' is empty" in empty
    assert "'ai77'" in absent


@pytest.mark.parametrize("x_columns", ["No", "One", "Multi"])
def test_labview_measurement_file(tmp_path, x_columns):
    def row(x, cells):
        if x_columns == "Multi":
            return "\t".join(f"{x}\t{cell}" for cell in cells)
        return "\t".join([x, *cells])

    def segment(lines):
        yield from ["\t", "Channels\t4\t\t\t", "Samples\t20\t20\t20\t20", "Y_Unit_Label\tVolts"]
        yield from ["Delta_X" + "\t0.000100" * 4, "***End_of_Header***\t\t\t"]
        yield row("X_Value", [f"Voltage_{n}" for n in range(4)]) + "\tComment"
        for time, *cells in (line.split(",") for line in lines):
            yield row("" if x_columns == "No" else time, cells)

    head = ["LabVIEW Measurement\t", "Separator\tTab", "Time\t17:18:18.9", "***End_of_Header***\t"]
    content = text_of([*head, *segment(LINES[1:21]), *segment(LINES[21:])]).replace(".", ",")
    columns = {mode: f"Voltage_{n}" for n, mode in enumerate(MODES)}
    table, samples = read(write(tmp_path, content, "a.lvm"), columns)
    assert table.rate_hz == pytest.approx(10_000)
    np.testing.assert_array_equal(samples, SAMPLES)


@QUICK
@given(st.lists(st.tuples(*[st.floats(-1e9, 1e9)] * 2), min_size=2, max_size=9), st.booleans())
def test_every_float_is_read_back(tmp_path, rows, careful):
    minus = "−" if careful else "-"  # which the libraries' parsers cannot read
    body = "".join(f"{a!r};{b!r};-1.5\n".replace("-", minus).replace(".", ",") for a, b in rows)
    _, samples = read(write(tmp_path, "HG00;HG10;HG20\n" + body), unit="V", rate_hz=1.0)
    np.testing.assert_allclose(samples[:, :2], rows, rtol=1e-14, atol=1e-300)


@QUICK
@given(st.integers(0, 250), st.integers(0, 9), st.text('\n\r\t ,;"#.-e1\0µ', max_size=4))
def test_damage_never_gives_anything_but_an_input_error(tmp_path, start, length, insert):
    damaged = CLEAN[:start] + insert + CLEAN[start + length :]
    try:
        _, samples = read(write(tmp_path, damaged))
    except InputError as error:
        assert "table.csv" in str(error)
    else:
        assert np.isin(samples[-30:], SAMPLES).all()
