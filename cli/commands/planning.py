"""`plan` and `power`: what can be resolved, before measuring."""

import json
import math
from pathlib import Path
from typing import Annotated, Any

import typer

from ..options import AsJson, Workers
from ..studies import Cluster, StudySeed, shown_study
from ..table_options import Map, Unit, warnings_printed

app = typer.Typer()


def _quantity(kind: str, text: str) -> Any:
    return typer.Option(metavar=kind, help=text)


@app.command()
def plan(
    source: Annotated[
        Path | None,
        typer.Argument(metavar="CAL", help="A scan table, a saved calibration or a run."),
    ] = None,
    calibration: Annotated[Path | None, _quantity("CAL", "The same, as an option.")] = None,
    config: Annotated[
        str | None, _quantity("YAML", "A config, or a file with only 'analysis:'.")
    ] = None,
    duration: Annotated[str | None, _quantity("TIME", "Of a scene; 1s if not given.")] = None,
    separation: Annotated[
        str | None, _quantity("LENGTH", "The smallest that matters; 10um if not given.")
    ] = None,
    centroid: Annotated[str | None, _quantity("LENGTH", "The pair's midpoint.")] = None,
    q: Annotated[float | None, _quantity("SHARE", "Source 1's share; 0.5 if not given.")] = None,
    power: Annotated[
        float | None, _quantity("FACTOR", "The scene's brightness over the calibration's.")
    ] = None,
    age: Annotated[
        str | None, _quantity("TIME", "From the calibration to the scene; 0s if not given.")
    ] = None,
    references: Annotated[bool, typer.Option(help="Whether the scene takes references.")] = True,
    error: Annotated[
        float | None, _quantity("CHANCE", "The error that counts as resolved; 0.001 if not given.")
    ] = None,
    sample_rate: Annotated[
        str | None, typer.Option("--rate", metavar="RATE", help="A run's own, or else 10kHz.")
    ] = None,
    trials: Annotated[int | None, _quantity("N", "Simulated verdicts per separation.")] = None,
    out: Annotated[Path | None, _quantity("DIR", "Also write figures as PDF, PNG and CSV.")] = None,
    columns: Map = None,
    unit: Unit = None,
    seed: StudySeed = 0,
    workers: Workers = None,
    cluster: Cluster = None,
    as_json: AsJson = False,
) -> None:
    """What a calibration can resolve, how long that takes, and where it is blind."""
    from ...acquisition.storage.calibrations import load_calibration
    from ...acquisition.storage.recording import Recording
    from ...acquisition.storage.tables.opening import run_path
    from ...analysis import planning
    from ...config.errors import InputError
    from ...config.loading import load_analysis_settings
    from ...config.problems import validate
    from ..output.planning import describe_outlook

    path = source or calibration
    if path is None or (source and calibration):
        raise InputError("name one calibration: a scan table, a saved calibration or a run")
    asked = {
        "duration": duration, "rate": sample_rate, "centroid": centroid, "separation": separation,
        "q": q, "power": power, "error": error, "trials": trials, "age": age,
        "references": references,
    }  # fmt: skip
    question = validate(planning.Question, {k: v for k, v in asked.items() if v is not None})
    settings = load_analysis_settings(config) if config else None
    with warnings_printed():
        fitted = load_calibration(path, columns, unit)
    if recorded := run_path(path):
        run = Recording(recorded)
        settings = settings or run.config().analysis
        if sample_rate is None:
            question = question.model_copy(update={"rate_hz": run.signals.rate_hz})
    if fitted.info.bin_s:
        question = question.model_copy(update={"rate_hz": 1 / fitted.info.bin_s})
    elif fitted.scan.unit == "counts" and not (recorded or sample_rate):
        raise InputError(f"{path}: give its counting bins per second, as in --rate 1kHz")

    with shown_study("simulating", seed, workers, cluster) as study:
        outlook = planning.plan(fitted, settings, question, study)
    print(json.dumps(outlook.to_json(), allow_nan=False) if as_json else describe_outlook(outlook))
    if out:
        from ...config.files import write_files
        from ...reports.planning import outlook_figures

        files = {k: v for figure in outlook_figures(outlook) for k, v in figure.files().items()}
        write_files(out.expanduser(), files)


