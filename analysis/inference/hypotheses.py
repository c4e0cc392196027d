"""The three hypotheses: their priors, their evidence, and what follows from it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from .evidence import Effort, Integral, Likelihood, ParameterPrior
from .marginals import binned
from .prior import ScenePrior

Verdict = Literal["one", "two", "undecided", "misfit"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
PRIOR_PROBABILITY = {"source_1": 0.25, "source_2": 0.25, "both": 0.5}


@dataclass(frozen=True)
class Hypothesis:
    log_evidence: float
    posterior: float
    relative_belief: float
    strength: float  # the posterior probability of a relative belief no greater than this one


def compare(log_evidence: Mapping[str, float]) -> dict[str, Hypothesis]:
    best = max(log_evidence.values())
    ratio = {name: math.exp(value - best) for name, value in log_evidence.items()}
    total = sum(PRIOR_PROBABILITY[name] * value for name, value in ratio.items())
    posterior = {name: PRIOR_PROBABILITY[name] * value / total for name, value in ratio.items()}
    return {
        name: Hypothesis(
            log_evidence=value,
            posterior=posterior[name],
            relative_belief=ratio[name] / total,
            strength=sum(
                p for other, p in posterior.items() if log_evidence[other] <= value + 1e-6
            ),
        )
        for name, value in log_evidence.items()
    }


class Comparison:
    """The evidence for each hypothesis under one likelihood."""

    def __init__(self, likelihood: Likelihood, prior: ScenePrior, effort: Effort) -> None:
        self.likelihood, self.prior, self.effort = likelihood, prior, effort
        self.integrals = {
            name: Integral(likelihood, region, effort) for name, region in prior.regions.items()
        }
        logs = {name: integral.log_evidence for name, integral in self.integrals.items()}
        self.hypotheses = compare(logs)
        either = float(np.logaddexp(logs["source_1"], logs["source_2"]))
        self.log_evidence_one = either - math.log(2)
        self.log_bayes_factor = logs["both"] - self.log_evidence_one

    @property
    def best(self) -> Integral:
        return max(self.integrals.values(), key=lambda integral: integral.log_evidence)

    def verdict(self, decision_posterior: float) -> Verdict:
        """One and two are equally likely beforehand, so relative belief exceeds 1 above a half."""
        two = self.hypotheses["both"].posterior
        if max(two, 1 - two) < decision_posterior or two == 0.5:
            return "undecided"
        return "two" if two > 0.5 else "one"

    def source(self, odds: float) -> int | None:
        """The lone source, if one is favoured over the other by these odds."""
        lead = self.integrals["source_1"].log_evidence - self.integrals["source_2"].log_evidence
        return None if abs(lead) <= max(math.log(odds), 1e-6) else 1 if lead > 0 else 2

    def lone_position_um(self) -> float:
        """Given one source: the mean about the likeliest position, without its mirror image."""
        lone = self.integrals["source_1"], self.integrals["source_2"]
        x, _, _, weight = max(lone, key=lambda integral: integral.log_evidence).points(100)
        likeliest = x[weight.argmax()]
        near = np.abs(x - likeliest) <= max(abs(likeliest) / 2, 1.0)
        return float(np.average(x[near], weights=weight[near]))

    def widest_pair_um(self, shares: tuple[float, ...], odds: float) -> float:
        """The widest separation, at any of these q, whose evidence is 1/odds of one source's."""
        needed = self.log_evidence_one - math.log(odds * self.prior.max_separation_um * len(shares))
        points = []
        for q in shares:
            # Pivoting on the centre of light lays the posterior's ridge along an axis.
            region = replace(self.prior.pair, q=ParameterPrior(q, q), pivot=q)
            integral = Integral(self.likelihood, region, Effort(1.0, 3000), needed - 1)
            sample = integral.points(600)
            size = math.exp(min(integral.log_evidence - needed, 200)) / len(shares) ** 2
            points.append((np.abs(sample.separation_um), sample.weight * size))
        edges, density = binned(*map(np.concatenate, zip(*points, strict=True)), bins=60)
        over = np.flatnonzero(density > 1 / len(shares))
        return float(edges[over[-1] + 1]) if len(over) else 0.0
