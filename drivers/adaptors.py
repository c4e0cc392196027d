"""Stages that ophyd, QCoDeS or PyMeasure already drive. Only the lab's `factory` imports those."""

import abc
import contextlib
import math
import pkgutil
import threading
from collections.abc import Generator
from operator import attrgetter
from typing import Annotated, Any

from pydantic import Field

from ..config.base import Span
from ..config.errors import InputError
from ..config.units import Micrometres, Seconds, parse_quantity
from .errors import DeviceError, DeviceNeedsAttention, not_connected
from .links import on_error, written_like
from .protocols import DriverContext, Identity
from .stepped_stage import SteppedStage, SteppingOptions

_DOTTED = r"[a-z_]\w*(\.[a-z_]\w*)*"
_Attribute = Annotated[str, written_like(_DOTTED, "a name such as position, or x.position")]
_SIMULATED = ("ophyd.sim", "qcodes.instrument_drivers.mock", "pymeasure.instruments.fakes")


class AdaptorOptions(SteppingOptions):
    """A stage that another library drives. Home it with that library first."""

    factory: Annotated[str, written_like(f"{_DOTTED}:{_DOTTED}", "MODULE:FUNCTION")]
    """A function of yours that connects to the device, moves nothing, and returns it."""
    unit_um: Micrometres = Field(gt=0)
    """The length that the library calls 1, such as `1 mm`."""
    travel_um: Span
    """Soft limits."""
    timeout_s: Seconds = Field(default=5.0, ge=0.05, le=600)
    """How much longer a step may take than `speed` implies."""


class InstrumentOptions(AdaptorOptions):
    """A stage that is an instrument of QCoDeS or PyMeasure. Home it with that library first."""

    position: _Attribute = "position"
    """The instrument's parameter or property that reads and sets the position."""
    stop: _Attribute | None = None
    """The instrument's method that halts the stage, if it has one."""


class _Adaptor(SteppedStage):
    """The library is called from one thread at a time."""

    def __init__(self, options: Any, context: DriverContext) -> None:
        super().__init__(context.name, options, options.travel_um)
        self._options = options
        self.address = options.factory
        self._device: Any = None
        self._calling = threading.RLock()

    @abc.abstractmethod
    def _get(self, device: Any) -> Any: ...

    @abc.abstractmethod
    def _set(self, device: Any, position: float) -> None: ...

    @abc.abstractmethod
    def _release(self, device: Any) -> None: ...

    def _stated_unit(self, device: Any) -> str:
        return ""

    def _stopper(self, device: Any) -> Any:
        return self._options.stop and attrgetter(self._options.stop)(device)

    def connect(self) -> Identity:
        self.close()
        factory = self._options.factory
        try:
            self._device = pkgutil.resolve_name(factory)()
        except Exception as error:
            raise DeviceError(f"{self._name}: {factory} failed: {error!r}") from None
        with on_error(self.close), self._library() as device:
            self.position_um()
            self._stopper(device)  # a misspelt name must show now, not in an emergency
            self._check_unit(self._stated_unit(device))
        kind = type(device)
        simulated = any(base.__module__.startswith(_SIMULATED) for base in kind.__mro__)
        details = {"factory": factory, "unit_um": self._options.unit_um}
        return Identity(kind.__name__, simulated=simulated, details=details)

    def is_homed(self) -> bool:
        with self._library():
            return True

    def home(self) -> None:
        self.is_homed()

    def position_um(self) -> float:
        with self._library() as device:
            position_um = float(self._get(device)) * self._options.unit_um
        if not math.isfinite(position_um):
            raise DeviceNeedsAttention(f"{self._name}: its position is not a number. Home it.")
        return position_um

    def _command(self, position_um: float) -> None:
        with self._library() as device:
            self._set(device, position_um / self._options.unit_um)

    def _halt(self) -> None:
        with self._library() as device:
            if stop := self._stopper(device):
                stop()

    def _disconnect(self) -> None:
        with self._library() as device:
            self._device = None
            self._release(device)

    def _check_unit(self, stated: str) -> None:
        try:
            stated_um = parse_quantity(f"1 {stated}", "um")
        except InputError:
            return
        if not math.isclose(stated_um, self._options.unit_um):
            raise DeviceNeedsAttention(
                f"{self._name}: the device counts in {stated}, so write `unit: 1 {stated}`."
            )

    @contextlib.contextmanager
    def _library(self) -> Generator[Any]:
        with self._calling:
            if self._device is None:
                raise not_connected(self._name)
            try:
                yield self._device
            except DeviceError:
                raise
            except Exception as error:
                # Libraries refuse a value with ValueError, and no reconnecting cures a wrong name.
                lasting = isinstance(error, ValueError | AttributeError | TypeError)
                kind = DeviceNeedsAttention if lasting else DeviceError
                raise kind(f"{self._name}: its library says {error!r}") from None


class OphydStage(_Adaptor):
    Options = AdaptorOptions
    _status: Any = None

    def _get(self, device: Any) -> Any:
        device.wait_for_connection()
        return device.position

    def _set(self, device: Any, position: float) -> None:
        self._status = device.set(position)

    def _release(self, device: Any) -> None:
        device.destroy()

    def _stated_unit(self, device: Any) -> str:
        return getattr(device, "egu", "")

    def _stopper(self, device: Any) -> Any:
        return device.stop

    def _busy(self) -> bool:
        return self._status is not None and not self._status.done


class QcodesStage(_Adaptor):
    Options = InstrumentOptions

    def _get(self, device: Any) -> Any:
        return attrgetter(self._options.position)(device).get()

    def _set(self, device: Any, position: float) -> None:
        attrgetter(self._options.position)(device).set(position)

    def _release(self, device: Any) -> None:
        device.close()

    def _stated_unit(self, device: Any) -> str:
        return attrgetter(self._options.position)(device).unit


class PymeasureStage(_Adaptor):
    Options = InstrumentOptions

    def _get(self, device: Any) -> Any:
        return attrgetter(self._options.position)(device)

    def _set(self, device: Any, position: float) -> None:
        owner, _, name = self._options.position.rpartition(".")
        setattr(attrgetter(owner)(device) if owner else device, name, position)

    def _release(self, device: Any) -> None:
        device.adapter.close()  # `shutdown` could move the stage, or switch its motor off
