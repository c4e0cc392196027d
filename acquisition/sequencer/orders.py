"""What other threads ask of the sequencer: pause, abort, an answer, an errand."""

import threading
from collections import deque
from collections.abc import Callable

from ...config.errors import SpadelabError


class Aborted(SpadelabError):
    """Someone asked to stop."""


class Interrupted(Exception):
    """The point in hand is put down, to be done again from its start."""


class Orders:
    def __init__(self) -> None:
        self.abort_reason: str | None = None
        self.paused = False
        self.answered = threading.Event()
        self.errands: deque[Callable[[], None]] = deque()
        """Manual steps, done while the run is paused or only watching."""

    def raise_if_aborted(self) -> None:
        if self.abort_reason is not None:
            raise Aborted(self.abort_reason)
