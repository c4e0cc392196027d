"""What the verdict asks of a model, and the one place where a model is chosen."""

from typing import Protocol

import numpy as np

from ...config.analysis import AnalysisSettings
from ...config.channels import QUADRANT_CHANNELS, X_MODE_CHANNELS, describe
from ...config.errors import InputError
from ..calibration import Calibration
from ..curves import SceneParameters
from ..inference.evidence import Effort, GaussianLikelihood
from ..inference.prior import ScenePrior
from ..moments import Moments
from ..reasons import Reason
from .counts import CountModel
from .paper import PaperModel
from .robust import RobustModel


class Model(Protocol):
    guarded: bool  # whether a verdict must survive drift and look-alikes
    either_side: bool  # whether source 1 may be on the right
    effort: Effort
    extra_channels: tuple[str, ...]  # used by default, beside the ports along x
    least_channels: int
    channels: tuple[str, ...]
    range_um: tuple[float, float]
    prior: ScenePrior

    def __init__(
        self,
        calibration: Calibration,
        settings: AnalysisSettings,
        channels: tuple[str, ...],
        present: tuple[str, ...],
    ) -> None:
        """`channels` are those to use, of those `present` in the data."""

    @property
    def robust(self) -> RobustModel:
        """The model that knows the rig's noise and drift, for checks and forecasts."""
        ...

    def unusable(self, moments: Moments) -> Reason | None:
        """Why these samples cannot be judged at all, if so."""

    def likelihood(self, moments: Moments) -> GaussianLikelihood: ...

    def intensities(self, likelihood: GaussianLikelihood, scene: SceneParameters) -> np.ndarray:
        """Rows of each channel's measured mean, its prediction, and the error between them."""
        ...


MODELS: dict[str, dict[str, type[Model]]] = {
    "robust": {"V": RobustModel, "counts": CountModel},
    "paper": {"V": PaperModel, "counts": PaperModel},
}


def model_for(
    calibration: Calibration, settings: AnalysisSettings, present: tuple[str, ...]
) -> Model:
    kind, calibrated = MODELS[settings.model][calibration.scan.unit], calibration.channels
    # A sorter may lack the higher modes, but data must have those that were calibrated.
    chosen = settings.channels or [
        *(name for name in X_MODE_CHANNELS if describe(name).order < 2 or name in calibrated),
        *(name for name in kind.extra_channels if name in calibrated and name in present),
    ]
    chosen = tuple(c for c in chosen if settings.use_quadrant or c not in QUADRANT_CHANNELS)
    for owner, has in (("calibration has", calibrated), ("data have", present)):
        if missing := [name for name in chosen if name not in has]:
            raise InputError(
                f"the {owner} no {' or '.join(missing)} (only {', '.join(has) or 'others'}); "
                "to analyse without, list the channels to use under analysis.channels"
            )
    if len(chosen) < kind.least_channels or all(describe(c).role == "power" for c in chosen):
        raise InputError(
            f"analysis.channels leaves too few channels for the {settings.model} model"
        )
    return kind(calibration, settings, chosen, present)
