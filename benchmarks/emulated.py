"""The real drivers against the emulators: the demo end to end, and every fault in a whole run."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import SPADELAB, Row, main, spadelab

sys.path.append(str(Path(__file__).parents[1] / "tests"))

DEADLINE_S = 90  # the run's five retries, each with its pause and its timeouts


def demo():
    with tempfile.TemporaryDirectory() as folder:
        config, runs = Path(folder, "rig.yaml"), Path(folder, "runs")
        began = time.perf_counter()
        command = [*SPADELAB, "emulate", "demo", "--write-config", config]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as server:
            try:
                server.stdout.readline()  # printed once the config is there
                lines = spadelab("run", config, "--headless", "--json", "--out", runs).splitlines()
            finally:
                server.terminate()
        took_s = time.perf_counter() - began
        info = json.loads(spadelab("info", next(runs.iterdir()), "--json"))
    verdicts = ", ".join(json.loads(line)["verdict"] for line in lines)
    lost, expected = info["lost_samples"], "one, one, two"
    yield Row("Emulated demo: verdicts", expected, verdicts, verdicts == expected)
    yield Row("Emulated demo: samples lost", "0", f"{lost} of {info['samples']:,}", lost == 0)
    yield Row("Emulated demo: both commands", "under 180 s", f"{took_s:.0f} s", took_s < 180)


def faults():
    from support.faulted_runs import endings, every_fault

    for length, suffix in {"for 3 s": " for 3 s", "for good": ""}.items():
        ended = endings([order + suffix for order in every_fault()], at_once=5)
        recovered = sum(ending.status == "complete" for ending in ended.values())
        unclear = [order for order, ending in ended.items() if not ending.is_clear(order)]
        slowest_s = max(ending.seconds_after_fault for ending in ended.values())
        wrong = sum(ending.wrong_points for ending in ended.values())
        # Nothing can close a shutter over its own cut cable; the run must then say so.
        unsafe = [order for order, ending in ended.items() if not ending.safe]
        hidden = [order for order in unsafe if "could not be made safe" not in ended[order].reason]
        what = f"{len(ended)} device faults {length}"
        yield Row(
            f"{what}: how the run ends",
            "recorded recovery or clear error",
            f"{recovered} recovered, {len(ended) - recovered} failed; unclear: {listed(unclear)}",
            not unclear,
        )
        yield Row(
            f"{what}: slowest end",
            f"under {DEADLINE_S} s",
            f"{slowest_s:.0f} s",
            slowest_s < DEADLINE_S,
        )
        yield Row(f"{what}: wrong points kept", "0", str(wrong), wrong == 0)
        yield Row(
            f"{what}: a stage left moving or a shutter open", "none", listed(unsafe), not unsafe
        )
        yield Row(f"{what}: left so without saying it", "none", listed(hidden), not hidden)


def listed(orders):
    return ", ".join(orders) or "none"


def measure():
    yield from demo()
    yield from faults()


if __name__ == "__main__":
    main(measure)
