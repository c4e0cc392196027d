"""What the links to all real devices share."""

import contextlib
import errno
import re
from collections.abc import Callable, Generator

from pydantic import AfterValidator, Field

from ..config.base import Settings
from ..config.units import Seconds
from .errors import DeviceError

# Our emulators put this in their answer to "who are you?", so their runs are marked simulated.
EMULATOR_MARK = "spadelab emulator"
POLL_S = 0.01  # between two questions to a device that is busy; about one round trip


class LinkOptions(Settings):
    """Any device that answers requests."""

    timeout_s: Seconds = Field(default=1.0, ge=0.05, le=60)
    """How long to wait for an answer."""


def written_like(pattern: str, description: str) -> AfterValidator:
    """For text that goes to a device or a vendor's library."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII | re.IGNORECASE):
            raise ValueError(f"'{text}' should be {description}")
        return text

    return AfterValidator(check)


@contextlib.contextmanager
def on_error(undo: Callable[[], object]) -> Generator[None]:
    """The first error is the one to report, even if the device then fails `undo` too."""
    try:
        yield
    except BaseException:
        with contextlib.suppress(DeviceError):
            undo()
        raise


def link_lost(name: str, error: Exception) -> DeviceError:
    return DeviceError(
        f"{name}: the link was lost ({error}). Check the cable and the device's power, and that "
        "no other program uses the port."
    )


def cannot_open(name: str, port: str, error: Exception, advice: str) -> DeviceError:
    """Why a port would not open; `advice` is for a port that is not there."""
    code = getattr(error, "errno", None)
    # Windows calls a busy port "Access is denied", and pyserial passes on only the text.
    if code in (errno.EBUSY, errno.EAGAIN) or any(
        sign in str(error) for sign in ("PermissionError", "RSRC_BUSY", "RSRC_LOCKED")
    ):
        advice = "The port is busy: close the program that holds it, such as the vendor's own."
    elif code == errno.EACCES:
        advice = "You may not use this port: join its group (usually dialout) and log in again."
    elif port.startswith("socket://") or port.upper().endswith("::SOCKET"):
        advice = "Nothing listens there: start the serial server, or `spadelab emulate`."
    return DeviceError(f"{name}: cannot open {port} ({' '.join(str(error).split())}). {advice}")
