import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spadelab.acquisition.sequencer.preflight import load_checked
from spadelab.config.document import MAX_BYTES, Document
from spadelab.config.errors import InputError
from spadelab.config.loading import (
    bundled_configs,
    config_to_yaml,
    find_config,
    load_analysis_settings,
    load_config,
)
from spadelab.config.problems import validate
from spadelab.config.run import RunConfig
from spadelab.config.units import parse_quantity

DEMO = find_config("demo").read_text(encoding="utf-8")


def line_of(text, fragment):
    return text[: text.index(fragment)].count("\n") + 1


@pytest.mark.parametrize(
    ("text", "unit", "value"),
    [
        ("19.63 um", "um", 19.63),
        ("19,63µm", "um", 19.63),
        ("1e-3 mm", "um", 1),
        ("−2 μm", "um", -2),
        ("1550\u00a0nm", "um", 1.55),
        ("10 kHz", "Hz", 10_000),
        ("1.5 min", "s", 90),
        (".1s", "s", 0.1),
        ("4 mV", "V", 0.004),
        ("1.5 mm/s²", "um/s^2", 1500),
        ("2 GB", "MB", 2000),
    ],
)
def test_quantities(text, unit, value):
    assert parse_quantity(text, unit) == value


@given(st.text("0123456789.,e-+ umskHzµ/^*()%", max_size=12))
def test_any_text_is_a_quantity_or_a_plain_refusal(text):
    try:
        assert abs(parse_quantity(text, "um")) < float("inf")
    except InputError as error:
        assert "'" in str(error)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("passes: 2", "pases: 2", "plan.steps[2].pases: unknown key; did you mean 'passes'?"),
        ("spacing: 15 um", "spacing_um: 15", "did you mean 'spacing'?"),
        ("spacing: 15 um", "spacing: 15", "plan.steps[2].spacing: '15' has no unit"),
        ("spacing: 15 um", "spacing: 15 s", "'s' is not a unit of length"),
        ("spacing: 15 um", "spacing: 1,500 um", "is ambiguous"),
        ("spacing: 15 um", "spacing: 1e-9 um", "at most 100000 points"),
        ("spacing: 15 um", "spacing:", "has no value"),
        ("passes: 2", "passes: true", "'true' is not a number"),
        ("passes: 2", "spacing: 3 um", "duplicate key; it is also on line"),
        ("step: scan", "step: scna", "did you mean 'scan'?"),
        ("model: robust", "model: robsut", "did you mean 'robust'?"),
        ("q: 0.5", "q: 5", "should be less than 1, but is '5'"),
        ("q: 0.5", "q: .nan", "plan.steps[5].q"),
        ("q: 0.5", "q: 0.5\n      \tpower: 1", "YAML allows only spaces"),
        ("rate: 10 kHz", "rat: 10 kHz", "rig.digitizer.options.rat: unknown key; did you mean"),
        ("driver: simulated\n", "driver: nidak\n", "did you mean 'nidaq'?"),
        ("driver: simulated\n", "driver: nowhere:Thing\n", "cannot import 'nowhere:Thing'"),
        ("driver: simulated\n", "driver: pathlib:Path\n", "is not a digitizer driver"),
        ("[-150 um, 150 um]", "[-5 mm, 150 um]", "-5000 µm is beyond the travel of stage 1"),
        ("[-150 um, 150 um]", "[150 um, -150 um]", "first value must be below the second"),
        ("q: 0.5", "power: 1.5\n      q: 0.9", "1.35 times its full power"),
    ],
)
def test_an_error_gives_file_line_key_and_cause(tmp_path, old, new, expected):
    path = tmp_path / "my rig.yaml"
    path.write_text(DEMO.replace(old, new, 1), encoding="utf-8")
    with pytest.raises(InputError) as refusal:
        load_checked(path)
    line = line_of(DEMO, old) + ("\t" in new)
    assert str(refusal.value).startswith(f"{path}, line {line}: ")
    assert expected in str(refusal.value)


@pytest.mark.parametrize(
    "retype",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace(": ", ":\u00a0").encode(),
        lambda text: (text + "  notes:\n").replace("simulated}", "simulated, options: }").encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace(" um", "µm").encode(),
        lambda text: text.replace("q: 0.5", "Q: 5e-1").replace("19.63", "19,63").encode(),
        lambda text: text.replace("q: 0.5", "q: 0,5").replace("[1]", "1").encode(),
        lambda text: text.replace("step: scan", "Step: Scan").replace("robust", "ROBUST").encode(),
    ],
)
def test_a_config_as_people_save_it_reads_like_a_clean_one(tmp_path, retype):
    path = tmp_path / "typed.yaml"
    path.write_bytes(retype(DEMO))
    assert load_config(path) == load_config("demo")


@pytest.mark.parametrize("name", ["007", "2027-01-02", "1e3", "no", "1.10"])
def test_a_name_stays_as_typed(name):
    config, _ = load_checked(Document(DEMO.replace("name: demo", f"name: {name}"), "text"))
    assert config.rig.name == name


@pytest.mark.parametrize("name", bundled_configs())
def test_bundled_configs_are_valid_and_survive_writing(name):
    config, outlook = load_checked(name)
    assert outlook.duration_s > 0
    assert validate(RunConfig, config.as_typed()) == config
    assert load_checked(Document(config_to_yaml(config), "written"))[0] == config


def test_analysis_settings_come_from_a_whole_config_or_from_their_block_alone(tmp_path):
    path = tmp_path / "analysis.yaml"
    path.write_text("analysis:\n  model: paper\n  prior:\n    q0: 1e-3\n")
    settings = load_analysis_settings(path)
    assert (settings.model, settings.prior.q0) == ("paper", 0.001)
    assert load_analysis_settings("demo").model == "robust"


LAUGHS = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"#" * (MAX_BYTES + 1), "at most 256 kB"),
        (b"a: " + b"[" * 30 + b"]" * 30, "nested deeper"),
        (b"a: &a [*a]", "nested deeper"),
        (LAUGHS.encode(), "more than 100000 values"),
        ("rig:\n  zero: 2 µm".encode("cp1252"), "line 2: not UTF-8"),
        (b"# nothing", "is empty"),
        (b"- 1", "expected 'key: value' lines"),
    ],
    ids=["size", "depth", "cycle", "aliases", "encoding", "empty", "list"],
)
def test_files_past_the_limits_are_refused(tmp_path, content, expected):
    path = tmp_path / "bad.yaml"
    path.write_bytes(content)
    with pytest.raises(InputError, match=expected):
        load_config(path)
