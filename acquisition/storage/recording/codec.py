"""Events as lines of JSON."""

import dataclasses
import json
from collections.abc import Iterator

from ... import events
from ...events import Event, Gap

_TYPES = {
    name: kind
    for name, kind in vars(events).items()
    if isinstance(kind, type) and issubclass(kind, Event)
}
_BEFORE_TYPE = len('{"type":"')


def encode(event: Event) -> bytes:
    stored = (f.name for f in dataclasses.fields(event) if f.compare)
    values = {"type": type(event).__name__} | {name: getattr(event, name) for name in stored}
    return json.dumps(values, separators=(",", ":")).encode() + b"\n"


def decode(line: bytes | str) -> Event:
    values = json.loads(line)
    return _TYPES[values.pop("type")](**values)


def decode_lines(
    lines: bytes, only: tuple[type[Event], ...], skip: tuple[type[Event], ...] = ()
) -> Iterator[Event]:
    """Lines of other types are not even parsed: an hour holds 36,000 live verdicts.
    Gaps are never skipped, since the samples' indices depend on them."""
    names = tuple(
        f'{name}"'.encode()
        for name, kind in _TYPES.items()
        if issubclass(kind, only) and (kind is Gap or not issubclass(kind, skip))
    )
    for line in lines.splitlines():
        if line.startswith(names, _BEFORE_TYPE):
            yield decode(line)
