"""Writes config.md from the settings models: `python docs/config_reference.py`."""

import json
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic import BaseModel, TypeAdapter, WithJsonSchema

from spadelab.acquisition.rig.registry import BUILT_IN, driver_class
from spadelab.config import document, plan
from spadelab.config.base import yaml_key
from spadelab.config.bench import BeamSettings
from spadelab.config.rig import DeviceSettings, SourceSettings
from spadelab.config.run import RunConfig

PAGE = Path(__file__).with_name("config.md")
INTRODUCTION = f"""\
# Config reference

Generated from the settings models by `python docs/config_reference.py`.

- A config is YAML 1.2, saved as UTF-8. `spadelab init` writes one; `spadelab check` validates it.
- Every quantity needs a unit: `nm`, `um` or `µm`, `mm`; `ms`, `s`, `min`, `h`; `Hz`, `kHz`;
  `mV`, `V`; `mm/s`, `mm/s^2`; `MB`, `GB`.
- Keys and choices may be in any letter case. A decimal comma is read outside `[...]`; `1,500` is
  refused as ambiguous. Unknown and duplicate keys are refused.
- Limits: {document.MAX_BYTES // 1000} kB, {document.MAX_DEPTH} levels of nesting, \
{document.MAX_VALUES:,} values once aliases are expanded, and
  {plan.MAX_POINTS:,} points in a step; {plan.MAX_READINGS:,} readings in a plan.
"""
SHARED = {DeviceSettings: "A device", SourceSettings: "A source", BeamSettings: "A beam"}
PLAIN_TYPES = {
    float: "number",
    int: "whole number",
    str: "text",
    bool: "true or false",
    Path: "path",
}


def anchor(title):
    kept = "".join(c for c in title.lower() if c.isalnum() or c in " _-")
    return "#" + kept.replace(" ", "-")


def parts(annotation):
    yield annotation
    if get_origin(annotation) is not Literal:
        for argument in get_args(annotation):
            yield from parts(argument)


def described(field, path, titles):
    """A field's kind of value. A nested model is added to `titles`, to get a table of its own."""
    found = [*field.metadata, *parts(field.annotation)]
    models = [part for part in found if isinstance(part, type) and issubclass(part, BaseModel)]
    if plan.Step in models:
        return "list of [steps](#steps)"
    origins = {get_origin(part) for part in found}
    if models:
        kind = (
            f"[block]({anchor(titles.setdefault(models[0], SHARED.get(models[0], f'`{path}`')))})"
        )
    elif units := [part.json_schema for part in found if isinstance(part, WithJsonSchema)]:
        kind = units[0]["quantity"]
    elif choices := [get_args(part) for part in found if get_origin(part) is Literal]:
        kind = "channel" if "HG00" in choices[0] else ", ".join(f"`{c}`" for c in choices[0])
    else:
        kind = next((name for plain, name in PLAIN_TYPES.items() if plain in found), "")
    if dict in origins:
        return "mapping" + f" by {kind}" * (kind == "channel")
    if tuple in origins:
        return f"list: {kind}" if ... in found else f"[{kind}, {kind}]"
    return kind


def default_of(field):
    if field.is_required():
        return "required"
    if field.default in (None, (), {}, "") or isinstance(field.default, BaseModel):
        return ""
    value = TypeAdapter(field.rebuild_annotation()).dump_python(field.default, mode="json")
    return "`" + json.dumps(value, ensure_ascii=False).replace('"', "") + "`"


def tables(model, title, path, level, titles):
    known = set(titles)
    yield f"\n{'#' * level} {title}\n\n{' '.join(model.__doc__.split())}\n"
    yield "| Key | Value | Default | Meaning |\n|---|---|---|---|"
    for name, field in model.model_fields.items():
        if name != "step":
            key, meaning = yaml_key(name), " ".join((field.description or "").split())
            kind = described(field, f"{path}.{key}".lstrip("."), titles)
            yield f"| `{key}` | {kind} | {default_of(field)} | {meaning} |"
    for nested in [other for other in titles if other not in known]:
        yield from tables(nested, titles[nested], titles[nested].strip("`"), 3, titles)


def render():
    titles = {}
    lines = [INTRODUCTION.rstrip(), *tables(RunConfig, "The file", "", 2, titles)]
    lines.append("\n## Steps\n\nEach begins with `step: NAME`.")
    for name, step in plan.STEP_TYPES.items():
        lines += tables(step, f"`{name}`", name, 3, titles)
    lines.append("\n## Driver options\n\nDrivers that are not listed have none.")
    for kind, names in BUILT_IN.items():
        for name in names:
            options = driver_class(kind, name).Options
            if options.model_fields:
                lines += tables(options, f"`{name}` ({kind.replace('_', ' ')})", name, 3, titles)
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
