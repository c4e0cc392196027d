"""Error rates in awkward conditions, with no references, on rigs whose drift does not grow.

Every scene is judged as just after its scan. The benchmark runs it in full.
"""

import itertools
import time
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from spadelab.analysis.calibration import Calibration
from spadelab.analysis.calibration.ageing import Timing
from spadelab.analysis.discrimination import Discriminator
from spadelab.analysis.moments import Moments
from spadelab.analysis.scan import Scan
from spadelab.analysis.streaming.tracking import SceneTracker
from spadelab.config.bench import BenchSettings, DriftSettings, Fault
from spadelab.simulators.synthetic import SyntheticRig

CHANNELS = ("HG00", "HG10", "HG20", "HG30", "quad_x", "quad_sum", "power")
MODES = CHANNELS[:4]
CLOSE_UM = (3, 4, 5, 6)
FRESH = Timing.at(0.0)
SETTLED = DriftSettings(
    kind="settled", waist=1e-4, pointing_um=0.05, tilt_urad=0, quadrant_zero_um=0, correlation_s=60
)
LONGEST_WAIT = 30  # updates, when stopping at the first decision


def scan_of(rig, **options):
    return Scan(**rig.scan(**options)._asdict())


def part_of(scan, rows=slice(None), channels=None):
    """Only these rows, and the first few channels."""
    width = len(channels or scan.channels)
    columns = (scan.source[rows], scan.position_um[rows], scan.readings[rows, :width])
    return Scan(scan.channels[:width], *columns, scan.time_s[rows])


class Outcome(NamedTuple):
    verdict: str
    right: bool  # with the right source, or for a fault the right cause
    covered: bool
    width_um: float
    cpu_s: float


