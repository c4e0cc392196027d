"""A short recorded scan through the real drivers, with one fault injected part-way."""

import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np

from spadelab.acquisition.events import Notice, ScanPoint
from spadelab.acquisition.session import Session
from spadelab.simulators.emulators.launcher import Emulation

from support.rigs import Log, config_for

SCAN = {
    "step": "scan",
    "range": ["-140 um", "140 um"],
    "spacing": "40 um",
    "fine_within": "0 um",
    "passes": 1,
    "dwell": "0.05 s",
    "darks": 1,
    "revisit_every": 0,
}
MODES_AND_SLOW_READERS = {
    "digitizer": {"driver": "simulated", "options": {"channels": ["HG00", "HG10", "HG20", "HG30"]}},
    "quadrant": {"driver": "simulated"},
    "power_meter": {"driver": "simulated"},
}


class Ending(NamedTuple):
    status: str
    reason: str
    warnings: list[str]
    """As recorded."""
    gaps: int
    seconds_after_fault: float
    safe: bool
    """Stages at rest and shutters closed, on the bench itself."""
    wrong_points: int
    """Recorded scan points whose HG00 is not the beam's at their position, and not flagged."""

    def is_clear(self, order):
        """The error, or the record of the recovery, names the device or the clipping."""
        device, kind, *_ = order.split()
        said = self.reason if self.status == "failed" else " ".join(self.warnings)
        if kind == "timeout" and (self.status, self.gaps) == ("complete", 0):
            return True  # a delay that was sat out, and cost nothing
        return f"{device.replace('_', ' ')}: " in said or (kind == "over_range" and "clip" in said)


def every_fault():
    with Emulation(config_for("unused", SCAN, **MODES_AND_SLOW_READERS)) as emulation:
        emulators = emulation.emulators.items()
    return [f"{name} {kind}" for name, emulator in emulators for kind in emulator.fault_kinds]


def endings(orders, at_once):
    """Each order is as typed to `spadelab emulate`, and is given while its device is at work.

    A process each: several rigs in one interpreter starve their own emulators.
    """
    with ProcessPoolExecutor(at_once, multiprocessing.get_context("spawn")) as pool:
        return dict(zip(orders, pool.map(_run_aside, orders), strict=True))


def _run_aside(order):
    with tempfile.TemporaryDirectory() as folder:
        return _run_with_fault(folder, order)


def _run_with_fault(folder, order):
    source = 1 if order.split()[0].endswith("1") else 2
    injected_s = []
    with Emulation(config_for(folder, SCAN, **MODES_AND_SLOW_READERS)) as emulation:
        for emulator in emulation.emulators.values():
            emulator.latency_s = 0.001

        def inject():
            injected_s.append(time.monotonic())
            emulation.inject(order)

        with Session(emulation.config, attended=False) as session:
            session.stream.subscribe(log := Log())
            log.on(ScanPoint, lambda p: p.source == source and p.target_um > -120, inject)
            session.connect(compile_kernels=False).result(200)
            report = session.run().result(200)
            seconds = time.monotonic() - injected_s[0]
            bench = emulation.bench
            safe = not any(bench.shutter_is_open(s) or bench.stages[s].is_moving for s in (1, 2))
    recording = report.recording
    warnings = [notice.text for notice in recording.events(Notice) if notice.level != "info"]
    wrong = sum(_is_wrong(point, bench) for point in recording.events(ScanPoint))
    return Ending(report.status, report.reason, warnings, len(recording.gaps), seconds, safe, wrong)


def _is_wrong(point, bench):
    expected_v = 0.0
    if point.source:
        shares = bench.optics.response(bench.beams[point.source], np.array([point.position_um]))
        expected_v = shares[0, 0] * bench.detectors.gains["HG00"]
    return abs(point.mean["HG00"] - expected_v) > 0.08 and "HG00" not in point.clipped
