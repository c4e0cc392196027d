"""Why no hypothesis explains a window, in words that name the channel and the likely cause."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from .chi_squared import chi2_limit
from .error_budget import ErrorBudget, best_scale
from .evidence import Belief, Effort, GaussianLikelihood, Integral, Region, Scene
from .moments import Moments
from .prior import ScenePrior
from .rough_fit import first_brightness, rough_fit

_BLUR = 0.01  # of each signal: faults are gross, and a blurred posterior needs few cells
_EFFORT = Effort(tolerance=1.0, max_cells=250)


def unusable(budget: ErrorBudget, moments: Moments) -> str | None:
    """The reason why these samples cannot be judged at all, if there is one."""
    least = budget.least_samples
    if moments.count < least and math.isfinite(moments.degrees_of_freedom):
        return f"Too few samples to tell their noise: {moments.count}, of {least} needed."

    def among(names: list[str] | tuple[str, ...]) -> str:
        return ", ".join(name for name in budget.channels if name in names)

    absurd = np.array(moments.channels)[np.abs(moments.mean) + moments.variance > 1e30].tolist()
    if names := among([*moments.not_finite, *absurd]):
        return f"Samples of {names} are not finite numbers."
    if names := among(moments.clipped):
        return f"The signal is clipped in {names}; lower the gain or the power."
    if budget.is_dark(moments):
        return "No light: every channel is at its dark level. Check the lasers and shutters."
    still = np.array(moments.channels)[moments.variance <= (1e-13 * moments.mean) ** 2].tolist()
    names = among([name for name in still if name not in moments.slow_counts])
    if names and budget.calibration.scan.unit == "V":
        return f"The samples of {names} do not vary at all: clipped, stuck or disconnected."
    return None


class _Trial(NamedTuple):
    """The best fit with some channels set aside."""

    aside: tuple[int, ...]
    scene: Scene
    predicted: np.ndarray  # in all channels
    fits: bool
    log_evidence: float


class _Trials:
    def __init__(self, budget: ErrorBudget, signal: np.ndarray, noise: np.ndarray) -> None:
        self.budget, self.signal, self.noise = budget, signal, noise

    def prepare(self, region: Region) -> None:
        budget, signal = self.budget, self.signal
        scene, brightness = rough_fit(budget, signal, self.noise, region)
        self.centre_um = (region.centroid_um.low + region.centroid_um.high) / 2
        self.covariance = self.noise + budget.systematic(signal, brightness, scene, wider=True)

    def run(self, region: Region, aside: tuple[int, ...] = (), blur: float = _BLUR) -> _Trial:
        budget, signal = self.budget, self.signal.copy()
        signal[list(aside)] = 0.0
        brightness = max(first_brightness(budget, signal, self.centre_um), 1e-9)
        covariance = self.covariance + np.diag((blur * signal) ** 2)
        full = budget.likelihood(signal, brightness, covariance)
        kept = [i for i in range(len(signal)) if i not in aside]
        likelihood = GaussianLikelihood(
            full.curves.of(kept), signal[kept], full.covariance[np.ix_(kept, kept)]
        )
        integral = Integral(likelihood, region, _EFFORT)
        scene, chi2 = likelihood.best_fit(integral)
        predicted = full.curves.mixture(*scene) * best_scale(likelihood, scene)
        # A faulty channel could have read anything of about its size.
        sizes = np.maximum(np.abs(self.signal), np.abs(predicted))[list(aside)]
        log_evidence = integral.log_evidence - float(np.log(2 * sizes + 1e-300).sum())
        return _Trial(aside, scene, predicted, chi2 < chi2_limit(len(kept) - 2, 3.0), log_evidence)


def explain_misfit(
    budget: ErrorBudget,
    signal: np.ndarray,
    noise: np.ndarray,
    prior: ScenePrior,
    range_um: tuple[float, float],
) -> str:
    names, trials = budget.channels, _Trials(budget, signal, noise)
    low, high = range_um
    outside_range = (
        f"The source lies outside the scanned range, {low:.4g} to {high:.4g} µm: HG10 is brighter "
        "against HG00 than anywhere in it. Move the source, or scan a wider range."
    )
    beyond, modes_rise = _beyond_scan(budget, signal, range_um)
    if beyond and modes_rise:
        return outside_range
    if reason := _outside_prior(trials, prior, range_um):
        return reason

    trials.prepare(prior.any_scene)
    singles = [trials.run(prior.any_scene, (i,)) for i in range(len(names)) if len(names) > 2]
    pairs = [
        trial
        for aside in itertools.combinations(range(len(names)), 2)
        if len(names) > 3 and _could_be_swapped(trial := trials.run(prior.any_scene, aside), signal)
    ]
    fitting = [trial for trial in (*singles, *pairs) if trial.fits]
    # A swap predicts the product of its two readings, so it is as economical as one bad channel.
    best = max(fitting, key=lambda t: t.log_evidence + 1.5 * len(t.aside), default=None)
    if best and len(best.aside) == 2:
        first, second = (names[i] for i in best.aside)
        return (
            f"{first} and {second} look swapped: the other channels fit. Check fibres and cables."
        )
    if best:
        (i,) = best.aside
        excess = signal[i] / best.predicted[i] - 1 if best.predicted[i] else math.inf
        amount = f"{abs(excess):.0%}" if abs(excess) < 10 else "far"
        cause = "a beam's waist or focus" if names[i] in ("HG20", "HG02") else "its offset"
        return (
            f"{names[i]} reads {amount} {'above' if excess > 0 else 'below'} what the other channels "
            f"predict. Its gain has probably changed, or {cause}; check it, or calibrate again."
        )
    if beyond:
        return outside_range
    whole = trials.run(prior.any_scene)
    pulls = np.abs(signal - whole.predicted) / np.sqrt(np.diag(trials.covariance))
    worst = " and ".join(names[i] for i in np.argsort(-pulls)[:2])
    return (
        f"No scene fits; {worst} disagree most. Look for swapped channels, changed gains, "
        "stray light or a changed beam, and calibrate again."
    )


def _outside_prior(trials: _Trials, prior: ScenePrior, range_um: tuple[float, float]) -> str | None:
    low, high = range_um
    anywhere = Region(Belief(low, high), Belief(0.0, 0.0), Belief(0.0, 1.0))
    trials.prepare(anywhere)
    lone = trials.run(anywhere, blur=0.0)
    x = lone.scene.centroid_um
    if lone.fits and not prior.centroid_um[0] <= x <= prior.centroid_um[1]:
        return f"One source at {x:.1f} µm fits, but lies outside the prior; widen prior.centroid."
    for share in (0.05, 0.25, 0.45):  # of the range, by which the midpoint may be off centre
        middle, half = (low + high) / 2, share * (high - low)
        apart = Belief(0.0, high - low - 2 * half)
        region = Region(Belief(middle - half, middle + half), apart, Belief(0.1, 0.9), True)
        trials.prepare(region)
        pair = trials.run(region, blur=_BLUR / 4)
        x, d = pair.scene.centroid_um, abs(pair.scene.separation_um)
        inside = d <= prior.max_separation_um and prior.centroid_um[0] <= x <= prior.centroid_um[1]
        if pair.fits and not inside:
            return (
                f"A pair {d:.0f} µm apart around {x:.0f} µm fits, but lies outside the prior; "
                "widen prior.max_separation or prior.centroid."
            )
    return None


def _beyond_scan(
    budget: ErrorBudget, signal: np.ndarray, range_um: tuple[float, float]
) -> tuple[bool, bool]:
    """Whether HG10 over HG00 is beyond that at an end of the scan, and HG20 over HG10 with it."""
    modes = [budget.channels.index(c) for c in ("HG00", "HG10", "HG20") if c in budget.channels]
    if "HG00" not in budget.channels or "HG10" not in budget.channels:
        return False, False
    ends = np.vstack([budget.curves.at(source, range_um) for source in (1, 2)])[:, modes]
    with np.errstate(divide="ignore", invalid="ignore"):
        measured = signal[modes][1:] / np.abs(signal[modes][:-1])
        least = (ends[:, 1:] / ends[:, :-1]).min(axis=0)
    return bool(measured[0] > least[0]), len(modes) == 3 and bool(measured[1] > 0.9 * least[1])


def _could_be_swapped(trial: _Trial, signal: np.ndarray) -> bool:
    """Whatever the two gains, one reading is then too high by the factor that the other is low."""
    measured, predicted = signal[list(trial.aside)], trial.predicted[list(trial.aside)]
    with np.errstate(divide="ignore", invalid="ignore"):
        first, second = np.log(np.abs(measured / predicted))
    return bool(abs(first + second) < 0.3 * abs(first - second))
