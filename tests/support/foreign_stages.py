"""Factories for the adaptors: each project's own simulated device, at the position last set."""

import functools
import itertools

_names = (f"stage_{number}" for number in itertools.count())
kept = {}
"""Where the hardware stands, which outlives a connection; and the latest device."""


def keeping(factory):
    @functools.wraps(factory)
    def make():
        kept["device"] = factory(kept.get("position", 0.5))
        return kept["device"]

    return make


def remember(position):
    kept["position"] = position
    kept.setdefault("sent", []).append(position)
    return position


@keeping
def ophyd(position):
    from ophyd.sim import SynAxis

    axis = SynAxis(name=next(_names), value=position, delay=0.002)
    axis.setpoint.subscribe(lambda value, **_: remember(value), run=False)
    return axis


@keeping
def qcodes(position):
    from qcodes.instrument_drivers.mock_instruments import DummyInstrument

    instrument = DummyInstrument(next(_names), gates=["position"])
    instrument.position(position)
    instrument.position.set_parser = remember
    return instrument


@keeping
def pymeasure(position):
    from pymeasure.instruments.fakes import SwissArmyFake

    class Stage(SwissArmyFake):
        def __setattr__(self, name, value):
            super().__setattr__(name, remember(value) if name == "output_voltage" else value)

    instrument = Stage(wait=0)
    instrument._output_voltage = position
    return instrument


def options(library):
    return {
        "factory": f"support.foreign_stages:{library}",
        "unit": "1 mm",
        "travel": ["0.1 mm", "20 mm"],
        "speed": "10 mm/s",
    } | ({"position": "output_voltage"} if library == "pymeasure" else {})
