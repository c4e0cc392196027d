"""Simulated rigs with wiring mistakes, and what a first contact makes of them."""

import random
from pathlib import Path
from typing import Literal

from spadelab.acquisition.events import Finding
from spadelab.acquisition.session import Session
from spadelab.config.base import Settings
from spadelab.config.channels import CHANNELS, MODE_CHANNELS, describe
from spadelab.config.loading import load_config
from spadelab.simulators.devices import SamplingOptions, SimulatedDigitizer, SimulatedShutter

from support.rigs import config_for


class Shutter(SimulatedShutter):
    class Options(Settings):
        beam: Literal[1, 2]
        opens_on: Literal["high", "low"] = "high"
        open_level: Literal["high", "low"] = "high"
        stuck: bool | None = None

    _told = False

    def set_open(self, is_open):
        self.source, self._told = self.options.beam, is_open
        follows = is_open == (self.options.opens_on == self.options.open_level)
        super().set_open(follows if self.options.stuck is None else self.options.stuck)

    def is_open(self):
        return self._told


class Card(SimulatedDigitizer):
    class Options(Settings):
        channels: dict[str, str]
        """By name, what its cable really carries."""

    def __init__(self, options, context):
        super().__init__(SamplingOptions(channels=tuple(options.channels), rate_hz=4000), context)
        self._cables = list(options.channels.values())

    def _sample(self, start_s, rows):
        carried = [cable if cable in CHANNELS else CHANNELS[0] for cable in self._cables]
        volts = self.bench.sample(start_s, rows, self.rate_hz, carried)
        unplugged = [cable not in CHANNELS for cable in self._cables]
        volts[:, unplugged] = self.bench.photon_rng.normal(0, 3e-4, (rows, sum(unplugged)))
        return volts


def kind_of(name):
    """Signals of one kind look alike when a beam moves in x."""
    channel = describe(name)
    is_port = channel.role == "port"
    return (is_port, channel.order) if channel.follows_x else is_port


class MiswiredRig:
    """`made` holds the subjects on which a first contact must find a mistake, and no others."""

    MISTAKES = (
        "crossed", "inverted", "unplugged", "clipping", "swapped", "reversed", "scale", "zero",
        "leak", "hum", "ringing", "stuck",
    )  # fmt: skip

    def __init__(self, seed, mistakes=None, quadrant=None):
        self._rng = rng = random.Random(seed)
        quadrant = rng.random() < 0.7 if quadrant is None else quadrant
        self._cables = {name: name for name in (CHANNELS if quadrant else MODE_CHANNELS)}
        self._untouched = list(self._cables)
        self._true_scale = rng.choice([1, -1]) * rng.uniform(0.5, 2)
        self._bench = {"seed": seed, "stages": {"beam_per_stage": self._true_scale}, "faults": []}
        self._bench["detectors"] = {}
        self._shutters = {source: {"beam": source} for source in (1, 2)}
        self._arms = {s: {"zero": "2 mm", "beam_per_stage": self._true_scale} for s in (1, 2)}
        self.made = set()
        self.mistakes = (
            rng.sample(self.MISTAKES, rng.randint(0, 3)) if mistakes is None else mistakes
        )
        if "stuck" in self.mistakes:  # with a beam missing, the rest is for a second round
            self.mistakes = ["stuck"]
        for mistake in sorted(self.mistakes, key=self.MISTAKES.index):
            getattr(self, f"_{mistake}")(rng.choice([1, 2]))

    def _pick(self, among):
        name = self._rng.choice([name for name in self._untouched if name in among])
        self._untouched.remove(name)
        return name

    def _crossed(self, _):
        self._shutters[1]["beam"], self._shutters[2]["beam"] = 2, 1
        self.made.add("order of the shutters")

    def _inverted(self, source):
        self._shutters[source] |= {"opens_on": "low", "open_level": "high"}
        self.made.add(f"polarity of shutter {source}")

    def _stuck(self, source):
        self._shutters[source]["stuck"] = self._rng.random() < 0.5
        self.made.add(f"shutter {source}")

    def _leak(self, source):
        size, beam = self._rng.uniform(0.005, 0.05), self._shutters[source]["beam"]
        self._bench["faults"].append({"kind": "leaky_shutter", "source": beam, "size": size})
        self.made.add(f"leak of shutter {source}")

    def _swapped(self, _):
        first = self._pick(CHANNELS)
        second = self._pick([name for name in CHANNELS if kind_of(name) != kind_of(first)])
        self._cables[first], self._cables[second] = second, first
        self.made |= {f"input {first}", f"input {second}"}

    def _unplugged(self, _):
        name = self._pick([name for name in CHANNELS[2:] if describe(name).follows_x])
        self._cables[name] = "nothing"
        self.made.add(f"input {name}")

    def _clipping(self, _):
        gains = {"HG00": 14, "HG10": 150, "power": 13}
        name = self._pick(gains)
        self._bench["detectors"]["gains"] = {name: gains[name]}
        self.made.add(f"range of {name}")

    def _reversed(self, source):
        source = (
            source if "quad_x" in self._cables.values() else 2
        )  # else stage 1 sets the direction
        self._arms[source]["beam_per_stage"] *= -1
        self.made.add(f"direction of stage {source}")

    def _scale(self, source):
        self._arms[source]["beam_per_stage"] *= self._rng.uniform(1.2, 2) ** self._rng.choice(
            [1, -1]
        )
        self.made.add(f"scale of stage {source}")

    def _zero(self, source):
        off_um = self._rng.choice([1, -1]) * self._rng.uniform(80, 250) / self._true_scale
        self._arms[source]["zero"] = f"{2000 + off_um} um"
        self.made.add(f"zero of stage {source}")

    def _hum(self, _):
        mains = {"mains": f"{self._rng.uniform(3, 20)} mV"}
        self._bench["detectors"] |= mains | {
            "mains_frequency": self._rng.choice(["50 Hz", "60 Hz"])
        }
        self.made.add("mains pick-up")

    def _ringing(self, _):
        self._bench["stages"]["settling"] = f"{self._rng.uniform(0.4, 0.6)} s"
        self.made |= {"settling of stage 1", "settling of stage 2"}

    def config(self, folder):
        arms = {
            f"source_{source}": arm
            | {"stage": {"driver": "simulated"}, "attenuator": {"driver": "simulated"}}
            | {"shutter": {"driver": "support.miswired:Shutter", "options": self._shutters[source]}}
            for source, arm in self._arms.items()
        }
        card = {"driver": "support.miswired:Card", "options": {"channels": self._cables}}
        step = {"step": "first_contact", "dwell": "0.1 s"}
        return config_for(folder, step, bench=self._bench, digitizer=card, settle="0.1 s", **arms)


def first_contact(config):
    """The subjects of the mistakes found, and the corrected config with the same plan."""
    with Session(config, "fast", attended=False) as session:
        session.connect(compile_kernels=False)
        report = session.run().result(200)
    findings = list(report.recording.events(Finding))
    assert findings, report.reason
    remarks = findings[0].values["findings"]
    blamed = {subject for subject, remark in remarks.items() if remark["mistake"]}
    assert report.status == ("failed" if blamed else "complete"), report.reason
    corrected = load_config(Path(report.folder, "first-contact", "corrected.yaml"))
    return blamed, corrected.with_plan(steps=config.plan.steps)
