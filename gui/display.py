"""Whether a window can open here. Qt aborts the process when it cannot, so this asks first."""

import os
import subprocess
import sys
from collections.abc import Mapping
from ctypes import CDLL

# The libraries that Qt's wheels leave to the system, and the Debian packages that hold them.
FOR_ANY_WINDOW = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libfontconfig.so.1": "libfontconfig1",
    "libfreetype.so.6": "libfreetype6",
    "libdbus-1.so.3": "libdbus-1-3",
    "libxkbcommon.so.0": "libxkbcommon0",
    "libX11.so.6": "libx11-6",
}
FOR_X11 = {
    "libX11-xcb.so.1": "libx11-xcb1",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render.so.0": "libxcb-render0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-shm.so.0": "libxcb-shm0",
    "libxcb-sync.so.1": "libxcb-sync1",
    "libxcb-util.so.1": "libxcb-util1",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
}
_TRY_QT = "from PyQt6.QtGui import QGuiApplication; QGuiApplication([])"
_TRY_QT_WITHIN_S = 20


def why_no_window() -> str | None:
    """One line for the user, or None if a window can open."""
    if sys.platform in ("win32", "darwin"):
        return None
    platform = os.environ.get("QT_QPA_PLATFORM", "")
    if platform in ("", "xcb") or platform.startswith("wayland"):
        if not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            return "no display was found"
        on_x11 = platform == "xcb" or not os.environ.get("WAYLAND_DISPLAY")
        return _missing(FOR_ANY_WINDOW | (FOR_X11 if on_x11 else {})) or _unreachable()
    return _missing(FOR_ANY_WINDOW)


def _missing(packages: Mapping[str, str]) -> str | None:
    absent = []
    for library, package in packages.items():
        try:
            CDLL(library)
        except OSError:
            absent.append(package)
    if not absent:
        return None
    return (
        "the window needs system libraries that are missing "
        f"(on Debian or Ubuntu: sudo apt install {' '.join(absent)})"
    )


def _unreachable() -> str | None:
    """A variable may name a display that is gone, as after an SSH session has ended."""
    try:
        subprocess.run(
            [sys.executable, "-c", _TRY_QT],
            capture_output=True,
            timeout=_TRY_QT_WITHIN_S,
            check=True,
        )
    except subprocess.SubprocessError:
        name = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
        return f"the display {name} cannot be opened"
    return None
