"""The way to an NI card, by NI's library or over gRPC, with its errors put into plain words."""

import contextlib
import os
import socket
import tempfile
import threading
import warnings
import zlib
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import Field

from ...config.units import Seconds
from ..errors import DeviceError, DeviceNeedsAttention, SamplesLost, not_connected
from ..links import LinkOptions, on_error, written_like
from ..protocols import Identity

if TYPE_CHECKING:
    import nidaqmx
    import nidaqmx.system

T = TypeVar("T")

_REPLUG = "Unplug the card, plug it in again, and check it in NI MAX."
_ERRORS: dict[tuple[int, ...], tuple[type[DeviceError], str]] = {
    (-200279, -200361, -200010): (
        SamplesLost,
        "samples were overwritten before they were read. Close busy programs or raise `buffer`.",
    ),
    (-50103, -200022, -200587): (
        DeviceError,
        "another task has reserved the card. Close LabVIEW, NI MAX's test panels or the other "
        "spadelab.",
    ),
    (-88709, -88705, -200045, -201003): (DeviceError, f"the card is gone. {_REPLUG}"),
    (-50405, -50808): (DeviceError, f"a USB transfer failed. {_REPLUG}"),
    (-200012,): (
        DeviceNeedsAttention,
        "that line is only an input. On a USB-6210 and its kin, use a line of port1.",
    ),
    (-200284,): (
        DeviceError,
        "timed out. Check the card's cable, and that USB power saving is off.",
    ),
    (-200170, -89120, -89136): (
        DeviceNeedsAttention,
        "the card has no such pin or line. Compare the options with its pinout in NI MAX.",
    ),
    (-200081, -200332): (
        DeviceNeedsAttention,
        "the card cannot sample this many channels so fast. Lower `rate`.",
    ),
    (-200077,): (
        DeviceNeedsAttention,
        "the card does not support a setting. Check `terminal`, `range`, `rate` and `volts`.",
    ),
}
_WARNINGS = {
    200011: "the channels are scanned too fast to settle, so each carries a ghost of the one "
    "before. Lower `rate`."
}
_catching_warnings = threading.Lock()  # Python's filters are shared by all threads


class CardOptions(LinkOptions):
    """Anything on an NI card."""

    device: Annotated[str, written_like(r"[\w-]+", "a name such as Dev1")] = "Dev1"
    """The card's name in NI MAX."""
    server: Annotated[str, written_like(r"[\w.-]+:\d{1,5}", "HOST:PORT")] | None = None
    """HOST:PORT of an NI gRPC device server or our emulator; by default, this computer's driver."""
    timeout_s: Seconds = Field(default=2.0, ge=0.1, le=60)
    """How long to wait for an answer, beyond the time that the samples themselves take."""

    @property
    def address(self) -> str:
        return f"{self.server or 'local'}/{self.device}"


