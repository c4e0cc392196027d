"""Numbers and events as the operator reads them."""

import math

from ...acquisition import events
from ...acquisition.sequencer.preflight import CheckedPlan
from ...config.channels import describe

HEADLINES = {
    "one": "One source",
    "two": "Two sources",
    "undecided": "Undecided",
    "misfit": "Misfit",
}
_PREFIXES = {-4: "p", -3: "n", -2: "µ", -1: "m", 0: "", 1: "k", 2: "M"}
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def number(value: float, spec: str) -> str:
    return format(value, spec).replace("-", "−")


def scale_for(value: float, unit: str) -> tuple[float, str]:
    """A factor, and the unit with the SI prefix that goes with it. Counts take none."""
    thousands = math.floor(math.log10(abs(value)) / 3) if value and unit != "counts" else 0
    thousands = min(max(thousands, min(_PREFIXES)), max(_PREFIXES))
    return 1000.0**-thousands, _PREFIXES[thousands] + unit


def quantity(value: float, unit: str, digits: int = 3) -> str:
    if not math.isfinite(value):
        return "–"
    factor, prefixed = scale_for(value, unit)
    whole_digits = math.floor(math.log10(abs(value * factor))) + 1 if value else 1
    return f"{number(value * factor, f'.{min(max(digits - whole_digits, 0), 6)}f')} {prefixed}"


def decade(exponent: int) -> str:
    if -1 <= exponent <= 3:
        return f"{10**exponent:g}"
    return f"10{str(exponent).translate(_SUPERSCRIPTS)}"


def scientific(value: float) -> str:
    mantissa, exponent = f"{value:.2e}".split("e")
    return f"{mantissa}×10{str(int(exponent)).translate(_SUPERSCRIPTS)}"


def clock(duration_s: float) -> str:
    minutes, seconds = divmod(round(max(0.0, duration_s)), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def cost(plan: CheckedPlan) -> str:
    return f"{clock(plan.duration_s)} and {plan.size_mb:,.0f} MB"


def outcome(result: events.Json) -> str:
    """A scene's verdict in a few words."""
    verdict = result["verdict"] or "no verdict"
    if result.get("doubted"):
        return f"{verdict}, in doubt"
    if result.get("changes"):
        return "the light changed"
    if verdict == "two" and "separation_um" in result:
        return f"two, {result['separation_um']['estimate']:.1f} µm"
    return f"{verdict}, source {result['source']}" if result.get("source") else verdict


def sentence(text: str) -> str:
    """Capitalised, unless it begins with a channel's or a file's name."""
    first = text.partition(" ")[0]
    return text[:1].upper() + text[1:] if first.rstrip(":,;").isalpha() else text


def unit_of(channel: str, signals: events.Connected) -> str:
    return describe(channel).units[-1] if channel in signals.slow_channels else signals.unit
