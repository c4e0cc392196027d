"""The drivers on a true serial device, a pseudo-terminal, where line settings can be seen."""

import contextlib
import os
import select
import socket
import threading
import types

import pytest
import serial

from spadelab.drivers.errors import DeviceError

from support.emulated import driver_for, emulator_for, quick_bench

termios = pytest.importorskip("termios", reason="Windows has no pseudo-terminals")


@contextlib.contextmanager
def on_a_terminal(name):
    """The path and descriptor of a terminal that leads to an emulator."""
    import tty

    master, slave = os.openpty()
    tty.setraw(slave)
    with (
        emulator_for(name, quick_bench()) as emulator,
        socket.create_connection(("127.0.0.1", emulator.port)) as cable,
    ):
        done = threading.Event()

        def carry():
            while not done.is_set():
                readable, _, _ = select.select([master, cable], [], [], 0.02)
                if master in readable:
                    cable.sendall(os.read(master, 4096))
                if cable in readable:
                    os.write(master, cable.recv(4096))

        carrier = threading.Thread(target=carry)
        carrier.start()
        try:
            yield os.ttyname(slave), slave
        finally:
            done.set()
            carrier.join()
            os.close(master)
            os.close(slave)


@pytest.mark.parametrize(
    ("name", "baud", "rts_cts", "xon_xoff"),
    [
        ("kdc101", "B115200", True, False),
        ("smc100", "B57600", False, True),
        ("conex_cc", "B921600", False, True),
    ],
)
def test_a_stage_moves_with_the_right_line_settings(name, baud, rts_cts, xon_xoff):
    if not hasattr(termios, baud):
        pytest.skip("this system's terminals do not go so fast")
    with (
        on_a_terminal(name) as (path, terminal),
        contextlib.closing(driver_for(name, 0, port=path)) as stage,
    ):
        stage.connect()
        stage.move_to(2023.83)  # 0x1112D counts: XON/XOFF would eat the 0x11
        assert stage.position_um() == pytest.approx(2023.83, abs=0.1)
        iflag, _, cflag, _, speed, _, _ = termios.tcgetattr(terminal)
    assert speed == getattr(termios, baud) and cflag & termios.CSIZE == termios.CS8
    assert (bool(cflag & termios.CRTSCTS), bool(iflag & termios.IXON)) == (rts_cts, xon_xoff)


@pytest.mark.parametrize("name", ["kdc101", "smc100", "pm100"])
def test_a_port_is_never_set_up_again_once_it_is_in_use(name, monkeypatch):
    """On Windows that corrupts the bytes which are still being sent."""
    calls = []
    for method in ("write", "_reconfigure_port"):
        original = getattr(serial.Serial, method)

        def noting(*given, method=method, original=original, **named):
            calls.append(method)
            return original(*given, **named)

        monkeypatch.setattr(serial.Serial, method, noting)
    with on_a_terminal(name) as (path, _):
        reach = {"resource": f"ASRL{path}::INSTR"} if name == "pm100" else {"port": path}
        with contextlib.closing(driver_for(name, 0, **reach)) as device:
            device.connect()
            device.read_w() if name == "pm100" else device.move_to(2010)
    assert set(calls[calls.index("write") :]) == {"write"}


def test_a_cube_is_found_by_its_serial_number_and_a_busy_port_is_named(monkeypatch):
    with on_a_terminal("ksc101") as (path, _):
        ports = [types.SimpleNamespace(serial_number="68000001A", device=path)]
        monkeypatch.setattr("serial.tools.list_ports.comports", lambda: ports)
        with contextlib.closing(driver_for("ksc101", 0, port=None, serial=68000001)) as shutter:
            assert shutter.connect().serial == "68000001"
            with pytest.raises(DeviceError, match="The port is busy: close the program"):
                driver_for("ksc101", 0, port=path).connect()
            assert not shutter.is_open()
        with pytest.raises(DeviceError, match=rf"found: 68000001 on {path}.*Load VCP"):
            driver_for("ksc101", 0, port=None, serial=68000002).connect()


@pytest.mark.parametrize("name", ["kdc101", "smc100"])
def test_a_port_that_is_not_there_is_named(name, tmp_path):
    with pytest.raises(DeviceError, match=r"cannot open .*unplugged.*Check the cable"):
        driver_for(name, 0, port=str(tmp_path / "unplugged")).connect()


def test_a_windows_port_name_becomes_a_visa_name():
    assert driver_for("smc100", 0, port="com12").address == "ASRL12::INSTR"
