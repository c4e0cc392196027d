"""An NI card's analog output, driving a piezo stage or a voltage-controlled attenuator."""

import contextlib
import dataclasses
import threading
from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from ...config.base import Span, key_error
from ...config.units import Micrometres, Volts
from ..errors import DeviceError, check_transmission, not_connected, not_homed
from ..links import written_like
from ..protocols import DriverContext, Identity
from ..stepped_stage import SteppedStage, SteppingOptions
from .link import CardOptions, NiLink

if TYPE_CHECKING:
    import nidaqmx


class OutputOptions(CardOptions):
    """Anything on an analog output."""

    output: Annotated[str, written_like(r"ao\d{1,2}", "one output, such as ao0")]
    """The analog output."""
    volts: tuple[Volts, ...] = Field(min_length=2, max_length=1000)
    """The table's voltages, in order. None beyond them is ever sent; two make a plain scale."""

    def _check_table(self, key: str, values: Sequence[float]) -> None:
        if len(values) != len(self.volts):
            raise key_error(key, f"give one value for each of the {len(self.volts)} `volts`")
        for name, column in (("volts", self.volts), (key, values)):
            if abs(np.sign(np.diff(column)).sum()) != len(column) - 1:
                raise key_error(name, "its values must all rise, or all fall")


class PiezoOptions(OutputOptions, SteppingOptions):
    """A piezo stage whose controller follows a voltage."""

    positions_um: tuple[Micrometres, ...]
    """Where the stage stands at each of `volts`."""
    travel_um: Span | None = None
    """Soft limits; by default the whole table."""
    step_um: Micrometres = Field(default=2.0, ge=0.01)
    """The largest jump of a ramp."""

    @property
    def limits_um(self) -> tuple[float, float]:
        return self.travel_um or (min(self.positions_um), max(self.positions_um))

    @model_validator(mode="after")
    def _within_the_table(self) -> Self:
        self._check_table("positions", self.positions_um)
        low_um, high_um = self.limits_um
        if low_um < min(self.positions_um) or high_um > max(self.positions_um):
            raise key_error("travel", "it must lie within `positions`")
        return self


class AttenuatorOptions(OutputOptions):
    """An attenuator that follows a voltage."""

    transmissions: tuple[float, ...]
    """The share passed at each of `volts`, from 0 up to 1, the brightness used for calibration."""

    @model_validator(mode="after")
    def _from_dark_to_full(self) -> Self:
        self._check_table("transmissions", self.transmissions)
        if (min(self.transmissions), max(self.transmissions)) != (0, 1):
            raise key_error("transmissions", "the least must be 0 and the greatest 1")
        return self


def look_up(value: float, among: Sequence[float], results: Sequence[float]) -> float:
    """Linear between the table's rows, and never beyond its ends."""
    order = np.argsort(among)
    return float(np.interp(value, np.take(among, order), np.take(results, order)))


class _Output:
    """Connecting and closing leave the voltage as it is."""

    def __init__(self, name: str, options: OutputOptions) -> None:
        self._name, self._options = name, options
        self._link = NiLink(name, options, options.output)
        self._using = threading.Lock()
        self._connected = False
        self.level_v: float | None = None
        """Unknown until it is written, and after any failure: a replugged card gives 0 V."""

    def connect(self) -> Identity:
        options = self._options
        self.close()
        pin = f"{options.device}/{options.output.lower()}"
        with self._link.opening() as (task, identity):
            task.ao_channels.add_ao_voltage_chan(
                pin, min_val=min(options.volts), max_val=max(options.volts)
            )
        self._connected = True
        return dataclasses.replace(identity, details={"output": pin})

    def close(self) -> None:
        with contextlib.suppress(DeviceError):
            self.confirm()
        self._connected = False
        self._link.close()

    def confirm(self) -> None:
        """Raises if the card has been away."""
        with self._task() as task:
            task.is_task_done()

    def write(self, level_v: float) -> None:
        from nidaqmx.stream_writers import AnalogSingleChannelWriter

        with self._task() as task:
            writer = AnalogSingleChannelWriter(task.out_stream)
            writer.write_one_sample(level_v, self._options.timeout_s)  # pyright: ignore[reportArgumentType]
            self.level_v = level_v

    @contextlib.contextmanager
    def _task(self) -> Generator["nidaqmx.Task"]:
        if not self._connected:
            raise not_connected(self._name)
        try:
            with self._using, self._link.task() as task:
                yield task
        except DeviceError:
            self.level_v = None
            raise


class NiPiezo(SteppedStage):
    """An output cannot be read back, so homing sends the voltage nearest to the card's own 0 V."""

    Options = PiezoOptions

    def __init__(self, options: PiezoOptions, context: DriverContext) -> None:
        super().__init__(context.name, options, options.limits_um)
        self._options, self.address = options, options.address
        self._output = _Output(context.name, options)

    def connect(self) -> Identity:
        return self._output.connect()

    def is_homed(self) -> bool:
        self._output.confirm()
        return self._output.level_v is not None

    def home(self) -> None:
        rest_um = float(np.clip(self._position_at(0.0), *self.travel_um))
        if self.is_homed():
            self.move_to(rest_um)
        else:
            self._command(rest_um)

    def position_um(self) -> float:
        self._output.confirm()
        if (level_v := self._output.level_v) is None:
            raise not_homed(self._name)
        return self._position_at(level_v)

    def _position_at(self, level_v: float) -> float:
        return look_up(level_v, self._options.volts, self._options.positions_um)

    def _command(self, position_um: float) -> None:
        self._output.write(look_up(position_um, self._options.positions_um, self._options.volts))

    def _halt(self) -> None:
        """The ramp has ended, and nothing else moves a piezo."""

    def _disconnect(self) -> None:
        self._output.close()


class NiAttenuator(_Output):
    Options = AttenuatorOptions

    def __init__(self, options: AttenuatorOptions, context: DriverContext) -> None:
        super().__init__(context.name, options)
        self._transmissions, self.address = options.transmissions, options.address

    def set_transmission(self, transmission: float) -> None:
        check_transmission(self._name, transmission)
        self.write(look_up(transmission, self._transmissions, self._options.volts))
