"""What every benchmark shares: a row of the results table, timers, and the printing."""

import statistics
import subprocess
import sys
import time
from dataclasses import dataclass

SPADELAB = [sys.executable, "-m", "spadelab.cli"]


@dataclass(frozen=True)
class Row:
    what: str
    target: str
    measured: str
    met: bool | None = None  # None where there is no target
    peer: str = ""

    def __str__(self):
        met = {True: "yes", False: "**no**", None: ""}[self.met]
        return f"| {self.what} | {self.target} | {self.measured} | {met} | {self.peer} |"


def median_s(call, repeats=5):
    durations = []
    for _ in range(repeats):
        began = time.perf_counter()
        call()
        durations.append(time.perf_counter() - began)
    return statistics.median(durations)


def spadelab(*arguments):
    """Run the command to its end and return its standard output."""
    command = [*SPADELAB, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout


def main(*measures):
    print("| What | Target | Measured | Met | Peer, same run |\n|---|---|---|---|---|")
    for measure in measures:
        for row in measure():
            print(row, flush=True)
