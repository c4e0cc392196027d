"""One simulated hour of a pair through the real recorder and engine, then analysed again."""

import subprocess
import tempfile
import time
from pathlib import Path

import psutil
from harness import SPADELAB, Row, main, median_s

from spadelab.acquisition import Recording, analyze, load_config
from spadelab.config.loading import config_to_yaml

HOUR_S = 3600


def resident_mb(process):
    """With that of its workers."""
    try:
        return sum(each.memory_info().rss for each in (process, *process.children())) / 1e6
    except psutil.NoSuchProcess:
        return 0.0


def memory_over_time(arguments, output, progress=lambda: 0):
    """(progress, resident MB) pairs until the command ends."""
    with output.open("w") as file:
        command = [*SPADELAB, *map(str, arguments)]
        process = psutil.Popen(command, stdout=file, stderr=subprocess.DEVNULL)
        readings = []
        while process.poll() is None:
            readings.append((progress(), resident_mb(process)))
            time.sleep(0.25)
    assert process.returncode == 0, f"{arguments[0]} failed"
    return readings


def measure():
    demo = load_config("demo")
    steps = (*demo.plan.steps[:2], demo.plan.steps[-1].model_copy(update={"duration_s": HOUR_S}))
    with tempfile.TemporaryDirectory() as name:
        folder, runs = Path(name), Path(name, "runs")
        (folder / "hour.yaml").write_text(config_to_yaml(demo.with_plan(steps=steps)), "utf-8")

        def recorded_s():
            return Recording(runs).rows / 10_000 if any(runs.glob("*/*.h5")) else 0

        run = ["run", folder / "hour.yaml", "--headless", "--out", runs]
        readings = memory_over_time(run, folder / "run.txt", recorded_s)
        early_mb = next(mb for time_s, mb in readings if time_s >= 600)
        late_mb = max(mb for time_s, mb in readings if time_s >= HOUR_S - 60)
        peak_mb = max(mb for _, mb in readings)
        yield Row(
            "One simulated hour: memory at 10 minutes, at the end, and its peak",
            "within 10 %, under 500 MB",
            f"{early_mb:.0f}, {late_mb:.0f} and {peak_mb:.0f} MB",
            late_mb <= 1.1 * early_mb and peak_mb < 500,
        )

        began = time.perf_counter()
        readings = memory_over_time(["analyze", runs, "--window", "1s", "--json"], folder / "out")
        times_real = HOUR_S / (time.perf_counter() - began)
        assert len((folder / "out").read_text().splitlines()) == HOUR_S
        peak_mb = max(mb for _, mb in readings)
        what = "`analyze` of that hour in 1 s windows"
        yield Row(what, "100× real time", f"{times_real:.0f}×", times_real >= 100)
        yield Row(f"{what}: peak memory", "500 MB", f"{peak_mb:.0f} MB", peak_mb < 500)

        in_python_s = median_s(lambda: analyze(runs, window="1 s"), repeats=1)
        yield Row("The same in Python, on one core", "", f"{HOUR_S / in_python_s:.0f}×")

        began = time.perf_counter()
        memory_over_time(["info", runs], folder / "info")
        yield Row("`info` of that hour", "", f"{time.perf_counter() - began:.1f} s")


if __name__ == "__main__":
    main(measure)
