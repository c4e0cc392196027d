"""The options and the progress bar of a Monte Carlo study."""

import contextlib
from collections.abc import Generator
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from ..analysis.planning import Study

StudySeed = Annotated[int, Option(min=0, help="The same seed gives the same numbers.")]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler, as in tcp://host:8786.")
]


@contextlib.contextmanager
def shown_study(
    description: str, seed: int, count: int | None, cluster: str | None
) -> Generator["Study"]:
    from ..acquisition.parallel import workers
    from ..analysis.planning import Study
    from .output.terminal import messages, progress_bar

    console = messages()
    with workers(count, cluster) as parallel_map, progress_bar(console) as bar:
        task = bar.add_task(description, total=None)

        def advance(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total)
            if not console.is_terminal and 4 * done // total > 4 * (done - 1) // total:
                console.print(f"{done / total:4.0%} {description}")

        yield Study(seed, parallel_map, advance)
