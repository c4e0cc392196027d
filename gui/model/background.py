"""Work done off the GUI thread, whose results are handed back on it."""

from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from ...acquisition.live.stream import as_failure
from ...config.errors import SpadelabError

T = TypeVar("T")
OnError = Callable[[SpadelabError], None]

_THREADS = 6


class Background:
    """A failure goes to `on_error`, unless the work names a handler of its own."""

    def __init__(self, on_error: OnError) -> None:
        self._on_error = on_error
        self._threads = ThreadPoolExecutor(_THREADS, "dashboard")
        self._awaited: dict[Future[Any], tuple[Callable[[Any], object] | None, OnError]] = {}
        self._keyed: dict[Hashable, Future[Any]] = {}

    def when_done(
        self,
        future: Future[T],
        then: Callable[[T], object] | None = None,
        on_error: OnError | None = None,
    ) -> Future[T]:
        self._awaited[future] = then, on_error or self._on_error
        return future

    def run(
        self,
        work: Callable[[], T],
        then: Callable[[T], object] | None = None,
        on_error: OnError | None = None,
        key: Hashable = None,
    ) -> Future[T]:
        """While work with the same `key` is unfinished, this is not begun."""
        if self.is_working_on(key):
            return self._keyed[key]
        future = self.when_done(self._threads.submit(work), then, on_error)
        if key is not None:
            self._keyed[key] = future
        return future

    def is_working_on(self, key: Hashable) -> bool:
        return key in self._keyed and self._keyed[key] in self._awaited

    def deliver(self) -> None:
        """Call back, in the order asked, for all that is finished."""
        while future := next((each for each in self._awaited if each.done()), None):
            then, on_error = self._awaited.pop(future)
            if future.cancelled():
                continue
            if error := future.exception():
                on_error(as_failure(error, "the dashboard"))
            elif then is not None:
                then(future.result())

    def close(self) -> None:
        self._threads.shutdown()
