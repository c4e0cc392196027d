"""What a calibration says that a scene will look like, and how unlike any one source that is."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...config.analysis import AnalysisSettings
from ..calibration import Calibration
from ..calibration.ageing import Reference, Timing
from ..calibration.error_budget import Allowances, ErrorBudget
from ..curves import SceneParameters
from ..discrimination import Assessment, Discriminator
from ..models.robust import CONDITIONING
from ..moments import Moments
from ..scan import Scan
from ..verdict.look_alikes import MIXING_ALLOWANCES
from .noise import SampleNoise
from .question import Question

_CHANGED_RIG_WEIGHT = 2.5  # makes 4 standard deviations count as 6.2, an error of 1e-3
_RIVAL_STEPS = 80
_RIVAL_BASINS = 3
_GOLDEN = (math.sqrt(5) - 1) / 2
_GOLDEN_STEPS = 16
_MOST_ROWS = 5000
_VISIT_S = 0.7  # from one reference to the next, with quick stages
_MOST_PARTS = 20  # a longer scene is credited with no more references
_CENTRE_STEP_WIDTHS = 0.01


class Contrast(NamedTuple):
    """Squared distances, in standard deviations, from pairs to the one source most like each."""

    anywhere: np.ndarray
    in_place: np.ndarray  # to one source at about the pair's centre of light


class Forecast:
    """For the question's rate, power, age and references. Samples are taken as independent."""

    def __init__(
        self,
        calibration: Calibration,
        settings: AnalysisSettings | None = None,
        channels: Sequence[str] | None = None,
        question: Question | None = None,
    ) -> None:
        self.question = question = question or Question()
        self.rate_hz, self.power = rate_hz, power = question.rate_hz, question.power
        self.discriminator = Discriminator(_condensed(calibration), settings, channels)
        self.calibration, self.prior = self.discriminator.calibration, self.discriminator.prior
        self.model = self.discriminator.model.robust
        self.channels, self.range_um = self.model.channels, self.model.range_um
        self.noise = SampleNoise(calibration, self.channels, rate_hz)
        self.curves = self.model.curves.scaled(power)

        self._budgets: dict[tuple[float, float], ErrorBudget] = {}

    def timing(self, centre_um: float, samples: float) -> Timing:
        """With references planned as a run would take them, if the question has any."""
        timing, judge = Timing.at(self.question.age_s), self.discriminator
        if not (self.question.references and judge.uses_references):
            return timing
        duration_s = self._duration_s(samples)
        parts = math.ceil(duration_s / judge.reference_interval_s - 1e-9)
        age_s, references, spans_s = timing.spans_s[0][0], [], []
        visits = judge.reference_visits(centre_um, off_axis=True)
        for part in range(parts + 1):
            for visit in visits:
                references.append(Reference(*visit, age_s := age_s + _VISIT_S))
            if part < parts:
                spans_s.append((age_s + _VISIT_S, age_s := age_s + _VISIT_S + duration_s / parts))
            visits = judge.reference_visits(centre_um, off_axis=False)[::-1]
        return Timing(spans_s, references, timing.known)

    def _duration_s(self, samples: float) -> float:
        """As far as references care."""
        longest_s = _MOST_PARTS * self.discriminator.reference_interval_s
        return float(np.clip(samples / self.rate_hz, _VISIT_S, longest_s))

    def _allowances(self, signal: np.ndarray, scene: SceneParameters, samples: float) -> Allowances:
        """Scenes with nearby centres share references, each as if they were taken at its own."""
        key = 0.0, 0.0
        if self.question.references:
            step_um = _CENTRE_STEP_WIDTHS * self.calibration.rayleigh_limit_um
            centre_um = step_um * round(scene.centre_of_light_um / step_um)
            centre_um = float(np.clip(centre_um, *self.range_um))
            scene = scene._replace(centroid_um=scene[0] + centre_um - scene.centre_of_light_um)
            key = centre_um, self._duration_s(samples)
        if key not in self._budgets:
            self._budgets[key] = self.model.history.budget(self.timing(key[0], samples))
        return self._budgets[key].at(signal, self.power, scene)

    def trial(self, scene: SceneParameters, samples: int, rng: np.random.Generator) -> Assessment:
        """The verdict on a window of the scene, with noise, drift and calibration error."""
        timing = self.timing(scene.centre_of_light_um, samples)
        signal, variance = self.curves.mixture(*scene), self.noise.variance(*scene, self.power)
        allowance = self.model.history.budget(timing).at(signal, self.power, scene).usual
        mean = rng.multivariate_normal(signal, allowance, check_valid="ignore") + self.model.offset
        mean, variance = self.model.draw(mean, variance, samples, rng)
        moments = Moments.from_mean(self.channels, mean, variance / samples, samples, self.rate_hz)
        return self.discriminator.assess(moments, timing)

    def contrast(self, scenes: Sequence[SceneParameters], samples: Sequence[float]) -> Contrast:
        """For each number of samples, which may be infinite, by each scene.

        The rivals are those that a verdict of two must beat: any mixture of the beams at one
        position, and one beam alone that has changed shape or is on a rig that has drifted more.
        """
        x, d, q = np.transpose(scenes)
        signals, identity = self.curves.mixture(x, d, q), np.eye(len(self.channels))
        own = self.noise.variance(x, d, q, self.power) / np.array(samples)[:, None, None]
        own += (CONDITIONING * signals) ** 2 + 1e-60
        known = signals[:, :, None] * signals[:, None, :] + own[..., None] * identity
        rows = samples if self.question.references else samples[:1]
        pairs = list(zip(signals, scenes, strict=True))
        allowances = np.array([[self._allowances(*pair, row) for pair in pairs] for row in rows])
        centre, reach = (x + (0.5 - q) * d)[:, None], np.abs(d)[:, None] / 4
        found = []
        for name, allowance in zip(Allowances._fields, np.moveaxis(allowances, 2, 0), strict=True):
            mixes = name in MIXING_ALLOWANCES
            other_beam, weight = (0.5, 1.0) if mixes else (self.prior.q0, _CHANGED_RIG_WEIGHT)
            rivals = _Rivals(self, signals, known + allowance, other_beam)
            in_place = rivals.least(centre - reach, centre + reach)
            found.append(
                weight * np.array([np.minimum(in_place, rivals.least_anywhere()), in_place])
            )
        return Contrast(*np.min(found, axis=0))


