"""Sets spadelab up in .venv beside this file, then runs it. Needs only Python 3.11 or later.

python3 start.py demo   any spadelab command, with its options
python3 start.py test   the tests; further arguments go to pytest
python3 start.py setup  only the set-up, with the development tools
"""

from __future__ import annotations

import os
import runpy
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")


def set_up(*command: str | Path) -> None:
    """Standard output stays free for the command that follows."""
    print("+", *command, file=sys.stderr, flush=True)
    if status := subprocess.run(command, stdout=sys.stderr, cwd=ROOT).returncode:
        sys.exit(f"set-up failed with status {status}")


def install_system_packages(packages: list[str]) -> None:
    if not shutil.which("apt-get"):
        return
    listing = ["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package}\n"]
    lines = subprocess.run(listing, capture_output=True, text=True).stdout.splitlines()
    # Newer releases add "t64" to some of the names.
    installed = {line.split()[1].removesuffix("t64") for line in lines if line[:9] == "installed"}
    if missing := [name for name in packages if name not in installed]:
        apt = [*([] if os.geteuid() == 0 else ["sudo"]), "apt-get", "-q"]
        set_up(*apt, "update")
        set_up(*apt, "install", "-y", "--no-install-recommends", *missing)


def install_project(extra: str) -> None:
    wanted = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp = ENVIRONMENT / f"installed-{extra or 'base'}"
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    if not shutil.which("pip", path=PROGRAMS):
        try:
            import ensurepip  # noqa: F401
        except ImportError:  # Debian ships it apart
            install_system_packages(["python3-venv"])
        venv.create(ENVIRONMENT, with_pip=True)
    project = f".[{extra}]" if extra else "."
    set_up(
        PROGRAMS / "python", "-m", "pip", "install", "-q", "-c", "constraints.txt", "-e", project
    )
    stamp.write_bytes(wanted)


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("spadelab needs Python 3.11 or later")
    extra = {"test": "test", "setup": "dev"}.get(arguments[0] if arguments else "", "")
    has_display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if extra or (has_display and "--headless" not in arguments):
        needs = runpy.run_path(str(ROOT / "gui" / "display.py"))
        libraries = needs["FOR_ANY_WINDOW"] | needs["FOR_X11"]
        install_system_packages([*libraries.values(), "fonts-dejavu-core"])
    install_project(extra)
    if extra == "dev":
        return 0
    if extra == "test":
        os.chdir(ROOT)
        command = [PROGRAMS / "pytest", "-n", "3", *arguments[1:]]
    else:
        command = [PROGRAMS / "spadelab", *arguments]
    if os.name != "nt":  # so that Ctrl-C and SIGTERM reach spadelab itself
        os.execv(command[0], command)
    with subprocess.Popen(command) as process:
        while True:
            try:
                return process.wait()
            except KeyboardInterrupt:
                continue  # it got the Ctrl-C too, and is cleaning up


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
