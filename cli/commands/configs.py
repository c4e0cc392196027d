"""Commands that write and check configs."""

from pathlib import Path
from typing import Annotated

import typer

from ..options import Config
from ..output.text import show

app = typer.Typer()


@app.command()
def init(
    path: Annotated[Path, typer.Argument(help="The file to write.")] = Path("spadelab.yaml"),
    template: Annotated[
        str, typer.Option(help="The bundled config to copy: demo, night, photons or real-rig.")
    ] = "demo",
) -> None:
    """Write a commented config to edit."""
    from ...config.errors import InputError, suggest
    from ...config.files import write_new
    from ...config.loading import bundled_configs

    bundled = bundled_configs()
    if template not in bundled:
        raise InputError(f"--template: '{template}' is not known; {suggest(template, bundled)}")
    write_new(path, bundled[template].read_text(encoding="utf-8"))
    print(f"wrote {path}")


@app.command()
def check(
    config: Config,
    devices: Annotated[
        bool, typer.Option("--devices", help="Also contact each device. Nothing moves.")
    ] = False,
) -> None:
    """Validate a config, and optionally its devices."""
    from ...acquisition.rig.assembly import Rig
    from ...acquisition.sequencer.preflight import load_checked
    from ...config.errors import SpadelabError
    from ..output.dry_run import as_clock

    settings, checked = load_checked(config)
    print(f"{config} is valid: {len(checked.steps)} steps, about {as_clock(checked.duration_s)}")
    if not devices:
        return
    rig = Rig(settings.rig)
    try:
        answers = rig.contact()
    finally:
        rig.close()
    for name, answer in answers.items():
        show(f"{name:<13} " + ("FAILED" if isinstance(answer, str) else f"ok  {answer}"))
    if failures := [answer for answer in answers.values() if isinstance(answer, str)]:
        heading = f"{len(failures)} of {len(answers)} devices failed"
        raise SpadelabError("\n".join([heading, *failures]))
