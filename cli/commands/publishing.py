"""`reproduce` and `report`: figures with their numbers."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ..options import Run, Workers
from ..studies import Cluster, StudySeed, shown_study

app = typer.Typer()


@app.command()
def reproduce(
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where to write; by default a new 'figures'.")
    ] = None,
    figure: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this one, as in relative-belief-fig3.")
    ] = None,
    trials: Annotated[int, Option(help="Simulated experiments per point.")] = 1000,
    seed: StudySeed = 1,
    workers: Workers = None,
    cluster: Cluster = None,
) -> None:
    """Draw both papers' figures as PDF, PNG and CSV."""
    from ...reports import papers

    names = [name.casefold() for name in figure] if figure else papers.FIGURES
    with shown_study("drawing", seed, workers, cluster) as study:
        paths = papers.reproduce(out and out.expanduser(), names, trials, study)
    print(*paths, sep="\n")


@app.command()
def report(
    run: Run,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where to write; by default a new one in the run.")
    ] = None,
) -> None:
    """Write a run's report: one HTML file, with its figures and their numbers beside it."""
    from ...reports.run import write_report

    print(write_report(run, out))
