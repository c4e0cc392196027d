"""The emulators' quirks, seen in raw bytes, and the card through plain nidaqmx."""

import contextlib
import socket

import grpc
import nidaqmx
import numpy as np
import pytest
from nidaqmx.constants import AcquisitionType

from spadelab.drivers.thorlabs.apt import FrameParser, Message

from support.emulated import emulator_for, quick_bench
from support.rigs import until

ASK_STATUS, KEEP_ALIVE, ASK_BITS = "900401005001", "920400005001", "290401005001"


@contextlib.contextmanager
def cable_to(name, bench=None):
    with (
        emulator_for(name, bench or quick_bench()) as emulator,
        socket.create_connection(("127.0.0.1", emulator.port), timeout=30) as cable,
    ):
        yield cable, emulator


def frames_until(cable, last_id):
    parser, frames = FrameParser(), []
    while not frames or frames[-1].id != last_id:
        frames += parser.feed(cable.recv(parser.missing_bytes))
    return frames


def test_a_kdc101_ends_a_move_with_the_bytes_that_a_real_one_sent():
    with cable_to("kdc101", quick_bench(axis_at_um=0)) as (cable, _):
        cable.sendall(bytes.fromhex("48 04 06 00 D0 01 01 00 FB 86 00 00"))
        reply = cable.makefile("rb").read(20)
    real = bytes.fromhex("64 04 0E 00 81 50 01 00 F7 86 00 00 00 00 01 00 00 05 10 90")
    assert (reply[:8], reply[9:14], reply[16:]) == (real[:8], real[9:14], real[16:])
    assert abs(reply[8] - real[8]) <= 2  # counts; the two bytes left out are the motor's current


@pytest.mark.parametrize(("strict", "answers"), [(True, 50), (False, 60)])
def test_status_dries_up_without_a_keep_alive(strict, answers):
    with cable_to("kdc101") as (cable, cube):
        cube.needs_keep_alive = strict
        cable.sendall(bytes.fromhex(ASK_STATUS * 60 + ASK_BITS))
        assert len(frames_until(cable, Message.BITS)) == answers + 1
        cable.sendall(bytes.fromhex(KEEP_ALIVE + "110000005001"))  # and start the stream
        assert frames_until(cable, Message.STATUS)


def test_replies_arrive_in_pieces():
    with cable_to("kdc101") as (cable, cube):
        cube.latency_s, sizes = 0.03, []
        while min(sizes, default=90) == 90:
            assert len(sizes) < 100
            cable.sendall(bytes.fromhex("050000005001"))
            sizes.append(len(cable.recv(1000)))


def test_a_second_client_is_turned_away():
    with cable_to("ksc101") as (cable, cube):
        with socket.create_connection(("127.0.0.1", cube.port), timeout=30) as second:
            assert second.recv(1) == b""
        cable.sendall(bytes.fromhex("CC0401005001"))
        assert cable.makefile("rb").read(6) == bytes.fromhex("CD 04 01 00 01 50")  # as captured


@pytest.mark.parametrize(
    ("name", "said", "answer"),
    [
        ("smc100", "1ts", "1TS000032"),
        ("smc100", "1 O R\r\n1TE", "1TEK"),
        ("smc100", "1PA26\r\n1TE", "1TEG"),
        ("smc100", "1MM0\r\n1PA1\r\n1TE", "1TEJ"),
        ("smc100", "2PA24\r\nST\r\n2TS", "2TS000033"),
        ("pm100", ":Sense:Correction:WAVelength 900\r\ncorr:wav?", "9.000000E+02"),
        ("pm100", "CORR:WAV 400\nCORR:WAV?", "1.064000E+03"),
        ("pm100", "BEEP\nSYST:ERR?", '-113,"Undefined header"'),
    ],
)
def test_text_commands(name, said, answer):
    with cable_to(name) as (cable, _):
        cable.sendall(said.encode() + b"\r\n")
        assert cable.makefile("r").readline().strip() == answer


def test_a_faults_time_counts_from_the_first_client():
    with emulator_for("pm100", quick_bench()) as meter:
        meter.faults.inject("silence", duration_s=0.3)
        assert not meter.faults.active("silence")
        with socket.create_connection(("127.0.0.1", meter.port)):
            until(lambda: meter.faults.active("silence"))
            until(lambda: not meter.faults.active("silence"))


def test_plain_nidaqmx_with_its_default_terminal_mode_subtracts_ai8_from_ai0():
    bench = quick_bench()
    bench.sample = lambda start_s, rows, rate_hz: np.tile(np.arange(10) / 2, (rows, 1))
    with (
        emulator_for("nidaq", bench) as card,
        grpc.insecure_channel(f"127.0.0.1:{card.port}", [("grpc.enable_http_proxy", 0)]) as channel,
        nidaqmx.Task(grpc_options=nidaqmx.GrpcSessionOptions(channel, "")) as task,
    ):
        for pin in (0, 8):
            task.ai_channels.add_ai_voltage_chan(f"Dev1/ai{pin}")
        task.timing.cfg_samp_clk_timing(10_000, sample_mode=AcquisitionType.CONTINUOUS)
        assert task.in_stream.input_buf_size == 10_000
        assert np.array(task.read(100))[:, -1] == pytest.approx([-4, 4], abs=0.0021)  # RSE hums
