"""Faults on demand, for one emulated device."""

import math
import random
import threading
import time
from dataclasses import dataclass
from typing import Literal

FaultKind = Literal[
    "silence", "garbage", "disconnect", "timeout", "limit_switch", "overflow", "over_range"
]
LINK_FAULTS: tuple[FaultKind, ...] = ("silence", "garbage", "disconnect", "timeout")


@dataclass(frozen=True, eq=False)
class _Entry:
    kind: FaultKind
    injected_s: float
    at_s: float
    duration_s: float


class Faults:
    """A fault's time counts from its injection, or from the device's first client if later."""

    def __init__(self, seed: int = 0) -> None:
        self._entries: list[_Entry] = []
        self._first_contact_s = math.inf
        self._lock = threading.Lock()
        self._rng = random.Random(seed)

    def inject(self, kind: FaultKind, at_s: float = 0.0, duration_s: float | None = None) -> None:
        with self._lock:
            self._entries.append(_Entry(kind, time.monotonic(), at_s, duration_s or math.inf))

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()

    def note_contact(self) -> None:
        self._first_contact_s = min(self._first_contact_s, time.monotonic())

    def active(self, kind: FaultKind) -> bool:
        with self._lock:
            return self._in_force(kind) is not None

    def take(self, kind: FaultKind) -> bool:
        """For a fault that happens once: whether it does so now."""
        with self._lock:
            if entry := self._in_force(kind):
                self._entries.remove(entry)
        return entry is not None

    def distort(self, data: bytes) -> bytes:
        """What the client gets when the device sends `data`."""
        if self.active("silence"):
            return b""
        return self._rng.randbytes(len(data)) + b"\n" if self.active("garbage") else data

    def _in_force(self, kind: FaultKind) -> _Entry | None:
        now_s = time.monotonic()
        for entry in self._entries:
            start_s = max(entry.injected_s, self._first_contact_s) + entry.at_s
            if entry.kind == kind and start_s <= now_s < start_s + entry.duration_s:
                return entry
        return None
