"""Each stored format, and the chain of steps that brings an older version up to today's.

To change a format, add a step. Files are never rewritten: they are upgraded as they are read.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from ...analysis.reasons import Reason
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


def _disown_changed_scenes(event: Stored) -> Stored:
    """Version 1 filed what followed the light's last change as the verdict on the whole scene."""
    if result := event.get("result"):
        result |= {"reason_code": None, "changes_s": []}
        if result["changes"]:
            result["notes"].append(f"The numbers are for after the last change. {result['reason']}")
            reason = Reason("scene_changed")
            result |= {"verdict": "misfit", "source": None}
            result |= {"reason": str(reason), "reason_code": reason.code}
    return event


RECORDING = Format(
    "spadelab recording", (_disown_changed_scenes,)
)  # its steps take one event at a time
CALIBRATION = Format("spadelab calibration")
NOTE = Format("spadelab note")
EXPORT = Format("spadelab export")
