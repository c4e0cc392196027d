"""`plan` and `power`: what can be resolved, before measuring."""

import json
import math
from typing import Annotated, Any

import typer

app = typer.Typer()

AsJson = Annotated[bool, typer.Option("--json", help="Print one line of JSON.")]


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
    from ..planning_text import describe_power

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
