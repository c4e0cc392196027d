"""Scenes at any age of the calibration on a random family of drifting rigs, with references."""

import math
import time
from typing import NamedTuple

import numpy as np

from spadelab.analysis.calibration import Calibration
from spadelab.analysis.calibration.ageing import REFERENCE_DWELL_S, Reference, Timing
from spadelab.analysis.discrimination import Discriminator
from spadelab.analysis.moments import MomentAccumulator, Moments
from spadelab.analysis.scan import Scan
from spadelab.config.bench import BenchSettings, DetectorSettings, DriftSettings
from spadelab.config.channels import MODE_CHANNELS
from spadelab.config.plan import ScanStep
from spadelab.simulators.photon_counter import CountingOptions, SyntheticCountingRig
from spadelab.simulators.synthetic import SyntheticRig

CHANNELS = ("HG00", "HG10", "HG20", "HG30", "quad_x", "quad_sum", "power")
KINDS = ("wanders", "random_walk", "ramp", "cycle", "steps")
# A tenth of the usual rate saves work. With this noise, a mean is as uncertain as at 10 kHz.
RATE_HZ = 1000.0
DETECTORS = DetectorSettings(noise_v=1e-4, shot_noise=8e-6, laser_noise=4e-4, bits=20)
LOOK_S = 0.1
OWN_VISITS = [(0, math.nan), *((source, x_um) for source in (1, 2) for x_um in (-20, 0, 20))]
QUICK_SCAN = {"positions_um": np.linspace(-150, 150, 25), "passes": 2, "dwell_s": 0.25}
USUAL = DriftSettings()


def bench_of(seed, kind="wanders", usual_size=True, identical=True):
    """Crosstalk from 1e-4 to 3e-3. Unless of the usual size, each drift is 0.3 to 3 times that."""
    rng = np.random.default_rng([seed, 12])

    def between(low, high):
        return math.exp(rng.uniform(math.log(low), math.log(high)))

    crosstalk = between(1e-4, 3e-3)
    sizes = {name: getattr(USUAL, name) for name in ("power", "gain", "waist", "dark_v")}
    sizes |= dict.fromkeys(("pointing_um", "quadrant_zero_um"), USUAL.pointing_um)
    sizes["tilt_urad"] = 3.6 * USUAL.pointing_um
    if not usual_size:
        sizes = {name: size * between(0.3, 3) for name, size in sizes.items()}
        sizes["shapes_apart"] = bool(rng.integers(2))
    drift = DriftSettings(kind=kind, **sizes)
    return BenchSettings(
        seed=seed, crosstalk=crosstalk, identical_beams=identical, drift=drift, detectors=DETECTORS
    )


class Trial(NamedTuple):
    assessment: object
    separation_um: float  # the true one; 0 for one source
    q: float
    cpu_s: float

    @property
    def verdict(self):
        return self.assessment.verdict

    @property
    def covered(self):
        found = self.assessment.separation_um
        return bool(found and found.low <= self.separation_um <= found.high)

    @property
    def limit_broken(self):
        """Called one, though wider than the limit for its share of the light."""
        if self.verdict != "one":
            return False
        equal_um, faintest_um = self.assessment.limits
        return self.separation_um > (equal_um if 0.4 <= self.q <= 0.6 else faintest_um)


