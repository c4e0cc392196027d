"""What one window of samples shows."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

from ..inference.estimation import EDGE_SHARE, Estimate, PairPosterior
from ..inference.evidence import Integral, Region
from ..inference.hypotheses import PRIOR_PROBABILITY, Comparison, Hypothesis, Verdict
from ..reasons import Reason

_ESTIMATES = ("separation_um", "centroid_um", "q")
_UNDETERMINED_Q = 0.5  # a credible interval this wide
_HOPELESS_LOG_RATIO = 30.0
_EDGE_NOTES = {
    "separation_um": "The separation is at the prior's limit; raise prior.max_separation.",
    "centroid_um": "The position is at the prior's edge; widen prior.centroid.",
    "q": "The companion is at the prior's faint limit; lower prior.q0.",
}


class Limits(NamedTuple):
    """The widest pair that the data do not rule out."""

    equal_um: float  # of equal brightness
    faintest_um: float  # whose companion has the share q0


class Intensity(NamedTuple):
    """A channel's mean, against that of the scene which fits best."""

    measured: float
    predicted: float
    error: float  # one standard deviation of the difference


@dataclass(frozen=True, repr=False)
class Assessment:
    """Only a `misfit` lacks numbers. Estimates are those given two sources."""

    verdict: Verdict
    reason: Reason
    samples: int
    source: int | None = None
    hypotheses: Mapping[str, Hypothesis] = field(default_factory=dict)
    log_bayes_factor: float | None = None  # of two sources against their closest `rival`
    rival: str = "one source"
    separation_um: Estimate | None = None
    centroid_um: Estimate | None = None
    q: Estimate | None = None
    position_um: float | None = None  # given one source
    limits: Limits | None = None  # where the evidence favours one source
    intensities: Mapping[str, Intensity] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    exact: bool = True
    calibration_age_s: float | None = None  # None if unknown
    references: int = 0
    posterior: PairPosterior | None = field(default=None, compare=False)  # for plots

    @property
    def decided(self) -> bool:
        return self.verdict in ("one", "two")

    def overruled(self, verdict: Verdict, reason: Reason) -> "Assessment":
        return replace(self, verdict=verdict, reason=reason, source=None)

    def noting(self, note: str) -> "Assessment":
        return replace(self, notes=(*self.notes, note))

    def to_json(self) -> dict[str, Any]:
        unknown = dict.fromkeys(Hypothesis.__dataclass_fields__)
        estimates = {name: getattr(self, name) for name in _ESTIMATES}
        return {
            "samples": self.samples,
            "verdict": self.verdict,
            "reason": str(self.reason),
            "reason_code": self.reason.code,
            "source": self.source,
            "hypotheses": {
                name: asdict(self.hypotheses[name]) if self.hypotheses else dict(unknown)
                for name in PRIOR_PROBABILITY
            },
            "log_bayes_factor": self.log_bayes_factor,
            "rival": self.rival,
            **{
                name: each.to_json() if each else dict.fromkeys(("estimate", "low", "high"))
                for name, each in estimates.items()
            },
            "position_um": _rounded(self.position_um),
            "limits": self.limits and {k: _rounded(v) for k, v in self.limits._asdict().items()},
            "intensities": {
                name: {key: _rounded(value) for key, value in each._asdict().items()}
                for name, each in self.intensities.items()
            },
            "notes": list(self.notes),
            "exact": self.exact,
            "calibration_age_s": _rounded(self.calibration_age_s),
            "references": self.references,
        }

    def __repr__(self) -> str:
        lines = [f"{self.verdict}: {self.reason}"]
        lines += [
            f"  {name:10}  posterior {h.posterior:.4f}  relative belief {h.relative_belief:.3f}"
            for name, h in self.hypotheses.items()
        ]
        for name in _ESTIMATES if self.verdict == "two" else ():
            each, unit = getattr(self, name), " µm" * name.endswith("_um")
            lines.append(
                f"  {name.removesuffix('_um'):10}  {each.estimate:.3f}{unit}"
                f"  (95 %: {each.low:.3f} to {each.high:.3f})"
            )
        return "\n".join([*lines, *(f"  {note}" for note in self.notes)])


def _rounded(value: float | None) -> float | None:
    return float(f"{value:.7g}") if value is not None and math.isfinite(value) else None


def conclude(
    comparison: Comparison,
    samples: int,
    decision_posterior: float,
    known: Region | None = None,
    position_error_um: float = 0.0,
) -> Assessment:
    """The assessment that the evidence alone supports, for any likelihood.

    `known` is the prior for the estimates, if it differs from that of the hypothesis `both`.
    """
    pair = comparison.integrals["both"]
    if known is not None and known != pair.region:
        pair = Integral(comparison.likelihood, known, comparison.effort)
    wanted = comparison.log_bayes_factor > 0 or pair is not comparison.integrals["both"]
    posterior = PairPosterior(pair.with_tails() if wanted else pair, position_error_um)
    separation, centroid, q = posterior.estimates()
    position = comparison.lone_position_um()

    verdict, odds = comparison.verdict(decision_posterior), odds_of(decision_posterior)
    source = limits = None
    if verdict == "two":
        reason = Reason(
            "two", estimate=separation.estimate, low=separation.low, high=separation.high
        )
    elif verdict == "one":
        source, q0 = comparison.source(odds), comparison.prior.q0
        limits = Limits(
            comparison.widest_pair_um((0.5,), odds), comparison.widest_pair_um((q0, 1 - q0), odds)
        )
        reason = Reason("one", source=source, q0=q0, **limits._asdict())
    else:
        two = comparison.hypotheses["both"].posterior
        reason = Reason("weak_evidence", two=two, one=1 - two, needed=decision_posterior)

    if comparison.log_bayes_factor > 0:
        edges = posterior.crowded_edges()
    else:
        low, high = comparison.prior.centroid_um
        edges = ["centroid_um"] * (min(position - low, high - position) < EDGE_SHARE * (high - low))
    fixed = [name for name in _ESTIMATES if getattr(pair.region, name).fixed]
    notes = [_EDGE_NOTES[name] for name in edges if name not in fixed]
    if verdict == "two" and q.high - q.low > _UNDETERMINED_Q:
        notes.append(
            "The data fix q(1 - q)d² but not q, so a wider and less equal pair fits too. "
            "If q is known, set estimation.q."
        )
    inexact = [each for each in (*comparison.integrals.values(), pair) if not each.exact]
    hopeless = comparison.best.log_evidence - _HOPELESS_LOG_RATIO
    if any(each is pair or each.log_ceiling > hopeless for each in inexact):
        notes.append("The integral reached its limit on work, so the numbers are approximate.")
    elif inexact:
        notes.append("The evidence for a hypothesis that is ruled out is only approximate.")
    return Assessment(
        verdict=verdict,
        reason=reason,
        samples=samples,
        source=source,
        hypotheses=comparison.hypotheses,
        log_bayes_factor=comparison.log_bayes_factor,
        separation_um=separation,
        centroid_um=centroid,
        q=q,
        position_um=position,
        limits=limits,
        notes=tuple(notes),
        exact=not inexact,
        posterior=posterior,
    )


def odds_of(posterior: float) -> float:
    return posterior / (1 - posterior)
