"""A plan's question and its answer. An infinite length or time means that none is enough."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..inference.rates import Rate
from .blind_spots import KINDS, SpotMap
from .bounds import Bounds
from .question import Question


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """The first paper's test, which knows the separation and has no drift."""

    curve_um: np.ndarray
    success: np.ndarray  # Eq. 6 at `curve_um`
    separations_um: np.ndarray
    predicted: np.ndarray  # Eq. 6 at `separations_um`
    known: list[Rate]  # simulated at `separations_um`, with centroid and q known
    unknown: list[Rate]
    critical_distance_um: float  # Eq. 7
    crossings_um: list[float]  # where Eq. 6 itself passes the error probability

    @property
    def exact_distance_um(self) -> float:
        """Every wider pair is found."""
        return self.crossings_um[-1] if len(self.crossings_um) % 2 else math.inf


@dataclass(frozen=True, eq=False)
class Verdicts:
    """What the engine says of simulated pairs, with drift and calibration error."""

    separations_um: np.ndarray
    counts: list[Counter[str]]

    def rates(self, verdict: str = "two") -> list[Rate]:
        return [Rate(counts[verdict], counts.total()) for counts in self.counts]


@dataclass(frozen=True, eq=False, repr=False)
class Outlook:
    question: Question
    model: str
    channels: tuple[str, ...]
    simulated: bool
    noise_origin: str
    rayleigh_limit_um: float
    axis_um: float  # where HG10 is darkest
    paper: Sensitivity
    verdicts: Verdicts
    resolved_um: list[tuple[float, float]]  # separations that no single source can imitate
    resolution_um: float  # where the longest of those ranges starts
    drift_floor_um: float  # the same after endless averaging
    time_needed_s: float  # to resolve the question's separation
    durations_s: np.ndarray
    resolution_by_duration_um: np.ndarray
    bias_against_one: Rate  # single sources whose evidence favours two
    bias_in_favour_of_one: Rate  # pairs at the question's separation whose evidence does not
    false_two: Rate  # single sources with the verdict two
    precision: dict[float, Bounds]  # by separation, the question's among them
    maps: dict[str, SpotMap]  # "with quadrant" and "without quadrant"; the one in use is first

    def summary(self) -> dict[str, str]:
        """The headline figures in words, by name."""
        question, paper = self.question, self.paper
        needed = f"{self.time_needed_s:.2g} s"
        if self.time_needed_s <= self.durations_s[0]:
            needed += " or less"
        elif math.isinf(self.time_needed_s):
            needed = "no amount of averaging is enough"
        best_case, wanted = "(known scene, no drift)", f"{question.separation_um:g} µm"
        spans = [
            f"pairs from {low:.3g} " + (f"to {high:.3g} µm" if math.isfinite(high) else "µm up")
            for low, high in self.resolved_um
        ]
        age = "unknown, so 8 h" if question.age_s is None else _age(question.age_s)
        lines = {
            "Calibration's age": f"{age}, with{'out' * (not question.references)} references",
            f"Resolved in {question.duration_s:g} s": ", and ".join(spans)
            or "no pair in the prior",
            "Drift floor": _length(self.drift_floor_um),
            f"Time to resolve {wanted}": needed,
            f"Precision at {wanted}": _precision(self.precision[question.separation_um or 0]),
            "Rayleigh limit": _length(self.rayleigh_limit_um),
            "Critical distance, Eq. 7": f"{_length(paper.critical_distance_um)} {best_case}",
            "Critical distance, exact": f"{_length(paper.exact_distance_um)} {best_case}",
            "Bias against one source": str(self.bias_against_one),
            f"Bias in favour of one, at {wanted}": str(self.bias_in_favour_of_one),
            'One source called "two"': str(self.false_two),
        }
        for name, spots in self.maps.items():
            text = "none resolves the widest pair of the prior"
            if spots.best:
                at_um, finest_um = spots.best
                offset = f"{at_um - self.axis_um:+.1f} µm from the axis"
                text = f"{at_um:.4g} µm ({offset}) resolves {_length(finest_um)}"
            lines[f"Best centroid, {name}"] = text
        return lines

    def to_json(self) -> dict[str, Any]:
        """Infinite values become null."""
        paper = self.paper
        simulated = zip(
            paper.separations_um, paper.predicted, paper.known, paper.unknown, strict=True
        )
        judged = zip(self.verdicts.separations_um.tolist(), self.verdicts.counts, strict=True)
        return {
            **self.question.model_dump(),
            "model": self.model,
            "channels": list(self.channels),
            "simulated": self.simulated,
            "noise_from": self.noise_origin,
            "rayleigh_limit_um": self.rayleigh_limit_um,
            "axis_um": self.axis_um,
            "resolved_um": _plain(self.resolved_um),
            "resolution_um": _plain(self.resolution_um),
            "drift_floor_um": _plain(self.drift_floor_um),
            "time_needed_s": _plain(self.time_needed_s),
            "precision": _bounds_json(self.precision[self.question.separation_um or 0]),
            "precision_by_separation": [
                {"separation_um": d} | _bounds_json(each) for d, each in self.precision.items()
            ],
            "critical_distance_um": {
                "eq7": _plain(paper.critical_distance_um),
                "exact": _plain(paper.exact_distance_um),
                "crossings": paper.crossings_um,
            },
            "bias_against_one": self.bias_against_one.to_json(),
            "bias_in_favour_of_one": self.bias_in_favour_of_one.to_json(),
            "false_two": self.false_two.to_json(),
            "success": [
                {
                    "separation_um": d,
                    "eq6": predicted,
                    "known": known.to_json(),
                    "unknown": unknown.to_json(),
                }
                for d, predicted, known, unknown in simulated
            ],
            "verdicts": [{"separation_um": d, **counts} for d, counts in judged],
            "by_duration": {
                "duration_s": _plain(self.durations_s),
                "resolution_um": _plain(self.resolution_by_duration_um),
            },
            "maps": {
                name.replace(" ", "_"): self._map_json(each) for name, each in self.maps.items()
            },
        }

    def _map_json(self, spots: SpotMap) -> dict[str, Any]:
        best = spots.best
        return {
            "best_centroid_um": best and best[0],
            "best_offset_um": best and best[0] - self.axis_um,
            "best_resolution_um": best and best[1],
            "centroids_um": _plain(spots.centroids_um),
            "separations_um": _plain(spots.separations_um),
            "resolution_um": _plain(spots.resolution_um),
            "kinds": np.array(KINDS)[spots.kinds].tolist(),
        }

    def __repr__(self) -> str:
        return "\n".join(f"{name}: {text}" for name, text in self.summary().items())


def _age(age_s: float) -> str:
    return f"{age_s / 3600:.3g} h" if age_s >= 3600 else f"{age_s / 60:.0f} min"


def _precision(least: Bounds) -> str:
    text = f"±{least.with_drift_um:.2g} µm, or ±{least.rig_um:.2g} µm without drift"
    if math.isnan(least.photons):
        return text
    ideal = f"±{least.quantum_um:.2g} µm, and direct imaging ±{least.direct_imaging_um:.2g} µm"
    return f"{text}; for {least.photons:.2g} photons the quantum bound is {ideal}"


def _bounds_json(least: Bounds) -> dict[str, float | None]:
    return dict(zip(least._fields, _plain(least), strict=True))


def _length(length_um: float) -> str:
    return f"{length_um:.3g} µm" if math.isfinite(length_um) else "beyond the prior"


def _plain(values: Any) -> Any:
    return np.where(np.isfinite(values), values, None).tolist()  # pyright: ignore
