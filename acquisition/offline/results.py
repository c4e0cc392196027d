"""Results as people read them: in a terminal, and in a notebook."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ..wording import age_text, describe_age

if TYPE_CHECKING:
    import pandas as pd

_HEADLINES = {"one": "ONE SOURCE", "two": "TWO SOURCES"}
_ESTIMATES = {"separation_um": " µm", "centroid_um": " µm", "q": ""}
_MOST_SHOWN = 20


class Result(dict[str, Any]):
    """One window's result: what `analyze --json` prints. Its keys are attributes too."""

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(f"a result has no '{key}'; it has {', '.join(self)}")
        return self[key]

    def __repr__(self) -> str:
        return describe(self)


class Results(list[Result]):
    def to_frame(self) -> "pd.DataFrame":
        """A row per window. Nested fields become columns such as `separation_um.estimate`."""
        import pandas as pd

        return pd.json_normalize([dict(result) for result in self])

    def _repr_html_(self) -> str:
        import pandas as pd

        rows = [
            {
                "": _name(each),
                "verdict": _verdict(each) + _mark(each),
                **{
                    k.removesuffix("_um"): _interval(each, k)
                    for k in _ESTIMATES
                    if each.verdict == "two"
                },
                "reason": each.reason,
            }
            for each in self
        ]
        return pd.DataFrame(rows).to_html(max_rows=_MOST_SHOWN, na_rep="", justify="left")

    def __repr__(self) -> str:
        if len(self) == 1:
            return describe(self[0])
        more = [f"... and {len(self) - _MOST_SHOWN} more"] if len(self) > _MOST_SHOWN else []
        return "\n".join([*map(describe_briefly, self[:_MOST_SHOWN]), *more])


def describe(result: Mapping[str, Any]) -> str:
    details = (f"  {label:<11} {text}" for label, text in _details(result))
    headline = f"{_name(result)}: {_verdict(result)}{_mark(result)}"
    return "\n".join([headline, f"  {result['reason']}", *details])


def describe_briefly(result: Mapping[str, Any]) -> str:
    """One line, for a window among many."""
    verdict = result["verdict"]
    if verdict in ("misfit", "undecided"):
        detail = result["reason"]
    else:
        detail = f"log Bayes factor {result['log_bayes_factor']:7.1f}"
    if verdict == "two":
        detail += f"   separation {_interval(result, 'separation_um')}"
    detail = "   ".join([detail, *result.get("notes", ())])
    start = f"{result['start_s']:9.3f} s"
    detail += f"   (calibration {age_text(result.get('calibration_age_s'))})"
    return f"{_name(result):<20} {start}  {_verdict(result):<21}  {detail}{_mark(result)}"


def _name(result: Mapping[str, Any]) -> str:
    return ", ".join(str(result[key]) for key in ("file", "scene") if result.get(key))


def _verdict(result: Mapping[str, Any]) -> str:
    headline = _HEADLINES.get(result["verdict"]) or result["verdict"].upper()
    return f"{headline} (source {result['source']})" if result["source"] else headline


def _mark(result: Mapping[str, Any]) -> str:
    marks = {"doubted": "  [in doubt: a later check failed]", "simulated": "  [simulated data]"}
    return "".join(mark for key, mark in marks.items() if result.get(key))


def _details(result: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    if result["verdict"] == "two":
        for key in _ESTIMATES:
            yield key.removesuffix("_um"), _interval(result, key) + _pieces(result[key])
    elif result["verdict"] == "one" and result.get("position_um") is not None:
        yield "position", f"{result['position_um']:.2f} µm"
    if result["verdict"] != "misfit":
        posteriors = [
            f"{name.replace('_', ' ')} {each['posterior']:.3f}"
            for name, each in result["hypotheses"].items()
        ]
        yield "posterior", ", ".join(posteriors)
        rival = result.get("rival") or "one source"
        yield "evidence", f"log Bayes factor {result['log_bayes_factor']:.1f}, two against {rival}"
    yield "data", _data(result)
    yield "calibration", describe_age(result)
    for key in ("truth", "measured", "commanded"):
        if result.get(key):
            yield key, _scene(result[key])
            break
    if times_s := result.get("changes_s"):
        yield "changed", f"at {', '.join(f'{time_s:.2f}' for time_s in times_s[:_MOST_SHOWN])} s"
    for note in result.get("notes", ()):
        yield "note", note
    if sensitivity := result.get("sensitivity"):
        yield "sensitivity", f"the verdict {'holds' if sensitivity['stable'] else 'CHANGES'}:"
        for variation in sensitivity["variations"]:
            yield "", _variation(variation)


def _interval(result: Mapping[str, Any], key: str) -> str:
    estimate, unit = result[key], _ESTIMATES[key]
    value, low, high = (
        f"{estimate[name]:.{2 if unit else 3}f}" for name in ("estimate", "low", "high")
    )
    if estimate["low"] == estimate["high"]:
        return f"{value}{unit}"
    return f"{value}{unit} (95 %: {low} to {high})"


def _pieces(estimate: Mapping[str, Any]) -> str:
    """Mirror solutions, which one interval would hide."""
    pieces = [f"{low:.3g} to {high:.3g}" for low, high in estimate.get("plausible", ())]
    return f"; plausible: {' or '.join(pieces)}" if len(pieces) > 1 else ""


def _data(result: Mapping[str, Any]) -> str:
    text = f"{result['samples']:,} samples"
    if "channels" in result:
        text += f" of {', '.join(result['channels'])}"
    if "rate_hz" in result:
        text += f" at {result['rate_hz']:g} Hz"
    if result.get("start_s"):
        text += f", from {result['start_s']:.10g} s"
    if result.get("lost_samples"):
        text += f"; {result['lost_samples']:,} more were LOST in a gap"
    return text


def _scene(scene: Mapping[str, Any]) -> str:
    if not scene.get("sources"):
        return "no light"
    at = "" if scene.get("centroid_um") is None else f" at {scene['centroid_um']:.2f} µm"
    if scene["sources"] == 1:
        return f"source {scene['source']} alone{at}"
    return f"two sources{at}, {abs(scene['separation_um']):.2f} µm apart, q {scene['q']:.3f}"


def _variation(variation: Mapping[str, Any]) -> str:
    counts = variation["verdicts"]
    several = sum(counts.values()) > 1
    outcome = ", ".join(f"{name} ({count})" if several else name for name, count in counts.items())
    if variation["log_bayes_factor"] is not None:
        outcome = f"{outcome:<12} log Bayes factor {variation['log_bayes_factor']:.1f}"
    choice = f"{variation['setting']} {variation['value']}"
    return f"{choice:<28} {outcome or 'not tried: ' + variation['refused']}"
