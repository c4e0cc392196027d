"""The ways in which one spot of light can pass for a pair, and a pair for one spot."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...config.channels import FUNDAMENTAL, port
from ..calibration.ageing import Timing
from ..curves import SceneParameters
from ..inference.evidence import GaussianLikelihood, Integral, ParameterPrior
from ..models.robust import RobustModel
from ..moments import Moments
from ..reasons import Reason

MIXING_ALLOWANCES = ("usual",)  # under these a spot may be any mixture; under others, one beam
ACROSS = (FUNDAMENTAL, port(0, 1))  # these show light that is spread in y
_ACROSS_SIGMAS = 3.0  # of the wider allowance
_FEWEST_STRETCHES = 16  # of a window, to follow the light through it
_STRETCHES_PER_LAG = 128
_NOISY_STEP = 0.8  # the quantile of a channel's steps that stands for its noise
_LEAST_STEP = 1e-3  # of its signal


def rival_evidence(model: RobustModel, likelihood: GaussianLikelihood) -> float:
    """The log evidence for one source, whichever it is."""
    lone = [Integral(likelihood, region, model.effort) for region in model.prior.lone]
    return float(np.logaddexp.reduce([each.log_evidence for each in lone])) - math.log(2)


class LookAlike(NamedTuple):
    name: str
    log_evidence: float
    reason: Reason


def look_alikes(
    model: RobustModel, usual: GaussianLikelihood, reshaped: GaussianLikelihood
) -> Iterator[LookAlike]:
    mixture, (low, high) = model.prior.together(0.0, 1.0), model.prior.centroid_um
    remedy = "check" if model.has_quadrant else model.mirror_remedy
    together = Integral(usual, mixture, model.effort).log_evidence
    yield LookAlike("both beams at one position", together, Reason("beams_together", remedy))
    changed = rival_evidence(model, reshaped)
    yield LookAlike("one beam of changed shape", changed, Reason("reshaped_beam", remedy))
    for start, end in ((model.range_um[0], low), (high, model.range_um[1])):
        if start < end:
            # At the same density as inside the prior.
            wider = math.log((end - start) / (high - low))
            region = replace(mixture, centroid_um=ParameterPrior(start, end))
            outside = Integral(usual, region, model.effort, together - wider)
            if outside.log_evidence + wider > together:
                position_um = usual.best_fit(outside)[0].centroid_um
                reason = Reason("mirror_outside_prior", remedy, position_um=position_um)
                yield LookAlike(
                    "one source outside the prior", outside.log_evidence + wider, reason
                )


def movement(
    model: RobustModel, moments: Moments, scene: SceneParameters, least_um: float
) -> Reason | None:
    """Says so if the light moved by more than `least_um` (rms): the average then mimics a pair."""
    if moments.course is None or len(moments.course) < _FEWEST_STRETCHES:
        return None
    sampled = [i for i, name in enumerate(model.channels) if name not in moments.slow_counts]
    course = moments.course[:, moments.columns([model.channels[i] for i in sampled])]
    signal, slope = model.signal(moments)[sampled], model.curves.mixture_slope(*scene)[sampled]
    slope *= np.linalg.norm(signal) / np.linalg.norm(model.curves.mixture(*scene)[sampled])

    # The position in each stretch, with its brightness left free.
    steps = np.abs(np.diff(course, axis=0))
    sigma = np.quantile(steps, _NOISY_STEP, axis=0) + _LEAST_STEP * np.abs(signal) + 1e-30
    weights = np.linalg.pinv(np.transpose([slope, signal]) / sigma[:, None])[0] / sigma
    path_um = (course - course.mean(axis=0)) @ weights
    lag = len(path_um) // _STRETCHES_PER_LAG + 1  # products of neighbours leave out most noise
    variance = float(path_um[lag:] @ path_um[:-lag]) / len(path_um)
    return Reason("moved") if variance > max(least_um**2, path_um.var() / 2) else None


def spread_in_y(
    across: RobustModel, moments: Moments, timing: Timing, scene: SceneParameters
) -> Reason | None:
    """A scan along x gives one source's level in HG01, though not its slope in y."""
    if across.unusable(moments):
        return None
    model = across.at(timing._replace(references=()))
    signal, shape = model.signal(moments), model.curves.mixture(*scene)
    brightness, apart = signal[0] / shape[0], np.array([-shape[1] / shape[0], 1.0])
    errors = model.noise(moments) + model.budget.at(brightness * shape, brightness, scene).wider
    spread = apart @ signal > _ACROSS_SIGMAS * math.sqrt(apart @ errors @ apart)
    return Reason("spread_in_y") if spread else None
