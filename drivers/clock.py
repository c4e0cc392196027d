"""The time that everything waits on: wall time, or simulated time as fast as the CPU allows."""

import contextlib
import itertools
import threading
import time
from collections.abc import Callable, Generator


class Clock:
    """Seconds since the clock was made.

    While `fast`, time stands still as long as any participating thread is awake, then jumps to
    the earliest wake-up. Participants therefore run one at a time and in a fixed order, which
    is why one seed gives one result.
    """

    def __init__(self, fast: bool = False) -> None:
        self._changed = threading.Condition()
        self._wall_origin_s = time.perf_counter()
        self._frozen_s: float | None = 0.0 if fast else None
        self._awake = 0
        self._wake_ups: list[tuple[float, int]] = []
        self._ranks = itertools.count()
        self._thread = threading.local()

    @property
    def fast(self) -> bool:
        return self._frozen_s is not None

    def set_fast(self, fast: bool) -> None:
        with self._changed:
            now_s = self.now_s()
            self._wall_origin_s = time.perf_counter() - now_s
            self._frozen_s = now_s if fast else None
            self._changed.notify_all()

    def now_s(self) -> float:
        frozen_s = self._frozen_s
        return time.perf_counter() - self._wall_origin_s if frozen_s is None else frozen_s

    def sleep(self, duration_s: float) -> None:
        self.sleep_until(self.now_s() + duration_s)

    def sleep_until(self, time_s: float) -> None:
        with self.participating(), self._changed:
            wake_up = (time_s, self._thread.rank)
            self._wake_ups.append(wake_up)
            self._awake -= 1
            try:
                self._wait_for(wake_up)
            finally:
                self._wake_ups.remove(wake_up)
                self._awake += 1

    def _wait_for(self, wake_up: tuple[float, int]) -> None:
        if self.fast and self._awake == 0 and min(self._wake_ups) != wake_up:
            self._changed.notify_all()
        while True:
            if self._frozen_s is None:
                remaining_s = wake_up[0] - self.now_s()
                if remaining_s <= 0:
                    return
                self._changed.wait(remaining_s)
            elif self._awake == 0 and min(self._wake_ups) == wake_up:
                self._frozen_s = max(self._frozen_s, wake_up[0])
                return
            else:
                self._changed.wait()

    @contextlib.contextmanager
    def participating(self) -> Generator[None]:
        """Keep fast time from running ahead of the calling thread."""
        if hasattr(self._thread, "rank"):
            yield
            return
        with self._as_participant(self._enrol()):
            yield

    def start_thread(self, target: Callable[[], None], name: str) -> threading.Thread:
        """Start a thread that participates from this moment, not from its first instruction."""
        rank = self._enrol()

        def run() -> None:
            with self._as_participant(rank):
                target()

        thread = threading.Thread(target=run, name=name, daemon=True)
        thread.start()
        return thread

    def _enrol(self) -> int:
        with self._changed:
            self._awake += 1
            return next(self._ranks)

    @contextlib.contextmanager
    def _as_participant(self, rank: int) -> Generator[None]:
        self._thread.rank = rank
        try:
            yield
        finally:
            del self._thread.rank
            with self._changed:
                self._awake -= 1
                if self.fast:
                    self._changed.notify_all()
