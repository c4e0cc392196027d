"""Seeded damage to the bytes in both directions: no hang, and no exception but a device error."""

import contextlib
import random
import socket
import threading

import pytest

from spadelab.drivers.errors import DeviceError
from spadelab.drivers.thorlabs import apt

from support.codec_fuzz import converse, damaged, parse_in_pieces
from support.emulated import (
    KINDS,
    emulator_for,
    quick_bench,
    side_by_side,
    wired,
)

SERIAL_DEVICES = ["kdc101", "smc100", "ksc101", "kpa101", "pm100"]
USES = {
    "stage": ["is_homed", "position_um", "stop", "connect"],
    "shutter": ["is_open", "connect"],
    "quadrant": ["read", "connect"],
    "power_meter": ["read_w", "connect"],
}


def driver_survives(name, seed):
    rng, outcomes = random.Random(seed), set()
    with wired(name, connect=False, timeout="0.05 s") as (driver, emulator, _):
        emulator.faults.distort = lambda data: damaged(data, rng) if rng.random() < 0.3 else data
        for method in ["connect", *USES[KINDS[name]] * 8]:
            try:
                getattr(driver, method)()
                outcomes.add("answer")
            except DeviceError as error:
                assert str(error).startswith(f"my {name}: ") and str(error).isprintable()
                outcomes.add("error")
    assert outcomes


def test_damaged_replies_give_an_answer_or_a_device_error(monkeypatch):
    crashes = []
    monkeypatch.setattr(threading, "excepthook", crashes.append)
    side_by_side(driver_survives, [(name, seed) for name in SERIAL_DEVICES for seed in range(5)])
    assert crashes == []


@pytest.mark.parametrize("name", ["kdc101", "ksc101", "kpa101", "smc100"])
def test_the_first_seeds_of_the_long_fuzz(name):
    assert 0 < sum(converse(name, seed) for seed in range(12)) < 12 * 101
    parse_in_pieces(name)


def requests(name, rng):
    if name == "smc100":
        return [
            f"1{c}1.5\r\n".encode()
            for c in ["PA", "PR", "VA", "AC", "MM", "TS", "TP", "TB", "OR", "ST", "ID", "SL"]
        ]
    if name == "pm100":
        settings = ["CORR:WAV", "POW:RANG", "AVER", "POW:UNIT", "READ?", "CORR:WAV?"]
        return [f"{header} 900\n".encode() for header in settings]
    payloads = [rng.randbytes(size) for size in (0, 4, 6, 14)]
    return [apt.Frame(m, 3, 1, payload).encode() for m in apt.Message for payload in payloads]


def emulator_survives(name):
    rng = random.Random(name)
    with emulator_for(name, quick_bench()) as emulator:
        with socket.create_connection(("127.0.0.1", emulator.port)) as client:
            for request in rng.choices(requests(name, rng), k=2000):
                client.sendall(damaged(request, rng) if rng.random() < 0.5 else request)
            client.shutdown(socket.SHUT_WR)
            client.settimeout(60)
            with contextlib.suppress(ConnectionResetError):
                while client.recv(65536):
                    pass
        assert emulator._thread.is_alive()


def test_damaged_requests_bring_no_emulator_down():
    side_by_side(emulator_survives, [(name,) for name in SERIAL_DEVICES])
