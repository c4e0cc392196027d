"""The figures of the two papers that spadelab is built on."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from ...analysis.planning import Study
from ...config.errors import InputError, suggest
from ...config.files import claim, new_folder, write_files
from ..figure import Figure
from . import discrimination, estimation, singular
from .experiment import Experiment

_KINDS = ("pdf", "png", "csv")
_ON_THE_RIG = {
    "relative-belief-fig2": discrimination.three_scenes,
    "relative-belief-fig3": discrimination.sensitivity,
    "relative-belief-fig4": estimation.plausible,
    "relative-belief-fig5": discrimination.identical,
    "relative-belief-fig6": discrimination.mismodelled,
    "relative-belief-fig7": estimation.misplaced,
}
_THEORY = {
    "singular-asymptotics-fig1": singular.finite_power,
    "singular-asymptotics-fig2": singular.centred_free_energy,
}
FIGURES = (*_ON_THE_RIG, *_THEORY)
MAX_TRIALS = 20_000


def reproduce(
    folder: Path | None,
    names: Sequence[str] = FIGURES,
    trials: int = 1000,
    study: Study | None = None,
) -> list[Path]:
    """Write each figure as PDF, PNG and CSV. The study's seed also seeds the simulated rig."""
    study = study or Study(seed=1)
    for name in names:
        if name not in FIGURES:
            raise InputError(f"'{name}' is not a figure; {suggest(name, FIGURES)}")
    if not 1 <= trials <= MAX_TRIALS:
        raise InputError(f"the number of trials must be from 1 to {MAX_TRIALS}, not {trials}")
    folder = folder or new_folder(Path("figures"))
    claim(folder, [f"{name}.{kind}" for name in names for kind in _KINDS])
    experiment = Experiment.simulate(study.seed) if set(names) & set(_ON_THE_RIG) else None
    drawers = {
        name: functools.partial(draw, experiment) for name, draw in _ON_THE_RIG.items()
    } | _THEORY
    # Every figure is a case, wanted or not, so that its random numbers are always the same.
    cases = [(drawers[name], name, trials) if name in names else None for name in FIGURES]
    return [path for files in study.run(_files, cases) for path in write_files(folder, files)]


def _files(
    case: tuple[Callable[..., Figure], str, int] | None, rng: np.random.Generator
) -> dict[str, bytes]:
    if case is None:
        return {}
    draw, name, trials = case
    return draw(name, trials, rng).files(_KINDS)
