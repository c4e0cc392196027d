"""A run as seen from a terminal: a progress bar, the live verdict, and each scene's result."""

import sys
import threading
from collections.abc import Callable
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress import (
    BarColumn,
    Task,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)
from rich.progress import Progress as ProgressBar
from rich.text import Text

from ...acquisition.events import (
    JUDGED_MARKS,
    Block,
    Connected,
    DeviceChanged,
    Event,
    Finding,
    Gap,
    Json,
    Mark,
    Notice,
    Progress,
    Request,
    RunStarted,
    SceneResult,
    SlowReading,
    Update,
)
from ...acquisition.live.stream import Consumer
from ...acquisition.wording import log_line
from .results import print_result
from .text import printable, whether_read_or_not

_COLOURS = {"one": "cyan", "two": "green", "undecided": "yellow", "misfit": "red"}
_LOGGED = (Finding, Gap, Notice, Update)
_LEVEL_COLOURS = {"warning": "yellow", "error": "red"}


class _Messages(Console):
    def on_broken_pipe(self) -> None:
        raise


def messages() -> Console:
    """Standard error, where users' text is never read as markup."""
    return _Messages(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class _TimeColumn(TimeRemainingColumn):
    def render(self, task: Task) -> Text:
        if task.total is None:
            return TimeElapsedColumn().render(task)
        return super().render(task).append(" left")


def progress_bar(console: Console) -> ProgressBar:
    return ProgressBar(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        _TimeColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )


class Terminal:
    """A listener. Results go to standard output, and all else to standard error."""

    def __init__(self, as_json: bool, on_answer: Callable[[bool], None] | None = None) -> None:
        self._as_json, self._on_answer = as_json, on_answer
        self._console = messages()
        self._bar = progress_bar(self._console)
        self._task = self._bar.add_task("starting", total=None)
        self._verdict, self._label = Text(), ""
        self._in_run = False
        self._signals: Connected | None = None
        self._live = Live(
            console=self._console,
            get_renderable=lambda: Group(self._bar, self._verdict),
            refresh_per_second=10,
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
        )
        self._consumer = Consumer("terminal", self._show)

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._consumer.close()
        self._live.stop()
        self._consumer.check()

    def __call__(self, event: Event) -> None:
        if not isinstance(event, Block | SlowReading):
            self._consumer(event)

    def say(self, text: str, style: str | None = None) -> None:
        with whether_read_or_not(sys.stderr):
            self._console.print(printable(text), style=style)

    def _show(self, event: Event) -> None:
        match event:
            case RunStarted():
                self._in_run = True
            case Connected() if self._in_run:
                self._signals = event
                if event.simulated:
                    self.say("simulated rig: no result below comes from real light", "yellow")
            case Progress():
                self._advance(event)
            case Mark():
                self._verdict = Text("gathering samples" if event.kind in JUDGED_MARKS else "")
            case DeviceChanged(state={"fault": str()}):
                self._verdict = Text()
            case Update():
                self._verdict = _verdict_line(event.scene)
            case SceneResult():
                print_result(event.to_json(), self._as_json)
            case Request(text=str(text)) if self._on_answer:
                self.say(f"{text}\nPress Enter when that is done.", "bold")
                threading.Thread(target=_on_enter, args=[self._on_answer], daemon=True).start()
        if isinstance(event, _LOGGED) and (line := log_line(event, self._signals)):
            self.say(line[1], _LEVEL_COLOURS.get(line[0]))

    def _advance(self, progress: Progress) -> None:
        self._bar.update(
            self._task,
            description=printable(progress.label),
            completed=progress.done_s,
            total=progress.total_s,
        )
        # A log file gets a line per stage of the run in place of the bar.
        if not self._console.is_terminal and progress.label != self._label and self._on_answer:
            share = f"{progress.done_s / progress.total_s:4.0%} " if progress.total_s else ""
            self.say(share + progress.label)
        self._label = progress.label


def _on_enter(answer: Callable[[bool], None]) -> None:
    answer(bool(sys.stdin.readline()))  # False at the end of input, when no answer can come


def _verdict_line(result: Json) -> Text:
    line = Text(f"{result['verdict'].upper()} ", f"bold {_COLOURS[result['verdict']]}")
    posteriors = [
        f"P({name.replace('_', ' ')}) {hypothesis['posterior']:.3f}"
        for name, hypothesis in (result["hypotheses"] or {}).items()
        if hypothesis["posterior"] is not None
    ]
    return Text.assemble(line, "  ".join(posteriors), "\n", printable(result["reason"]))
