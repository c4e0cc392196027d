"""Commands that run the rig."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ..options import AsJson, Config, DryRun, Headless, Out, Realtime, Run, Seed

app = typer.Typer()

_LIT = {"none": (), "1": (1,), "2": (2,), "both": (1, 2)}


@app.command()
def demo(
    headless: Headless = False,
    out: Out = None,
    as_json: AsJson = False,
    dry_run: DryRun = False,
    seed: Seed = None,
    realtime: Realtime = False,
) -> None:
    """Calibrate a simulated rig, then judge three scenes."""
    from ...config.loading import bundled_configs

    run(str(bundled_configs()["demo"]), headless, out, as_json, dry_run, seed, realtime)


@app.command()
def run(
    config: Config,
    headless: Headless = False,
    out: Out = None,
    as_json: AsJson = False,
    dry_run: DryRun = False,
    seed: Seed = None,
    realtime: Realtime = False,
) -> None:
    """Run a config's plan, and record it."""
    from ...acquisition.sequencer.preflight import load_checked
    from ...config.errors import InputError
    from ...config.loading import find_config
    from ..launching import launch, someone_is_there, use_window
    from ..output.dry_run import print_dry_run

    window = not dry_run and use_window(headless)
    settings, checked = load_checked(config, attended=dry_run or someone_is_there(window))
    if not settings.plan.steps:
        raise InputError(f"{config}: plan.steps is empty, so there is nothing to run")
    if dry_run:
        print_dry_run(settings.overridden(out, seed), checked, as_json)
    else:
        launch(settings.overridden(out, seed), window, as_json, realtime, find_config(config))


@app.command()
def first_contact(
    config: Config, headless: Headless = False, out: Out = None, realtime: Realtime = False
) -> None:
    """Find out how the rig is wired, and write a corrected config."""
    from ...acquisition.rig.assembly import Rig
    from ...acquisition.sequencer.preflight import examine
    from ...config import plan
    from ...config.loading import find_config, load_config
    from ..launching import launch, someone_is_there, use_window

    window, path = use_window(headless), find_config(config)
    settings, attended = load_config(path), someone_is_there(window)
    steps = [step for each in settings.plan.steps for step in each.flattened()]
    waists = [step.sorter_waist_um for step in steps if isinstance(step, plan.Scale)]
    usual = plan.FirstContact(sorter_waist_um=waists[0]) if waists else plan.FirstContact()
    step = next((step for step in steps if isinstance(step, plan.FirstContact)), usual)
    homing = plan.Prompt(message="A stage that is not homed will run to its end. Is its way clear?")
    steps = [homing] * attended + [
        plan.Home(),
        step.model_copy(update={"corrects": path.resolve()}),
    ]
    settings = settings.overridden(out).model_copy(update={"plan": plan.Plan(steps=tuple(steps))})
    examine(settings, Rig(settings.rig), attended)
    launch(settings, window, False, realtime, path)


@app.command()
def resume(
    run: Run, headless: Headless = False, as_json: AsJson = False, realtime: Realtime = False
) -> None:
    """Finish an interrupted run from its last finished point."""
    from ...acquisition.sequencer.runs import config_to_resume
    from ...acquisition.storage.recording import Recording
    from ..launching import launch, use_window

    earlier = Recording(run)
    launch(config_to_resume(earlier), use_window(headless), as_json, realtime, earlier=earlier)


@app.command()
def monitor(
    config: Config,
    duration: Annotated[
        str | None, typer.Option(metavar="TIME", help="Such as 60s; until stopped if left out.")
    ] = None,
    light: Annotated[
        Literal["none", "1", "2", "both"] | None,
        typer.Option(case_sensitive=False, help="Shutters to open; as they are if left out."),
    ] = None,
    calibration: Annotated[
        Path | None, typer.Option(metavar="CAL", help="Give live verdicts with this calibration.")
    ] = None,
    headless: Headless = False,
    out: Out = None,
    as_json: AsJson = False,
    dry_run: DryRun = False,
    seed: Seed = None,
    realtime: Realtime = False,
) -> None:
    """Stream and record, with no motion."""
    from ...acquisition.rig.assembly import Rig
    from ...acquisition.sequencer.preflight import examine, load_checked
    from ...config.errors import InputError
    from ...config.loading import find_config
    from ...config.plan import Light, Watch
    from ...config.problems import validate
    from ..launching import launch, someone_is_there, use_window
    from ..output.dry_run import print_dry_run

    window = not dry_run and use_window(headless)
    settings, _ = load_checked(config)
    try:
        watch = validate(Watch, {"duration": duration})
    except InputError as error:
        raise InputError(f"--{error}") from None
    steps = (watch,) if light is None else (Light(sources=_LIT[light]), watch)
    settings = settings.overridden(out, seed).with_plan(
        steps=steps, calibration=calibration.resolve() if calibration else settings.plan.calibration
    )
    checked = examine(settings, Rig(settings.rig), dry_run or someone_is_there(window))
    if dry_run:
        print_dry_run(settings, checked, as_json)
    else:
        launch(settings, window, as_json, realtime, find_config(config))
