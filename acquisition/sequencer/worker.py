"""The one thread that commands the rig, and its queue of tasks."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from ...config.errors import SpadelabError
from ...drivers.clock import Clock
from .state import RunState, Task

T = TypeVar("T")
_JOIN_S = 0.05


class Worker:
    """`after_each` runs as each task ends, and `at_last` once the worker is closed."""

    def __init__(
        self, clock: Clock, after_each: Callable[[], None], at_last: Callable[[], None]
    ) -> None:
        self.lock = threading.Condition()
        self._clock, self._after_each, self._at_last = clock, after_each, at_last
        self._tasks: deque[Task] = deque()
        self._halting: deque[threading.Thread] = deque()
        self._closed = False
        self._thread = clock.start_thread(self._work, "sequencer")

    @property
    def unfinished(self) -> list[Task]:
        """The task in hand, or about to be, comes first."""
        with self.lock:
            tasks = [task for task in self._tasks if task.state is not RunState.ENDED]
        return [task for task in tasks if not task.future.cancelled()]

    @property
    def task(self) -> Task:
        """The one in hand; for the worker's own thread."""
        return self._tasks[0]

    def submit(self, task: Task[T]) -> Future[T]:
        with self.lock:
            if self._closed:
                raise SpadelabError("the session is closed")
            self._tasks.append(task)
            self.lock.notify()
        return task.future

    def abort(self, reason: str, halt: Callable[[Task | None], None]) -> None:
        """Tell the task in hand to end, and meanwhile run `halt` on a thread of its own."""
        with self.lock:
            if task := next(iter(self.unfinished), None):
                task.stop_reason = task.stop_reason or reason
                task.trigger("stop")
            thread = threading.Thread(target=halt, args=[task], name="stop", daemon=True)
            thread.start()
            self._halting.append(thread)
            self.lock.notify()

    def close(self) -> None:
        with self.lock:
            self._closed = True
            self.lock.notify()
        self._thread.join()

    def _work(self) -> None:
        while True:
            with self.lock:
                self.lock.wait_for(lambda: self._tasks or self._halting or self._closed)
            while self._halting:  # or an earlier halt could close a shutter on the next task
                self._join(self._halting.popleft())
            if self._tasks:
                self.task.perform(self._after_each)
                with self.lock:
                    self._tasks.extend(self._tasks.popleft().by_hand)
            elif self._closed:
                return self._at_last()

    def _join(self, thread: threading.Thread) -> None:
        """Fast time stands still while this thread is awake, and the other may be waiting on it."""
        while thread.join(_JOIN_S) or thread.is_alive():
            self._clock.sleep(_JOIN_S)
