"""Starts a checked config, in the dashboard or in the terminal."""

import sys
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


def use_window(headless: bool) -> bool:
    if headless:
        return False
    from ..gui.display import why_no_window

    if reason := why_no_window():
        print(f"{reason}; running headless", file=sys.stderr)
    return reason is None


def someone_is_there(window: bool) -> bool:
    return window or (sys.stdin is not None and sys.stdin.isatty())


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
    session = Session(config, "realtime" if realtime else "fast", someone_is_there(False))
    with Terminal(as_json, session.answer) as terminal, caught_signals() as caught, session:
        session.stream.subscribe(terminal)
        handled = 0

        def stop_if_signalled() -> None:
            nonlocal handled
            if len(caught) > handled:
                handled = len(caught)
                session.stop(f"stopped by {caught[0]}")
                terminal.say("stopping: the rig is being made safe and the recording closed")

        report = connect_and_run(session, earlier, stop_if_signalled)
    if report.status == "complete":
        terminal.say(f"complete; recorded in {report.folder}")
        return
    terminal.say(f"{report.status}: {report.reason}", "red")
    terminal.say(f'recorded in {report.folder}; to go on: spadelab resume "{report.folder}"')
    raise typer.Exit(1)
