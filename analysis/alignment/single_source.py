"""Whether a calibration still describes a known source at a known position."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ..calibration.error_budget import best_scale
from ..discrimination import Discriminator
from ..inference.chi_squared import chi2_limit
from ..inference.evidence import (
    Effort,
    GaussianLikelihood,
    Integral,
    ParameterPrior,
    Region,
    SceneParameters,
)
from ..models.rough_fit import rough_fit
from ..moments import Moments
from ..verdict.screening import unusable

_DRIFT_MARGIN = 1.5  # in variance: a false alarm stops a night's work
_SIGMAS = 4.2
_LEAST_POSITION_ERROR_UM = 0.15


@dataclass(frozen=True)
class SourceCheck:
    fits: bool
    reason: str
    position_um: float | None = None  # as measured
    power: float | None = None  # 1 is the mean of the two sources during the calibration
    position_error_um: float | None = None  # measured less commanded
    chi_squared: float | None = None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def check_single_source(
    discriminator: Discriminator, moments: Moments, source: int, position_um: float
) -> SourceCheck:
    calibration, model = discriminator.calibration, discriminator.robust
    budget = model.budget(moments)
    if reason := unusable(budget, moments):
        return SourceCheck(False, reason)
    low, high = model.range_um
    if not low <= position_um <= high:
        return SourceCheck(False, f"{position_um:g} µm is outside the calibrated range.")

    rig, q = calibration.response, float(source == 1)
    repeatability_um = math.hypot(rig.stage_error_um, 2 * rig.pointing_drift_um)
    allowed_um = math.hypot(repeatability_um, _LEAST_POSITION_ERROR_UM) * _SIGMAS
    # A broad pull to the commanded position picks the right one of two mirror solutions.
    nearby = ParameterPrior(low, high, position_um, 10 * allowed_um)
    region = Region(nearby, ParameterPrior(0.0, 0.0), ParameterPrior(q, q))
    signal, noise = budget.signal(moments), budget.noise(moments)
    _, brightness = rough_fit(budget, signal, noise, region)
    systematic = budget.systematic(signal, brightness, SceneParameters(position_um, 0.0, q))
    likelihood = budget.likelihood(signal, brightness, noise + _DRIFT_MARGIN * systematic)
    integral = Integral(likelihood, region, Effort(0.01, 2000))
    scene, chi2 = likelihood.best_fit(integral)
    points = integral.points(400)
    error_um = scene.centroid_um - position_um
    near = np.abs(points.centroid_um - position_um) < allowed_um

    fits, reason = False, f"Source {source} reads as calibrated."
    suspect, sigmas, excess = _most_suspect(likelihood, source, scene.centroid_um)
    if chi2 > chi2_limit(len(signal) - 2, _SIGMAS):
        suspect, sigmas, excess = _most_suspect(likelihood, source, position_um)
        sigmas = math.inf
    if sigmas > _SIGMAS:
        reason = (
            f"Source {source} no longer matches its calibration: {budget.channels[suspect]} reads "
            f"{abs(excess):.2g} {calibration.scan.unit} too {'high' if excess > 0 else 'low'}. "
            "A gain, an offset or the beam's shape has changed."
        )
    elif points.weight[near].sum() < 1e-3:
        reason = (
            f"Source {source} is {error_um:+.2f} µm from where it was sent; the beam has moved."
        )
    else:
        fits = True
    power = brightness * best_scale(likelihood, scene)
    return SourceCheck(fits, reason, scene.centroid_um, power, error_um, chi2)


def _most_suspect(
    likelihood: GaussianLikelihood, source: int, near_um: float
) -> tuple[int, float, float]:
    """The channel furthest from what the others predict: by how many sigmas, and by how much."""
    shape, slope = likelihood.curves.at(source, near_um), likelihood.curves.slope(source, near_um)
    precision = np.linalg.inv(likelihood.covariance + np.outer(slope, slope))
    pull, own = precision @ (likelihood.mean - shape), np.diag(precision)
    worst = int(np.argmax(pull**2 / own))
    return worst, float(abs(pull[worst]) / own[worst] ** 0.5), float(pull[worst] / own[worst])
