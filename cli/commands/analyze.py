"""Commands that work on data already taken."""

import json
import re
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from ..options import AsJson, Workers
from ..output.text import complain
from ..table_options import Map, ScanMap, Unit, warnings_printed

app = typer.Typer()


@app.command()
def analyze(
    data: Annotated[list[Path], Argument(help="Runs, or tables such as CSV, TDMS, HDF5 or PTU.")],
    calibration: Annotated[
        Path | None,
        Option(
            metavar="CAL", help="A scan table, a saved calibration or a run. A run has its own."
        ),
    ] = None,
    config: Annotated[
        str | None, Option(metavar="YAML", help="A config, or a file with only 'analysis:'.")
    ] = None,
    window: Annotated[
        str | None, Option(metavar="TIME", help="A verdict for each window, such as 0.1s.")
    ] = None,
    rate: Annotated[
        str | None, Option("--rate", metavar="RATE", help="For tables with no times, as in 10kHz.")
    ] = None,
    age: Annotated[
        str | None,
        Option(
            metavar="TIME", help="From the calibration to the data, where the files do not say."
        ),
    ] = None,
    references: Annotated[
        Path | None,
        Option(metavar="TABLE", help="A scan table of later readings, on the data's clock."),
    ] = None,
    columns: Map = None,
    scan_columns: ScanMap = None,
    unit: Unit = None,
    model: Annotated[str | None, Option(metavar="robust|paper", help="The likelihood.")] = None,
    channels: Annotated[
        str | None, Option(metavar="NAMES", help="Use only these, as in HG00,HG10,HG20.")
    ] = None,
    no_quadrant: Annotated[
        bool, Option("--no-quadrant", help="Leave the quadrant detector out.")
    ] = False,
    known: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=VALUE",
            help="For the estimates, hold separation, centroid or q fixed (q=0.5) or give it a "
            "Gaussian prior (centroid=0um+-2um).",
        ),
    ] = None,
    sensitivity: Annotated[
        bool, Option("--sensitivity", help="Also try other priors, windows and channels.")
    ] = False,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Tell one source from two in recordings or tables."""
    from ...acquisition.offline.analyzer import results_of
    from ...acquisition.offline.choices import Choices
    from ...acquisition.storage.tables.opening import grouped
    from ...config.errors import InputError
    from ..output.results import print_result

    flags = {
        "model": model,
        "channels": channels and channels.replace(",", " ").split(),
        "use_quadrant": False if no_quadrant else None,
        "estimation": dict(map(_belief, known)) if known else None,
    }
    changes = {key: value for key, value in flags.items() if value is not None}
    failed = False
    with warnings_printed():
        choices = Choices(
            calibration,
            config,
            changes,
            window,
            rate,
            columns,
            unit,
            sensitivity,
            workers,
            age,
            references,
            scan_columns,
        )
        for path in grouped(data, choices.channel_map):
            try:
                for result in results_of(path, choices):
                    print_result(result, as_json, brief=window is not None)
            except InputError as error:
                complain(f"error: {error}")
                failed = True
    if failed:
        raise typer.Exit(2)


@app.command()
def calibrate(
    scan: Annotated[Path, Argument(help="A scan table, a saved calibration or a run.")],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Save the calibration as this new file.")
    ] = None,
    columns: Map = None,
    unit: Unit = None,
    scan_bin: Annotated[
        str | None, Option(metavar="TIME", help="For counts, the time that one reading covers.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Fit a calibration to a scan, grade it and save it."""
    from ...acquisition.storage.calibration_format import summary_of
    from ...acquisition.storage.calibrations import load_calibration, save_calibration

    with warnings_printed():
        calibration = load_calibration(scan, columns, unit, scan_bin)
    saved = out and str(save_calibration(calibration, out))
    if as_json:
        about = {"file": str(scan), "saved": saved, "simulated": calibration.info.simulated}
        about |= {"channels": calibration.channels, "unit": calibration.scan.unit}
        print(json.dumps(about | summary_of(calibration), allow_nan=False))
    else:
        print(calibration, calibration.grade, *[f"saved as {saved}"] * bool(saved), sep="\n")


def _belief(text: str) -> tuple[str, dict[str, Any]]:
    from ...config.errors import InputError

    name, _, value = (part.strip() for part in text.partition("="))
    if not value:
        raise InputError(f"--known: '{text}' should be as in q=0.5 or separation=20um+-2um")
    mean, *sigma = (part.strip() for part in re.split(r"\+/?-|±", value, maxsplit=1))
    return name.lower(), {"mean": mean, "sigma": sigma[0]} if sigma else {"fixed": mean}