class _Rivals:
    """Chi-squared against one beam with at most the share `other_beam` of the other."""

    def __init__(
        self, forecast: Forecast, signals: np.ndarray, covariances: np.ndarray, other_beam: float
    ) -> None:
        self._curves, self._range_um = forecast.curves, forecast.range_um
        self._signals, self._other_beam = signals[:, None], other_beam
        self._whiteners = np.swapaxes(np.linalg.inv(np.linalg.cholesky(covariances)), -1, -2)

    def chi2(self, x_um: np.ndarray) -> np.ndarray:
        first, second = (
            (self._curves.at(source, x_um) - self._signals) @ self._whiteners for source in (1, 2)
        )
        gap = first - second
        best = -np.vecdot(gap, second) / (np.vecdot(gap, gap) + 1e-300)
        q = np.where(best < 0.5, best.clip(0, self._other_beam), best.clip(1 - self._other_beam, 1))
        residuals = second + q[..., None] * gap
        return np.vecdot(residuals, residuals)

    def least_anywhere(self) -> np.ndarray:
        grid, step = np.linspace(*self._range_um, _RIVAL_STEPS + 1, retstep=True)
        chi2 = self.chi2(grid)
        padded = np.pad(chi2, [(0, 0), (0, 0), (1, 1)], constant_values=np.inf)
        in_basin = (chi2 <= padded[..., :-2]) & (chi2 <= padded[..., 2:])
        best = grid[np.argsort(np.where(in_basin, chi2, np.inf))[..., :_RIVAL_BASINS]]
        # Each side is searched alone: mirror solutions near the null may share a step.
        low = np.concatenate([best - step, best], axis=-1)
        return self.least(low, low + step)

    def least(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Over the intervals along the last axis, by golden sections."""
        low, high = low.clip(*self._range_um), high.clip(*self._range_um)
        at = low + _GOLDEN * (high - low)
        value = self.chi2(at)
        for _ in range(_GOLDEN_STEPS):
            mirrored = low + high - at
            other = self.chi2(mirrored)
            worse = np.where(other < value, at, mirrored)
            at, value = np.where(other < value, mirrored, at), np.minimum(other, value)
            low, high = np.where(worse < at, worse, low), np.where(worse < at, high, worse)
        return value.min(axis=-1)


def _condensed(calibration: Calibration) -> Calibration:
    """With a row per dwell in place of raw samples, so that it is quick to send to a worker."""
    if len(calibration.scan) <= _MOST_ROWS:
        return calibration
    dwells = calibration.dwells
    rows = dwells.source, dwells.position_um, dwells.mean, dwells.time_s
    return replace(calibration, scan=Scan(dwells.channels, *rows, unit=calibration.scan.unit))
