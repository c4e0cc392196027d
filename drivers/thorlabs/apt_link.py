"""A serial link to one Thorlabs K-Cube: requests, unsolicited frames and the keep-alive."""

import contextlib
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, model_validator

from ..errors import DeviceError, DeviceNeedsAttention, not_connected
from ..links import EMULATOR_MARK, LinkOptions, cannot_open, link_lost, on_error, written_like
from ..protocols import Identity
from . import apt
from .apt import Frame, Message

if TYPE_CHECKING:
    import serial

_BAUD_RATE = 115_200
_PURGE_PAUSE_S = 0.05
_READ_PAUSE_S = 0.02
_KEEP_ALIVE_S, _KEEP_ALIVE_FRAMES = 0.5, 20  # after 50 frames without one, status stops
_FRAME_GAP_S = 0.002  # cubes have frozen when frames came back to back
_ATTEMPTS = 2
_MISSING_PORT = (
    "Check the cable and the cube's power. On Windows, tick 'Load VCP' for the cube in Device "
    "Manager and power-cycle it, or it has no COM port."
)


class CubeOptions(LinkOptions):
    """Any K-Cube."""

    serial: Annotated[str, written_like(r"\d{8}", "eight digits")] | None = None
    """The eight digits on the cube. It finds the port, and a swapped cube is refused."""
    port: str | None = Field(default=None, min_length=1)
    """Such as COM3, /dev/ttyUSB0 or socket://HOST:PORT; not needed when `serial` is given."""
    rts_cts: bool = True
    """Hardware flow control, as the protocol asks; some adapters work only without it."""

    @property
    def address(self) -> str:
        return self.port or f"K-Cube {self.serial}"

    @model_validator(mode="after")
    def _findable(self) -> Self:
        if self.serial is None and self.port is None:
            raise ValueError("give the cube's `serial` number, or its `port`")
        return self


