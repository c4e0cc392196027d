"""How the signals are wired to an NI card, and which wirings cannot work."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from ...config.base import Settings, key_error
from ...config.channels import MODE_CHANNELS, ChannelName
from ...config.units import Hertz, Seconds, Volts
from ..links import written_like
from .link import CardOptions

Terminal = Literal["rse", "nrse", "differential", "pseudo_differential"]


class InputOptions(Settings):
    """One analog input. `ai3` alone is short for `{pin: ai3}`."""

    pin: Annotated[str, written_like(r"ai(0|[1-9]\d{0,2})", "one input, such as ai0")]
    """The analog input."""
    range_v: Volts = Field(default=10.0, gt=0, le=100)
    """The largest voltage expected; the card takes its next range up."""
    gain: float = Field(default=1.0, gt=0)
    """The amplifier's setting, in any unit. It is recorded, and scales nothing."""
    saturation_v: Volts | None = Field(default=None, gt=0)
    """Where the amplifier saturates, if that is below the card's range."""
    terminal: Terminal | None = None
    """Where this input differs from the card's `terminal`."""

    @model_validator(mode="before")
    @classmethod
    def _pin_alone(cls, value: Any) -> Any:
        return {"pin": value} if isinstance(value, str) else value

    @property
    def number(self) -> int:
        return int(self.pin[2:])


class NiDigitizerOptions(CardOptions):
    """An NI card's analog inputs."""

    terminal: Terminal
    """How the inputs are wired. There is no default: NI's own subtracts ai8 from ai0."""
    channels: dict[ChannelName, InputOptions] = Field(min_length=1)
    """Each signal's input, in the order of scanning."""
    rate_hz: Hertz = Field(default=10_000.0, ge=10, le=2e6)
    """Samples per second on each channel; the card may round it up."""
    buffer_s: Seconds = Field(default=10.0, ge=10, le=600)
    """How long the computer may stall before samples are lost."""
    negative_pin_offset: Literal[0, 4, 8] = 8
    """Differential ai0's other pin: ai8 on most cards, ai4 on USB-600x, 0 if it has its own."""

    @model_validator(mode="after")
    def _no_pin_clash(self) -> Self:
        if clash := self.pin_clash(self.negative_pin_offset):
            raise ValueError(clash)
        return self

    def buffer_rows(self, rate_hz: float) -> int:
        return math.ceil(self.buffer_s * rate_hz)

    def terminal_of(self, channel: ChannelName) -> Terminal:
        return self.channels[channel].terminal or self.terminal

    def pin_clash(self, offset: int) -> str | None:
        users: dict[int, str] = {}
        for name, wired in self.channels.items():
            uses: dict[int, str] = {wired.number: name}
            if offset and self.terminal_of(name) == "differential":
                if wired.number // offset % 2:
                    return (
                        f"{name} cannot be differential on {wired.pin}, which is the negative pin "
                        f"of ai{wired.number - offset}; use another pin, or `terminal: nrse`"
                    )
                uses[wired.number + offset] = f"the negative side of {name}"
            for number, user in uses.items():
                if number in users:
                    return f"ai{number} is wired to both {users[number]} and {user}"
                users[number] = user
        return None


class CounterOptions(Settings):
    """One photon detector's pulses."""

    counter: Annotated[str, written_like(r"ctr\d", "one counter, such as ctr0")]
    """The card's counter; most have two or four."""
    pin: Annotated[str, written_like(r"pfi\d{1,2}", "one digital input, such as PFI0")]
    """Where the pulses come in."""


class NiCounterOptions(NiDigitizerOptions):
    """An NI card's counters, and any analog inputs beside them."""

    counters: dict[ChannelName, CounterOptions] = Field(min_length=1)
    """Each of the sorter's ports that has a photon detector."""
    channels: dict[ChannelName, InputOptions] = {}
    """The inputs of a quadrant detector or a power photodiode, in the order of scanning."""
    terminal: Terminal = "nrse"
    """How those inputs are wired. It must be given if there are any."""
    rate_hz: Hertz = Field(default=1_000.0, ge=10, le=2e6)
    """Counting bins per second; the card may round it up."""

    @model_validator(mode="after")
    def _ports_are_counted(self) -> Self:
        if others := [name for name in self.counters if name not in MODE_CHANNELS]:
            raise key_error("counters", f"{others[0]} is a voltage, so it belongs in `channels`")
        if ports := [name for name in self.channels if name in MODE_CHANNELS]:
            raise key_error("channels", f"{ports[0]} is counted, so it belongs in `counters`")
        if self.channels and "terminal" not in self.model_fields_set:
            raise key_error("channels", "say with `terminal` how these inputs are wired")
        used = [part.lower() for w in self.counters.values() for part in (w.counter, w.pin)]
        if twice := [part for part in used if used.count(part) > 1]:
            raise key_error("counters", f"{twice[0]} is used twice")
        return self
