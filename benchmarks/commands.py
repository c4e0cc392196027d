"""The commands that run the rig and read its recordings, from process start to exit."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
from harness import SPADELAB, Row, main, median_s, spadelab

from spadelab.acquisition import Recording, load_config, run
from spadelab.acquisition.events import Mark, Update
from spadelab.config.loading import config_to_yaml
from spadelab.config.plan import Sweep

LIVE_S = 30


def timed(what, call, target_s=None, repeats=3):
    elapsed_s = median_s(call, repeats)
    met = None if target_s is None else elapsed_s <= target_s
    return Row(what, f"{target_s} s" if target_s else "", f"{elapsed_s:.2f} s", met)


def in_real_time(folder, calibration):
    demo = load_config("demo")
    scene = demo.plan.steps[-1].model_copy(update={"duration_s": LIVE_S})
    path, out = folder / "live.yaml", folder / "live"
    path.write_text(
        config_to_yaml(demo.with_plan(steps=(scene,), calibration=calibration)), "utf-8"
    )
    command = [*SPADELAB, "run", path, "--headless", "--realtime", "--out", out]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while not (any(out.glob("*/*.h5")) and any(Recording(out).events(Update))):
        time.sleep(0.2)
    share = process.cpu_percent(LIVE_S - 3)
    process.wait()
    recording = Recording(out)
    updates = list(recording.events(Update))
    start = next(mark.sample for mark in recording.events(Mark) if mark.kind == "scene")
    # An update is stamped with the sample that was being taken when it came out.
    per_s = len(updates) / ((updates[-1].sample - start) / 10_000)
    yield Row("Headless real-time run: share of one core", "40 %", f"{share:.0f} %", share <= 40)
    yield Row(
        "Headless real-time run: verdicts a second, gaps",
        "10, none",
        f"{per_s:.1f}, {len(recording.gaps)}",
        per_s > 9.9 and not recording.gaps,
    )


def measure():
    yield timed("`--help`", lambda: spadelab("--help"), 0.3, repeats=9)
    yield timed("`check demo`", lambda: spadelab("check", "demo"))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        first = run("demo", out=folder / "first").folder  # this also fills the compiler's cache
        outputs = set()
        demo = ["demo", "--headless", "--json", "--out", folder]
        yield timed("`demo --headless --json`", lambda: outputs.add(spadelab(*demo)), 15)
        (output,) = outputs
        assert [json.loads(line)["verdict"] for line in output.splitlines()] == [
            "one",
            "one",
            "two",
        ]
        yield timed('The demo from Python, `run("demo")`', lambda: run("demo", out=folder))
        yield timed("`info` of the demo", lambda: spadelab("info", first))
        yield timed("`replay` of the demo", lambda: spadelab("replay", first, "--headless"))
        yield timed("`export` of the demo", lambda: spadelab("export", first), repeats=1)

        config = load_config("demo").overridden(folder)
        sweep = Sweep(separations_um=(5, 10), repeats=5000, duration_s=0.1)
        long = config.with_plan(steps=(config.plan.steps[1], sweep))
        (folder / "long.yaml").write_text(config_to_yaml(long), "utf-8")
        yield timed(
            "`check` of a 10,000-scene sweep", lambda: spadelab("check", folder / "long.yaml")
        )
        yield from in_real_time(folder, first / "calibration.json")


if __name__ == "__main__":
    main(measure)
