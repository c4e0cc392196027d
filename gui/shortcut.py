"""A shortcut that opens the dashboard on a config, and starts in that config's folder."""

import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from PyQt6.QtCore import QStandardPaths

from ..config.files import claim, refuse_taken, write_new

_LAUNCHER = ["-m", "spadelab.gui.windowless"]


def desktop() -> Path:
    return Path(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DesktopLocation))


def make_shortcut(config: Path, start_in: Path, folder: Path) -> Path:
    name = f"spadelab {config.stem}"
    # -P, or a lab's own file in that folder could shadow a library.
    python, arguments = Path(sys.executable), ["-P", *_LAUNCHER, str(config)]
    claim(folder)
    if sys.platform == "win32":
        content = _windows_link(python.with_name("pythonw.exe"), arguments, start_in)
        return write_new(folder / f"{name}.lnk", content)
    if sys.platform == "darwin":
        made = folder / f"{name}.app"
        refuse_taken([made])
        program = made / "Contents" / "MacOS" / name
        claim(program.parent)
        command = shlex.join([str(python), *arguments])
        write_new(program, f"#!/bin/sh\ncd {shlex.quote(str(start_in))} && exec {command}\n")
    else:
        made = program = folder / f"{name}.desktop"
        write_new(program, _desktop_entry(name, [str(python), *arguments], start_in))
    program.chmod(0o755)
    return made


def _desktop_entry(name: str, command: list[str], start_in: Path) -> str:
    """Quoted and escaped as freedesktop.org's Desktop Entry Specification asks."""
    words = (re.sub(r'(["`$\\])', r"\\\1", word).replace("%", "%%") for word in command)
    values = {"Name": name, "Exec": " ".join(f'"{word}"' for word in words), "Path": str(start_in)}
    escapes = str.maketrans({"\\": r"\\", "\n": r"\n", "\r": r"\r"})
    lines = [f"{key}={value.translate(escapes)}" for key, value in values.items()]
    return "\n".join(["[Desktop Entry]", "Type=Application", "Terminal=false", *lines, ""])


def _windows_link(program: Path, arguments: list[str], start_in: Path) -> bytes:
    assert sys.platform == "win32"
    from comtypes import CoCreateInstance, persist, shelllink

    link = CoCreateInstance(shelllink.ShellLink._reg_clsid_, shelllink.IShellLinkW)
    link.SetPath(str(program))
    link.SetArguments(subprocess.list2cmdline(arguments))
    link.SetWorkingDirectory(str(start_in))
    with tempfile.TemporaryDirectory() as scratch:  # since Windows would replace a file unasked
        draft = Path(scratch, "draft.lnk")
        link.QueryInterface(persist.IPersistFile).Save(str(draft), True)
        return draft.read_bytes()
