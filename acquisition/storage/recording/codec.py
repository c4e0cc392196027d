"""Events as lines of JSON."""

import dataclasses
import json
from collections.abc import Iterator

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


def encode(event: Event) -> bytes:
    stored = (f.name for f in dataclasses.fields(event) if f.compare)
    values = {"type": STORED_AS[type(event)]} | {name: getattr(event, name) for name in stored}
    return json.dumps(values, separators=(",", ":")).encode() + b"\n"


def decode(line: bytes | str, version: int) -> Event:
    values = RECORDING.upgraded(json.loads(line), version)
    return _KINDS[values.pop("type")](**values)


def decode_lines(
    lines: bytes, version: int, only: tuple[type[Event], ...], skip: tuple[type[Event], ...] = ()
) -> Iterator[Event]:
    """Lines of other types are not even parsed: an hour holds 36,000 live verdicts.
    Gaps are never skipped, since the samples' indices depend on them."""
    names = tuple(
        f'{name}"'.encode()
        for kind, name in STORED_AS.items()
        if issubclass(kind, only) and (kind is Gap or not issubclass(kind, skip))
    )
    for line in lines.splitlines():
        if line.startswith(names, _BEFORE_TYPE):
            yield decode(line, version)
