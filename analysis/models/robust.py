"""The default model: unknown brightness, drift and calibration error, and a guarded verdict."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ...config.analysis import DEFAULT_CENTROID_UM, AnalysisSettings
from ...config.errors import InputError
from ..calibration import Calibration
from ..calibration.error_budget import ErrorBudget
from ..inference.chi_squared import chi2_limit
from ..inference.estimation import known_region
from ..inference.evidence import (
    Effort,
    GaussianLikelihood,
    Integral,
    ParameterPrior,
    SceneParameters,
)
from ..inference.hypotheses import Comparison
from ..inference.prior import fit_prior
from ..moments import Moments
from ..verdict.assessment import Assessment, conclude, describe_one, odds_of
from ..verdict.diagnosis import Diagnosis
from ..verdict.screening import movement, unusable
from .rough_fit import rough_fit

EFFORT = Effort(tolerance=0.3, max_cells=12_000)
_STRAINED_SIGMAS = 3.3  # beyond this, the rig is taken to have changed since its calibration
_MISFIT_SIGMAS = 3.7  # beyond this even so, nothing fits
_LOG_ODDS_OF_CHANGE = math.log(0.1)  # that the rig has changed, before a scene is seen
_WIDEST_ONE = 1 / 20  # of the Rayleigh limit
_DEFAULT_SPAN_UM = DEFAULT_CENTROID_UM[1] - DEFAULT_CENTROID_UM[0]
_LEAST_AXIS_ERROR_UM = 0.01


@dataclass(frozen=True)
class _Fit:
    """The three hypotheses under one allowance for drift, and the scene that fits best."""

    likelihood: GaussianLikelihood
    comparison: Comparison
    scene: SceneParameters
    chi2: float

    def within(self, sigmas: float) -> bool:
        return self.chi2 <= chi2_limit(len(self.likelihood.mean) - 2, sigmas)


class RobustModel:
    budget_type = ErrorBudget
    without_quadrant = "The quadrant detector would help: without it a pair can mirror one source."

    def __init__(
        self, calibration: Calibration, settings: AnalysisSettings, channels: tuple[str, ...]
    ) -> None:
        self.calibration, self.settings, self.channels = calibration, settings, channels
        self.range_um = calibration.usable_range_um(channels)
        self.prior = fit_prior(settings.prior, self.range_um)
        self._known = known_region(self.prior.pair, settings.estimation, self.range_um)
        budget = self.budget_type(calibration, channels, settings.unknown_offset_v)
        self._budgets = {channels: budget}
        self._odds = odds_of(settings.decision_posterior)
        self._axis_error_um = math.hypot(
            calibration.response.pointing_drift_um, _LEAST_AXIS_ERROR_UM
        )

    def budget(self, moments: Moments) -> ErrorBudget:
        """For the channels that this window has: a slow one may have too few readings."""
        channels = self._budgets[self.channels].readable(moments)
        if len(channels) < 2:
            raise InputError(f"the window has too few of the channels {', '.join(self.channels)}")
        if channels not in self._budgets:
            offset_v = self.settings.unknown_offset_v
            self._budgets[channels] = self.budget_type(self.calibration, channels, offset_v)
        return self._budgets[channels]

    def trusts_prior(self, has_quadrant: bool) -> bool:
        """Without a quadrant only the prior rules out a mirror image, so a narrow one stands."""
        stated = self.settings.prior.centroid_um
        return not has_quadrant and stated is not None and stated[1] - stated[0] < _DEFAULT_SPAN_UM

    def assess(self, moments: Moments, known_fault: str | None = None) -> Assessment:
        try:
            budget = self.budget(moments)
        except InputError:
            return Assessment("misfit", "Too few channels were read in this window.", moments.count)
        if reason := unusable(budget, moments):
            return Assessment("misfit", reason, moments.count)
        signal, noise = budget.signal(moments), budget.noise(moments)
        scene, brightness = rough_fit(budget, signal, noise, self.prior.any_scene)
        systematic = budget.systematic(signal, brightness, scene)
        usual, reshaped, wider = (
            budget.of_window(moments, brightness, each)
            for each in (
                systematic,
                systematic + np.diag(budget.reshaping(signal, brightness)),
                budget.systematic(signal, brightness, scene, wider=True),
            )
        )

        # A coarse look first spares the full integrals where nothing comes near to fitting.
        coarse = Integral(wider, self.prior.any_scene, Effort(3.0, 400))
        least_chi2 = 2 * (wider.log_peak - coarse.log_ceiling)
        fit = None
        if least_chi2 < chi2_limit(len(signal), 2 * _MISFIT_SIGMAS):
            fit = self._usual_or_wider(usual, wider)
        diagnosis = Diagnosis(budget, signal, noise, self.prior, self.range_um)
        decision = self.settings.decision_posterior
        if fit is None:
            reason = movement(budget, moments, scene, least_um=1.0)
            reason = reason or known_fault or diagnosis.explain()
        elif fit.likelihood is wider:
            reason = diagnosis.hidden_swap(fit.comparison.best.log_evidence)
        if fit and not reason and fit.comparison.verdict(decision) == "two":
            reason = diagnosis.swap_posing_as_pair(brightness)
        if fit is None or reason:
            intensities = budget.intensities(wider, wider.best_fit(coarse)[0])
            return Assessment("misfit", str(reason), moments.count, intensities=intensities)

        result = conclude(fit.comparison, moments.count, decision, self._known, self._axis_error_um)
        notes = result.notes
        if fit.likelihood is wider:
            notes += ("The rig has drifted more than its calibration foresaw; consider a new one.",)
        if left_out := [name for name in self.channels if name not in budget.channels]:
            notes += (f"Too few readings of {', '.join(left_out)} to use them.",)
        intensities = budget.intensities(fit.likelihood, fit.scene)
        result = replace(result, notes=notes, intensities=intensities)
        if result.verdict == "one":
            return self._confirm_one(result, fit, budget)
        _, d, q = fit.scene
        if result.verdict == "two":
            spread_um = math.sqrt(q * (1 - q)) * abs(d)
            doubt = movement(budget, moments, fit.scene, 0.4 * spread_um)
            doubt = doubt or self._doubt_two(fit, reshaped, "quad_x" in budget.channels)
            return result.overruled("undecided", doubt) if doubt else result
        moved = movement(budget, moments, fit.scene, least_um=0.5)
        return replace(
            result, reason=moved or f"{result.reason} {self._advice(budget, noise, fit)}"
        )

    def _usual_or_wider(self, usual: GaussianLikelihood, wider: GaussianLikelihood) -> _Fit | None:
        """The wider allowance is taken if the usual one fails, or one source is likelier by it."""
        fit = self._fit(usual)
        changed = self._lone_evidence(wider) + _LOG_ODDS_OF_CHANGE
        if fit.within(_STRAINED_SIGMAS) and changed < fit.comparison.best.log_evidence:
            return fit
        fit = self._fit(wider)
        return fit if fit.within(_MISFIT_SIGMAS) else None

    def _fit(self, likelihood: GaussianLikelihood) -> _Fit:
        comparison = Comparison(likelihood, self.prior, EFFORT)
        return _Fit(likelihood, comparison, *likelihood.best_fit(comparison.best))

    def _lone_evidence(self, likelihood: GaussianLikelihood) -> float:
        lone = (self.prior.regions[name] for name in ("source_1", "source_2"))
        logs = [Integral(likelihood, region, EFFORT).log_evidence for region in lone]
        return float(np.logaddexp.reduce(logs)) - math.log(2)

    def _doubt_two(self, fit: _Fit, reshaped: GaussianLikelihood, has_quadrant: bool) -> str | None:
        """A pair must also beat the things that one source can do to look like one."""
        needed = fit.comparison.integrals["both"].log_evidence - math.log(self._odds)
        mixture, (low, high) = self.prior.together(0.0, 1.0), self.prior.centroid_um
        remedy = "Check each source alone." if has_quadrant else self.without_quadrant
        if Integral(fit.likelihood, mixture, EFFORT, needed).log_evidence > needed:
            return f"A pair fits, but so do both beams at one position. {remedy}"
        if self._lone_evidence(reshaped) > needed:
            return f"A pair fits, but so does one beam whose shape has changed a little. {remedy}"
        if self.trusts_prior(has_quadrant):
            return None
        for start, end in ((self.range_um[0], low), (high, self.range_um[1])):
            if start < end:
                needed_here = needed - math.log((end - start) / (high - low))
                region = replace(mixture, centroid_um=ParameterPrior(start, end))
                outside = Integral(fit.likelihood, region, EFFORT, needed_here)
                if outside.log_evidence > needed_here:
                    return (
                        f"One source at {fit.likelihood.best_fit(outside)[0].centroid_um:.1f} µm, "
                        "outside the prior, fits as well as a pair; widen prior.centroid."
                    )
        return None

    def _confirm_one(self, result: Assessment, fit: _Fit, budget: ErrorBudget) -> Assessment:
        assert result.limits is not None
        if result.limits.equal_um > _WIDEST_ONE * self.calibration.rayleigh_limit_um:
            remedy = (
                "Take a calibration with darks and repeats, or more light."
                if "quad_x" in budget.channels
                else self.without_quadrant
            )
            reason = (
                f"One source fits, but so does an equal pair {result.limits.equal_um:.0f} µm apart."
            )
            return result.overruled("undecided", f"{reason} {remedy}")
        # Fitting error alone makes identical beams differ a little, so naming one takes more.
        source = fit.comparison.source(self._odds**2)
        return replace(
            result, source=source, reason=describe_one(source, result.limits, self.prior.q0)
        )

    def _advice(self, budget: ErrorBudget, noise: np.ndarray, fit: _Fit) -> str:
        """What limits an undecided window."""
        if "quad_x" not in budget.channels:
            return self.without_quadrant
        if not self.calibration.has_darks:
            return "A calibration with darks would help."
        whitener = fit.likelihood.whitener
        if np.linalg.eigvalsh(whitener @ noise @ whitener.T)[-1] > 0.6:
            return "Averaging for longer would help."
        return "Drift sets the limit, so averaging for longer will not help."
