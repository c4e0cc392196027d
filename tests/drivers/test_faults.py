"""Every fault of every emulator, against its driver, and every way for a first contact to fail."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from spadelab.drivers.errors import DeviceError, DeviceNeedsAttention, OverRange, SamplesLost

from support.emulated import (
    KINDS,
    dead_port,
    driver_for,
    emulator_for,
    quick_bench,
    side_by_side,
    wired,
)
from support.rigs import until

LOST = "link was lost|no reply"
STAGE_FAULTS = {
    "silence": (DeviceError, "no reply"),
    "garbage": (DeviceError, "unreadable reply"),
    "disconnect": (DeviceError, LOST),
    "timeout": (DeviceNeedsAttention, "did not end within"),
    "limit_switch": (DeviceNeedsAttention, "limit switch"),
}
LINK_FAULTS = {kind: STAGE_FAULTS[kind] for kind in ("silence", "garbage", "disconnect")}
LINK_FAULTS["timeout"] = (DeviceError, "no reply")
READER_FAULTS = LINK_FAULTS | {"over_range": (OverRange, "over range")}
CARD_FAULTS = {
    "silence": (DeviceError, "no usable reply"),
    "garbage": (DeviceError, "no usable reply"),
    "disconnect": (DeviceError, "the card is gone. Unplug"),
}
DIGITIZER_FAULTS = CARD_FAULTS | {
    "timeout": (DeviceError, "timed out"),
    "overflow": (SamplesLost, "overwritten"),
}
EXPECTED = {
    "kdc101": STAGE_FAULTS,
    "smc100": STAGE_FAULTS,
    "ksc101": LINK_FAULTS,
    "kpa101": READER_FAULTS,
    "pm100": READER_FAULTS,
    "nidaq_ttl": CARD_FAULTS,
    "nidaq_analog": {"disconnect": CARD_FAULTS["disconnect"]},
    "nidaq": DIGITIZER_FAULTS,
    "nidaq_counter": DIGITIZER_FAULTS,
}
FIFTH_COUNTER = {"HG00": {"counter": "ctr4", "pin": "PFI0"}}
USES = {
    "stage": lambda stage: stage.move_to(2100),
    "shutter": lambda shutter: shutter.set_open(False),
    "attenuator": lambda attenuator: attenuator.set_transmission(0.5),
    "quadrant": lambda quadrant: quadrant.read(),
    "power_meter": lambda meter: meter.read_w(),
    "digitizer": lambda card: (card.start(), card.read(100)),
}


def fails_clearly_then_recovers(name, fault):
    kind, (error_type, message) = KINDS[name], EXPECTED[name][fault]
    slow = {"speed": "1 mm/s"} if kind == "stage" and fault != "timeout" else {}
    with wired(name, **slow) as (driver, emulator, bench), ThreadPoolExecutor(1) as pool:
        stage = bench.stages[1]
        if kind == "stage" and slow:
            work = pool.submit(driver.move_to, 24_000)
            until(lambda: stage.is_moving)
            emulator.faults.inject(fault)
        else:
            if kind == "shutter":
                driver.set_open(True)
            emulator.faults.inject(fault)
            work = pool.submit(USES[kind], driver)
        with pytest.raises(DeviceError, match=f"^my {name}: .*({message})") as caught:
            work.result(timeout=20)
        assert caught.type is error_type
        # Over a cut link no stop can be sent, and garbage cuts a gRPC link.
        if fault != "disconnect" and (name, fault) != ("nidaq_ttl", "garbage"):
            until(lambda: not stage.is_moving and not bench.shutter_is_open(1), 5)
            assert stage.encoder_um() < 23_000

        emulator.faults.clear()
        driver.close()
        driver.connect()
        if kind == "stage" and not driver.is_homed():
            driver.home()
            driver.move_to(100)
        elif kind == "stage":
            driver.move_to(driver.position_um() + 20)
        else:
            USES[kind](driver)
        assert not stage.is_moving and not bench.shutter_is_open(1)


def test_each_fault_ends_in_a_clear_error_and_reconnecting_cures_it():
    cases = [(name, fault) for name, faults in EXPECTED.items() for fault in faults]
    side_by_side(fails_clearly_then_recovers, cases)


def refuses_to_connect(name, emulated, options, error_type, message):
    with contextlib.ExitStack() as stack:
        if emulated:
            port = stack.enter_context(emulator_for(emulated, quick_bench())).port
        else:
            port = stack.enter_context(dead_port())
        driver = stack.enter_context(contextlib.closing(driver_for(name, port, **dict(options))))
        with pytest.raises(error_type, match=f"^my {name}: .*{message}"):
            driver.connect()


def test_each_failed_first_contact_says_what_to_do():
    attention = DeviceNeedsAttention
    cases = [(name, None, (), DeviceError, "spadelab emulate") for name in KINDS]
    cases += [
        ("kdc101", "ksc101", (), attention, "is a 'KSC101' .* not the KDC101"),
        (
            "kdc101",
            "kdc101",
            (("serial", 27000002),),
            attention,
            "27000001, not the KDC101 27000002",
        ),
        ("kpa101", "pm100", (), DeviceError, "no reply.*unplug the cube's power"),
        ("smc100", "conex_cc", (), attention, "CONEX-CC.* no SMC100"),
        ("conex_cc", "smc100", (), attention, "SMC_CC.* no CONEX-CC"),
        ("smc100", "smc100", (("address", 3),), DeviceError, "no reply.*at address 3"),
        ("pm100", "pm100", (("wavelength", "633 nm"),), attention, "covers 700 to 1800 nm"),
        ("pm100", "pm100", (("range", "5 W"),), attention, "refused a setting.*-222"),
        ("nidaq", "nidaq", (("device", "Dev2"),), DeviceError, r"Dev2 \(found: Dev1\)"),
        ("nidaq", "nidaq", (("rate", "200 kHz"),), attention, "Lower `rate`"),
        ("nidaq_ttl", "nidaq", (("line", "port7/line0"),), attention, "no such pin or line"),
        ("nidaq_counter", "nidaq", (("counters", FIFTH_COUNTER),), attention, "no such pin"),
        ("nidaq_analog", "nidaq", (("volts", ("0 V", "12 V")),), attention, "`volts`"),
    ]
    side_by_side(refuses_to_connect, cases)
