"""Damaged bytes through the APT and SMC100 codecs, both ways, with no sockets and no waiting."""

import contextlib
import math
import random
import threading
import types

import pyvisa

from spadelab.drivers.errors import DeviceError
from spadelab.drivers.thorlabs import apt

from support.emulated import driver_for, emulator_for, quick_bench

ODD_TEXT = [
    b"",
    b"nan",
    b"-inf",
    b"1e999",
    b"9" * 400,
    b",",
    b"\xff\xfe",
    b"\n",
    b"-",
    b"1,5",
    b"?",
]
ODD_NUMBERS = [bytes(4), b"\xff" * 4, b"\xff\xff\xff\x7f", b"\0\0\0\x80"]
USES = {
    "kdc101": ["connect", "is_homed", "position_um", "_prepare_homing", "_start_homing", "_halt"],
    "ksc101": ["connect", "is_open"],
    "kpa101": ["connect", "read"],
    "smc100": ["connect", "is_homed", "position_um", "_start_homing", "_halt"],
}


def damaged(data, rng):
    start = rng.randrange(len(data))
    if rng.random() < 0.3:  # the length stays, so the frame gets past the parser
        return (data[:start] + rng.choice(ODD_NUMBERS) + data[start + 4 :])[: len(data)]
    end = rng.choice([start, start + 1, len(data) - 1])
    return data[:start] + rng.choice([rng.randbytes(1), rng.choice(ODD_TEXT)]) + data[end:]


class Impatient(threading.Condition):
    def wait_for(self, predicate, timeout=None):
        return predicate()


def join_cube(link, emulator, noisy):
    def deliver(data):
        for frame in link._parser.feed(noisy(data)):
            link._on_frame(frame)
            if link._replies is not None:
                link._replies.append(frame)
        assert 0 < link._parser.missing_bytes <= 261

    port = types.SimpleNamespace(port="nowhere", close=lambda: None)
    link._open_port, link._listen, link._arrived = lambda _: port, lambda _: None, Impatient()
    link.send, emulator._send = lambda frame: emulator._receive(noisy(frame.encode())), deliver


def join_controller(link, emulator, noisy):
    waiting = bytearray()

    def read_bytes(most, break_on_termchar):
        size = min(waiting.find(b"\n") + 1 or math.inf, most)
        line, waiting[:size] = bytes(waiting[:size]), b""
        if len(line) < size:
            raise pyvisa.VisaIOError(pyvisa.constants.StatusCode.error_timeout)
        return line

    emulator._send = lambda data: waiting.extend(noisy(data))
    link._open_resource = lambda: types.SimpleNamespace(
        write_raw=lambda data: emulator._receive(noisy(data)),
        read_bytes=read_bytes,
        close=waiting.clear,
    )


def converse(name, seed, calls=100):
    """A driver and its emulator on a bad cable. Returns how many calls got an answer."""
    rng, answered = random.Random(seed), 0
    share = rng.choice([0.02, 0.1, 0.5])
    emulator, driver = emulator_for(name, quick_bench()), driver_for(name, 1)
    join = join_controller if name == "smc100" else join_cube
    join(driver._link, emulator, lambda data: damaged(data, rng) if rng.random() < share else data)
    actions = [getattr(driver, method) for method in USES[name]]
    if name in ("kdc101", "smc100"):
        actions.append(lambda: driver._start_move(rng.uniform(100, 24_000)))
    with emulator._listener, contextlib.closing(driver):
        for action in [driver.connect, *rng.choices(actions, k=calls)]:
            emulator._tick()
            try:
                value = action()
            except DeviceError as error:
                assert str(error).startswith(f"my {name}: ") and str(error).isprintable(), error
            else:
                answered += 1
                assert not isinstance(value, float) or abs(value) < 1e8  # a stage of 100 m
                assert not isinstance(value, tuple) or all(abs(volts) <= 10 for volts in value)
                assert str(value).isprintable(), value
    return answered


def parse_in_pieces(seed):
    """However a damaged stream is cut, the same frames come out."""
    rng = random.Random(seed)
    frames = [
        apt.Frame(message, payload=rng.randbytes(rng.choice([0, 6, 14, 68, 84])))
        for message in rng.choices(list(apt.Message), k=30)
    ]
    stream = b"".join(damaged(frame.encode(apt.HOST, apt.CUBE), rng) for frame in frames)
    cuts = sorted(rng.choices(range(len(stream)), k=20))
    parser, pieces = apt.FrameParser(), zip([0, *cuts], [*cuts, len(stream)], strict=True)
    found = [frame for start, end in pieces for frame in parser.feed(stream[start:end])]
    assert found == apt.FrameParser().feed(stream)
