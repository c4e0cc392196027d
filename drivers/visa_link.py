"""A line-by-line link through pyvisa, shared by all the devices on one cable."""

import contextlib
import re
import threading
import time
from typing import TYPE_CHECKING, ClassVar, NamedTuple, cast

from .errors import DeviceError, not_connected
from .links import LinkOptions, cannot_open, link_lost

if TYPE_CHECKING:
    from pyvisa.resources import MessageBasedResource

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_LONGEST_REPLY = 256


class VisaOptions(LinkOptions):
    """Any device reached through VISA."""

    visa_library: str | None = None
    """As pyvisa names it. By default `@py`, or for USB the system's VISA if there is one."""


class Dialect(NamedTuple):
    terminator: str
    if_missing: str
    if_silent: str
    baud_rate: int | None = None
    """With XON/XOFF, on a serial port."""
    slowest_reply_s: float = 0.0


class _Cable:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.resource: MessageBasedResource | None = None
        self.users: set[VisaLink] = set()

    def release(self) -> None:
        import pyvisa

        resource, self.resource = self.resource, None
        if resource is not None:
            with contextlib.suppress(OSError, pyvisa.Error):
                resource.close()


class VisaLink:
    """Safe to use from any thread."""

    _cables: ClassVar[dict[str, _Cable]] = {}

    def __init__(self, name: str, address: str, options: VisaOptions, dialect: Dialect) -> None:
        self._name, self._address, self._options, self._dialect = name, address, options, dialect
        self._allowed_s = options.timeout_s + dialect.slowest_reply_s
        self._cable = self._cables.setdefault(address, _Cable())
        self.lock = self._cable.lock
        """Hold it to keep several exchanges together."""

    def open(self) -> None:
        with self.lock:
            # Afresh even where another device shares the cable: it may have been replugged.
            self._cable.release()
            self._cable.resource = self._open_resource()
            self._cable.users.add(self)

    def close(self) -> None:
        with self.lock:
            self._cable.users.discard(self)
            if self._cable.resource is not None and not self._cable.users:
                self._cable.release()

    def send(self, command: str) -> None:
        import pyvisa

        with self.lock:
            try:
                self._resource().write_raw((command + self._dialect.terminator).encode("ascii"))
            except (OSError, pyvisa.Error) as error:
                raise self._link_lost(error) from None

    def ask(self, command: str, reply: str) -> re.Match[str]:
        """Send, and read until a line fits the pattern `reply`; late answers are passed over."""
        with self.lock:
            self.send(command)
            deadline_s, unreadable = time.monotonic() + self._allowed_s, None
            while time.monotonic() < deadline_s and (line := self._read_line()) is not None:
                if match := re.fullmatch(reply, line, re.ASCII):
                    return match
                unreadable = line
        if unreadable is not None:
            raise DeviceError(
                f"{self._name}: unreadable reply to {command}: {unreadable[:40]!r}. Check that "
                f"{self._address} is the right device, and try another cable."
            )
        raise DeviceError(
            f"{self._name}: no reply to {command} within {self._allowed_s:.2g} s. "
            f"{self._dialect.if_silent}"
        )

    def _read_line(self) -> str | None:
        import pyvisa.constants

        try:
            line = self._resource().read_bytes(_LONGEST_REPLY, break_on_termchar=True)
        except (OSError, pyvisa.Error) as error:
            if getattr(error, "error_code", None) == pyvisa.constants.StatusCode.error_timeout:
                return None
            raise self._link_lost(error) from None
        return re.sub("[^ -~]", "?", line.strip().decode("latin-1"))

    def _resource(self) -> "MessageBasedResource":
        if self not in self._cable.users or self._cable.resource is None:
            raise not_connected(self._name)
        return self._cable.resource

    def _link_lost(self, error: Exception) -> DeviceError:
        if isinstance(error, ConnectionRefusedError):  # pyvisa-py finds out at the first write
            return cannot_open(self._name, self._address, error, self._dialect.if_missing)
        return link_lost(self._name, error)

    def _open_resource(self) -> "MessageBasedResource":
        import pyvisa.constants

        address, dialect = self._address, self._dialect
        library = self._options.visa_library
        if library is None:
            library = "" if address.upper().startswith("USB") else "@py"
        # Set only here: on Windows a new timeout resets the port, and corrupts bytes on their way.
        timeout_ms = round(1000 * self._allowed_s)
        settings = {"read_termination": dialect.terminator, "timeout": timeout_ms}
        if dialect.baud_rate and address.upper().startswith("ASRL"):
            settings["baud_rate"] = dialect.baud_rate
            settings["flow_control"] = pyvisa.constants.ControlFlow.xon_xoff
        try:
            manager = pyvisa.ResourceManager(library)
            resource = manager.open_resource(address, open_timeout=timeout_ms, **settings)
        except Exception as error:  # pyvisa-py raises plain Exception, among many others
            raise cannot_open(self._name, address, error, dialect.if_missing) from None
        return cast("MessageBasedResource", resource)
