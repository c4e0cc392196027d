"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Config = Annotated[str, Argument(help="A YAML file, or a bundled config such as 'demo'.")]
Run = Annotated[Path, Argument(help="A run's folder, or any of its segments.")]
Headless = Annotated[bool, Option("--headless", help="Open no window.")]
AsJson = Annotated[bool, Option("--json", help="Print only JSON, one object a line.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="Record into a new folder in here.")]
Seed = Annotated[int | None, Option(min=0, help="Seed the simulated bench and sweep order.")]
Realtime = Annotated[bool, Option("--realtime", help="Never fast-forward a simulated rig.")]
DryRun = Annotated[
    bool, Option("--dry-run", help="Check every move, give time and disk space, and stop.")
]
Workers = Annotated[int | None, Option(help="Processes to use; by default one per core.")]
