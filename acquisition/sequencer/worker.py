"""The one thread that commands the rig, and its queue of jobs."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from ...config.errors import SpadelabError, as_failure
from ...drivers.clock import Clock
from .orders import Orders

T = TypeVar("T")
Job = Callable[[], None]


class Worker:
    """Each job starts with a clean slate of `orders`. `at_last` runs after the last job."""

    def __init__(self, clock: Clock, at_last: Job) -> None:
        self.orders = Orders()
        self.lock = threading.RLock()
        self.idle = threading.Event()
        self.idle.set()
        self._at_last = at_last
        self._jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._unfinished: set[Future[Any]] = set()
        self._halting: list[threading.Thread] = []
        self._closed = False
        self._thread = clock.start_thread(self._work, "sequencer")

    @property
    def busy(self) -> bool:
        return bool(self._unfinished)

    def prepare(self, work: Callable[[], T]) -> tuple[Future[T], Job]:
        """A job for any thread to do, whose failure comes out of the future as a plain message."""
        future: Future[T] = Future()
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)

        def job() -> None:
            if future.done() or not future.set_running_or_notify_cancel():
                return
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(as_failure(error, "the sequencer"))

        return future, job

    def submit(self, work: Callable[[], T]) -> Future[T]:
        with self.lock:
            if self._closed:
                raise SpadelabError("the session is closed")
            future, job = self.prepare(work)
            self._jobs.put(job)
        return future

    def adopt_errands(self) -> None:
        """Queue what was asked for during a run that has ended since."""
        while self.orders.errands:
            self._jobs.put(self.orders.errands.popleft())

    def cancel_waiting(self) -> None:
        for future in list(self._unfinished):
            future.cancel()

    def abort(self, reason: str, halt: Job) -> None:
        """Tell the job in hand to end, and meanwhile run `halt` on a thread of its own."""
        with self.lock:
            self.orders.abort_reason = self.orders.abort_reason or reason
            self._halting.append(threading.Thread(target=halt, name="stop", daemon=True))
            self._halting[-1].start()

    def close(self) -> None:
        with self.lock:
            self._closed = True
            self._jobs.put(None)
        self._thread.join()

    def _work(self) -> None:
        while job := self._jobs.get():
            self._start_afresh()
            job()
            self.idle.set()
        self._start_afresh()
        try:
            self._at_last()
        finally:
            self.idle.set()

    def _start_afresh(self) -> None:
        """An earlier halt must be over, or it could close a shutter on the next job."""
        while True:
            with self.lock:
                if not self._halting:
                    self.orders.abort_reason, self.orders.paused = None, False
                    self.idle.clear()
                    return
                halting = self._halting.pop()
            halting.join()
