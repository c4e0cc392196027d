"""`spadelab compare` on 1,000 runs, beside the time that h5py takes only to read their events."""

import tempfile
from pathlib import Path

import h5py
from harness import Row, main, median_s, spadelab

from spadelab.acquisition import run

RUNS = 1000
TARGET_S = 10


def measure():
    with tempfile.TemporaryDirectory() as name:
        runs = Path(name) / "runs"
        demo = run("demo", out=name)
        for number in range(RUNS):
            (runs / str(number)).mkdir(parents=True)
            for path in demo.segments:
                (runs / str(number) / path.name).hardlink_to(path)

        def read_events():
            for path in runs.glob("*/*.h5"):
                with h5py.File(path) as file:
                    file["events"][:]

        own_s, peer_s = (median_s(c, 1) for c in (lambda: spadelab("compare", runs), read_events))
    what = f"`compare` on {RUNS:,} copies of the demo, of {len(demo.segments)} segments each"
    peer = f"{own_s / peer_s:.1f} times as long as h5py takes to read their events"
    yield Row(what, f"{TARGET_S} s", f"{own_s:.1f} s", own_s <= TARGET_S, peer)


if __name__ == "__main__":
    main(measure)
