"""Loopback servers: what all emulators share, and a serial cable made of TCP."""

import abc
import random
import select
import socket
import threading
import time
from collections import deque
from typing import ClassVar, Self

from .faults import LINK_FAULTS, STAGE_FAULTS, Faults, WireFault

LOOPBACK = "127.0.0.1"
TICK_S = 0.01
_SEND_TIMEOUT_S = 5.0
_LONGEST_LINE = 1024
_MOST_UNSENT_PIECES = 4096
_LONGEST_READ = 2**20


def receive(connection: socket.socket) -> bytes:
    if data := connection.recv(_LONGEST_READ):
        return data
    raise ConnectionResetError


class Emulator(abc.ABC):
    """Listens from the moment it is made, on a free port, and serves inside a `with` block."""

    model: str
    fault_kinds: ClassVar[tuple[WireFault, ...]] = LINK_FAULTS

    def __init__(self) -> None:
        self.faults = Faults()
        self._listener = socket.create_server((LOOPBACK, 0))
        self.port: int = self._listener.getsockname()[1]
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name=type(self).__name__, daemon=True)

    @property
    def server(self) -> str:
        return f"{LOOPBACK}:{self.port}"

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping = True
        self._thread.join()
        self._hang_up()
        self._listener.close()

    def _run(self) -> None:
        while not self._stopping:
            self._serve_a_moment()

    def _accept(self) -> socket.socket:
        client, _ = self._listener.accept()
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.settimeout(_SEND_TIMEOUT_S)
        self.faults.note_contact()
        return client

    @abc.abstractmethod
    def _serve_a_moment(self) -> None: ...

    @abc.abstractmethod
    def _hang_up(self) -> None: ...


class SerialEmulator(Emulator):
    """One client at a time. Replies come late, cut at any byte, or several together."""

    latency_s = 0.008
    """Before a reply's first piece, and again before its second."""

    def __init__(self) -> None:
        super().__init__()
        self._client: socket.socket | None = None
        self._unsent: deque[tuple[float, bytes]] = deque(maxlen=_MOST_UNSENT_PIECES)
        self._cuts = random.Random(0)

    @abc.abstractmethod
    def _receive(self, data: bytes) -> None: ...

    def _forget_input(self) -> None:
        """A new client must not inherit half a command."""

    def _tick(self) -> None:
        """Whatever the device does by itself, with or without a client."""

    def _holds_replies(self) -> bool:
        """On a stage, `timeout` jams the motor instead."""
        return self.fault_kinds != STAGE_FAULTS and self.faults.active("timeout")

    def _send(self, data: bytes) -> None:
        if self._client is not None and (data := self.faults.distort(data)):
            now_s, cut = time.monotonic(), self._cuts.randint(1, len(data))
            self._unsent.append((now_s + self.latency_s, data[:cut]))
            self._unsent.append((now_s + 2 * self.latency_s, data[cut:]))

    def _serve_a_moment(self) -> None:
        wait_s = TICK_S
        if self._unsent and not self._holds_replies():
            wait_s = min(TICK_S, max(0.0, self._unsent[0][0] - time.monotonic()))
        watched = [self._listener, *filter(None, [self._client])]
        readable, _, _ = select.select(watched, [], [], wait_s)
        self._tick()
        if self.faults.active("disconnect"):
            self._hang_up()
        try:
            # The old client first: one that reconnects has closed before it calls again.
            if self._client in readable:
                self._read()
            elif self._listener in readable:
                self._admit()
            self._flush()
        except OSError:
            self._hang_up()

    def _admit(self) -> None:
        caller = self._accept()
        if self._client is None and not self.faults.active("disconnect"):
            self._client = caller
            self._forget_input()
        else:
            caller.close()

    def _read(self) -> None:
        assert self._client is not None
        data = receive(self._client)
        if quick_ack := getattr(socket, "TCP_QUICKACK", None):
            # Or a client's command after an unanswered one waits 40 ms, which no cable does.
            self._client.setsockopt(socket.IPPROTO_TCP, quick_ack, 1)
        self._receive(data)

    def _flush(self) -> None:
        due, now_s = b"", time.monotonic()
        while self._unsent and self._unsent[0][0] <= now_s and not self._holds_replies():
            due += self._unsent.popleft()[1]
        if due and self._client is not None:
            self._client.sendall(due)

    def _hang_up(self) -> None:
        self._unsent.clear()
        if self._client is not None:
            self._client.close()
            self._client = None


class LineEmulator(SerialEmulator):
    """A device that takes lines of text, ended by LF or CR LF."""

    terminator: ClassVar[str]
    _unfinished = b""

    @abc.abstractmethod
    def _answer(self, line: str) -> str | None: ...

    def _forget_input(self) -> None:
        self._unfinished = b""

    def _receive(self, data: bytes) -> None:
        *lines, rest = (self._unfinished + data).split(b"\n")
        self._unfinished = rest[:_LONGEST_LINE]
        for line in filter(None, map(bytes.strip, lines)):
            if (reply := self._answer(line.decode("ascii", "replace"))) is not None:
                self._send((reply + self.terminator).encode("ascii", "replace"))
