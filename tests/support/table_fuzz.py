"""Damaged copies of labs' files must be read, or refused with an InputError that names them."""

import random
import warnings
from pathlib import Path

from spadelab.acquisition.storage.tables.columns import ChannelMap
from spadelab.acquisition.storage.tables.samples import SampleTable
from spadelab.acquisition.storage.tables.scans import read_scan
from spadelab.config.errors import InputError

HEADINGS = ("CH{n}", "{n}", "PM{n}", "auxin{at}", "Détecteur {n}")
MAP = ChannelMap((f"HG{at}0", h.format(at=at, n=at + 1)) for at in range(4) for h in HEADINGS)
INSERTS = [
    *(text.encode() for text in '\n\r\t ,;"#.-e:/=([\0µ9'),
    *(b"1e999", b"nan", b"(mV)", b"99:99", b"9" * 30, b"\xff" * 8, bytes(8), b"\xff\xff\xff\x7f"),
]


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice((1, 1, 2, 5))):
        # Headers are at either end, and have most of the ways to go wrong.
        near = min(int(rng.expovariate(1 / 400)), len(content))
        at = rng.choice((near, near, len(content) - near, rng.randint(0, len(content))))
        insert, length = rng.choice(INSERTS), int(rng.expovariate(1 / 30))
        start, stop, new = rng.choice(
            [
                (at, at + 1, rng.randbytes(1)),
                (at, at + len(insert), insert),
                (at, at, insert),
                (at, at + length, b""),
                (at, at, content[near : near + 10 * length]),
                (at, len(content), bytes(rng.choice((0, 600)))),
            ]
        )
        content[start:stop] = new
    return content


def try_one(originals, folder, seed):
    """Whether the file of this seed could be read."""
    rng = random.Random(seed)
    original = rng.choice(originals)
    path = folder / f"{seed}-{original.name}"
    path.write_bytes(damaged(original.read_bytes(), rng))
    try:
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            if original.name.startswith("scan"):
                read_scan(path, MAP)
            else:
                for stretch in SampleTable(path, MAP, rng.choice((None, 1e4))).stretches():
                    assert len(stretch.time_s) == len(stretch.samples) > 0
    except InputError as error:
        assert path.name in str(error)
        return False
    return True


def files_in(folder):
    paths = sorted(Path(folder).rglob("[!.]*.*"))
    return [path for path in paths if path.suffix != ".yaml"]
