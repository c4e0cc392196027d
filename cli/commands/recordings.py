"""Commands that read a recorded run."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..options import AsJson, Headless, Run
from ..output.text import complain, show

if TYPE_CHECKING:
    from ...acquisition.storage.recording import Recording

app = typer.Typer()


@app.command()
def info(run: Run, as_json: AsJson = False) -> None:
    """Describe a run, finished or not."""
    from ...acquisition.storage.recording import Recording
    from ...acquisition.wording import age_text
    from ...drivers.protocols import Identity
    from ..output.dry_run import as_clock

    about = Recording(run).info()
    if as_json:
        print(json.dumps(about, allow_nan=False))
        return
    lines = {
        "run": [about["folder"] + "  [simulated data]" * about["simulated"]],
        "status": [": ".join(filter(None, (about["status"], about["reason"])))],
        "damage": about["damage"],
        "started": [about["started"]],
        "resumes": [about["resumes"]],
        "operator": [about["operator"]],
        "length": [
            f"{as_clock(about['duration_s'])}, {about['samples']:,} samples at "
            f"{about['rate_hz']:g} Hz, in {about['segments']} segment(s)"
        ],
        "gaps": [f"{about['gaps']} ({about['lost_samples']:,} samples lost)"],
        "channels": [" ".join(about["channels"] + about["slow_channels"])],
        "devices": [f"{name}: {Identity(**device)}" for name, device in about["devices"].items()],
        "software": [", ".join(f"{name} {text}" for name, text in about["versions"].items())],
        "notes": about["notes"],
        "scenes": [
            f"{scene['scene']}: {scene['verdict'] or 'no verdict was filed'}"
            + "; its light changed" * bool(scene["changes"])
            + "; in doubt, since a later check failed" * bool(scene["doubted"])
            + f" (calibration {age_text(scene['calibration_age_s'])})"
            for scene in about["scenes"]
        ],
    }
    for label, texts in lines.items():
        for index, text in enumerate(filter(None, texts)):
            show(f"{'' if index else label:<9} {text}")


@app.command()
def export(
    run: Run,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder; RUN/export if left out.")
    ] = None,
    scenes_only: Annotated[
        bool, typer.Option("--scenes-only", help="Leave out the table of all samples.")
    ] = False,
) -> None:
    """Write a run's samples, scan and results as CSV."""
    from ...acquisition.storage.export import export as write_tables
    from ..output.terminal import messages, progress_bar

    recording = _opened(run)
    with progress_bar(messages()) as bar:
        task = bar.add_task("exporting", total=recording.rows)
        folder = out or recording.folder / "export"
        written = write_tables(recording, folder, not scenes_only, lambda n: bar.advance(task, n))
    print(*written, sep="\n")


@app.command()
def replay(
    run: Run,
    speed: Annotated[
        str | None,
        typer.Option(help="Times real time, or 'max'. By default 1 in a window, else max."),
    ] = None,
    headless: Headless = False,
    as_json: AsJson = False,
) -> None:
    """Play a run back through the engine, and compare with its live results."""
    from ...acquisition.replay import Player
    from ..launching import print_scene, use_window
    from ..output.terminal import Terminal

    recording = _opened(run)
    window = use_window(headless)
    factor = _speed_factor(speed or ("1" if window else "max"))
    if window:
        from ...gui.launch import open_replay

        raise typer.Exit(open_replay(recording, factor, lambda event: print_scene(event, as_json)))
    with Terminal(as_json) as terminal:
        player = Player(recording, terminal, factor)
        while not player.at_end.wait(0.1):
            pass
        player.close()
    if player.failure or player.replay is None:
        raise typer.Exit(1)
    compared, differing = player.replay.compared, player.replay.differing
    if differing:
        made_by = recording.run.versions
        terminal.say(
            f"{differing} of {compared} results differ from the live ones, which were computed by "
            f"spadelab {made_by['spadelab']} with numpy {made_by['numpy']} on {made_by['system']}",
            "yellow",
        )
    else:
        terminal.say(f"all {compared} live results were reproduced exactly")


def _opened(run: Path) -> "Recording":
    from ...acquisition.storage.recording import Recording

    recording = Recording(run)
    for damage in recording.damage:
        complain(f"warning: {recording.folder}: {damage}")
    return recording


def _speed_factor(text: str) -> float | None:
    from ...config.errors import InputError
    from ...config.spelling import with_decimal_point

    try:
        factor = float(with_decimal_point(text.lower().replace("max", "inf").removesuffix("x")))
    except ValueError:
        factor = math.nan
    if not factor > 0:
        raise InputError(f"--speed: '{text}' is neither a positive number nor 'max'")
    return factor if math.isfinite(factor) else None
