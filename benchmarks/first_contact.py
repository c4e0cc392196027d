"""A first contact with simulated rigs that have up to three random wiring mistakes each."""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.miswired import MiswiredRig, first_contact
for seed in range(int(sys.argv[1]), int(sys.argv[2])):
    rig = MiswiredRig(seed)
    with tempfile.TemporaryDirectory() as folder:
        try:
            blamed, _ = first_contact(rig.config(folder))
        except AssertionError as e:
            print(seed, rig.mistakes, rig.made, "ERR", e); continue
    if blamed != rig.made: print(seed, rig.mistakes, len(rig._cables), "missed", rig.made-blamed, "blamed", blamed-rig.made, flush=True)
