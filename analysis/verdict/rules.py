"""From a model's evidence to a verdict."""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...config.analysis import AnalysisSettings
from ...config.errors import InputError
from ..calibration.ageing import Timing
from ..chi_squared import chi2_limit
from ..curves import SceneParameters
from ..inference.estimation import known_region
from ..inference.evidence import Effort, GaussianLikelihood, Integral
from ..inference.hypotheses import Comparison
from ..models.protocol import Model
from ..models.robust import RobustModel
from ..models.rough_fit import rough_fit
from ..moments import Moments
from ..reasons import Reason
from .assessment import Assessment, Intensity, conclude, odds_of
from .diagnosis import Diagnosis
from .look_alikes import ACROSS, look_alikes, movement, rival_evidence, spread_in_y

WIDEST_ONE = 1 / 20  # of the Rayleigh limit: with a wider limit, "one" says too little
_STRAINED_SIGMAS = 3.3  # beyond this, the rig is taken to have changed since its calibration
_MISFIT_SIGMAS = 3.7  # beyond this even so, nothing fits
_LOG_ODDS_OF_CHANGE = math.log(0.1)  # that the rig has changed, before a scene is seen
_COARSE = Effort(3.0, 400)
# The rms movement within a window that is worth naming.
_MOVED_WIDTHS = {"misfit": 3e-3, "undecided": 1.5e-3}
_MOVED_SHARE = 0.4  # of a pair's own spread
_NOISE_DOMINATES = 0.6  # its share of the variance in some direction


class _Fit(NamedTuple):
    """The three hypotheses under one allowance for drift, and the scene that fits best."""

    likelihood: GaussianLikelihood
    comparison: Comparison
    scene: SceneParameters
    chi2: float

    @classmethod
    def of(cls, model: Model, likelihood: GaussianLikelihood) -> "_Fit":
        comparison = Comparison(likelihood, model.prior, model.effort)
        return cls(likelihood, comparison, *likelihood.best_fit(comparison.best))

    def within(self, sigmas: float) -> bool:
        return self.chi2 <= chi2_limit(len(self.likelihood.mean) - 2, sigmas)


