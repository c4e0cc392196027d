"""One live update, window and whole scene together, on rigs and data chosen to be awkward."""

import itertools
import time

import numpy as np
from harness import Row, main

from spadelab.analysis.calibration import Calibration
from spadelab.analysis.calibration.ageing import Timing
from spadelab.analysis.discrimination import Discriminator, warm_up
from spadelab.analysis.scan import Scan
from spadelab.analysis.streaming.tracking import SceneTracker
from spadelab.config.analysis import AnalysisSettings, PriorSettings
from spadelab.config.bench import BenchSettings
from spadelab.config.channels import CHANNELS
from spadelab.simulators.synthetic import SyntheticRig

BENCHES = {
    "distinct": BenchSettings(seed=101),
    "identical": BenchSettings(seed=102, identical_beams=True),
    "ideal": BenchSettings(seed=103, identical_beams=True, crosstalk=0),
}
PRIORS = {
    "default": PriorSettings(),
    "wide": PriorSettings(centroid_um=(-200, 200), max_separation_um=400),
}
# Positions and passes that make about 20, 200 and 2,000 dwells.
SCANS = ((11, 1), (51, 2), (251, 4))


def scenes(rig):
    """Each lasts three updates; the last two fit nothing."""
    single, pair = rig.single(1, 7.0, duration_s=0.3), rig.pair(-1, 12, 0.4, duration_s=0.3)
    yield from (single.samples, pair.samples, rig.pair(10, 60, 0.95, duration_s=0.3).samples)
    yield pair.samples[:, ::-1]
    yield pair.samples * np.linspace(0.6, 1.4, len(rig.channels))


def updates():
    """The model, processor seconds and exactness of every update."""
    for bench, width, (points, passes) in itertools.product(BENCHES.values(), (4, 9), SCANS):
        rig = SyntheticRig(bench, CHANNELS[:width])
        scan = rig.scan(np.linspace(-400, 400, points), passes, darks=2, dwell_s=0.02)
        calibration, samples = Calibration.fit(Scan(**scan._asdict())), list(scenes(rig))
        for model, prior in itertools.product(("robust", "paper"), PRIORS.values()):
            channels = rig.channels if model == "robust" else None
            settings = AnalysisSettings(model=model, prior=prior, channels=channels, window_s=0.1)
            discriminator = Discriminator(calibration, settings, rig.channels)
            for scene in samples:
                tracker = SceneTracker(discriminator, rig.rate_hz)
                for block in np.split(scene, 3):
                    began_s = time.thread_time()
                    tracker.add(block)
                    update = tracker.update(lambda rows: Timing.at(3600.0, rows / 1e4))
                    results = update.window.to_json(), update.scene.to_json()
                    yield model, time.thread_time() - began_s, all(r["exact"] for r in results)


def measure():
    warm_up()
    found = list(updates())
    for model in ("robust", "paper"):
        times_ms = [1e3 * time_s for name, time_s, _ in found if name == model]
        marked = sum(not exact for name, _, exact in found if name == model)
        over = sum(time_ms > 100 for time_ms in times_ms)
        yield Row(
            f"{len(times_ms):,} awkward live updates, `{model}` model",
            "100 ms worst",
            f"{np.median(times_ms):.0f} ms median, {max(times_ms):.0f} ms worst; "
            f"{over} over 100 ms, {marked} marked inexact",
            not over,
        )


if __name__ == "__main__":
    main(measure)
