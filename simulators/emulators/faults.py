"""Faults on demand, for one emulated device."""

import math
import random
import threading
import time
from typing import Literal, NamedTuple

WireFault = Literal[
    "silence", "garbage", "disconnect", "timeout", "limit_switch", "overflow", "over_range"
]
LINK_FAULTS: tuple[WireFault, ...] = ("silence", "garbage", "disconnect", "timeout")
STAGE_FAULTS: tuple[WireFault, ...] = (*LINK_FAULTS, "limit_switch")


class _Entry(NamedTuple):
    kind: WireFault
    injected_s: float
    at_s: float
    duration_s: float


class Faults:
    """A fault's time counts from its injection, or from the device's first client if later."""

    def __init__(self) -> None:
        self._entries: list[_Entry] = []
        self._first_contact_s = math.inf
        self._lock = threading.Lock()
        self._rng = random.Random(0)

    def inject(self, kind: WireFault, at_s: float = 0.0, duration_s: float | None = None) -> None:
        self._entries.append(_Entry(kind, time.monotonic(), at_s, duration_s or math.inf))

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()

    def note_contact(self) -> None:
        self._first_contact_s = min(self._first_contact_s, time.monotonic())

    def active(self, kind: WireFault) -> bool:
        return self._in_force(kind) is not None

    def take(self, kind: WireFault) -> bool:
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

    def _in_force(self, kind: WireFault) -> _Entry | None:
        now_s = time.monotonic()
        for entry in list(self._entries):
            start_s = max(entry.injected_s, self._first_contact_s) + entry.at_s
            if entry.kind == kind and start_s <= now_s < start_s + entry.duration_s:
                return entry
        return None
