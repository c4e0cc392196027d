"""Keeps a second spadelab off devices that are in use. A lock dies with its process."""

import contextlib
import hashlib
import tempfile
from collections.abc import Generator, Mapping
from pathlib import Path

import filelock

from ...drivers.errors import DeviceNeedsAttention


@contextlib.contextmanager
def lock_devices(addresses: Mapping[str, str]) -> Generator[None]:
    """Hold every address, by device name. Devices of one rig may share an address."""
    names = {address.casefold(): name for name, address in addresses.items()}
    with contextlib.ExitStack() as held:
        for address, name in names.items():
            digest = hashlib.sha256(address.encode()).hexdigest()[:16]
            path = Path(tempfile.gettempdir(), f"spadelab-{digest}.lock")
            try:
                held.enter_context(filelock.FileLock(path, timeout=0, thread_local=False))
            except filelock.Timeout:
                raise DeviceNeedsAttention(
                    f"{name}: in use by another spadelab; let that one finish, or close it"
                ) from None
        yield