class NiLink:
    """One long-lived task, used only by the process that made it."""

    def __init__(self, name: str, options: CardOptions, resource: str) -> None:
        self._name, self._options = name, options
        # The rig's locks keep a second spadelab off the card, but only among programs that share
        # a temp directory. So a task of this name on a server can only be one that was left.
        owner = zlib.crc32(os.fsencode(socket.gethostname() + tempfile.gettempdir()))
        self._task_name = f"spadelab-{owner:08x}-{options.device}-{resource}".replace(
            "/", "-"
        ).lower()
        self._task: nidaqmx.Task | None = None
        self._channel: Any = None
        self._owner_pid = 0
        self._closing = threading.Lock()

    @contextlib.contextmanager
    def opening(self) -> Generator[tuple["nidaqmx.Task", Identity]]:
        """A new task to configure, which is then reserved, so that a busy card is found now; and
        the card's identity. A failure leaves nothing open."""
        import nidaqmx.system
        from nidaqmx.constants import TaskMode

        self.close()
        with on_error(self.close), self._translating():
            grpc_options, name = None, ""
            if self._options.server:
                from .grpc_channel import open_channel

                self._channel = open_channel(self._options.server, self._options.timeout_s)
                name = self._task_name
                grpc_options = nidaqmx.GrpcSessionOptions(self._channel, name)
            identity = self._identify(nidaqmx.system.System(grpc_options))
            if grpc_options:  # a server keeps the task of a client that was killed
                nidaqmx.Task(name, grpc_options=grpc_options).close()
            task = nidaqmx.Task(name, grpc_options=grpc_options)
            self._task, self._owner_pid = task, os.getpid()
            yield task, identity
            task.control(TaskMode.TASK_RESERVE)

    @contextlib.contextmanager
    def task(self) -> Generator["nidaqmx.Task"]:
        task = self._task
        if task is None:
            raise not_connected(self._name)
        if os.getpid() != self._owner_pid:
            raise DeviceNeedsAttention(f"{self._name}: belongs to the process that connected it")
        with self._translating():
            yield task

    def start(self) -> None:
        with self.task() as task:
            task.start()

    def stop(self) -> None:
        with self.task() as task:
            task.stop()

    def close(self) -> None:
        with self._closing:
            task, channel, self._task, self._channel = self._task, self._channel, None, None
        if task is not None and os.getpid() == self._owner_pid:
            with contextlib.suppress(DeviceError), self._translating():
                task.close()
        if channel is not None:
            channel.close()

    def _identify(self, system: "nidaqmx.system.System") -> Identity:
        """Looks the card up anew each time, since a replug invalidates what was known."""
        wanted, present = self._options.device, system.devices.device_names
        if wanted.casefold() not in map(str.casefold, present):
            raise DeviceError(
                f"{self._name}: there is no NI card called {wanted} (found: "
                f"{', '.join(present) or 'none'}). Plug it in, or copy its name from NI MAX."
            )
        card: Any = system.devices[wanted]
        return Identity(
            model=optional(lambda: card.product_type, "NI card"),
            serial=optional(lambda: f"{card.serial_num:X}", ""),
            firmware=optional(lambda: "NI-DAQmx " + ".".join(map(str, system.driver_version)), ""),
            simulated=card.is_simulated,
        )

    @contextlib.contextmanager
    def _translating(self) -> Generator[None]:
        from nidaqmx import errors

        try:
            yield
        except (errors.DaqNotFoundError, errors.DaqNotSupportedError):
            raise DeviceNeedsAttention(
                f"{self._name}: there is no NI driver on this computer. Install NI-DAQmx from "
                "ni.com (Windows or Linux), or try the rig without it: `spadelab emulate`."
            ) from None
        except errors.RpcError as error:
            raise DeviceError(
                f"{self._name}: no usable reply from {self._options.server} "
                f"({error.rpc_code.name}). Start NI's gRPC server there, or `spadelab emulate`."
            ) from None
        except errors.DaqError as error:
            kind, meaning = next(
                (found for codes, found in _ERRORS.items() if error.error_code in codes),
                (DeviceError, f"the card failed. {_REPLUG}"),
            )
            detail = " ".join(str(error).split())
            raise kind(f"{self._name}: {meaning} NI says: {detail}") from None
        except errors.Error as error:
            raise DeviceNeedsAttention(f"{self._name}: {error} Update NI-DAQmx.") from None


@contextlib.contextmanager
def card_warnings() -> Generator[list[str]]:
    """What the card warns of inside the block, listed when the block ends."""
    from nidaqmx.errors import DaqWarning

    said: list[str] = []
    with _catching_warnings, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DaqWarning)
        yield said
    codes = {w.message.error_code for w in caught if isinstance(w.message, DaqWarning)}
    said += [f"NI warns (+{code}): {_WARNINGS.get(code, 'see its manual.')}" for code in codes]


def optional(query: Callable[[], T], fallback: T) -> T:
    """A property that some cards lack, and that others fail to give after a replug."""
    from nidaqmx.errors import DaqError

    try:
        return query()
    except DaqError:
        return fallback