class Lab:
    """A rig just after its default scan. It takes scenes and references as a run does."""

    def __init__(self, bench, channels=CHANNELS, rig=None, unit="V", **scan):
        self.rig = rig or SyntheticRig(bench, channels, RATE_HZ)
        scan = {"positions_um": ScanStep().positions_um(), "darks": 3} | scan
        self.calibration = Calibration.fit(Scan(**self.rig.scan(**scan)._asdict(), unit=unit))
        self.discriminator = Discriminator(self.calibration)
        self.rng = np.random.default_rng([bench.seed, 13])
        self.references, self._off_axis_s = [], -math.inf

    @property
    def age_s(self):
        return self.rig.bench.clock.now_s() - self.calibration.end_time_s

    def age_to(self, age_s):
        self.rig.wait(max(age_s - self.age_s, 0.0))

    def single(self, within_um):
        return {int(self.rng.integers(1, 3)): (self.rng.uniform(-within_um, within_um), 1.0)}

    def pair(self, within_um, separation_um, q=0.5):
        x_um, half_um = self.rng.uniform(-within_um, within_um), separation_um / 2
        half_um *= self.rng.choice([-1, 1])
        return {1: (x_um - half_um, q), 2: (x_um + half_um, 1 - q)}

    def aimed(self, lit):
        timing = Timing([(self.age_s, self.age_s)], self.references)
        return {s: (self.discriminator.aimed_um(s, x, timing), p) for s, (x, p) in lit.items()}

    def expose(self, lit, duration_s):
        sent = {s: (self.calibration.commanded_um(s, x), power) for s, (x, power) in lit.items()}
        scene = self.rig.shine(sent, duration_s)
        return scene, (self.age_s - duration_s, self.age_s)

    def moments(self, scene):
        return Moments.from_samples(self.rig.channels, scene.samples, self.rig.rate_hz)

    def take(self, visits, aimed=True):
        for source, x_um in visits:
            lit = {source: (x_um, 1.0)} if source else {}
            lit = self.aimed(lit) if aimed else lit
            x_um, (scene, span_s) = (
                lit[source][0] if lit else x_um,
                self.expose(lit, REFERENCE_DWELL_S),
            )
            self.references.append(Reference.of(source, x_um, sum(span_s) / 2, self.moments(scene)))

    def look(self, lit):
        scene, span_s = self.expose(self.aimed(lit), LOOK_S)
        timing = Timing([span_s], self.references)
        return self.discriminator.centre_of_light_um(self.moments(scene), timing)

    def unreferenced(self, lit, duration_s=1.0, claimed=None):
        """`claimed` is a timing to pass off in place of the true one."""
        scene, span_s = self.expose(lit, duration_s)
        return self._judge(self.moments(scene), claimed or Timing([span_s]), [scene])

    def with_own_references(self, lit, duration_s=1.0, gap_s=10.0):
        """As a lab might take them by itself: at fixed places, some seconds before and after."""
        self.references = []
        self.take(OWN_VISITS, aimed=False)
        self.rig.wait(gap_s)
        scene, span_s = self.expose(self.aimed(lit), duration_s)
        self.rig.wait(gap_s)
        self.take(OWN_VISITS, aimed=False)
        return self._judge(self.moments(scene), Timing([span_s], self.references), [scene])

    def referenced(self, lit, duration_s=1.0, centre=False):
        judge, centre_um = self.discriminator, self.look(lit)
        for _ in range(2 * centre):
            lit = {s: (x + judge.null_um - centre_um, power) for s, (x, power) in lit.items()}
            centre_um = self.look(lit)
        due = self.age_s - self._off_axis_s > 60
        self._off_axis_s = self.age_s if due else self._off_axis_s
        self.take(judge.reference_visits(centre_um or 0.0, due))
        parts = math.ceil(duration_s / judge.reference_interval_s)
        sums, spans_s, scenes = MomentAccumulator(self.rig.channels, self.rig.rate_hz), [], []
        for _ in range(parts):
            scene, span_s = self.expose(self.aimed(lit), duration_s / parts)
            timing = Timing([span_s], self.references)
            centre_um = judge.centre_of_light_um(self.moments(scene), timing)
            sums.add(scene.samples)
            spans_s.append(span_s)
            scenes.append(scene)
            self.take(judge.reference_visits(centre_um or 0.0, False)[::-1])
        return self._judge(sums.moments(), Timing(spans_s, self.references), scenes)

    def _judge(self, moments, timing, scenes):
        began = time.process_time()
        assessment = self.discriminator.assess(moments, timing)
        cpu_s = time.process_time() - began
        truths = [scene.truth.to_json() for scene in scenes]
        separation_um = np.sqrt(np.mean([truth["separation_um"] ** 2 for truth in truths]))
        return Trial(assessment, float(separation_um), truths[0]["q"], cpu_s)


def counting_lab(seed, quadrant=True, scan=None, **counters):
    """Identical beams on a sorter with 0.001 of crosstalk."""
    bench = BenchSettings(seed=seed, identical_beams=True, detectors={"gains": {"quad_sum": 3.0}})
    channels = (*MODE_CHANNELS, *("quad_x", "quad_sum") * quadrant)
    rig = SyntheticCountingRig(bench, CountingOptions(rate_hz=200, channels=channels, **counters))
    return Lab(bench, rig=rig, unit="counts", **QUICK_SCAN | {"dwell_s": 1.0} | (scan or {}))


def dimmed(lit, power):
    return {source: (x_um, power * share) for source, (x_um, share) in lit.items()}
