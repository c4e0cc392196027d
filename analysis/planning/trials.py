"""Monte Carlo cases whose random numbers depend on the seed alone, not on where they run."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

Case = TypeVar("Case")
Result = TypeVar("Result")

OrderedMap = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
"""Like the built-in `map`; `acquisition.parallel.workers` gives one that uses many cores."""
Progress = Callable[[int, int], None]
"""Called with the cases done and their total. It may raise, to stop the study."""


@dataclass(frozen=True)
class Study:
    seed: int = 0
    map: OrderedMap = map
    progress: Progress | None = None

    def run(
        self, trial: Callable[[Case, np.random.Generator], Result], cases: Sequence[Case]
    ) -> list[Result]:
        """`trial(case, rng)` for each case. For other processes, both must be picklable."""
        jobs = list(zip(cases, np.random.SeedSequence(self.seed).spawn(len(cases)), strict=True))
        results = []
        for result in self.map(functools.partial(_seeded, trial), jobs):
            results.append(result)
            if self.progress:
                self.progress(len(results), len(jobs))
        return results


def _seeded(
    trial: Callable[[Case, np.random.Generator], Result], job: tuple[Case, np.random.SeedSequence]
) -> Result:
    case, seed = job
    return trial(case, np.random.default_rng(seed))
