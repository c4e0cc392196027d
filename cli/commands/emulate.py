"""The command that serves emulated devices."""

import contextlib
import signal
import sys
import threading
import time
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..options import Config

if TYPE_CHECKING:
    from ...simulators.emulators.launcher import Emulation

app = typer.Typer()

_LARGEST_CONFIG = 10_000_000


@app.command()
def emulate(
    config: Config,
    write_config: Annotated[
        Path, typer.Option(metavar="FILE", help="Where to write the config for the real drivers.")
    ],
    fault: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ORDER",
            help="Such as 'stage_1 silence at 20 s for 3 s', counted from that device's first "
            "client. May be repeated, or typed while the emulators run.",
        ),
    ] = None,
) -> None:
    """Serve a config's devices on loopback, for the real drivers."""
    from ...acquisition.sequencer.preflight import load_checked
    from ...config.loading import bundled_configs, config_to_yaml, find_config
    from ...simulators.emulators.launcher import Emulation, shortened_demo

    _refuse_to_overwrite(write_config)
    checked, _ = load_checked(config)
    if find_config(config) == bundled_configs()["demo"]:
        checked = shortened_demo(checked)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), Emulation(checked) as emulation:
        for order in fault or ():
            emulation.inject(order)
        text = config_to_yaml(emulation.config)
        _write_whole(write_config, _heading(text) + text)
        print("Emulating a simulated bench:")
        for name, emulator in emulation.emulators.items():
            faults = ", ".join(emulator.fault_kinds)
            print(f"  {name:<12} {emulator.model:<9} port {emulator.port}  faults: {faults}")
        print(f"In another terminal: spadelab run {write_config}")
        print("Type DEVICE FAULT [at TIME] [for TIME], or clear. Ctrl-C ends.", flush=True)
        if sigttin := getattr(signal, "SIGTTIN", None):
            signal.signal(sigttin, signal.SIG_IGN)  # or a background job would be suspended
        threading.Thread(target=_obey_typed_orders, args=(emulation,), daemon=True).start()
        while True:
            time.sleep(3600)


def _refuse_to_overwrite(path: Path) -> None:
    from ...config.errors import InputError

    if not path.parent.is_dir():
        raise InputError(f"{path}: its folder does not exist")
    if path.exists() and not (path.is_file() and _is_ours_or_empty(path)):
        raise InputError(f"{path}: already exists, and is left as it is; name another file")


def _heading(text: str) -> str:
    """The checksum tells a file that may be replaced from one that someone has edited."""
    checksum = zlib.crc32(text.encode())
    return f"# Written by `spadelab emulate`, and good only while that runs ({checksum:08x}).\n"


def _is_ours_or_empty(path: Path) -> bool:
    with path.open(encoding="utf-8", errors="replace") as file:
        heading = file.readline(_LARGEST_CONFIG)
        return heading in ("", _heading(file.read(_LARGEST_CONFIG)))


def _write_whole(path: Path, text: str) -> None:
    """Scripts wait for this file to appear, and must never see half of it."""
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(text, encoding="utf-8")
    partial.replace(path)


def _obey_typed_orders(emulation: "Emulation") -> None:
    from ...config.errors import InputError

    # Unbuffered, since a thread blocked on sys.stdin's lock can abort the interpreter's exit.
    with contextlib.suppress(OSError), open(0, "rb", buffering=0, closefd=False) as typed:
        for order in filter(None, (line.decode(errors="replace").strip() for line in typed)):
            try:
                if order.casefold() == "clear":
                    emulation.clear_faults()
                else:
                    emulation.inject(order)
                print(f"ok: {order}", flush=True)
            except InputError as error:
                print(f"error: {error}", file=sys.stderr, flush=True)
