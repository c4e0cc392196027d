"""The APT codec, against bytes captured from real KDC101 and KSC101 units, and against noise."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spadelab.drivers.thorlabs import apt
from spadelab.drivers.thorlabs.apt import Bit, Frame, FrameParser, Message

# Captured by the YAThorLib project (MIT licence) from a KDC101 with firmware 2.2.11.
MOVED = bytes.fromhex("64 04 0E 00 81 50 01 00 F7 86 00 00 00 00 01 00 00 05 10 90")
POSITION = bytes.fromhex("12 04 06 00 81 50 01 00 FE FF FF FF")
STOPPED = bytes.fromhex("66 04 0E 00 81 50 01 00 C0 70 01 00 00 00 F4 FF 00 05 10 90")
ON_LIMIT = bytes.fromhex("91 04 0E 00 81 50 01 00 DD 16 CC FF 00 00 0E 00 01 01 10 90")
HOMED = bytes.fromhex("44 04 01 00 01 50")
CAPTURED = [MOVED, POSITION, STOPPED, ON_LIMIT, HOMED]


def only_frame(data):
    (frame,) = FrameParser().feed(data)
    return frame


def test_decodes_the_captured_frames():
    moved, position, stopped, on_limit, homed = map(only_frame, CAPTURED)
    assert (moved.id, apt.Status.decode(moved.payload)) == (Message.MOVED, (34551, 0x90100500))
    assert (position.id, apt.COUNTS.unpack(position.payload)) == (Message.POSITION, (1, -2))
    assert (stopped.id, apt.Status.decode(stopped.payload).counts) == (Message.STOPPED, 94400)
    assert homed == Frame(Message.HOMED, 1, 0)
    counts, bits = apt.Status.decode(on_limit.payload)
    assert counts == 0xFFCC16DD - 2**32
    assert bits & Bit.LIMIT_SWITCH and bits & Bit.ENABLED and not bits & (Bit.HOMED | Bit.MOVING)


def test_encodes_the_captured_requests():
    one_mm = round(1000 * apt.ServoUnits(34554.96).length)
    move = Frame(Message.MOVE_BY, payload=apt.COUNTS.pack(1, one_mm))
    assert move.encode() == bytes.fromhex("48 04 06 00 D0 01 01 00 FB 86 00 00")
    assert Frame(Message.ASK_INFO).encode() == bytes.fromhex("05 00 00 00 50 01")
    assert Frame(Message.STOP, 1, 2).encode() == bytes.fromhex("65 04 01 02 50 01")


@pytest.mark.parametrize(
    ("counts_per_mm", "speed", "acceleration"),
    [(34554.96, 772981.37, 263.844), (34304, 767367.49, 261.93)],
)
def test_scale_factors_are_those_that_thorlabs_publishes(counts_per_mm, speed, acceleration):
    scale = apt.ServoUnits(counts_per_mm)
    assert 1000 * scale.speed == pytest.approx(speed, abs=0.01)
    assert 1000 * scale.acceleration == pytest.approx(acceleration, abs=0.005)


def test_an_unknown_frame_is_passed_over_by_its_length():
    unknown = Frame(0x7777, payload=HOMED).encode(apt.HOST, apt.CUBE)
    assert [frame.id for frame in FrameParser().feed(unknown + MOVED)] == [0x7777, Message.MOVED]


@given(st.lists(st.sampled_from(CAPTURED)), st.data())
def test_cuts_anywhere_change_nothing(frames, data):
    stream, parser, found = b"".join(frames), FrameParser(), []
    while stream:
        cut = data.draw(st.integers(1, len(stream)))
        found += parser.feed(stream[:cut])
        stream = stream[cut:]
    assert found == list(map(only_frame, frames))
    assert parser.skipped_bytes == 0


def damaged(frame, index, byte, keep):
    return (frame[: index % len(frame)] + byte + frame[index % len(frame) + 1 :])[:keep]


NOISE = st.lists(
    st.binary(max_size=40)
    | st.builds(
        damaged,
        st.sampled_from(CAPTURED),
        st.integers(0),
        st.binary(max_size=1),
        st.integers(1, 20),
    )
)


@settings(max_examples=300)
@given(NOISE)
def test_noise_raises_nothing_and_the_parser_finds_its_way_back(pieces):
    parser = FrameParser()
    for piece in pieces:
        for frame in parser.feed(piece):
            if frame.id in (Message.STATUS, Message.MOVED, Message.STOPPED):
                apt.Status.decode(frame.payload)
        assert 0 < parser.missing_bytes <= 255
    assert parser.feed(MOVED * 15)[-1] == only_frame(MOVED)


@pytest.mark.parametrize("route", [(0x01, 0x50), (0x00, 0x00), (0x01, 0x11), (0x01, 0x21)])
def test_a_reply_is_read_whichever_address_the_firmware_signs_with(route):
    reply = apt.Frame(Message.POSITION, payload=apt.COUNTS.pack(1, 7))
    assert apt.FrameParser().feed(bytes(12) + reply.encode(*route)) == [reply]
    assert apt.FrameParser().feed(reply.encode()) == []  # an echo of our own
