"""Spoils copies of recordings and calibrations at random, and reads them as the commands do."""

import json
import shutil
import warnings

from spadelab.acquisition import InputError, Recording, Replay, analyze, load_calibration
from spadelab.acquisition.storage.export import export
from spadelab.reports.run.report import scene_rows

ODD_VALUES = (
    None,
    True,
    -1,
    0,
    1e308,
    -1e-300,
    10**30,
    "",
    "x",
    [],
    [[]],
    {},
    [1, "a"],
    float("nan"),
)

EVENTS = (b'"SceneResult"', b'"Mark"', b'"Connected"', b'"RunStarted"', b'Changed"', b'"Gap"')


def spoil_bytes(path, rng):
    data = bytearray(path.read_bytes())
    for _ in range(rng.choice([1, 1, 3, 30])):
        # What describes an HDF5 file is near its start, and a run's events follow it.
        at = rng.randrange(min(len(data), rng.choice([3_000, 20_000, 100_000, len(data)])))
        if (
            rng.random() < 0.5
            and (line := data.rfind(rng.choice(EVENTS), 0, rng.randrange(len(data)))) > 0
        ):
            at = rng.randrange(line, max(data.find(b"\n", line), line + 1))
        match rng.randrange(8):
            case 0:
                del data[max(at, 1) :]
            case 1:
                data[at : at + 4096] = bytes(len(data[at : at + 4096]))
            case 2:
                data[at : at + 8] = rng.randbytes(len(data[at : at + 8]))
            case _:
                data[at] ^= 1 << rng.randrange(8)
    path.write_bytes(data)


def spoil_value(saved, rng):
    holder = saved
    while True:
        key = rng.choice(list(holder)) if isinstance(holder, dict) else rng.randrange(len(holder))
        if not (holder[key] and isinstance(holder[key], dict | list) and rng.random() < 0.8):
            break
        holder = holder[key]
    if rng.random() < 0.2:
        del holder[key]
    else:
        holder[key] = rng.choice(ODD_VALUES)


def try_run(original, folder, rng):
    """Raises unless each reading gives plain results or a plain refusal."""
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(original, folder)
    path = rng.choice(sorted(folder.glob("segment-*")))
    path.unlink() if rng.random() < 0.03 else spoil_bytes(path, rng)
    readings = (
        lambda: (Recording(folder).info(), list(scene_rows(Recording(folder)))),
        lambda: Recording(folder).samples().shape,
        lambda: analyze(folder),
        lambda: len(list(Replay(Recording(folder)))),
        lambda: len(export(Recording(folder), folder / "export", all_samples=False)),
    )
    return [_plainly(reading) for reading in (readings[0], rng.choice(readings[1:]))]


def try_calibration(original, path, rng):
    saved = json.loads(original.read_bytes())
    del saved["summary"]
    spoil_value(saved, rng)
    path.write_text(json.dumps(saved))
    if rng.random() < 0.2:
        spoil_bytes(path, rng)

    def read():
        calibration = load_calibration(path)
        rows = calibration.scan.readings[-1:].repeat(20, axis=0)
        found = analyze(rows, calibration, rate=100, columns=calibration.channels)
        return str(calibration), str(calibration.grade), found

    return _plainly(read)


def _plainly(reading):
    with warnings.catch_warnings(action="ignore"):
        try:
            return json.dumps(reading(), allow_nan=False)
        except InputError:
            return None
