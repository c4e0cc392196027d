import pytest

from spadelab.drivers.errors import DeviceError, DeviceNeedsAttention, OverRange

from support.emulated import driver_for, wired


def test_a_pm100_is_set_to_watts_at_the_wavelength():
    with wired("pm100", connect=False, averages=3) as (meter, emulator, bench):
        emulator.unit = "DBM"
        emulator._errors.append('-113,"Left by another program"')
        bench.set_shutter(1, True)
        assert meter.connect().details["wavelength_nm"] == emulator.wavelength_nm == 1550
        assert emulator.averages == 3
        assert meter.read_w() == pytest.approx(1e-4, rel=0.02)


def test_a_pm100_beyond_a_fixed_range_gives_no_reading_and_then_carries_on():
    with wired("pm100", range="50 uW") as (meter, _, bench):
        bench.set_shutter(1, True)
        with pytest.raises(OverRange):
            meter.read_w()
        bench.set_shutter(1, False)
        assert meter.read_w() == pytest.approx(0, abs=1e-6)


def test_a_pm100s_late_reading_does_not_answer_the_next_request():
    with wired("pm100") as (meter, emulator, bench):
        emulator.faults.inject("timeout")
        with pytest.raises(DeviceError, match="no reply"):
            meter.read_w()
        bench.set_shutter(1, True)
        emulator.faults.clear()
        assert meter.read_w() == pytest.approx(1e-4, rel=0.02)


@pytest.mark.parametrize(
    ("attribute", "value", "message"),
    [
        ("model", "TSP01", "TSP01', not a PM100"),
        ("sensor", "no sensor,no sensor,no sensor,0,0,0", "plug a power sensor"),
        ("sensor", "ES111C,1,01-JAN-2026,3,1,34", "plug a power sensor"),
    ],
)
def test_something_that_measures_no_power_is_refused(attribute, value, message):
    with wired("pm100", connect=False) as (meter, emulator, _):
        setattr(emulator, attribute, value)
        with pytest.raises(DeviceNeedsAttention, match=message):
            meter.connect()


def test_a_missing_usb_meter_points_to_the_driver_switcher(monkeypatch):
    def nothing_found(library):
        raise ValueError("No device found.")

    monkeypatch.setattr("pyvisa.ResourceManager", nothing_found)
    with pytest.raises(DeviceError, match="Driver Switcher"):
        driver_for("pm100", 0, resource="USB0::0x1313::0x8078::P0::INSTR").connect()
