"""The Thorlabs PM100 power meters."""

from typing import Annotated

from pydantic import Field

from ...config.units import Nanometres, Watts
from ..errors import DeviceNeedsAttention, OverRange
from ..links import EMULATOR_MARK, on_error, written_like
from ..protocols import DriverContext, Identity
from ..visa_link import NUMBER, Dialect, VisaLink, VisaOptions

_FOUR_FIELDS = r"([^,]*),([^,]*),([^,]*),([^,]*)"
_SENSOR = r"([^,]*),([^,]*),.*,\s*\+?(\d+)|\"?(?i:no sensor).*"
_READING = rf"{NUMBER}|(?i:[-+]?(?:inf|infinity|nan))"
_MEASURES_POWER, _WAVELENGTH_SETTABLE = 1, 32
_OVER_RANGE_W = 1e30  # the meter sends 9.9E37 as if it were a reading
_SAMPLE_S = 0.003
_WAVELENGTH_STEP_NM = 1
_LONGEST_ERROR_QUEUE = 30
_DIALECT = Dialect(
    "\n",
    if_missing="Check the cable and `resource`. If Thorlabs' own software sees the meter, switch "
    "it from the TLPM driver to VISA with their Driver Switcher.",
    if_silent="Check that the meter is switched on and that `resource` is its address.",
)


class Pm100Options(VisaOptions):
    """A PM100D, PM100A or PM100USB."""

    resource: Annotated[str, written_like(".+::.+", "a VISA name, which has :: in it")]
    """Such as USB0::0x1313::0x8078::P0012345::INSTR."""
    wavelength_nm: Nanometres = Field(default=1550.0, gt=0)
    """Sets the sensor's responsivity."""
    averages: int = Field(default=10, ge=1, le=1000)
    """Samples per reading, about 3 ms each."""
    range_w: Watts | None = Field(default=None, gt=0)
    """The highest power expected; by default the meter chooses its range."""


class Pm100:
    Options = Pm100Options

    def __init__(self, options: Pm100Options, context: DriverContext) -> None:
        self._options, self._name = options, context.name
        self.address = options.resource
        dialect = _DIALECT._replace(slowest_reply_s=options.averages * _SAMPLE_S)
        self._link = VisaLink(context.name, options.resource, options, dialect)
        self._owes_a_reading = False

    def connect(self) -> Identity:
        self._link.open()
        with on_error(self.close):
            return self._set_up()

    def close(self) -> None:
        self._link.close()

    def read_w(self) -> float:
        with self._link.lock:
            if self._owes_a_reading:
                # Readings all look alike, so a late one would answer the next request for ever.
                self._link.ask("*IDN?", _FOUR_FIELDS)
            self._owes_a_reading = True
            reading = self._link.ask("MEAS:POW?", _READING)
            self._owes_a_reading = False
        power_w = float(reading[0])
        if not abs(power_w) < _OVER_RANGE_W:
            raise OverRange(f"{self._name}: over range. Raise `range`, or put less light on it.")
        return power_w

    def _set_up(self) -> Identity:
        link, options = self._link, self._options
        maker, model, serial, firmware = map(str.strip, link.ask("*IDN?", _FOUR_FIELDS).groups())
        if not model.upper().startswith("PM100"):
            raise DeviceNeedsAttention(
                f"{self._name}: {options.resource} is a {f'{maker} {model}'!r}, not a PM100. "
                "Correct `resource`."
            )
        link.send("*CLS")
        sensor, sensor_serial, flags = link.ask("SYST:SENS:IDN?", _SENSOR).groups()
        if flags is None or not int(flags) & _MEASURES_POWER:
            raise DeviceNeedsAttention(f"{self._name}: plug a power sensor into the meter.")
        if int(flags) & _WAVELENGTH_SETTABLE:
            self._set_wavelength(sensor)
        link.send("SENS:POW:UNIT W")
        link.send(f"SENS:AVER:COUN {options.averages}")
        link.send(f"SENS:POW:RANG:AUTO {int(options.range_w is None)}")
        if options.range_w is not None:
            link.send(f"SENS:POW:RANG {options.range_w:g}")
        self._refuse_queued_errors()
        details = {
            "sensor": sensor,
            "sensor_serial": sensor_serial,
            "wavelength_nm": self._number("SENS:CORR:WAV?"),
            "averages": options.averages,
        }
        return Identity(model, serial, firmware, EMULATOR_MARK in firmware, details)

    def _number(self, query: str) -> float:
        return float(self._link.ask(query, NUMBER)[0])

    def _set_wavelength(self, sensor: str) -> None:
        wanted_nm = self._options.wavelength_nm
        low_nm, high_nm = (self._number(f"SENS:CORR:WAV? {end}") for end in ("MIN", "MAX"))
        if low_nm <= wanted_nm <= high_nm:
            self._link.send(f"SENS:CORR:WAV {wanted_nm:g}")
        # A value that the meter dislikes leaves the old one in force, without a word.
        found_nm = self._number("SENS:CORR:WAV?")
        if abs(found_nm - wanted_nm) > _WAVELENGTH_STEP_NM:
            raise DeviceNeedsAttention(
                f"{self._name}: stays at {found_nm:g} nm, not {wanted_nm:g} nm; its sensor "
                f"{sensor!r} covers {low_nm:g} to {high_nm:g} nm. Change it or `wavelength`."
            )

    def _refuse_queued_errors(self) -> None:
        errors = []
        while len(errors) < _LONGEST_ERROR_QUEUE:
            error = self._link.ask("SYST:ERR?", r"([-+]?\d+),.*")
            if int(error[1]) == 0:
                break
            errors.append(error[0])
        if errors:
            raise DeviceNeedsAttention(
                f"{self._name}: the meter refused a setting: {'; '.join(errors)!r}. "
                "Check `range` and `averages`."
            )
