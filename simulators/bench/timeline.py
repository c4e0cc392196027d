"""A value with a short past: the digitizer reads samples some time after they were taken."""

from collections import deque
from typing import Generic, TypeVar

T = TypeVar("T")
_REMEMBERED_CHANGES = 256


class Timeline(Generic[T]):
    def __init__(self, initial: T) -> None:
        self._changes = deque([(-float("inf"), initial)], maxlen=_REMEMBERED_CHANGES)

    @property
    def latest(self) -> T:
        return self._changes[-1][1]

    def set(self, time_s: float, value: T) -> None:
        self._changes.append((time_s, value))

    def between(self, start_s: float, end_s: float) -> list[tuple[float, T]]:
        """The value in force at `start_s` and each change up to `end_s`, with when each began."""
        found: list[tuple[float, T]] = []
        for time_s, value in reversed(self._changes):
            if time_s <= end_s:
                found.append((time_s, value))
            if time_s <= start_s:
                break
        found = found or [self._changes[0]]
        return [(start_s, found[-1][1]), *reversed(found[:-1])]