class Study:
    """`outcomes[condition]` gathers what each scene was called."""

    def __init__(self, dwell_s=1.0):
        self.dwell_s = dwell_s
        self.outcomes = defaultdict(list)

    def share(self, condition, verdict):
        return float(np.mean([each.verdict == verdict for each in self.outcomes[condition]]))

    def mean(self, condition, field):
        return float(np.mean([getattr(each, field) for each in self.outcomes[condition]]))

    def identical_beams(self, seed, scenes):
        default, scan = self._start(seed, identical_beams=True)
        blind = Discriminator(Calibration.fit(part_of(scan, channels=MODES)))
        last_pass = (np.arange(len(scan)) >= len(scan) * 2 // 3) & (scan.source > 0)
        hasty = Discriminator(Calibration.fit(part_of(scan, last_pass)))
        for _ in range(scenes):
            single = self._single()
            self._judge("single", default, single)
            self._judge("single, no quadrant", blind, single)
            self._judge("single, one pass", hasty, single)
            for separation_um in CLOSE_UM:
                self._judge(f"{separation_um} um", default, self._pair(separation_um))
            self._judge("40 um, one pass", hasty, self._pair(40))
            wide = self._pair(self._six_or_more())
            self._judge("wide", default, wide)
            self._judge("wide, no quadrant", blind, wide)
            self._judge("changed waist", default, self._changed_waist())
            self._until_decided(default)
            self.rig.rate_hz = 1000.0  # noise is still far below drift, at a tenth of the work
            self._judge("single, 60 s", default, self._single(duration_s=60.0))
            self.rig.rate_hz = 10_000.0
            cables = self.rng.choice(len(CHANNELS), 2, replace=False)
            single.samples[:, cables] = single.samples[:, cables[::-1]]
            self._judge("single, swapped", default, single)

    def ideal_sorter(self, seed, scenes):
        blind, _ = self._start(seed, MODES, identical_beams=True, crosstalk=0.0)
        for _ in range(scenes):
            self._judge("single, ideal", blind, self._single())
            self._judge("wide, ideal", blind, self._pair(self._six_or_more()))

    def distinct_beams(self, seed, scenes):
        default, _ = self._start(seed)
        rng = self.rng
        for _ in range(scenes):
            self._judge("distinct single", default, self._single())
            pair = self._pair(rng.uniform(10, 50), rng.uniform(0.3, 0.7))
            self._judge("distinct pair", default, pair)
            self._judge("faint companion", default, self._pair(40, rng.choice([0.02, 0.98])))
            self._judge("distinct, changed waist", default, self._changed_waist())
        for first, second in itertools.combinations(range(len(MODES)), 2):
            scene = self._pair(20) if rng.random() < 0.5 else self._single()
            scene.samples[:, [first, second]] = scene.samples[:, [second, first]]
            self._judge("swap", default, scene, f"{MODES[first]} and {MODES[second]} look swapped")
        for change in (0.8, 1.2):
            for scene in (self._single(), self._pair(20)):
                scene.samples[:, 0] *= change
                self._judge("gain", default, scene, "HG00 reads")
        self._judge("clipping", default, self.rig.pair(0, 20, power=2.6), "clipped in HG00")
        self._judge("dark", default, self.rig.shine({}, 0.1), "No light")
        for position_um in (-300, -160, 155, 200):
            scene = self.rig.single(1, position_um)
            self._judge("outside", default, scene, "outside the scanned range")

    def _start(self, seed, channels=CHANNELS, **bench):
        self.rng = np.random.default_rng([seed, len(bench)])
        self.rig = SyntheticRig(BenchSettings(seed=seed, drift=SETTLED, **bench), channels)
        scan = part_of(scan_of(self.rig, dwell_s=self.dwell_s))
        return Discriminator(Calibration.fit(scan)), scan

    def _place(self):
        """Time passes, so that each scene meets a new state of the drift."""
        self.rig.wait(self.rng.uniform(5, 40))
        return self.rng.uniform(-5, 5), self.rng.uniform(0.7, 1.9)

    def _single(self, duration_s=0.1, source=None):
        return self.rig.single(source or int(self.rng.integers(1, 3)), *self._place(), duration_s)

    def _pair(self, separation_um, q=None):
        (centroid_um, power), side = self._place(), self.rng.choice([-1, 1])
        q = self.rng.uniform(0.4, 0.6) if q is None else q
        return self.rig.pair(centroid_um, side * separation_um, q, power)

    def _six_or_more(self):
        return float(self.rng.choice([6, 6, 8, 12, 20, 50]))

    def _changed_waist(self):
        source, size = int(self.rng.integers(1, 3)), self.rng.choice([-0.003, 0.003])
        self.rig.bench.inject(Fault(kind="waist", source=source, size=size))
        scene = self._single(source=source)
        self.rig.bench.clear_faults()
        return scene

    def _until_decided(self, discriminator):
        first = self._single()
        bench, tracker = self.rig.bench, SceneTracker(discriminator, self.rig.rate_hz)
        for _ in range(LONGEST_WAIT):
            tracker.add(bench.sample(bench.clock.now_s(), 1000, self.rig.rate_hz, CHANNELS))
            self.rig.wait(0.1)
            if (assessment := tracker.update(lambda rows: FRESH).scene).decided:
                break
        self._record("single, first decision", assessment, first.truth)

    def _judge(self, condition, discriminator, scene, cause=None):
        began = time.process_time()
        moments = Moments.from_samples(self.rig.channels, scene.samples, self.rig.rate_hz)
        assessment = discriminator.assess(moments, FRESH)
        self._record(condition, assessment, scene.truth, time.process_time() - began, cause)

    def _record(self, condition, assessment, truth, cpu_s=np.nan, cause=None):
        truth, found = truth.to_json(), assessment.separation_um
        if cause:
            right = assessment.verdict == "misfit" and cause in assessment.reason
        else:
            expected = {1: ("one", truth["source"]), 2: ("two", None)}[truth["sources"]]
            right = (assessment.verdict, assessment.source) == expected
        covered = bool(found and found.low <= truth["separation_um"] <= found.high)
        width_um = found.high - found.low if found else np.nan
        self.outcomes[condition].append(
            Outcome(assessment.verdict, right, covered, width_um, cpu_s)
        )
