"""What the commands that read tables share."""

import contextlib
import warnings
from collections.abc import Generator
from typing import Annotated

from typer import Option

from .output.text import complain

Map = Annotated[
    list[str] | None,
    Option(
        "--map",
        metavar="NAME=HEADING",
        help="Your own column names, as in HG00=ai0,HG10=ai1, or a YAML file of them.",
    ),
]
Unit = Annotated[
    str | None, Option(metavar="V|counts", help="Say 'counts' for tables of photon counts.")
]


@contextlib.contextmanager
def warnings_printed() -> Generator[None]:
    from ..acquisition.storage.tables.table import DataWarning

    with warnings.catch_warnings(action="always", category=DataWarning):
        warnings.showwarning = lambda text, *_, **__: complain(f"warning: {text}")
        yield
