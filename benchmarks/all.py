"""Runs every benchmark, or those named, and prints one table. Use a quiet machine."""

import subprocess
import sys
from pathlib import Path

from harness import main


def measure():
    """Each in a process of its own, so that none inherits another's imports, threads or memory."""
    folder = Path(__file__).parent
    scripts = [
        path for path in sorted(folder.glob("*.py")) if "main(measure)" in path.read_text("utf-8")
    ]
    for script in [folder / f"{name}.py" for name in sys.argv[1:]] or scripts:
        if script.name != Path(__file__).name:
            done = subprocess.run(
                [sys.executable, script], stdout=subprocess.PIPE, encoding="utf-8"
            )
            yield from [line for line in done.stdout.splitlines() if line.startswith("|")][2:]
            if done.returncode:
                yield f"| {script.name} | | failed with status {done.returncode} | **no** | |"


if __name__ == "__main__":
    main(measure)
