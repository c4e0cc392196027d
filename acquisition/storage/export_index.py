"""`export.json`: what an export's tables of scenes cannot say of themselves."""

import functools
import json
import os
from collections.abc import Mapping
from pathlib import Path

from ...analysis.calibration.ageing import Reference
from ...analysis.streaming.timeline import Timeline
from ...config.errors import InputError
from ..events import Json
from .ages import reference_from_json, reference_to_json
from .migrations import EXPORT
from .scenes import SceneRecord

INDEX_FILE = "export.json"


class Index:
    def __init__(self, clip_v: Mapping[str, float]) -> None:
        self._clip_v = clip_v
        self._scenes: dict[str, Json] = {}
        self._references: dict[Reference, int] = {}  # each is stored once; scenes share them

    def add(self, table: str, scene: SceneRecord, calibration_file: str | None) -> None:
        result, places = scene.to_json(), self._references
        timeline = scene.calibration.timeline if scene.calibration else Timeline(0.0, False)
        used = [places.setdefault(each, len(places)) for each in timeline.references]
        self._scenes[table] = {
            "calibration": calibration_file,
            "analysis": scene.analysis,
            "clip_v": self._clip_v,
            "changes": result.get("changes", 0),
            "changes_s": result.get("changes_s", []),
            "epochs_s": [scene.epoch_s],
            "scan_ended_s": timeline.scan_ended_s,
            "age_known": timeline.known,
            "references": used,
        }

    def text(self) -> str:
        references = list(map(reference_to_json, self._references))
        about = {"format": EXPORT.name, "version": EXPORT.version}
        return json.dumps(about | {"scenes": self._scenes, "references": references})


def exported_scene(table: str | os.PathLike) -> Json:
    """Empty unless this is a scene's table in the folder that `export` wrote."""
    table = Path(table).expanduser()
    path = table.parent / INDEX_FILE
    if not (table.match("scene-*.csv") and path.is_file()):
        return {}
    try:
        index = _read(path, path.stat().st_mtime_ns)
        if not index or not (scene := index["scenes"].get(table.name)):
            return {}
        references = [reference_from_json(index["references"][at]) for at in scene["references"]]
        return scene | {
            "calibration": scene["calibration"] and table.with_name(scene["calibration"]),
            "timeline": Timeline(float(scene["scan_ended_s"]), scene["age_known"], references),
        }
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path}: cannot be read: {error}") from None


@functools.lru_cache(maxsize=1)
def _read(path: Path, written_ns: int) -> Json | None:
    index = json.loads(path.read_bytes())
    ours = isinstance(index, dict) and index.get("format") == EXPORT.name
    return EXPORT.upgraded(index, index.get("version")) if ours else None
