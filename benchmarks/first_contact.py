"""A first contact with simulated rigs that have up to three random wiring mistakes each."""

import sys
import tempfile
from pathlib import Path

from harness import Row, main

sys.path.append(str(Path(__file__).parents[1] / "tests"))

SEEDS = range(1000, 1050)  # none of these was used to tune the step


def measure():
    from support.miswired import MiswiredRig, first_contact

    made = missed = wrongly_blamed = 0
    for seed in SEEDS:
        rig = MiswiredRig(seed)
        with tempfile.TemporaryDirectory() as folder:
            blamed, _ = first_contact(rig.config(folder))
        made += len(rig.made)
        missed += len(rig.made - blamed)
        wrongly_blamed += len(blamed - rig.made)
        if blamed != rig.made:
            print(f"seed {seed}: made {rig.made}, blamed {blamed}", file=sys.stderr)
    what = f"First contact with {len(SEEDS)} miswired rigs"
    yield Row(f"{what}: mistakes named", "all", f"{made - missed} of {made}", not missed)
    yield Row(f"{what}: right wiring blamed", "none", str(wrongly_blamed), not wrongly_blamed)


if __name__ == "__main__":
    main(measure)
