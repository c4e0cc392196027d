"""Puts events in one order, and hands them to listeners that can never hold up the reader."""

import queue
import threading

from ...config.errors import SpadelabError, as_failure
from ..events import Block, Event, Gap, Listener, Mark, RunStarted

# Ten to twenty minutes at 10 kHz, and at most 500 MB. Past it the run stops, to save what it has.
MAX_WAITING_EVENTS = 25_000


class Stream:
    """Listeners are called in the publisher's thread, under `lock`: they may only take note.
    Anything slower goes behind a `Consumer`."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.head = 0
        """The index of the next sample."""
        self.mark_number = 0
        self._listeners: tuple[Listener, ...] = ()

    def subscribe(self, listener: Listener) -> None:
        with self.lock:
            self._listeners = (*self._listeners, listener)

    def unsubscribe(self, listener: Listener) -> None:
        with self.lock:
            self._listeners = tuple(other for other in self._listeners if other != listener)

    def publish(self, event: Event) -> None:
        with self.lock:
            if isinstance(event, RunStarted):
                self.head = 0
            event.sample = self.head
            if isinstance(event, Block):
                self.head += len(event.values)
            elif isinstance(event, Gap):
                self.head += event.lost
            elif isinstance(event, Mark):
                event.number = self.mark_number = self.mark_number + 1
            for listener in self._listeners:
                listener(event)


class Consumer:
    """A listener that queues every event for `handle`, which runs on a thread of its own."""

    def __init__(self, name: str, handle: Listener) -> None:
        self.name = name
        self._handle = handle
        self._failure: SpadelabError | None = None
        self._queue: queue.SimpleQueue[Event | threading.Event | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._thread.start()

    def __call__(self, event: Event) -> None:
        self._queue.put(event)

    @property
    def waiting(self) -> int:
        return self._queue.qsize()

    def check(self) -> None:
        """Raises, once, what went wrong in `handle` since the last check."""
        failure, self._failure = self._failure, None
        if failure is not None:
            raise failure
        if self.waiting > MAX_WAITING_EVENTS:
            raise SpadelabError(f"the {self.name} has fallen too far behind the samples")

    def drain(self, timeout_s: float | None = None) -> bool:
        """Wait until everything queued so far has been handled."""
        reached = threading.Event()
        self._queue.put(reached)
        return reached.wait(timeout_s)

    def close(self, timeout_s: float | None = None) -> None:
        """Handle what is queued, then stop."""
        self._queue.put(None)
        self._thread.join(timeout_s)

    def _work(self) -> None:
        while (item := self._queue.get()) is not None:
            if isinstance(item, threading.Event):
                item.set()
                continue
            try:
                self._handle(item)
            except Exception as error:  # later events, the run's end above all, must get through
                self._failure = self._failure or as_failure(error, f"the {self.name}")
