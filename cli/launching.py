"""Starts a checked config, in the dashboard or in the terminal."""

from pathlib import Path

import typer

from ..acquisition.events import Event, SceneResult
from ..acquisition.interrupts import caught_signals
from ..acquisition.scripting import connect_and_run
from ..acquisition.session import Session
from ..acquisition.storage.recording import Recording
from ..config.run import RunConfig
from .output.results import print_result
from .output.terminal import Terminal
from .output.text import complain, has_keyboard


def use_window(headless: bool) -> bool:
    if headless:
        return False
    from ..gui.display import why_no_window

    if reason := why_no_window():
        complain(f"{reason}; running headless")
    return reason is None


def someone_is_there(window: bool) -> bool:
    return window or has_keyboard()


def print_scene(event: Event, as_json: bool) -> None:
    if isinstance(event, SceneResult):
        print_result(event.to_json(), as_json)


def launch(
    config: RunConfig,
    window: bool,
    as_json: bool,
    realtime: bool,
    path: Path | None = None,
    earlier: Recording | None = None,
) -> None:
    """Exits with status 1 unless the run completes."""
    if window:
        from ..gui.launch import open_dashboard

        raise typer.Exit(
            open_dashboard(
                config,
                path,
                start=earlier or "run",
                pace="realtime" if realtime else "fast_until_scenes",
                listener=lambda event: print_scene(event, as_json),
            )
        )
    session = Session(config, "realtime" if realtime else "fast", has_keyboard())

    def answer(given: bool) -> None:
        session.answer() if given else session.stop("input ended while a question was open")

    with Terminal(as_json, answer) as terminal, caught_signals() as caught, session:
        session.stream.subscribe(terminal)
        report = connect_and_run(session, earlier, caught)
    if report.status == "complete":
        terminal.say(f"complete; recorded in {report.folder}")
        return
    terminal.say(f"{report.status}: {report.reason}", "red")
    terminal.say(f'recorded in {report.folder}; to go on: spadelab resume "{report.folder}"')
    raise typer.Exit(1)
