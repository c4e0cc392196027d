"""The `spadelab` command: gathers the subcommands and turns failures into plain messages."""

import sys

import typer

from ..config.errors import InputError, SpadelabError
from .commands import (
    analyze,
    configs,
    dashboard,
    emulate,
    planning,
    publishing,
    recordings,
    running,
)
from .output.text import complain, use_utf8_when_redirected


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Run a SPADE rig and tell one source from two.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for module in (running, dashboard, configs, emulate, analyze, recordings, planning, publishing):
        app.add_typer(module.app)
    return app


def main() -> None:
    use_utf8_when_redirected()
    try:
        build_app()()
    except (SpadelabError, OSError) as error:
        complain(f"error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)
    except SystemError as error:
        if not _is_ctrl_c(error):
            raise
        sys.exit(130)


def _is_ctrl_c(error: BaseException | None) -> bool:
    """A Ctrl-C that lands in a compiled kernel comes out wrapped in SystemErrors."""
    while isinstance(error, SystemError):
        error = error.__cause__
    return isinstance(error, KeyboardInterrupt)
