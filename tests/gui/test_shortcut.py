import configparser
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from spadelab.cli.commands.dashboard import shortcut
from spadelab.config.errors import InputError


def as_the_system_reads(path):
    """The program, its arguments and the folder that it starts in."""
    if path.suffix == ".lnk":
        from comtypes import CoCreateInstance, persist, shelllink

        link = CoCreateInstance(shelllink.ShellLink._reg_clsid_, shelllink.IShellLinkW)
        link.QueryInterface(persist.IPersistFile).Load(str(path), 0)
        split = f'"{sys.executable}" -c "import sys; print(ascii(sys.argv[1:]))" '
        words = eval(subprocess.check_output(split + link.GetArguments()))
        return link.GetPath(0), words, link.GetWorkingDirectory()
    if path.suffix == ".app":
        script = next(path.glob("Contents/MacOS/*")).read_text("utf-8")
        _, folder, _, _, program, *words = shlex.split(script, comments=True)
        return program, words, folder
    entry = configparser.ConfigParser(interpolation=None)
    entry.read(path, "utf-8")
    line = entry["Desktop Entry"]["Exec"].replace("\\\\", "\\").replace("%%", "%")
    program, *words = shlex.split(line.replace("\\$", "$"))
    return program, words, entry["Desktop Entry"]["Path"]


def test_a_shortcut_names_its_config_whatever_the_letters_and_replaces_nothing(tmp_path):
    config = tmp_path.resolve() / "Zoë's 100% $lab 光" / "rig A.yaml"
    config.parent.mkdir()
    config.write_text("rig: {}", "utf-8")
    shortcut(str(config), tmp_path / "desk")
    (made,) = (tmp_path / "desk").iterdir()
    program, words, folder = as_the_system_reads(made)
    assert made.stem == "spadelab rig A" and Path(folder) == config.parent
    assert Path(program).exists() and (sys.platform != "win32" or program.endswith("pythonw.exe"))
    assert words == ["-P", "-m", "spadelab.gui.windowless", str(config)]
    with pytest.raises(InputError, match="already exists"):
        shortcut(str(config), tmp_path / "desk")
