"""Why no hypothesis explains a window, in words that name the channel and the likely cause."""

import itertools
import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...config.channels import MODE_CHANNELS, SOURCES, X_MODE_CHANNELS, describe
from ..chi_squared import chi2_limit
from ..curves import SceneParameters
from ..inference.evidence import Effort, GaussianLikelihood, Integral, ParameterPrior, Region
from ..inference.hypotheses import Verdict
from ..models.robust import RobustModel
from ..models.rough_fit import first_brightness
from ..reasons import Reason

_BLUR = 0.005  # of each signal: faults are gross, and a blurred posterior needs few cells
_LOG_ODDS_AGAINST_SWAP = 5.0  # before a scene is seen
_LOG_ODDS_FOR_DOUBT = 1.0  # enough to withhold a verdict of two
_LONE_POSITIONS = 101
_FIT_SIGMAS = 3.0
_ROOM_SIGMAS = 6.0  # in the quick tests, which must miss nothing
_ROOM_SHARE = 0.3
_RIVAL_LOG_ODDS = 5.0  # within this of the best fault, another is named too
_EVEN_SWAP = 0.15  # by how much the logs of the two factors of a swap may fail to cancel
_EFFORT = Effort(tolerance=3.0, max_cells=300)


class _Trial(NamedTuple):
    """The best fit, with some channels set aside."""

    aside: tuple[int, ...]
    scene: SceneParameters
    predicted: np.ndarray  # in all channels
    worst_first: list[int]  # the channels, by how far they are from the prediction
    fits: bool
    log_evidence: float


