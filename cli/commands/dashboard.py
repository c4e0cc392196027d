"""The command that opens the dashboard."""

from typing import Annotated

import typer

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