class Rules:
    def __init__(self, model: Model, settings: AnalysisSettings) -> None:
        self._model, self._decision = model, settings.decision_posterior
        self._odds = odds_of(settings.decision_posterior)
        self._known = known_region(model.prior.pair, settings.estimation, model.range_um)

    @cached_property
    def _across(self) -> RobustModel | None:
        """For the port in y, if the verdict has no other use for it."""
        model = self._model.robust
        if model.settings.channels or ACROSS[1] in model.channels:
            return None
        try:
            known = set(ACROSS) <= set(model.calibration.channels)
            return type(model)(model.calibration, model.settings, ACROSS) if known else None
        except InputError:  # it was clipped in the scan
            return None

    def assess(self, moments: Moments, timing: Timing, known_fault: Reason | None) -> Assessment:
        return replace(self._assess(moments, timing, known_fault), calibration_age_s=timing.age_s)

    def _assess(self, moments: Moments, timing: Timing, known_fault: Reason | None) -> Assessment:
        model = self._model
        if reason := model.unusable(moments):
            return Assessment("misfit", reason, moments.count)
        if not model.guarded:
            return self._concluded(model, moments, _Fit.of(model, model.likelihood(moments)))
        readable = model.robust.for_window(moments)
        aged = readable.at(timing)
        if aged.budget.fault:
            return Assessment("misfit", aged.budget.fault, moments.count)
        result = replace(
            self._guarded(aged, moments, known_fault), references=aged.budget.references
        )
        if result.verdict == "undecided" and not timing.known:
            fresh = readable.at(Timing.at(0.0, moments.duration_s))
            if self._guarded(fresh, moments, result.reason).decided:
                result = replace(result, reason=result.reason.with_remedy("age"))
        if (
            self._across
            and result.verdict in ("one", "undecided")
            and result.position_um is not None
        ):
            scene = SceneParameters(result.position_um, 0.0, float(result.source != 2))
            if spread := spread_in_y(self._across, moments, timing, scene):
                result = result.overruled("undecided", spread)
        if left_out := [name for name in model.channels if name not in readable.channels]:
            return result.noting(f"Too few readings of {', '.join(left_out)} to use them.")
        return result

    def _concluded(
        self, model: Model, moments: Moments, fit: _Fit, axis_error_um: float = 0.0
    ) -> Assessment:
        found = conclude(fit.comparison, moments.count, self._decision, self._known, axis_error_um)
        return replace(found, intensities=_intensities(model, fit.likelihood, fit.scene))

    def _guarded(
        self, model: RobustModel, moments: Moments, known_fault: Reason | None
    ) -> Assessment:
        signal, noise = model.signal(moments), model.noise(moments)
        width_um = model.calibration.rayleigh_limit_um
        scene, brightness = rough_fit(model, signal, noise, model.prior.any_scene)
        allowances = model.budget.at(signal, brightness, scene)
        usual, reshaped, wider = (model.likelihood(moments, brightness, a) for a in allowances)

        # A coarse look first spares the full integrals where nothing comes near to fitting.
        coarse, first, fit = Integral(wider, model.prior.any_scene, _COARSE), None, None
        if 2 * (wider.log_peak - coarse.log_ceiling) < chi2_limit(len(signal), 2 * _MISFIT_SIGMAS):
            first = _Fit.of(model, usual)
            fit = _usual_or_wider(model, first, wider)
        diagnosis, fault = Diagnosis(model, signal, noise), None
        if fit is None:
            fault = movement(model, moments, scene, _MOVED_WIDTHS["misfit"] * width_um)
            fault = fault or known_fault or diagnosis.explain()
        elif fit.likelihood is wider:
            fault = diagnosis.hidden_swap(fit.comparison.best.log_evidence)
        if fault:
            intensities = _intensities(model, wider, wider.best_fit(coarse)[0])
            return Assessment("misfit", fault, moments.count, intensities=intensities)

        assert first and fit
        result = self._concluded(model, moments, fit, model.calibration.axis_error_um)
        if fit is not first:
            result = result.noting("The rig has drifted more than its calibration foresaw.")
            # A poor fit must never make a verdict more confident.
            if result.decided and result.verdict != first.comparison.verdict(self._decision):
                return result.overruled(
                    "undecided", Reason("more_drift", _remedy(model, noise, fit))
                )
        if result.verdict == "one":
            return self._confirm_one(result, fit, model, noise)
        if result.verdict == "two":
            # References would have shown swapped cables.
            if not model.budget.references and (swap := diagnosis.swap_posing_as_pair(brightness)):
                return result.overruled(*swap)
            doubt = movement(model, moments, fit.scene, _MOVED_SHARE * fit.scene.spread_um)
            rival = max(look_alikes(model, fit.likelihood, reshaped), key=lambda r: r.log_evidence)
            lead = fit.comparison.integrals["both"].log_evidence - rival.log_evidence
            if lead < fit.comparison.log_bayes_factor:
                result = replace(result, log_bayes_factor=lead, rival=rival.name)
            doubt = doubt or (rival.reason if lead < math.log(self._odds) else None)
            return result.overruled("undecided", doubt) if doubt else result
        moved = movement(model, moments, fit.scene, _MOVED_WIDTHS["undecided"] * width_um)
        reason = moved or result.reason.with_remedy(_remedy(model, noise, fit))
        return replace(result, reason=reason)

    def _confirm_one(
        self, result: Assessment, fit: _Fit, model: RobustModel, noise: np.ndarray
    ) -> Assessment:
        assert result.limits is not None
        if result.limits.equal_um > WIDEST_ONE * model.calibration.rayleigh_limit_um:
            remedy = _remedy(model, noise, fit)
            reason = Reason("wide_limit", remedy, equal_um=result.limits.equal_um)
            return result.overruled("undecided", reason)
        # Fitting error alone makes identical beams differ a little, so naming one takes more.
        source = fit.comparison.source(self._odds**2)
        reason = Reason("one", None, **result.reason.values | {"source": source})
        return replace(result, source=source, reason=reason)


def _usual_or_wider(model: RobustModel, fit: _Fit, wider: GaussianLikelihood) -> _Fit | None:
    """The wider allowance is taken if the usual one fails, or one source is likelier by it."""
    changed = rival_evidence(model, wider) + _LOG_ODDS_OF_CHANGE
    if fit.within(_STRAINED_SIGMAS) and changed < fit.comparison.best.log_evidence:
        return fit
    fit = _Fit.of(model, wider)
    return fit if fit.within(_MISFIT_SIGMAS) else None


def _remedy(model: RobustModel, noise: np.ndarray, fit: _Fit) -> str:
    """What limits an undecided window."""
    if not model.has_quadrant:
        return model.mirror_remedy
    if not model.calibration.has_darks:
        return "darks"
    whitener = fit.likelihood.whitener
    noisy = np.linalg.eigvalsh(whitener @ noise @ whitener.T)[-1] > _NOISE_DOMINATES
    return "averaging" if noisy else "drift" if model.budget.references else "references"


def _intensities(
    model: Model, likelihood: GaussianLikelihood, scene: SceneParameters
) -> dict[str, Intensity]:
    rows = model.intensities(likelihood, scene).T.tolist()
    return {name: Intensity(*row) for name, row in zip(model.channels, rows, strict=True)}
