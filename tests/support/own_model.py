"""A lab's own model of a rig, written against the manual and sharing nothing with the bench."""

import math

import numpy as np

from spadelab.config.base import Settings
from spadelab.drivers.protocols import Identity

WAIST_UM = 320.0
position_um, is_open = {1: 0.0, 2: 0.0}, {1: False, 2: False}


class Model:
    Options = Settings
    simulated = True

    def __init__(self, options, context):
        self.clock, self.source = context.clock, context.source

    def connect(self):
        return Identity("own model")

    def close(self): ...

    def stop(self): ...


class Stage(Model):
    travel_um = (-1000.0, 1000.0)

    def move_duration_s(self, distance_um):
        return 0.05

    def is_homed(self):
        return True

    def home(self): ...

    def position_um(self):
        return position_um[self.source]

    def move_to(self, target_um):
        self.clock.sleep(0.05)
        position_um[self.source] = target_um


class Shutter(Model):
    def set_open(self, wanted):
        self.clock.sleep(0.02)
        is_open[self.source] = wanted

    def is_open(self):
        return is_open[self.source]


class Digitizer(Model):
    channels, unit, rate_hz = ("HG00", "HG10", "HG20", "quad_x", "quad_sum"), "V", 1000.0
    clip_v, gains = {}, {}

    def start(self):
        self.due_s, self.rng = self.clock.now_s(), np.random.default_rng(1)

    def backlog(self):
        return 0

    def read(self, rows):
        self.due_s += rows / self.rate_hz
        self.clock.sleep_until(self.due_s)
        light = np.zeros(5)
        for source in (1, 2):
            u = position_um[source] / WAIST_UM
            ports = [math.exp(-(u**2)) * u ** (2 * n) / math.factorial(n) for n in range(3)]
            light += is_open[source] * np.array([*ports, math.erf(math.sqrt(2) * u), 1])
        return light + 1e-4 * self.rng.standard_normal((rows, 5))


class HastyDigitizer(Digitizer):
    """Never waits for its samples."""

    def read(self, rows):
        self.due_s = -math.inf
        return super().read(rows)


def devices(digitizer="Digitizer"):
    arm = {kind: {"driver": f"{__name__}:{kind.title()}"} for kind in ("stage", "shutter")}
    sources = dict.fromkeys(("source_1", "source_2"), arm | {"zero": "0 um"})
    return {"digitizer": {"driver": f"{__name__}:{digitizer}"}, **sources}
