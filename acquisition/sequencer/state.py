"""The states of a run, and the task through which other threads steer one."""

import enum
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, Literal, TypeVar

from ...config.errors import SpadelabError, as_failure

T = TypeVar("T")


class Aborted(SpadelabError):
    """Someone asked to stop."""


class Interrupted(Exception):
    """The point in hand is put down, to be done again from its start."""


class RunState(enum.Enum):
    RUNNING = enum.auto()  # or queued to run
    PAUSING = enum.auto()  # the point in hand is yet to be put down
    PAUSED = enum.auto()
    HOLDING = enum.auto()  # it goes on once the steps by hand are done
    STOPPING = enum.auto()
    ENDED = enum.auto()


Trigger = Literal["pause", "resume", "put_down", "take_up", "stop", "end"]
_ENDINGS: dict[Trigger, RunState] = {"stop": RunState.STOPPING, "end": RunState.ENDED}
TRANSITIONS: dict[RunState, dict[Trigger, RunState]] = {
    RunState.RUNNING: {"pause": RunState.PAUSING, "put_down": RunState.HOLDING, **_ENDINGS},
    RunState.PAUSING: {"resume": RunState.RUNNING, "put_down": RunState.PAUSED, **_ENDINGS},
    RunState.PAUSED: {"resume": RunState.HOLDING, **_ENDINGS},
    RunState.HOLDING: {"pause": RunState.PAUSED, "take_up": RunState.RUNNING, **_ENDINGS},
    RunState.STOPPING: {"end": RunState.ENDED},
    RunState.ENDED: {},
}


class Task(Generic[T]):
    """A run or other work, with a state from the moment it is queued, so no order is lost."""

    def __init__(self, work: Callable[[], T], is_run: bool = False) -> None:
        self.is_run, self._work = is_run, work
        self.future: Future[T] = Future()
        self.state, self.stop_reason = RunState.RUNNING, ""
        self.by_hand: deque[Task] = deque()
        """Steps to do while this run is paused or only watching."""
        self._lock = threading.Lock()

    def trigger(self, trigger: Trigger) -> RunState:
        """A trigger that the table does not list for the present state changes nothing."""
        with self._lock:
            self.state = TRANSITIONS[self.state].get(trigger, self.state)
            return self.state

    def raise_if_stopping(self) -> None:
        if self.state is RunState.STOPPING:
            raise Aborted(self.stop_reason)

    def perform(self, then: Callable[[], None] = lambda: None) -> None:
        """A failure comes out of the future as a plain message. `then` runs before that."""
        if not self.future.set_running_or_notify_cancel():
            return
        try:
            try:
                result = self._work()
            finally:
                self.trigger("end")
                then()
            self.future.set_result(result)
        except Exception as error:
            self.future.set_exception(as_failure(error, "the sequencer"))
