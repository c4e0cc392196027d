"""`export.json`: what an export's tables of scenes cannot say of themselves."""

import json
import os
from pathlib import Path

from ...config.errors import InputError
from ..events import Json
from .migrations import EXPORT

INDEX_FILE = "export.json"


def index_text(scenes: dict[str, Json]) -> str:
    return json.dumps({"format": EXPORT.name, "version": EXPORT.version, "scenes": scenes})


def exported_scene(table: str | os.PathLike) -> Json:
    """Empty unless this is a scene's table in the folder that `export` wrote."""
    table = Path(table).expanduser()
    path = table.parent / INDEX_FILE
    if not (table.match("scene-*.csv") and path.is_file()):
        return {}
    try:
        index = json.loads(path.read_bytes())
        if index.get("format") != EXPORT.name:
            return {}
        scene = EXPORT.upgraded(index, index.get("version"))["scenes"].get(table.name, {})
        if scene.get("calibration"):
            scene["calibration"] = table.with_name(scene["calibration"])
        return scene
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path}: cannot be read: {error}") from None
