"""Starts an emulator for each device of a config, and makes the config that reaches them."""

import contextlib
import re
from typing import Any, Self, TypeVar

from ...config.base import Settings
from ...config.bench import Fault
from ...config.channels import MODE_CHANNELS, SOURCES, SourceNumber
from ...config.errors import InputError, suggest
from ...config.plan import Dark, Home, ScanStep, Scene
from ...config.problems import Place, validate
from ...config.rig import DeviceSettings, RigSettings, SourceSettings
from ...config.run import RunConfig
from ...config.units import parse_quantity
from ...drivers.motion import SpeedProfile
from ...drivers.ni.options import NiCounterOptions, NiDigitizerOptions
from ...drivers.ni.outputs import AttenuatorOptions, PiezoOptions, look_up
from ...drivers.ni.ttl_shutter import TtlShutterOptions
from ...drivers.thorlabs.kdc101 import Kdc101Options
from ..bench.world import Bench
from ..devices import SamplingOptions
from ..photon_counter import CountingOptions
from .cube import Kpa101Emulator, Ksc101Emulator
from .faults import WireFault
from .kdc101 import Kdc101Emulator
from .ni_card import COUNTERS
from .ni_server import NiEmulator
from .ni_wiring import TtlWire, Wiring
from .pm100 import Pm100Emulator
from .server import LOOPBACK, Emulator
from .smc100 import ConexCcEmulator, Smc100Emulator

_AnyEmulator = TypeVar("_AnyEmulator", bound=Emulator)
_AnySettings = TypeVar("_AnySettings", bound=Settings)

# Options that tie a driver to the lab's own box or bench; none may reach the emulated config.
_PARTICULAR = {
    "port", "serial", "resource", "visa_library", "server", "device", "address", "length", "travel"
}  # fmt: skip
_FAULT_ORDER = re.compile(
    r"(?P<device>[a-z]+(?:[ _]meter|[ _]?\d)?)\s+(?P<kind>[\w-]+)"
    r"(?:\s+at\s+(?P<at>.+?))?(?:\s+for\s+(?P<duration>.+))?",
    re.IGNORECASE,
)
_PIEZO = SpeedProfile(speed_um_per_s=1e5, acceleration_um_per_s2=1e8)
_ATTENUATOR = {"volts": ["0 V", "5 V"], "transmissions": [1, 0]}
_BENCH_FAULTS: dict[str, tuple[str, WireFault]] = {
    "overflow": ("digitizer", "overflow"),
    "digitizer_disconnect": ("digitizer", "disconnect"),
    "stage_disconnect": ("stage_{}", "disconnect"),
    "limit_switch": ("stage_{}", "limit_switch"),
}


def shortened_demo(demo: RunConfig) -> RunConfig:
    """The demo for real time and real drivers: it homes, scans less, and has both slow readers."""
    slow = DeviceSettings(driver="simulated")
    bench, modes = demo.rig.bench, {**demo.rig.digitizer.options, "channels": list(MODE_CHANNELS)}
    rig = _with(
        demo.rig,
        digitizer=_with(demo.rig.digitizer, options=modes),
        quadrant=slow,
        power_meter=slow,
        bench=_with(bench, stages=_with(bench.stages, homed=False)),
    )
    scan = ScanStep(range_um=(-120, 120), spacing_um=20, fine_spacing_um=8, passes=2, dwell_s=0.25)
    scenes = [_with(step, duration_s=2.0) for step in demo.plan.steps if isinstance(step, Scene)]
    steps = (Home(), Dark(dwell_s=0.25, repeats=3), scan, *scenes)
    return _with(demo, rig=rig).with_plan(steps=steps)


