"""Whether a calibration still describes a known source at a known position."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..calibration.ageing import Timing
from ..chi_squared import chi2_limit
from ..curves import SceneParameters
from ..discrimination import Discriminator
from ..inference.evidence import Effort, GaussianLikelihood, Integral, ParameterPrior, Region
from ..models.rough_fit import rough_fit
from ..moments import Moments
from ..reasons import Reason

_DRIFT_MARGIN = 1.5  # in variance: a false alarm stops a night's work
_SIGMAS = 4.2
_LEAST_POSITION_ERROR_WIDTHS = 4.6e-4


@dataclass(frozen=True)
class SourceCheck:
    fits: bool
    reason: Reason
    position_um: float | None = None  # as measured
    power: float | None = None  # 1 is the mean of the two sources during the calibration
    position_error_um: float | None = None  # measured less commanded
    chi_squared: float | None = None

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"reason": str(self.reason), "reason_code": self.reason.code}


def check_single_source(
    discriminator: Discriminator,
    moments: Moments,
    source: int,
    position_um: float,
    timing: Timing | None = None,
) -> SourceCheck:
    """It allows for the calibration's age, but not for references, which could hide a change."""
    calibration, model = discriminator.calibration, discriminator.model.robust
    if reason := model.unusable(moments):
        return SourceCheck(False, reason)
    timing = (timing or Timing.at(None))._replace(references=())
    model = model.for_window(moments).at(timing)
    low, high = model.range_um
    if not low <= position_um <= high:
        return SourceCheck(False, Reason("not_calibrated_here", position_um=position_um))

    q = float(source == 1)
    repeatability_um = model.history.disturbances.position_error_um(timing.spans_s[-1][1])
    allowed_um = (
        math.hypot(repeatability_um, _LEAST_POSITION_ERROR_WIDTHS * calibration.rayleigh_limit_um)
        * _SIGMAS
    )
    # A broad pull to the commanded position picks the right one of two mirror solutions.
    nearby = ParameterPrior(low, high, position_um, 10 * allowed_um)
    region = Region(nearby, ParameterPrior(0.0, 0.0), ParameterPrior(q, q))
    signal, noise = model.signal(moments), model.noise(moments)
    _, brightness = rough_fit(model, signal, noise, region)
    systematic = model.budget.at(signal, brightness, SceneParameters(position_um, 0.0, q)).usual
    likelihood = model.gaussian(signal, brightness, noise + _DRIFT_MARGIN * systematic)
    integral = Integral(likelihood, region, Effort(0.01, 2000))
    scene, chi2 = likelihood.best_fit(integral)
    points = integral.points(400)
    error_um = scene.centroid_um - position_um
    near = np.abs(points.centroid_um - position_um) < allowed_um

    fits, reason = False, Reason("as_calibrated", source=source)
    suspect, sigmas, excess = _most_suspect(likelihood, source, scene.centroid_um)
    if chi2 > chi2_limit(len(signal) - 2, _SIGMAS):
        suspect, sigmas, excess = _most_suspect(likelihood, source, position_um)
        sigmas = math.inf
    if sigmas > _SIGMAS:
        direction = "high" if excess > 0 else "low"
        change = {"size": abs(excess), "unit": calibration.scan.unit, "direction": direction}
        reason = Reason("source_changed", source=source, channel=model.channels[suspect], **change)
    elif points.weight[near].sum() < 1e-3:
        reason = Reason("source_moved", source=source, error_um=error_um)
    else:
        fits = True
    power = brightness * likelihood.best_scale(scene)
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