class AptLink:
    """Safe to use from any thread. `on_frame` sees every frame, on the link's own thread."""

    def __init__(
        self,
        name: str,
        options: CubeOptions,
        keep_alive: Message | None = None,
        on_frame: Callable[[Frame], None] = lambda frame: None,
    ) -> None:
        self._name, self._options = name, options
        self._keep_alive, self._on_frame = keep_alive, on_frame
        self._port: serial.SerialBase | None = None
        self._listener: threading.Thread | None = None
        self._parser = apt.FrameParser()
        self._writing = threading.Lock()
        self._asking = threading.Lock()
        self._arrived = threading.Condition()
        self._replies: list[Frame] | None = None
        self._lost: DeviceError | None = None
        self._next_write_s = 0.0

    def open(self, model: str) -> Identity:
        """Open the port, and make sure that the expected cube is on it."""
        self.close()
        self._port = port = self._open_port(self._options.port or self._find_port())
        self._parser, self._lost = apt.FrameParser(), None
        self._listener = threading.Thread(
            target=self._listen, args=(port,), name=f"{self._name} link", daemon=True
        )
        self._listener.start()
        with on_error(self.close):
            # A program that crashed may have left the status stream running.
            self.send(Frame(Message.STOP_STREAM))
            info = apt.Info.decode(self.ask(Frame(Message.ASK_INFO), Message.INFO).payload)
            if info.model != model or self._options.serial not in (None, info.serial):
                raise DeviceNeedsAttention(
                    f"{self._name}: {port.port} is a {info.model!r} with serial number "
                    f"{info.serial}, not the {model} {self._options.serial or 'expected'}. "
                    "Correct `port` or `serial`, or swap the cables back."
                )
        return Identity(info.model, info.serial, info.firmware, EMULATOR_MARK in info.notes)

    def close(self) -> None:
        with self._writing:
            port, self._port = self._port, None
        if port is None:
            return
        self._give_up(not_connected(self._name))
        if self._listener is not None:
            self._listener.join()
        with contextlib.suppress(OSError):
            port.close()

    def send(self, frame: Frame) -> None:
        with self._writing:
            if self._port is None:
                raise not_connected(self._name)
            time.sleep(max(0.0, self._next_write_s - time.monotonic()))
            try:
                self._port.write(frame.encode())
            except OSError as error:
                raise link_lost(self._name, error) from None
            self._next_write_s = time.monotonic() + _FRAME_GAP_S

    def ask(
        self, request: Frame, reply_id: int, fits: Callable[[Frame], bool] = lambda frame: True
    ) -> Frame:
        """The reply to a request that changes nothing, and so is safe to repeat."""
        with self._asking:
            unreadable = 0
            for _ in range(_ATTEMPTS):
                skipped_before = self._parser.skipped_bytes
                if reply := self._ask_once(request, lambda f: f.id == reply_id and fits(f)):
                    return reply
                unreadable += self._parser.skipped_bytes - skipped_before
                self._parser = apt.FrameParser()  # half a frame would swallow the next reply
        if unreadable:
            raise DeviceError(
                f"{self._name}: unreadable reply ({unreadable} bytes that are no APT frame). "
                "Check that the port is the cube's, and try another cable."
            )
        raise DeviceError(
            f"{self._name}: no reply within {_ATTEMPTS * self._options.timeout_s:g} s. Check the "
            "port; if it is right, unplug the cube's power and USB for ten seconds."
        )

    def _ask_once(self, request: Frame, fits: Callable[[Frame], bool]) -> Frame | None:
        self._replies = replies = []
        try:
            self.send(request)
            with self._arrived:
                self._arrived.wait_for(
                    lambda: self._lost or any(map(fits, replies)), self._options.timeout_s
                )
                if self._lost:
                    raise DeviceError(str(self._lost))
                return next(filter(fits, replies), None)
        finally:
            self._replies = None

    def _listen(self, port: "serial.SerialBase") -> None:
        due_s, frames = 0.0, 0
        try:
            while self._port is port:
                if self._keep_alive and (time.monotonic() >= due_s or frames >= _KEEP_ALIVE_FRAMES):
                    self.send(Frame(self._keep_alive))
                    due_s, frames = time.monotonic() + _KEEP_ALIVE_S, 0
                data = port.read(self._parser.missing_bytes)
                for frame in self._parser.feed(data):
                    frames += 1
                    self._on_frame(frame)
                    with self._arrived:
                        if (replies := self._replies) is not None:
                            replies.append(frame)
                            self._arrived.notify_all()
        except OSError as error:
            self._give_up(link_lost(self._name, error))
        except DeviceError as error:
            self._give_up(error)

    def _give_up(self, reason: DeviceError) -> None:
        with self._arrived:
            self._lost = reason
            self._arrived.notify_all()

    def _find_port(self) -> str:
        from serial.tools.list_ports import comports

        # FTDI's Windows driver appends a letter to the serial number.
        ports = {(port.serial_number or "").rstrip("A"): port.device for port in comports()}
        if found := ports.get(self._options.serial or ""):
            return found
        seen = ", ".join(f"{serial} on {port}" for serial, port in ports.items() if serial)
        raise DeviceError(
            f"{self._name}: no port has serial number {self._options.serial} "
            f"(found: {seen or 'none'}). {_MISSING_PORT}"
        )

    def _open_port(self, address: str) -> "serial.SerialBase":
        import serial

        with contextlib.ExitStack() as opened:
            try:
                port = serial.serial_for_url(
                    address,
                    baudrate=_BAUD_RATE,
                    rtscts=self._options.rts_cts,
                    timeout=_READ_PAUSE_S,
                    write_timeout=self._options.timeout_s,
                    exclusive=True,
                )
                opened.callback(port.close)
                time.sleep(_PURGE_PAUSE_S)
                # A socket has nothing stale, and pyserial's purge spins once its peer has gone.
                if not address.startswith("socket://"):
                    port.reset_input_buffer()
                    port.reset_output_buffer()
                    time.sleep(_PURGE_PAUSE_S)
            except (OSError, ValueError) as error:
                raise cannot_open(self._name, address, error, _MISSING_PORT) from None
            with contextlib.suppress(OSError):  # virtual ports have no modem lines
                port.rts = True
            opened.pop_all()
        return port