@app.command()
def power(
    separation: Annotated[float, typer.Option(help="Of the pair, in PSF sigmas.")],
    photons: Annotated[float, typer.Option(help="Photons detected, up to 1e12.", metavar="N")],
    scheme: Annotated[
        str, typer.Option(help="direct, spade, binary-spade or mixed-spade.")
    ] = "spade",
    placement: Annotated[
        str,
        typer.Option(help="What stays where one source would be: bright-fixed or centroid-fixed."),
    ] = "bright-fixed",
    brightness: Annotated[float, typer.Option(help="The companion's share of the light.")] = 0.5,
    offset: Annotated[
        float, typer.Option(help="Of the sorter's axis towards the companion, in PSF sigmas.")
    ] = 0.0,
    alpha: Annotated[float, typer.Option(help="The false-alarm rate.")] = 0.05,
    target: Annotated[float, typer.Option(help="The power to find the photons for.")] = 0.95,
    prior: Annotated[
        tuple[float, float] | None,
        typer.Option(
            help="Add the free energy, for a prior uniform up to these values.",
            metavar="BRIGHTNESS SEPARATION",
        ),
    ] = None,
    counts: Annotated[
        str | None,
        typer.Option(help="Photons per outcome for --prior, as in 495,5; else the pair's mean."),
    ] = None,
    xi: Annotated[
        float | None, typer.Option(help="Add the local statistic J at this standardised leakage.")
    ] = None,
    bound: Annotated[float, typer.Option(help="J's upper limit on the scaled separation.")] = 2.0,
    as_json: AsJson = False,
) -> None:
    """The best test of one source against a known pair, counting photons."""
    from ...analysis import photons as theory
    from ...config.errors import InputError
    from ..output.planning import describe_power

    measurement = theory.Measurement(scheme.casefold(), placement.casefold(), offset)  # pyright: ignore[reportArgumentType]
    pair = theory.Pair(separation, brightness)
    found = theory.power(measurement, pair, photons, alpha)
    threshold, multiplicity = theory.invariants(measurement)
    result: dict[str, Any] = {
        **vars(measurement),
        **vars(pair),
        "photons": int(photons),
        "alpha": alpha,
        "power": found,
        "target": target,
        "photons_needed": theory.photons_needed(measurement, pair, target, alpha),
        "kl_divergence": theory.kl_divergence(measurement, pair),
        "quantum_kl_divergence": theory.quantum_kl_divergence(pair, measurement.placement),
        "fisher_information": theory.fisher_information(measurement, pair),
        "quantum_fisher_information": theory.quantum_fisher_information(
            pair, measurement.placement
        ),
        "blind_separation": theory.blind_separation(measurement, brightness),
        "lambda": threshold,
        "multiplicity": multiplicity,
    }
    if counts is not None and (prior is None or measurement.scheme == "direct"):
        raise InputError("--counts needs --prior, and a scheme that sorts modes")
    if prior is not None:
        window = theory.PriorWindow(*prior)
        seen = _parse_counts(counts) if counts else theory.mean_counts(measurement, pair, photons)
        result["free_energy"] = float(theory.free_energy(measurement, seen, window))
        result["local_free_energy"] = float(theory.local_free_energy(measurement, seen, window))
    if xi is not None:
        result["local_statistic"] = theory.local_statistic(xi, bound)
    finite = {
        key: None if value in (math.inf, -math.inf) else value for key, value in result.items()
    }
    print(json.dumps(finite, allow_nan=False) if as_json else describe_power(result))


def _parse_counts(text: str) -> list[int]:
    from ...config.errors import InputError

    words = text.replace(",", " ").replace(";", " ").split()
    if not words or not all(word.isdecimal() and len(word) <= 12 for word in words):
        raise InputError(f"--counts: '{text}' is not a list of whole numbers, as in 495,5")
    return [int(word) for word in words]
