"""What a sweep's scenes show, cell by cell: how often each verdict came, and how precisely."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..inference.hypotheses import VERDICTS
from ..inference.rates import Rate

Result = Mapping[str, Any]
_TRUTHS = ("truth", "measured", "commanded")  # the best first


class SweepSetting(NamedTuple):
    """What the pairs of one cell were asked to be."""

    separation_um: float
    centroid_um: float
    q: float
    power: float
    duration_s: float
    centre: bool = False
    references: str = "auto"


_WORDS = {
    "separation_um": "d = {:g} µm",
    "centroid_um": "xc = {:g} µm",
    "q": "q = {:g}",
    "power": "power {:g}",
    "duration_s": "{:g} s",
    "references": "references {}",
}


class WithError(NamedTuple):
    """Either is NaN if there were too few scenes."""

    value: float
    error: float  # one standard error

    def __str__(self) -> str:
        if not self.error > 0:
            return "" if math.isnan(self.value) else f"{self.value:.2g}"
        decimals = max(0, 1 - math.floor(math.log10(self.error)))
        return f"{self.value:.{decimals}f} ± {self.error:.{decimals}f}"


@dataclass(frozen=True, eq=False)
class SweepCell:
    """Scenes whose light changed, or that a later check put in doubt, are only `set_aside`."""

    setting: SweepSetting | None  # None for the one-source controls
    verdicts: Counter[str]
    set_aside: int
    errors_um: np.ndarray  # estimate less truth, whatever the verdict; a misfit has none
    coverage: Rate  # of the 95 % intervals
    samples: float  # of a scene, on average

    @property
    def judged(self) -> int:
        return self.verdicts.total() - self.verdicts["misfit"]

    def rate(self, verdict: str = "two") -> Rate:
        """Among the scenes that could be judged, so that the others tighten no bound."""
        return Rate(self.verdicts[verdict], self.judged)

    @property
    def bias_um(self) -> WithError:
        return _mean(self.errors_um)

    @property
    def spread_um(self) -> WithError:
        """The standard deviation. Its error follows from that of the variance, for any shape."""
        count = len(self.errors_um)
        if count < 2:
            return WithError(math.nan, math.nan)
        squares = (self.errors_um - self.errors_um.mean()) ** 2
        variance = squares.sum() / (count - 1)
        scatter = np.mean(squares**2) - variance**2 * (count - 3) / (count - 1)
        return _root(WithError(variance, math.sqrt(max(scatter, 0.0) / count)))

    @property
    def rms_um(self) -> WithError:
        return _root(_mean(self.errors_um**2))

    def to_json(self) -> dict[str, Any]:
        """Flat, with null for what there were too few scenes to tell."""
        row: dict[str, Any] = self.setting._asdict() if self.setting else {}
        row["scenes"] = self.verdicts.total() + self.set_aside
        row |= {verdict: self.verdicts[verdict] for verdict in VERDICTS}
        row["set_aside"] = self.set_aside
        row |= zip(("two_rate", "low", "high"), _with_limits(self.rate()), strict=True)
        if self.setting:
            for name in ("bias", "spread", "rms"):
                row[f"{name}_um"], row[f"{name}_error_um"] = getattr(self, f"{name}_um")
            names = "coverage", "coverage_low", "coverage_high"
            row |= zip(names, _with_limits(self.coverage), strict=True)
        return {key: None if value != value else value for key, value in row.items()}


def tabulate(results: Iterable[Result]) -> list[SweepCell]:
    """From scenes as `run --json` prints them. The controls, if there are any, come last."""
    groups: dict[SweepSetting | None, list[Result]] = defaultdict(list)
    for result in results:
        if result.get("commanded") and result["verdict"]:
            groups[setting_of(result)].append(result)
    in_order = sorted(groups, key=lambda setting: (setting is None, setting or ()))
    return [_cell(setting, groups[setting]) for setting in in_order]


def names_of(settings: Sequence[SweepSetting], always: Iterable[str] = ()) -> list[str]:
    """Each in words, by the fields in which they differ."""
    fields = [
        name
        for name, values in zip(SweepSetting._fields, zip(*settings, strict=True), strict=False)
        if name in always or len(set(values)) > 1
    ]
    return [", ".join(_word(name, getattr(each, name)) for name in fields) for each in settings]


def cell_names(cells: Sequence[SweepCell]) -> list[str]:
    names = names_of([cell.setting for cell in cells if cell.setting], ["separation_um"])
    return names + ["one-source controls"] * (len(cells) - len(names))


def summary(cells: Sequence[SweepCell]) -> str:
    lines = ["scenes called 'two', with 95 % intervals:"]
    for name, cell in zip(cell_names(cells), cells, strict=True):
        two, (low, high) = cell.rate(), cell.rate().interval
        said = [f"{two.hits} of {two.trials} ({low:.0%} to {high:.0%})"]
        said = said if cell.judged else ["none could be judged"]
        others = {verdict: cell.verdicts[verdict] for verdict in VERDICTS if verdict != "two"}
        others["set aside"] = cell.set_aside
        said += [f"{count} {what}" for what, count in others.items() if count]
        said += [f"rms error {cell.rms_um.value:.2g} µm"] * bool(len(cell.errors_um))
        lines.append(f"  {name}: {'; '.join(said)}")
    return "\n".join(lines)


def _word(field: str, value: Any) -> str:
    return (
        ("centred" if value else "not centred")
        if field == "centre"
        else _WORDS[field].format(value)
    )


def setting_of(result: Result) -> SweepSetting | None:
    commanded = result["commanded"]
    if commanded["sources"] < 2:
        return None
    known = {name: commanded[name] for name in SweepSetting._fields if name in commanded}
    known.setdefault("duration_s", 0.0)  # the first release did not store it
    return SweepSetting(**known, centre="centred_by_um" in commanded)


def _cell(setting: SweepSetting | None, results: list[Result]) -> SweepCell:
    kept = [each for each in results if not (each.get("changes") or each.get("doubted"))]
    errors_um, covered = [], 0
    for result in kept if setting else ():
        found = result["separation_um"]
        if result["verdict"] != "misfit" and found["estimate"] is not None:
            true_um = abs(next(result[key] for key in _TRUTHS if result.get(key))["separation_um"])
            errors_um.append(found["estimate"] - true_um)
            covered += found["low"] <= true_um <= found["high"]
    return SweepCell(
        setting,
        verdicts=Counter(result["verdict"] for result in kept),
        set_aside=len(results) - len(kept),
        errors_um=np.array(errors_um),
        coverage=Rate(covered, len(errors_um)),
        samples=float(np.mean([result["samples"] for result in kept or results])),
    )


def _mean(values: np.ndarray) -> WithError:
    count = len(values)
    error = values.std(ddof=1) / math.sqrt(count) if count > 1 else math.nan
    return WithError(float(values.mean()) if count else math.nan, float(error))


def _root(square: WithError) -> WithError:
    root = math.sqrt(square.value)
    return WithError(root, square.error / (2 * root) if root else 0.0)


def _with_limits(rate: Rate) -> tuple[float, float, float]:
    return (rate.value, *rate.interval) if rate.trials else (math.nan, 0.0, 1.0)
