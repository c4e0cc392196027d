"""Reads spoilt recordings or calibrations for a while: `fuzz_storage.py runs|calibrations SECONDS`.

Each trial has 20 s and the process 3 GB. A trial's number is its seed. Needs Linux.
"""

import collections
import faulthandler
import itertools
import random
import resource
import sys
import tempfile
import time
import traceback
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from support import damaging
from support.reference_data import RELEASED
from support.rigs import ALONE, PAIR, SHORT_SCAN, config_for, finished


def main(kind: str, duration_s: str, first_seed: str = "0") -> None:
    resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
    faulthandler.enable()
    failures: collections.Counter[str] = collections.Counter()
    with tempfile.TemporaryDirectory() as name:
        folder, digitizer = Path(name), {"driver": "simulated", "options": {"rate": "1 kHz"}}
        run = finished(config_for(folder, SHORT_SCAN, ALONE, PAIR, digitizer=digitizer))[0].folder
        attempt, originals = {
            "runs": (damaging.try_run, [run, RELEASED / "run-1", RELEASED / "disturbed-run-1"]),
            "calibrations": (
                damaging.try_calibration,
                [run / "calibration.json", RELEASED / "calibration-1.json"],
            ),
        }[kind]
        end_s, trials = time.monotonic() + float(duration_s), 0
        for seed in itertools.takewhile(
            lambda _: time.monotonic() < end_s, itertools.count(int(first_seed))
        ):
            faulthandler.dump_traceback_later(20, exit=True)
            print(seed, end="\r", file=sys.stderr)
            trials += 1
            try:
                attempt(originals[seed % len(originals)], folder / "spoilt", random.Random(seed))
            except Exception as error:
                own = [
                    f
                    for f in traceback.extract_tb(error.__traceback__)
                    if "site-packages" not in f.filename
                ][-1]
                place = f"{Path(own.filename).name}:{own.lineno} {type(error).__name__}"
                if not failures[place]:
                    print(f"seed {seed}: {place}: {error}"[:200], flush=True)
                failures[place] += 1
        faulthandler.cancel_dump_traceback_later()
    print(f"{trials} trials, {failures.total()} failures")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main(*sys.argv[1:])
