"""Real drivers wired to emulators on a quick bench, and an operator for the manual devices."""

import contextlib
import gc
import re
import socket
import types
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from serial.urlhandler import protocol_socket

from spadelab.acquisition.rig.registry import driver_class
from spadelab.config.bench import BenchSettings, StageMechanics
from spadelab.config.channels import CHANNELS
from spadelab.config.problems import validate
from spadelab.drivers.protocols import DriverContext
from spadelab.simulators.bench.world import Bench
from spadelab.simulators.emulators.cube import Kpa101Emulator, Ksc101Emulator
from spadelab.simulators.emulators.kdc101 import Kdc101Emulator
from spadelab.simulators.emulators.ni_server import NiEmulator
from spadelab.simulators.emulators.ni_wiring import TtlWire, Wiring
from spadelab.simulators.emulators.pm100 import Pm100Emulator
from spadelab.simulators.emulators.smc100 import ConexCcEmulator, Smc100Emulator

KINDS = {
    "kdc101": "stage", "smc100": "stage", "conex_cc": "stage", "ksc101": "shutter",
    "nidaq_ttl": "shutter", "kpa101": "quadrant", "pm100": "power_meter", "nidaq": "digitizer",
    "nidaq_counter": "digitizer", "nidaq_piezo": "stage", "nidaq_analog": "attenuator",
}  # fmt: skip
QUICK = {"speed": "10 mm/s", "home_speed": "10 mm/s", "acceleration": "500 mm/s^2"}
PINS = {name: f"ai{pin}" for pin, name in enumerate(CHANNELS)}
COUNTERS = {"HG00": {"counter": "ctr0", "pin": "PFI0"}, "HG10": {"counter": "ctr1", "pin": "PFI1"}}
PIEZO = {"volts": ["0 V", "10 V"], "positions": ["0 mm", "25 mm"], "step": "50 um"}
MOST_AT_ONCE = 12


class Wired(NamedTuple):
    driver: Any
    emulator: Any
    bench: Bench


# pyserial sleeps 0.3 s after closing a socket, which would be half the time that these tests take.
protocol_socket.time = types.SimpleNamespace(sleep=lambda seconds: None)


def targets_um(stage):
    """Notes every leg that the bench's stage is sent on."""
    legs_um, start_move = [], stage.start_move
    stage.start_move = lambda to_um, *rest: (legs_um.append(to_um), start_move(to_um, *rest))[1]
    return legs_um


def quick_bench(**mechanics):
    quick = {"speed_um_per_s": 10_000, "acceleration_um_per_s2": 500_000, "settling_s": 0.001}
    return Bench(BenchSettings(stages=StageMechanics(**quick | mechanics)))


def emulator_for(name, bench):
    if name.startswith("nidaq"):
        wiring = Wiring(bench, dict(enumerate(CHANNELS)))
        wiring.shutters["port1/line0"] = TtlWire(1)
        wiring.detectors = {wired["pin"].lower(): name for name, wired in COUNTERS.items()}
        return NiEmulator(wiring)
    emulator = {
        "kdc101": lambda: Kdc101Emulator(bench, 1),
        "smc100": lambda: Smc100Emulator(bench, {1: 1, 2: 2}),
        "conex_cc": lambda: ConexCcEmulator(bench, {1: 1}),
        "ksc101": lambda: Ksc101Emulator(bench, 1),
        "kpa101": lambda: Kpa101Emulator(bench),
        "pm100": lambda: Pm100Emulator(bench),
    }[name]()
    emulator.latency_s = 0.001
    return emulator


def driver_for(name, tcp_port, **options):
    """Options are as typed in YAML."""
    url, visa = f"socket://127.0.0.1:{tcp_port}", f"TCPIP::127.0.0.1::{tcp_port}::SOCKET"
    server = {"server": f"127.0.0.1:{tcp_port}"}
    reach = {
        "kdc101": {"port": url} | QUICK,
        "smc100": {"port": visa} | QUICK,
        "conex_cc": {"port": visa} | QUICK,
        "pm100": {"resource": visa},
        "nidaq": server | {"terminal": "nrse", "channels": PINS},
        "nidaq_counter": server | {"counters": COUNTERS},
        "nidaq_ttl": server | {"line": "port1/line0"},
        "nidaq_piezo": server | {"output": "ao0", "speed": "10 mm/s"} | PIEZO,
        "nidaq_analog": server
        | {"output": "ao0", "volts": ["0 V", "5 V"], "transmissions": [0, 1]},
    }.get(name, {"port": url})
    driver = driver_class(KINDS[name], name)
    return driver(validate(driver.Options, reach | options), DriverContext(f"my {name}", source=1))


@contextlib.contextmanager
def wired(name, bench=None, connect=True, **options):
    bench = bench or quick_bench()
    with emulator_for(name, bench) as emulator:
        driver = driver_for(name, emulator.port, **options)
        with contextlib.closing(driver):
            if connect:
                driver.connect()
            yield Wired(driver, emulator, bench)


@contextlib.contextmanager
def dead_port():
    """A port of our own on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def side_by_side(check, cases):
    """Run `check(*case)` for all cases at once: they spend their time waiting for deadlines.

    They share one interpreter, so on a busy machine too many at a time, or one full garbage
    collection, would hold up a healthy emulator's reply past its driver's deadline."""
    gc.disable()
    try:
        with ThreadPoolExecutor(MOST_AT_ONCE) as pool:
            futures = [pool.submit(check, *case) for case in cases]
    finally:
        gc.enable()
    failures = []
    for case, future in zip(cases, futures, strict=True):
        if (error := future.exception()) is not None:
            error.add_note(f"in the case {case}")
            failures.append(error)
    if failures:
        raise BaseExceptionGroup(f"{len(failures)} of {len(cases)} cases failed", failures)


class Operator:
    """Does at the bench what each prompt asks, unless it is one of the next `ignores`."""

    def __init__(self, bench, channels=CHANNELS, ignores=0):
        self.bench, self.channels, self.ignores = bench, channels, ignores
        self.prompts = []

    def context(self, source=1):
        return DriverContext("by hand", self.bench.clock, source, self.ask, self.read_light)

    def ask(self, text):
        self.prompts.append(text)
        if self.ignores:
            self.ignores -= 1
            return
        source = int(re.search(r"source (\d)", text)[1])
        if verb := re.search(r"\b(un)?block source", text.lower()):
            self.bench.set_shutter(source, bool(verb[1]))
        if share := re.search(r"to ([\d.]+) % of", text):
            self.bench.set_transmission(source, float(share[1]) / 100)
        elif "set it to the brightness" in text:
            self.bench.set_transmission(source, 1.0)

    def read_light(self):
        self.bench.detectors.restart()
        volts = self.bench.sample(self.bench.clock.now_s(), 1000, 1e4, self.channels)
        return dict(zip(self.channels, volts.mean(axis=0), strict=True))
