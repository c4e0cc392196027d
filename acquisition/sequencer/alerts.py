"""Calls the user's command when a run ends or needs a person."""

import os
import subprocess
import threading
from collections.abc import Sequence

from ..events import Event, Notice, Request, RunStarted
from ..live.stream import Stream

_LONGEST_CALL_S = 60.0


class Alerts:
    """A listener. The command is told what happened in its environment, never in its arguments."""

    def __init__(self, command: Sequence[str], stream: Stream) -> None:
        self._command, self._stream = command, stream
        self._folder = ""

    def __call__(self, event: Event) -> None:
        if isinstance(event, RunStarted):
            self._folder = event.folder
        elif isinstance(event, Request) and event.text:
            threading.Thread(target=self.send, args=["request", event.text], daemon=True).start()

    def send(self, what: str, message: str) -> None:
        if not self._command:
            return
        told = {"EVENT": what, "MESSAGE": message.replace("\0", " "), "RUN": self._folder}
        try:
            subprocess.run(
                self._command,
                env=os.environ | {f"SPADELAB_{name}": text for name, text in told.items()},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,  # or it would mix with the results
                timeout=_LONGEST_CALL_S,
                check=True,
            )
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            self._stream.publish(Notice(level="warning", text=f"output.notify failed: {error}"))
