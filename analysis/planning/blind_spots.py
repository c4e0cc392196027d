"""Blind and ambiguous scenes: pairs that one source can imitate."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...config.analysis import AnalysisSettings
from ...config.channels import FUNDAMENTAL
from ..calibration import Calibration
from ..curves import SceneParameters
from ..verdict.assessment import Assessment
from ..verdict.rules import WIDEST_ONE
from .forecast import Contrast, Forecast
from .known_scene import needed_distance2, resolved_spans
from .question import Question

RESOLVED, AMBIGUOUS, BLIND = range(3)
KINDS = ("resolved", "ambiguous", "blind")
"""A blind pair looks like one source in its own place, an ambiguous one like a source elsewhere."""

_NARROWEST_SHARE = 0.005  # of the widest pair
_WATCH_STEP_WIDTHS = 0.006
_YOUNGEST_S = 60.0
_REMEMBERED = 1000


@dataclass(frozen=True, eq=False)
class SpotMap:
    """Arrays of two dimensions are indexed [centroid, separation]."""

    centroids_um: np.ndarray
    separations_um: np.ndarray  # evenly spaced in their logarithm
    sigmas: np.ndarray  # between the pair and the one source most like it
    kinds: np.ndarray  # RESOLVED, AMBIGUOUS or BLIND
    resolution_um: np.ndarray  # per centroid: all wider pairs are resolved; inf if none is

    @property
    def best(self) -> tuple[float, float] | None:
        """The centroid with the finest resolution, and that resolution.

        Among centroids within 3 % of the finest, the one nearest the middle is taken.
        """
        if not np.isfinite(self.resolution_um).any():
            return None
        good = np.flatnonzero(self.resolution_um <= 1.03 * self.resolution_um.min())
        index = good[np.abs(self.centroids_um[good] - self.centroids_um.mean()).argmin()]
        return float(self.centroids_um[index]), float(self.resolution_um[index])


def separation_grid_um(forecast: Forecast, count: int) -> np.ndarray:
    widest_um = forecast.prior.max_separation_um
    return np.geomspace(_NARROWEST_SHARE * widest_um, widest_um, count)


def classify(contrast: Contrast, error: float) -> np.ndarray:
    needed = needed_distance2(error)
    return np.select([contrast.in_place < needed, contrast.anywhere < needed], [BLIND, AMBIGUOUS])


def last_crossing(grid: np.ndarray, distance2: np.ndarray, error: float) -> float:
    """From where on an ascending grid the distance stays large enough; inf if it never does."""
    spans = resolved_spans(grid, distance2, error)
    return spans[-1][0] if spans and math.isinf(spans[-1][1]) else math.inf


def map_spots(forecast: Forecast, samples: int, q: float = 0.5, error: float = 1e-3) -> SpotMap:
    """Over the prior's centroids and separations."""
    centroids_um = np.linspace(*forecast.prior.centroid_um, 41)
    separations_um = separation_grid_um(forecast, 30)
    scenes = [SceneParameters(x, d, q) for x in centroids_um for d in separations_um]
    flat = forecast.contrast(scenes, [samples])
    contrast = Contrast(*(each.reshape(len(centroids_um), -1) for each in flat))
    return SpotMap(
        centroids_um,
        separations_um,
        sigmas=np.sqrt(contrast.anywhere),
        kinds=classify(contrast, error),
        resolution_um=np.array(
            [last_crossing(separations_um, row, error) for row in contrast.anywhere]
        ),
    )


class SpotWatch:
    """Tells the live view when its scene sits where a pair might not be recognised.

    Make one per calibration and settings. Answers are remembered by position, age and length.
    """

    def __init__(
        self,
        calibration: Calibration,
        settings: AnalysisSettings | None = None,
        channels: Sequence[str] | None = None,
        rate_hz: float = 10_000.0,
    ) -> None:
        self._arguments, self._rate_hz = (calibration, settings, channels), rate_hz
        self._usual = Forecast(*self._arguments, Question(rate_hz=rate_hz))
        self._examine: Callable[..., str | None] = functools.lru_cache(_REMEMBERED)(self._examined)
        forecast = functools.partial(Forecast, *self._arguments)
        self._forecast: Callable[..., Forecast] = functools.lru_cache(4)(forecast)

    def warning(self, assessment: Assessment) -> str | None:
        # A verdict of two has already ruled out every single source.
        if assessment.position_um is None or assessment.verdict in ("two", "misfit"):
            return None
        step_um = _WATCH_STEP_WIDTHS * self._usual.calibration.rayleigh_limit_um
        age_s = assessment.calibration_age_s
        question = Question(
            rate_hz=self._rate_hz,
            power=min(_power_of_two(self._power(assessment)), 64),
            age_s=age_s and _power_of_two(max(age_s, _YOUNGEST_S)),
            references=assessment.references > 0,
        )
        position_um = round(step_um * round(assessment.position_um / step_um), 1)
        return self._examine(position_um, _power_of_two(assessment.samples), question)

    def _power(self, assessment: Assessment) -> float:
        forecast = self._usual
        if not forecast.discriminator.model.guarded or FUNDAMENTAL not in assessment.intensities:
            return 1.0
        column = forecast.channels.index(FUNDAMENTAL)
        light = assessment.intensities[FUNDAMENTAL].measured - forecast.model.offset[column]
        return max(
            light / forecast.curves.mixture(assessment.position_um or 0, 0, 0.5)[column], 1e-8
        )

    def _examined(self, position_um: float, samples: float, question: Question) -> str | None:
        forecast = self._forecast(question)
        separations_um = separation_grid_um(forecast, 16)
        centroid_um = float(np.clip(position_um, *forecast.prior.centroid_um))
        contrast = forecast.contrast(
            [SceneParameters(centroid_um, d, 0.5) for d in separations_um], [samples]
        )
        hidden_um = last_crossing(separations_um, contrast.anywhere[0], 1e-3)
        if hidden_um <= WIDEST_ONE * forecast.calibration.rayleigh_limit_um:
            return None
        kinds = classify(contrast, 1e-3)[0]
        mirrored = kinds[kinds != RESOLVED][-1] == AMBIGUOUS
        return (
            f"{'Ambiguous' if mirrored else 'Blind'} spot near {position_um:g} µm: if a pair up to "
            f"{min(hidden_um, separations_um[-1]):.0f} µm apart came here, "
            "it might not be called two."
        )


def _power_of_two(value: float) -> float:
    return 2.0 ** round(math.log2(value))
