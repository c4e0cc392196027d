"""The config in the editor."""

import pytest

from spadelab.config.errors import InputError
from spadelab.gui.model.edited_config import EditedConfig


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_opens_however_it_was_saved(tmp_path, encoding):
    path = tmp_path / "rig.yaml"
    path.write_bytes("zero: 2 µm\r\n\tbroken".encode(encoding))
    assert EditedConfig.read(path).text == "zero: 2 µm\n\tbroken"
    path.write_bytes("zero: 2 µm".encode("cp1252"))
    with pytest.raises(InputError, match="not UTF-8"):
        EditedConfig.read(path)