class Emulation:
    """A real driver keeps its kind and options; any other device becomes a real one.

    Inside the `with` block the emulators listen on loopback and `config` reaches them.
    """

    def __init__(self, config: RunConfig) -> None:
        self.config = config
        self.bench = Bench(config.rig.bench)
        self.emulators: dict[str, Emulator] = {}
        self._running = contextlib.ExitStack()

    def __enter__(self) -> Self:
        try:
            self.config = _with(self.config, rig=self._emulate(self.config.rig))
            for fault in self.bench.settings.faults:
                self._adopt(fault)
        except BaseException:
            self._running.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._running.close()

    def inject(self, order: str) -> None:
        """Obey text such as 'stage_1 silence at 20 s for 3 s'."""
        match = _FAULT_ORDER.fullmatch(order.strip())
        if match is None:
            raise InputError(
                f"'{order.strip()}' is not a fault; write DEVICE FAULT [at TIME] [for TIME], "
                "as in 'stage_1 silence at 20 s for 3 s'"
            )
        device = re.sub(r"[ _]?(\d|meter)$", r"_\1", match["device"].lower())
        if device not in self.emulators:
            known = ", ".join(self.emulators)
            raise InputError(f"'{match['device']}' has no emulator of its own; these do: {known}")
        emulator, wanted = self.emulators[device], match["kind"].lower().replace("-", "_")
        if wanted not in emulator.fault_kinds:
            hint = suggest(wanted, emulator.fault_kinds)
            raise InputError(f"{device} has no fault '{match['kind']}'; {hint}")
        at_s = parse_quantity(match["at"] or "0 s", "s")
        duration_s = parse_quantity(match["duration"], "s") if match["duration"] else None
        if at_s < 0 or (duration_s is not None and duration_s <= 0):
            raise InputError(f"'{order.strip()}': its times must be positive")
        emulator.faults.inject(wanted, at_s, duration_s)

    def clear_faults(self) -> None:
        for emulator in self.emulators.values():
            emulator.faults.clear()

    def _adopt(self, fault: Fault) -> None:
        """The bench itself sees to optical faults, but a device's faults happen on its wire."""
        if fault.kind in _BENCH_FAULTS:
            device, kind = _BENCH_FAULTS[fault.kind]
            faults = self.emulators[device.format(fault.source)].faults
            faults.inject(kind, fault.at_s, fault.duration_s)

    def _start(self, name: str, emulator: _AnyEmulator) -> _AnyEmulator:
        self.emulators[name] = emulator
        return self._running.enter_context(emulator)

    def _emulate(self, rig: RigSettings) -> RigSettings:
        changes: dict[str, Any] = {"digitizer": self._digitizer(rig.digitizer)}
        for source in SOURCES:
            changes[f"source_{source}"] = self._arm(source, rig.source(source))
        if rig.quadrant:
            cube = self._start("quadrant", Kpa101Emulator(self.bench))
            changes["quadrant"] = _device("kpa101", rig.quadrant, port=_serial_url(cube))
        if rig.power_meter:
            meter = self._start("power_meter", Pm100Emulator(self.bench))
            changes["power_meter"] = _device("pm100", rig.power_meter, resource=_visa_name(meter))
        return _with(rig, **changes, name=f"{rig.name}, emulated")

    def _digitizer(self, given: DeviceSettings) -> DeviceSettings:
        place: Place = ("rig", "digitizer", "options")
        driver, counting = given.driver.casefold(), CountingOptions()
        if driver == "simulated":
            given = self._on_a_card(validate(SamplingOptions, given.options, place))
        elif driver == "simulated_photons":
            given = self._on_a_card(counting := validate(CountingOptions, given.options, place))
        driver = given.driver.casefold()
        if driver not in ("nidaq", "nidaq_counter"):
            raise InputError(f"rig.digitizer: there is no emulator for '{given.driver}'")
        model = NiDigitizerOptions if driver == "nidaq" else NiCounterOptions
        card = validate(model, given.options, place)
        self._wiring = Wiring(self.bench, {w.number: name for name, w in card.channels.items()})
        if isinstance(card, NiCounterOptions):
            self._wiring.detectors = {w.pin.lower(): name for name, w in card.counters.items()}
            self._wiring.counting = counting
        self._server = self._start("digitizer", NiEmulator(self._wiring)).server
        return _device(driver, given, server=self._server)

    def _on_a_card(self, sampling: SamplingOptions) -> DeviceSettings:
        counts = isinstance(sampling, CountingOptions)
        counted = [name for name in sampling.channels if counts and name in MODE_CHANNELS]
        inputs = {
            name: {"pin": f"ai{pin}", "gain": self.bench.detectors.gains[name]}
            for pin, name in enumerate(sampling.channels)
            if name not in counted
        }
        options = {"terminal": "nrse", "rate": sampling.as_typed()["rate"], "channels": inputs}
        if counts:
            options["counters"] = {
                name: {"counter": f"ctr{number}", "pin": f"PFI{number}"}
                for number, name in enumerate(counted[:COUNTERS])
            }
        return DeviceSettings(driver="nidaq_counter" if counts else "nidaq", options=options)

    def _arm(self, source: SourceNumber, given: SourceSettings) -> SourceSettings:
        mechanics, driver = self.bench.settings.stages, given.stage.driver.casefold()
        if driver == "nidaq_piezo":
            stage = self._piezo(source, given)
        else:
            stage = self._stage(source, given.stage)
            if driver != "simulated":  # then these describe the lab's bench
                scale = mechanics.beam_per_stage
                given = _with(given, zero_um=mechanics.axis_at_um, beam_per_stage=scale)
        shutter = self._shutter(source, given.shutter)
        attenuator = given.attenuator and self._attenuator(source, given.attenuator)
        return _with(given, stage=stage, shutter=shutter, attenuator=attenuator)

    def _piezo(self, source: SourceNumber, arm: SourceSettings) -> DeviceSettings:
        """Its table is taken to be true, so the beam goes where the config says."""
        emulated = _device("nidaq_piezo", arm.stage, server=self._server, output=f"ao{source + 1}")
        piezo = validate(PiezoOptions, emulated.options, _place(source, "stage"))
        stage = self.bench.stages[source]

        def move(level_v: float) -> None:
            beam_um = arm.beam_um(look_up(level_v, piezo.volts, piezo.positions_um))
            mechanics = stage.mechanics
            stage.start_move(mechanics.axis_at_um + beam_um / mechanics.beam_per_stage, _PIEZO)

        self._wiring.outputs[piezo.output] = move
        return emulated

    def _attenuator(self, source: SourceNumber, given: DeviceSettings) -> DeviceSettings:
        if given.driver.casefold() != "nidaq_analog":
            given = DeviceSettings(driver="nidaq_analog", options=_ATTENUATOR)
        emulated = _device("nidaq_analog", given, server=self._server, output=f"ao{source - 1}")
        table = validate(AttenuatorOptions, emulated.options, _place(source, "attenuator"))
        self._wiring.outputs[table.output] = lambda level_v: self.bench.set_transmission(
            source, look_up(level_v, table.volts, table.transmissions)
        )
        return emulated

    def _stage(self, source: SourceNumber, given: DeviceSettings) -> DeviceSettings:
        name, driver = f"stage_{source}", given.driver.casefold()
        if driver not in ("kdc101", "smc100", "conex_cc"):
            driver, pace = "kdc101" if source == 1 else "smc100", self.bench.settings.stages
            speed, acceleration = (pace.as_typed()[key] for key in ("speed", "acceleration"))
            options = {"speed": speed, "home_speed": speed, "acceleration": acceleration}
            given = DeviceSettings(driver=driver, options=options)
        if driver == "kdc101":
            typed = _device(driver, given, port="emulated").options
            scale = validate(Kdc101Options, typed, _place(source, "stage")).counts_per_mm
            cube = self._start(name, Kdc101Emulator(self.bench, source, scale))
            return _device(driver, given, port=_serial_url(cube))
        kind = Smc100Emulator if driver == "smc100" else ConexCcEmulator
        controller = self._start(name, kind(self.bench, {1: source}))
        return _device(driver, given, port=_visa_name(controller))

    def _shutter(self, source: SourceNumber, given: DeviceSettings) -> DeviceSettings:
        driver = given.driver.casefold()
        if driver not in ("ksc101", "nidaq_ttl"):
            driver = "ksc101" if source == 1 else "nidaq_ttl"
        if driver == "ksc101":
            cube = Ksc101Emulator(self.bench, source)
            return _device(driver, given, port=_serial_url(self._start(f"shutter_{source}", cube)))
        emulated = _device(driver, given, server=self._server, line=f"port1/line{source - 1}")
        ttl = validate(TtlShutterOptions, emulated.options, _place(source, "shutter"))
        self._wiring.shutters[ttl.line] = TtlWire(source, ttl.open_level == "high")
        return emulated


def _device(driver: str, given: DeviceSettings, **reach: str) -> DeviceSettings:
    typed = given.options if given.driver.casefold() == driver else {}
    dropped = _PARTICULAR | set(reach)
    kept = {key: value for key, value in typed.items() if key.casefold() not in dropped}
    return DeviceSettings(driver=driver, options=reach | kept)


def _place(source: SourceNumber, kind: str) -> Place:
    return "rig", f"source_{source}", kind, "options"


def _serial_url(emulator: Emulator) -> str:
    return f"socket://{emulator.server}"


def _visa_name(emulator: Emulator) -> str:
    return f"TCPIP::{LOOPBACK}::{emulator.port}::SOCKET"


def _with(settings: _AnySettings, **changes: object) -> _AnySettings:
    return settings.model_copy(update=changes)
