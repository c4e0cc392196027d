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
ScanMap = Annotated[
    list[str] | None,
    Option("--scan-map", metavar="NAME=HEADING", help="The same for the scan, where it differs."),
]
Unit = Annotated[
    str | None,
    Option("--unit", metavar="UNIT", help="Of channels that state none: counts, V, mV, W..."),
]


@contextlib.contextmanager
def warnings_printed() -> Generator[None]:
    from ..acquisition.storage.tables.table import DataWarning

    with warnings.catch_warnings(action="always", category=DataWarning):
        warnings.showwarning = lambda text, *_, **__: complain(f"warning: {text}")
        yield
