"""Carries one stream of events from the threads that make them to the GUI thread."""

import time
from collections import deque
from collections.abc import Callable

from ...acquisition.events import Event, RunStarted, Update
from ...acquisition.live.stream import Consumer, Listener
from .meter import AlignmentMeter
from .state import RigState

_LONGEST_CATCH_UP_S = 0.012
_MOST_WAITING_IN_A_REPLAY = 400
_REPLAY_NAP_S = 0.005


class EventFeed:
    """A listener. `wake` is called for a new verdict, so that it need not wait for a frame."""

    def __init__(
        self, live: bool, wake: Callable[[], None], listener: Listener | None = None
    ) -> None:
        self.state, self.meter = RigState(live), AlignmentMeter()
        self._live, self._wake, self._listener = live, wake, listener
        self._waiting: deque[Event] = deque()
        self._closed = False
        self._aside = Consumer("dashboard", self._take_aside)

    def __call__(self, event: Event) -> None:
        self._waiting.append(event)
        self._aside(event)
        if self._live:
            if isinstance(event, Update):
                self._wake()
        elif len(self._waiting) > _MOST_WAITING_IN_A_REPLAY:
            self._aside.drain()  # a replay can wait, where a live rig never does
            while self._waiting and not self._closed:
                time.sleep(_REPLAY_NAP_S)

    def catch_up(self) -> None:
        """Bring `state` up to date, as far as a frame has time for. That is CPU time, so that
        the backlog still shrinks on a busy machine."""
        deadline_s = time.thread_time() + _LONGEST_CATCH_UP_S
        while self._waiting and time.thread_time() < deadline_s:
            event = self._waiting.popleft()
            if isinstance(event, RunStarted) and not self._live:  # as after every seek
                self.state = RigState(live=False)
            self.state.take(event)
        self._aside.check()

    def stop_waiting(self) -> None:
        self._closed = True

    def close(self) -> None:
        """Call once nothing more will be published."""
        self._aside.close()

    def _take_aside(self, event: Event) -> None:
        if isinstance(event, RunStarted) and not self._live:
            self.meter = AlignmentMeter()
        if self._listener:
            self._listener(event)
        self.meter.take(event)
