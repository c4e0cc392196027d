"""Fuzzes one codec under caps on memory and time: `python benchmarks/fuzz_devices.py apt 600`.

The other is `smc100`. It needs Linux or macOS. The tests run the first few seeds.
"""

import faulthandler
import itertools
import resource
import sys
import time
from pathlib import Path

MOST_BYTES = 2 * 2**30
MOST_SECONDS_A_SEED = 30


def main(codec, duration_s):
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from support.codec_fuzz import converse, parse_in_pieces

    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    names = {"apt": ["kdc101", "ksc101", "kpa101"], "smc100": ["smc100"]}[codec]
    end_s, failures = time.monotonic() + float(duration_s), 0
    for seed in itertools.takewhile(lambda _: time.monotonic() < end_s, itertools.count()):
        faulthandler.dump_traceback_later(MOST_SECONDS_A_SEED, exit=True)
        try:
            for name in names:
                converse(name, seed)
            if codec == "apt":
                parse_in_pieces(seed)
        except Exception as error:
            failures += 1
            print(f"seed {seed}: {error!r}", flush=True)
    faulthandler.cancel_dump_traceback_later()
    print(f"{codec}: {failures} of {seed + 1} seeds failed, in {time.process_time():.0f} s of CPU")
    return failures > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
