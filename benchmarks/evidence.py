"""Accuracy and speed of the evidence integral on the reference cases, against nested sampling."""

import logging
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from harness import Row, main, median_s

from spadelab.analysis.calibration import Calibration
from spadelab.analysis.discrimination import warm_up
from spadelab.analysis.inference.hypotheses import Comparison

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.reference_data import EVIDENCE_CASES, calibration, evidence_case

PAIR_OF_10_000_SAMPLES = EVIDENCE_CASES[2]


def evaluation(case):
    """A call that takes the case's moments to all three log evidences."""
    discriminator, moments = evidence_case(case)
    model = discriminator.model
    return lambda: Comparison(model.likelihood(moments), model.prior, model.effort)


def ultranest_evidence(case):
    """The hypothesis `both` alone, with a vectorised likelihood and the default 400 live points."""
    from ultranest import ReactiveNestedSampler

    logging.getLogger("ultranest").addHandler(logging.NullHandler())
    discriminator, moments = evidence_case(case)
    likelihood, pair = discriminator.model.likelihood(moments), discriminator.prior.pair
    beliefs = pair.centroid_um, pair.separation_um, pair.q
    low, high = np.transpose([(belief.low, belief.high) for belief in beliefs])

    def log_likelihood(scenes):
        residuals = (likelihood.curves.mixture(*scenes.T) - likelihood.mean) @ likelihood.whitener.T
        return likelihood.log_peak - 0.5 * (residuals**2).sum(axis=1)

    np.random.seed(1)
    began = time.perf_counter()
    sampler = ReactiveNestedSampler(
        ["centroid", "separation", "q"],
        log_likelihood,
        lambda cube: low + cube * (high - low),
        vectorized=True,
    )
    result = sampler.run(show_status=False, viz_callback=False)
    return result["logz"], result["logzerr"], time.perf_counter() - began


def measure():
    warm_up()
    errors, times_ms = [], []
    for case in EVIDENCE_CASES:
        call = evaluation(case)
        found = call().hypotheses
        known = {name: value for name, value in case["log_evidence"].items() if value is not None}
        errors += [abs(found[name].log_evidence - value) for name, value in known.items()]
        times_ms.append(1e3 * median_s(call))
    median, worst = statistics.median(times_ms), max(times_ms)
    yield Row(
        "Log evidence, worst of 30 cases", "≤ 0.01", f"{max(errors):.4f}", max(errors) <= 0.01
    )
    yield Row("Three hypotheses, median case", "≤ 5 ms", f"{median:.1f} ms", median <= 5)
    yield Row("Three hypotheses, worst case", "≤ 25 ms", f"{worst:.1f} ms", worst <= 25)

    ours_s = median_s(evaluation(PAIR_OF_10_000_SAMPLES), repeats=21)
    log_evidence, error, theirs_s = ultranest_evidence(PAIR_OF_10_000_SAMPLES)
    miss = log_evidence - PAIR_OF_10_000_SAMPLES["log_evidence"]["both"]
    yield Row(
        "Faster than UltraNest, 10,000-sample pair",
        "≥ 1,000 times",
        f"{theirs_s / ours_s:,.0f} times ({1e3 * ours_s:.1f} ms)",
        theirs_s / ours_s >= 1000,
        f"UltraNest, one hypothesis: {theirs_s:.1f} s, off by {miss:+.2f} ± {error:.2f}",
    )

    scan = calibration("drifting/scan.csv").scan
    fit_s = median_s(lambda: Calibration.fit(scan))
    yield Row("Fitting a calibration, 396 rows of 6 channels", "", f"{fit_s:.2f} s")


if __name__ == "__main__":
    main(measure)
