"""Fuzzes the table readers under caps on memory and time: `python benchmarks/fuzz_tables.py 600`.

More originals can be given as a folder after the seconds. It needs Linux or macOS.
"""

import faulthandler
import itertools
import resource
import sys
import tempfile
import time
from pathlib import Path

TESTS = Path(__file__).parents[1] / "tests"
MOST_BYTES = 4 * 2**30
MOST_SECONDS_A_SEED = 60


def main(duration_s, folder=TESTS / "acquisition/storage/tables/lab_files"):
    sys.path.insert(0, str(TESTS))
    from support.table_fuzz import files_in, try_one

    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    originals, end_s = files_in(folder), time.monotonic() + float(duration_s)
    for seed in itertools.takewhile(lambda _: time.monotonic() < end_s, itertools.count()):
        faulthandler.dump_traceback_later(MOST_SECONDS_A_SEED, exit=True)
        print(f"seed {seed}", end="\r", flush=True)
        with tempfile.TemporaryDirectory() as name:
            try_one(originals, Path(name), seed)
    print("\nno failure")


if __name__ == "__main__":
    main(*sys.argv[1:])
