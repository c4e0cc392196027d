"""Events as lines of JSON."""

import contextlib
import dataclasses
import functools
import json
import zlib
from collections.abc import Iterable, Iterator

from ... import events
from ...events import Event, Gap
from ..migrations import RECORDING

# These names are the file format. They stay, whatever the classes come to be called.
STORED_AS: dict[type[Event], str] = {
    events.RunStarted: "RunStarted",
    events.Connected: "Connected",
    events.Mark: "Mark",
    events.Gap: "Gap",
    events.SlowReading: "SlowReading",
    events.DeviceChanged: "DeviceChanged",
    events.SettingsChanged: "SettingsChanged",
    events.Update: "Update",
    events.SceneEnded: "SceneEnded",
    events.ScanPoint: "ScanPoint",
    events.ReferenceRead: "Reference",
    events.CalibrationChanged: "CalibrationChanged",
    events.SceneResult: "SceneResult",
    events.Finding: "Finding",
    events.Notice: "Notice",
    events.Request: "Request",
    events.RunEnded: "RunEnded",
}
_KINDS = {name: kind for kind, name in STORED_AS.items()}
_BEFORE_TYPE = len('{"type":"')
_CHECKSUM = b',"crc":"%08x"}'  # the CRC-32 of the line before it
_CHECKSUM_BYTES = len(_CHECKSUM % 0)
_DAMAGED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


def encode(event: Event) -> bytes:
    stored = (f.name for f in dataclasses.fields(event) if f.compare)
    values = {"type": STORED_AS[type(event)]} | {name: getattr(event, name) for name in stored}
    line = json.dumps(values, separators=(",", ":")).encode()[:-1]
    return line + _CHECKSUM % zlib.crc32(line) + b"\n"


def decode(line: bytes, version: int) -> Event:
    values = RECORDING.upgraded(json.loads(line), version)
    if version > 1 and not is_intact(line.rstrip(), version):
        raise ValueError("an event does not match its checksum")
    values.pop("crc", None)
    event = _KINDS[values.pop("type")](**values)
    if type(event.next_sample) is not int or not 0 <= event.sample <= event.next_sample:
        raise ValueError("an event has no valid place")
    return event


def is_intact(line: bytes, version: int) -> bool:
    if version > 1:
        return line.endswith(_CHECKSUM % zlib.crc32(line[:-_CHECKSUM_BYTES]))
    return any(decode_lines([line], version, (Event,)))


def may_be_a_gap(damaged_line: bytes) -> bool:
    return b'"lost"' in damaged_line or not damaged_line.startswith(
        _names((Event,), (Gap,)), _BEFORE_TYPE
    )


def decode_lines(
    lines: Iterable[bytes],
    version: int,
    only: tuple[type[Event], ...],
    skip: tuple[type[Event], ...] = (),
) -> Iterator[Event]:
    """Lines of other types are not even parsed: an hour holds 36,000 live verdicts. Damaged lines
    are left out. Gaps are never skipped, since the samples' indices depend on them."""
    names = _names(only, skip) + _names((Gap,), ()) * issubclass(Gap, only)
    for line in lines:
        if line.startswith(names, _BEFORE_TYPE):
            with contextlib.suppress(*_DAMAGED):
                yield decode(line, version)


@functools.cache
def _names(only: tuple[type[Event], ...], skip: tuple[type[Event], ...]) -> tuple[bytes, ...]:
    wanted = (kind for kind in STORED_AS if issubclass(kind, only) and not issubclass(kind, skip))
    return tuple(f'{STORED_AS[kind]}"'.encode() for kind in wanted)
