"""Each stored format, and the chain of steps that brings an older version up to today's.

To change a format, add a step. Files are never rewritten: they are upgraded as they are read.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from ...config.errors import InputError

Stored = dict[str, Any]


class Format(NamedTuple):
    name: str
    steps: tuple[Callable[[Stored], Stored], ...] = ()
    """The first leads from version 1 to 2, and so on."""

    @property
    def version(self) -> int:
        return len(self.steps) + 1

    def upgraded(self, stored: Stored, version: object) -> Stored:
        if type(version) is not int or version < 1:
            raise InputError(f"this {self.name} is damaged: it has no valid version")
        if version > self.version:
            raise InputError(
                f"this {self.name} has format version {version}, and this spadelab reads up to "
                f"{self.version}; upgrade spadelab"
            )
        for step in self.steps[version - 1 :]:
            stored = step(stored)
        return stored


RECORDING = Format("spadelab recording")  # its steps take one event at a time
CALIBRATION = Format("spadelab calibration")
NOTE = Format("spadelab note")
