"""Kills a recording run with SIGKILL at random moments, and checks what is on disk.

The victim reports each block's checksum and time through a pipe before the recorder sees it.
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
from harness import Row, main

KILLS = 100
BLOCK_ROWS, BLOCK_S = 500, 0.05


def victim(out, pace):
    from spadelab.acquisition import Session, load_config
    from spadelab.acquisition.events import Block, RunStarted
    from spadelab.config.plan import Dark

    config = load_config("demo").overridden(out).with_plan(steps=(Dark(dwell_s=0.1, repeats=9999),))
    started = threading.Event()

    def report(event):
        if isinstance(event, RunStarted):
            started.set()
        elif isinstance(event, Block) and started.is_set():
            taken_s = time.monotonic() - session.rig.digitizer.backlog() / BLOCK_ROWS * BLOCK_S
            os.write(1, f"{zlib.crc32(event.values.data)} {taken_s}\n".encode())

    with Session(config, pace) as session:
        session.subscribe(report)
        session.connect(compile_kernels=False)
        session.run().result()


def kill_one(out, pace, after_s):
    """Whether the files are sound, and the seconds of signal that they lack."""
    from spadelab.acquisition import Recording

    with subprocess.Popen([sys.executable, __file__, out, pace], stdout=subprocess.PIPE) as process:
        lines = [process.stdout.readline()]
        reader = threading.Thread(target=lambda: lines.extend(process.stdout))
        reader.start()
        time.sleep(after_s)
        process.kill()
        killed_s = time.monotonic()
        reader.join()
    checksums, taken_s = zip(*(line.split() for line in lines), strict=True)
    found = []
    for path in sorted(Path(out).glob("*/*.h5")):
        with h5py.File(path) as file:
            samples = file["samples"][:]
            file["events"][:]
        found += [
            zlib.crc32(samples[i : i + BLOCK_ROWS]) for i in range(0, len(samples), BLOCK_ROWS)
        ]
    sound = found == list(map(int, checksums[: len(found)]))
    sound &= Recording(out).status == "interrupted"
    shutil.rmtree(out)
    last_s = float(taken_s[len(found) - 1]) if found else float(taken_s[0]) - BLOCK_S
    return sound, killed_s - last_s


def measure():
    rng = random.Random(0)
    # The first change of segment comes at 8 s; flat out, kills land in the writes themselves.
    for pace, longest_s, at_once in (("realtime", 10.0, 4), ("fast", 1.0, 1)):
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(at_once) as pool:
            trials = [(f"{folder}/{n}", pace, rng.uniform(0, longest_s)) for n in range(KILLS)]
            sound, lacking_s = zip(*pool.map(lambda trial: kill_one(*trial), trials), strict=True)
        what = f"{KILLS} kills {'in real time' if pace == 'realtime' else 'at full speed'}"
        yield Row(
            f"{what}: files that open in stock h5py, with only true samples",
            "all",
            f"{sum(sound)} of {KILLS}",
            all(sound),
        )
        if pace == "realtime":
            worst_s = max(lacking_s)
            yield Row(f"{what}: most signal lost", "0.25 s", f"{worst_s:.3f} s", worst_s <= 0.25)


if __name__ == "__main__":
    victim(*sys.argv[1:]) if sys.argv[1:] else main(measure)
