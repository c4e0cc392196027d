"""`reproduce`, `report` and `compare`: figures with their numbers."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ..options import AsJson, Run, Workers
from ..output.text import complain, show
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


@app.command()
def compare(
    runs: Annotated[list[Path], typer.Argument(help="Runs, or folders of them.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Also write a page with figures into this folder.")
    ] = None,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Set runs side by side, pool their scenes, and show how the rig has changed."""
    from ...acquisition import parallel
    from ...reports.comparison import runs as comparison
    from ..output.comparison import describe_comparison

    with parallel.workers(workers) as parallel_map:
        found = comparison.compare(runs, parallel_map)
    if as_json:
        for run in found.runs:
            show(json.dumps(run.to_json(), allow_nan=False))
    elif found.runs:
        show(describe_comparison(found))
    if out and found.runs:
        from ...reports.comparison.page import write_comparison

        (complain if as_json else show)(write_comparison(found, out))
    for problem in found.problems:
        complain(f"error: {problem}")
    raise typer.Exit(2 * bool(found.problems))
