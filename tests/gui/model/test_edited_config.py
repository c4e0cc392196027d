"""The config in the editor."""

import re
from pathlib import Path

import pytest

from spadelab.config.document import Document
from spadelab.config.errors import InputError
from spadelab.config.loading import bundled_configs, parse_config
from spadelab.gui.model.edited_config import EditedConfig


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_opens_however_it_was_saved(tmp_path, encoding):
    path = tmp_path / "rig.yaml"
    path.write_bytes("zero: 2 µm\r\n\tbroken".encode(encoding))
    assert EditedConfig.read(path).text == "zero: 2 µm\n\tbroken"
    path.write_bytes("zero: 2 µm".encode("cp1252"))
    with pytest.raises(InputError, match="not UTF-8"):
        EditedConfig.read(path)


@pytest.mark.parametrize("name", ["demo", "night", "real-rig", "flow"])
@pytest.mark.parametrize("source", [1, 2])
def test_adopting_changes_one_value_and_keeps_every_comment(name, source):
    flow = "rig: {digitizer: {driver: simulated}, Source_1: &a {ARM}, source_2: *a} # mine"
    flow = flow.replace(
        "ARM", "zero: 2 mm, stage: {driver: simulated}, shutter: {driver: simulated}"
    )
    edited = (
        EditedConfig(flow, None) if name == "flow" else EditedConfig.read(bundled_configs()[name])
    )
    expected = parse_config(Document(edited.text, name), Path()).as_typed()
    expected["rig"][f"source_{source}"] |= {"zero": "2042.1 um", "beam_per_stage": 1.02}
    changed = edited.with_source_value(source, "zero", "2042.10 um")
    changed = changed.with_source_value(source, "beam_per_stage", 1.02)
    assert parse_config(Document(changed.text, name), Path()).as_typed() == expected
    assert set(re.findall("#.*", changed.text)) == set(re.findall("#.*", edited.text))
