"""Commands that open the dashboard, now or from the desktop."""

from pathlib import Path
from typing import Annotated

import typer

from ..options import Config
from ..output.text import show

app = typer.Typer()


@app.command()
def gui(
    config: Annotated[
        str, typer.Argument(help="A YAML file, or a bundled config such as 'demo'.")
    ] = "demo",
) -> None:
    """Open the dashboard, with nothing running."""
    from ...config.errors import SpadelabError
    from ...config.loading import find_config
    from ...gui.display import why_no_window

    path = find_config(config)
    if reason := why_no_window():
        raise SpadelabError(f"{reason}; to work without a window, see 'spadelab run --help'")
    from ...gui.launch import open_dashboard

    raise typer.Exit(open_dashboard(None, path))


@app.command()
def shortcut(
    config: Config,
    folder: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to put it; by default the desktop.")
    ] = None,
) -> None:
    """Make a shortcut that opens the dashboard on a config."""
    from ...config.loading import bundled_configs, find_config
    from ...gui.shortcut import desktop, make_shortcut

    path = find_config(config)
    # Runs are recorded where the dashboard starts, which must not be inside the package.
    start_in = Path.cwd() if path in bundled_configs().values() else path.resolve().parent
    show(f"wrote {make_shortcut(path.resolve(), start_in, folder or desktop())}")