class Diagnosis:
    """Tries one fault after another, to see which makes the window fit."""

    def __init__(self, model: RobustModel, signal: np.ndarray, noise: np.ndarray) -> None:
        self._model, self._signal, self._noise = model, signal, noise
        self._prior, self._range_um, self._names = model.prior, model.range_um, model.channels
        self._centre = SceneParameters(sum(model.prior.centroid_um) / 2, 0.0, 0.5)
        self._systematics: dict[tuple[bytes, float], np.ndarray] = {}  # most trials share one

    def explain(self) -> Reason:
        low, high = self._range_um
        outside_scan = Reason("outside_scan", low_um=low, high_um=high)
        beyond, modes_rise = self._beyond_scan()
        reason = self._swapped_cables(itertools.combinations(range(len(self._names)), 2))
        if not reason and beyond and modes_rise:
            return outside_scan
        if reason := reason or self._outside_prior() or self._faulty_channels():
            return reason
        if beyond:
            return outside_scan
        first, second, *_ = (self._names[i] for i in self._try(self._prior.any_scene).worst_first)
        return Reason("nothing_fits", first=first, second=second)

    def hidden_swap(self, log_evidence: float) -> Reason | None:
        """For a window that fits only loosely, with this evidence: whether a swap is likelier."""
        as_read = self._try(self._prior.any_scene)
        if as_read.fits:
            return None
        worst, *others = as_read.worst_first
        pairs = ((min(worst, other), max(worst, other)) for other in others)
        return self._swapped_cables(pairs, log_evidence)

    def swap_posing_as_pair(self, brightness: float) -> tuple[Verdict, Reason] | None:
        """A pair can explain almost any two faint readings. If one source explains them swapped,
        that is too much of a coincidence."""
        if not (pairs := self._swaps_near_one_source(brightness)):
            return None
        as_pair = self._try(self._prior.pair).log_evidence
        if fault := self._swapped_cables(pairs, as_pair + _LOG_ODDS_AGAINST_SWAP, self._prior.lone):
            return "misfit", fault
        doubt = self._swapped_cables(pairs, as_pair + _LOG_ODDS_FOR_DOUBT, self._prior.lone)
        return ("undecided", Reason("swap_or_pair", "check", **doubt.values)) if doubt else None

    def _swaps_near_one_source(self, brightness: float) -> list[tuple[int, int]]:
        """A quick test, of all swaps at once, with generous room for every channel."""
        model, count = self._model, len(self._names)
        x = np.linspace(*self._prior.centroid_um, _LONE_POSITIONS)
        lone = brightness * np.array([model.curves.at(source, x) for source in SOURCES])
        error = np.sqrt(np.diag(self._noise + self._systematic(self._signal, brightness)))
        room = np.abs(np.gradient(lone, axis=1)) + _ROOM_SIGMAS * _BLUR * np.abs(lone)
        # Indexed by source, position, channel, and the cable that is taken to carry it.
        miss = np.abs((lone + model.offset)[..., None] - (self._signal + model.offset))
        near = miss < room[..., None] + _ROOM_SIGMAS * np.maximum.outer(error, error)
        wrong = ~near[..., range(count), range(count)]
        others_wrong = wrong.sum(axis=-1)[..., None, None] - wrong[..., None] - wrong[..., None, :]
        found = (near & near.swapaxes(-1, -2) & (others_wrong == 0)).any(axis=(0, 1))
        return [(first, second) for first, second in np.argwhere(np.triu(found, 1)).tolist()]

    def _systematic(self, signal: np.ndarray, brightness: float) -> np.ndarray:
        if (key := (signal.tobytes(), brightness)) not in self._systematics:
            self._systematics[key] = self._model.budget.at(signal, brightness, self._centre).usual
        return self._systematics[key]

    def _try(
        self,
        region: Region,
        aside: tuple[int, ...] = (),
        order: list[int] | slice = slice(None),
    ) -> _Trial:
        model = self._model
        signal = (self._signal + model.offset)[order] - model.offset
        kept = [i for i in range(len(signal)) if i not in aside]
        trusted = np.where(np.isin(np.arange(len(signal)), kept), signal, 0.0)
        brightness = max(first_brightness(model, trusted, self._centre.centroid_um), 1e-9)
        covariance = self._noise[order][:, order] + np.diag((_BLUR * signal) ** 2)
        covariance += self._systematic(signal, brightness)
        full = model.gaussian(trusted, brightness, covariance)
        likelihood = GaussianLikelihood(
            full.curves.of(kept), signal[kept], full.covariance[np.ix_(kept, kept)]
        )
        integral = Integral(likelihood, region, _EFFORT)
        scene, chi2 = likelihood.best_fit(integral)
        predicted = full.curves.mixture(*scene) * likelihood.best_scale(scene)
        # A faulty channel could have read anything of about its size.
        sizes = np.maximum(np.abs(signal), np.abs(predicted))[list(aside)]
        log_evidence = integral.log_evidence - float(np.log(sizes + 1e-300).sum())
        pulls = (signal - predicted) / np.sqrt(np.diag(covariance))
        fits = chi2 < chi2_limit(len(kept) - 2, _FIT_SIGMAS)
        return _Trial(
            aside, scene, predicted, np.argsort(-np.abs(pulls)).tolist(), fits, log_evidence
        )

    def _in_reach(self, signal: np.ndarray) -> bool:
        """A quick test that spares most trials: whether each channel alone could read so."""
        brightness = first_brightness(self._model, signal, self._centre.centroid_um)
        low, high = self._reach * brightness
        slack = _ROOM_SIGMAS * (
            np.sqrt(np.diag(self._noise)) + self._model.unknown_offset * (1 + brightness)
        )
        low, high = (
            low - _ROOM_SHARE * np.abs(low) - slack,
            high + _ROOM_SHARE * np.abs(high) + slack,
        )
        return bool(((low - 0.02 * np.abs(high) <= signal) & (signal <= high)).all())

    @cached_property
    def _reach(self) -> np.ndarray:
        x = np.linspace(*self._prior.pair.reach_um, 41)
        values = np.vstack([self._model.curves.at(source, x) for source in SOURCES])
        return np.array([values.min(axis=0), values.max(axis=0)])

    def _swapped(self, first: int, second: int) -> Reason:
        return Reason("swapped", first=self._names[first], second=self._names[second])

    def _swapped_cables(
        self,
        pairs: Iterable[tuple[int, int]],
        to_beat: float = -math.inf,
        regions: Sequence[Region] = (),
    ) -> Reason | None:
        readings, fitting = self._signal + self._model.offset, []
        for first, second in pairs:
            if math.isclose(readings[first], readings[second], rel_tol=4 * _BLUR):
                continue
            order = list(range(len(readings)))
            order[first], order[second] = second, first
            if not self._in_reach(readings[order] - self._model.offset):
                continue
            for region in regions or [self._prior.any_scene]:
                trial = self._try(region, order=order)
                if trial.fits and trial.log_evidence > to_beat:
                    fitting.append((trial.log_evidence, first, second))
        return self._swapped(*max(fitting)[1:]) if fitting else None

    def _faulty_channels(self) -> Reason | None:
        names, region = self._names, self._prior.any_scene
        fibres = [i for i, name in enumerate(names) if name in MODE_CHANNELS]
        sets = [*((i,) for i in range(len(names))), *itertools.combinations(fibres, 2)]
        trials = [self._try(region, aside) for aside in sets if len(names) - len(aside) >= 2]
        fitting = [t for t in trials if t.fits and (len(t.aside) == 1 or self._swapped_fibres(t))]
        if not fitting:
            return None
        best, *others = sorted(fitting, key=lambda trial: -trial.log_evidence)
        if len(best.aside) == 2:
            return self._swapped(*best.aside)
        (i,) = best.aside
        excess = self._signal[i] / best.predicted[i] - 1 if best.predicted[i] else math.inf
        rivals = [
            names[t.aside[0]]
            for t in others
            if len(t.aside) == 1 and t.log_evidence > best.log_evidence - _RIVAL_LOG_ODDS
        ]
        shows_waist = describe(names[i]).order == 2
        return Reason(
            "faulty_channel",
            channel=names[i],
            excess=excess,
            shows_waist=shows_waist,
            rivals=rivals,
        )

    def _swapped_fibres(self, trial: _Trial) -> bool:
        """Whatever the gains, one reading is then too high by the factor that the other is low."""
        aside = list(trial.aside)
        with np.errstate(divide="ignore", invalid="ignore"):
            first, second = np.log(self._signal[aside] / trial.predicted[aside])
        return bool(abs(first + second) < _EVEN_SWAP * abs(first - second) > 0.1)

    def _outside_prior(self) -> Reason | None:
        (low, high), prior = self._range_um, self._prior
        first, last = prior.centroid_um
        lone = self._try(
            Region(ParameterPrior(low, high), ParameterPrior(0.0, 0.0), ParameterPrior(0.0, 1.0))
        )
        if lone.fits and not first <= (x := lone.scene.centroid_um) <= last:
            return Reason("source_outside_prior", position_um=x)
        for share in (0.05, 0.25, 0.45):  # of the range, by which the midpoint may be off centre
            middle, half = (low + high) / 2, share * (high - low)
            apart = ParameterPrior(0.0, high - low - 2 * half)
            pair = self._try(
                Region(
                    ParameterPrior(middle - half, middle + half),
                    apart,
                    ParameterPrior(0.1, 0.9),
                    True,
                )
            )
            x, d = pair.scene.centroid_um, abs(pair.scene.separation_um)
            if pair.fits and not (d <= prior.max_separation_um and first <= x <= last):
                return Reason("pair_outside_prior", separation_um=d, centroid_um=x)
        return None

    def _beyond_scan(self) -> tuple[bool, bool]:
        """Whether HG10 over HG00 exceeds that at an end of the scan, and HG20 over HG10 too."""
        if not set(X_MODE_CHANNELS[:2]) <= set(self._names):
            return False, False
        modes = [self._names.index(c) for c in X_MODE_CHANNELS[:3] if c in self._names]
        ends = np.vstack([self._model.curves.at(s, self._range_um) for s in (1, 2)])[:, modes]
        with np.errstate(divide="ignore", invalid="ignore"):
            measured = self._signal[modes][1:] / np.abs(self._signal[modes][:-1])
            least = (ends[:, 1:] / ends[:, :-1]).min(axis=0)
        return bool(measured[0] > least[0]), len(modes) == 3 and bool(measured[1] > 0.9 * least[1])
