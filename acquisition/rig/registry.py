"""From a driver's name in a config to its class."""

import importlib.metadata
import pkgutil
from typing import Any

from ...config.errors import InputError, suggest
from ...config.rig import DeviceKind
from ...drivers import protocols

PROTOCOLS: dict[DeviceKind, type] = {
    "digitizer": protocols.Digitizer,
    "stage": protocols.Stage,
    "shutter": protocols.Shutter,
    "attenuator": protocols.Attenuator,
    "quadrant": protocols.QuadrantDetector,
    "power_meter": protocols.PowerMeter,
}
BUILT_IN: dict[DeviceKind, dict[str, str]] = {
    "digitizer": {
        "simulated": "spadelab.simulators.devices:SimulatedDigitizer",
        "simulated_photons": "spadelab.simulators.photon_counter:SimulatedPhotonCounter",
        "nidaq": "spadelab.drivers.ni.digitizer:NiDigitizer",
        "nidaq_counter": "spadelab.drivers.ni.counter:NiCounter",
    },
    "stage": {
        "simulated": "spadelab.simulators.devices:SimulatedStage",
        "kdc101": "spadelab.drivers.thorlabs.kdc101:Kdc101",
        "smc100": "spadelab.drivers.newport.smc100:Smc100",
        "conex_cc": "spadelab.drivers.newport.smc100:ConexCc",
        "nidaq_piezo": "spadelab.drivers.ni.outputs:NiPiezo",
        "ophyd": "spadelab.drivers.adaptors:OphydStage",
        "qcodes": "spadelab.drivers.adaptors:QcodesStage",
        "pymeasure": "spadelab.drivers.adaptors:PymeasureStage",
    },
    "shutter": {
        "simulated": "spadelab.simulators.devices:SimulatedShutter",
        "ksc101": "spadelab.drivers.thorlabs.ksc101:Ksc101",
        "nidaq_ttl": "spadelab.drivers.ni.ttl_shutter:TtlShutter",
        "manual": "spadelab.drivers.manual:ManualShutter",
    },
    "attenuator": {
        "simulated": "spadelab.simulators.devices:SimulatedAttenuator",
        "nidaq_analog": "spadelab.drivers.ni.outputs:NiAttenuator",
        "manual": "spadelab.drivers.manual:ManualAttenuator",
    },
    "quadrant": {
        "simulated": "spadelab.simulators.devices:SimulatedQuadrant",
        "kpa101": "spadelab.drivers.thorlabs.kpa101:Kpa101",
    },
    "power_meter": {
        "simulated": "spadelab.simulators.devices:SimulatedPowerMeter",
        "pm100": "spadelab.drivers.thorlabs.pm100:Pm100",
    },
}


def driver_class(kind: DeviceKind, name: str) -> Any:
    """A built-in driver, one installed under the entry point group `spadelab.<kind>`, or the
    class at an import path."""
    path = name if ":" in name else BUILT_IN[kind].get(name.casefold()) or _installed(kind, name)
    try:
        driver = pkgutil.resolve_name(path)
    except Exception as error:  # importing a lab's module runs its code
        raise InputError(f"cannot import '{path}': {type(error).__name__}: {error}") from None
    needed = {"Options", "connect", "close"}
    needed |= {name for name, member in vars(PROTOCOLS[kind]).items() if _is_method(name, member)}
    if missing := sorted(name for name in needed if not hasattr(driver, name)):
        raise InputError(f"'{path}' is not a {kind} driver: it lacks {', '.join(missing)}")
    return driver


def _is_method(name: str, member: object) -> bool:
    return callable(member) and not name.startswith("_")


def _installed(kind: DeviceKind, name: str) -> str:
    entry_points = importlib.metadata.entry_points(group=f"spadelab.{kind}")
    paths = {entry_point.name.casefold(): entry_point.value for entry_point in entry_points}
    if name.casefold() not in paths:
        raise InputError(
            f"'{name}' is not a {kind} driver; {suggest(name, BUILT_IN[kind] | paths)}"
        )
    return paths[name.casefold()]
