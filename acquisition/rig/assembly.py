"""Builds a config's devices, connects them, and leaves them safe."""

import contextlib
import dataclasses
import json
import threading
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from ...config.channels import POWER, QUADRANT_CHANNELS, SOURCES, SourceNumber
from ...config.errors import InputError, as_failure
from ...config.problems import ConfigError, Problem, validate
from ...config.rig import RigSettings, Slot
from ...drivers.clock import Clock
from ...drivers.errors import DeviceError
from ...drivers.protocols import Digitizer, DriverContext, Identity, needs_operator
from ...simulators.bench.world import Bench
from ...simulators.devices import BenchContext, SimulatedDevice
from ..events import Connected, Json, Listener
from .arm import Arm
from .locks import lock_devices
from .registry import driver_class

BLOCK_S = 0.05  # two blocks make a live update


class Rig:
    """Making one validates every driver's options, and contacts nothing."""

    def __init__(
        self,
        settings: RigSettings,
        context: DriverContext | None = None,
        publish: Listener = lambda event: None,
    ) -> None:
        self.settings = settings
        self._context = context or DriverContext("rig")
        self.bench: Bench | None = None
        self.devices: dict[str, Any] = {}
        self._addresses: dict[str, str] = {}
        self._locks = contextlib.ExitStack()
        problems = [problem for slot in settings.slots for problem in self._build(slot)]
        if problems := problems or list(self._channel_clashes()):
            raise ConfigError(problems)
        self.arms = {source: self._arm(source, publish) for source in SOURCES}

    @property
    def clock(self) -> Clock:
        return self._context.clock

    @property
    def digitizer(self) -> Digitizer:
        return self.devices["digitizer"]

    @property
    def all_simulated(self) -> bool:
        """Only then may time run fast."""
        return all(map(_is_simulated, self.devices.values()))

    def truth(self) -> Json | None:
        """What the light really is. On a mixed rig the bench knows only part of that."""
        whole = all(isinstance(device, SimulatedDevice) for device in self.devices.values())
        return self.bench.truth().to_json() if self.bench and whole else None

    @property
    def manual_devices(self) -> list[str]:
        return [name for name, device in self.devices.items() if needs_operator(device)]

    @property
    def slow_channels(self) -> dict[str, tuple[str, ...]]:
        """The channels of each slow device that the rig has."""
        offered = {"quadrant": QUADRANT_CHANNELS, "power meter": (POWER,)}
        return {name: channels for name, channels in offered.items() if name in self.devices}

    @property
    def channels(self) -> tuple[str, ...]:
        slow = [name for names in self.slow_channels.values() for name in names]
        return (*self.digitizer.channels, *slow)

    def read_slow(self, name: str) -> dict[str, float]:
        device = self.devices[name]
        values = device.read() if name == "quadrant" else [device.read_w()]
        return dict(zip(self.slow_channels[name], map(float, values), strict=True))

    def contact(self) -> dict[str, Identity | str]:
        """Claim the rig and try every device: each gives its identity, or what went wrong."""
        self._locks.enter_context(lock_devices(self._addresses))
        answers: dict[str, Identity | str] = {}
        for name, device in self.devices.items():
            try:
                identity = device.connect()
                simulated = identity.simulated or _is_simulated(device)
                answers[name] = dataclasses.replace(identity, simulated=simulated)
            except Exception as error:
                answers[name] = _about(name, error)
        return answers

    def connect(self) -> Connected:
        answers = self.contact()
        if failures := [answer for answer in answers.values() if isinstance(answer, str)]:
            self.close()
            raise DeviceError("\n".join(failures))
        return self.signals({name: a for name, a in answers.items() if isinstance(a, Identity)})

    def signals(self, identities: Mapping[str, Identity]) -> Connected:
        """What the rig gives; before it is connected, what it is set to give."""
        digitizer = self.digitizer
        return Connected(
            channels=list(digitizer.channels),
            slow_channels=list(self.channels[len(digitizer.channels) :]),
            unit=digitizer.unit,
            rate_hz=digitizer.rate_hz,
            block_rows=max(1, round(BLOCK_S * digitizer.rate_hz)),
            clip_v=dict(digitizer.clip_v),
            gains=dict(digitizer.gains),
            devices={name: dataclasses.asdict(identity) for name, identity in identities.items()},
            simulated=any(identity.simulated for identity in identities.values()),
        )

    def reconnect_arms(self) -> list[str]:
        """The readers look after their own devices. Returns what could not be done."""
        for arm in self.arms.values():
            arm.forget()
        names = [slot.name for slot in self.settings.slots if slot.source]
        wired = {name: self.devices[name] for name in names}
        wired = {name: device for name, device in wired.items() if not needs_operator(device)}
        _attempt({name: device.close for name, device in wired.items()})
        return _attempt({name: device.connect for name, device in wired.items()})

    def halt(self, close_shutters: bool = True) -> list[str]:
        """Stop the stages and close the shutters all at once, so that a silent device delays no
        other. From any thread. Manual shutters are left. Returns what could not be done."""
        actions: dict[str, Callable[[], None]] = {}
        for source, arm in self.arms.items():
            arm.forget()
            actions[f"stage {source}"] = arm.stage.stop
            if close_shutters and not needs_operator(arm.shutter):
                actions[f"shutter {source}"] = partial(arm.set_open, False)
        if self.clock.fast:  # a device may wait on the clock, which would not move for a thread
            return sorted(_attempt(actions))
        failures: list[str] = []

        def attempt(name: str) -> None:
            failures.extend(_attempt({name: actions[name]}))

        threads = [threading.Thread(target=attempt, args=[name]) for name in actions]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        return sorted(failures)

    def report(self) -> list[str]:
        """Publish where the stages stand and how the shutters are."""
        actions: dict[str, Callable[[], None]] = {}
        for source, arm in self.arms.items():
            actions[f"stage {source}"] = arm.report_stage
            if not needs_operator(arm.shutter):
                actions[f"shutter {source}"] = arm.report_shutter
        return _attempt(actions)

    def close(self) -> list[str]:
        with self._locks:
            return _attempt({name: device.close for name, device in self.devices.items()})

    def _build(self, slot: Slot) -> list[Problem]:
        try:
            driver = driver_class(slot.kind, slot.settings.driver)
        except InputError as error:
            return [Problem((*slot.place, "driver"), str(error))]
        context = dataclasses.replace(self._context, name=slot.name, source=slot.source)
        if SimulatedDevice in driver.__mro__:
            self.bench = self.bench or Bench(self.settings.bench, self.clock)
            context = BenchContext(**vars(context), bench=self.bench)
        try:
            options = validate(driver.Options, slot.settings.options, (*slot.place, "options"))
            device = self.devices[slot.name] = driver(options, context)
        except ConfigError as error:
            return error.problems
        except Exception as error:
            return [Problem(slot.place, _about(slot.name, error))]
        if not _is_simulated(device) and not needs_operator(device):
            described = json.dumps(slot.settings.as_typed(), sort_keys=True)
            self._addresses[slot.name] = str(getattr(device, "address", described))
        return []

    def _arm(self, source: SourceNumber, publish: Listener) -> Arm:
        stage, shutter = self.devices[f"stage {source}"], self.devices[f"shutter {source}"]
        attenuator = self.devices.get(f"attenuator {source}")
        return Arm(source, self.settings, (stage, shutter, attenuator), publish)

    def _channel_clashes(self) -> Iterator[Problem]:
        for name, channels in self.slow_channels.items():
            if twice := [channel for channel in channels if channel in self.digitizer.channels]:
                message = f"the digitizer has {', '.join(twice)} too; keep one of the two"
                yield Problem(("rig", name.replace(" ", "_")), message)


def _is_simulated(device: object) -> bool:
    return getattr(device, "simulated", False) is True


def _about(name: str, error: Exception) -> str:
    message = str(as_failure(error, name))
    return message if message.startswith(name) else f"{name}: {message}"


def _attempt(actions: Mapping[str, Callable[[], object]]) -> list[str]:
    """Do every action, whatever becomes of the others."""
    failures = []
    for name, action in actions.items():
        try:
            action()
        except Exception as error:
            failures.append(_about(name, error))
    return failures
