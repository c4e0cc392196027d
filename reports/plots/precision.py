"""The plots of a sweep: its verdicts, and its errors beside their bounds."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ...analysis.inference.hypotheses import VERDICTS
from ...analysis.inference.rates import Rate
from ...analysis.planning.bounds import Bounds
from ...analysis.planning.sweep import SweepCell, SweepSetting, names_of
from .series import SHARES, VERDICT_ROLES, Plot, Series, Style, rate_series

_SEPARATION, _ERROR = "separation (µm)", "rms error (µm)"
_GROUP_ROLES = ("blue", "red", "purple", "yellow")  # with more groups than these, all look alike
BOUND_STYLES: dict[str, tuple[str, str, Style]] = {
    "direct_imaging_um": ("direct imaging", "orange", "dashed"),
    "quantum_um": ("quantum bound", "green", "dashed"),
    "with_drift_um": ("rig with drift", "muted", "thin"),
    "rig_um": ("rig's Cramér-Rao", "text", "thin"),
}
_LOG_AXIS_FROM = 4.0  # the largest value over the smallest
_ROOM_BELOW, _ROOM_ABOVE = 2.0, 8.0  # factors; bounds that diverge leave the plot
_LONE_BOUND = np.array([0.9, 1.1])  # a bound at one value alone is drawn this wide

Pairs = list[tuple[SweepSetting, SweepCell]]
Least = Mapping[SweepSetting, Bounds]


def verdict_shares(cells: Sequence[SweepCell]) -> Plot:
    """Cells of one separation are pooled, and the controls stand at zero."""
    pooled: dict[float, list[SweepCell]] = {}
    for cell in cells:
        pooled.setdefault(cell.setting.separation_um if cell.setting else -math.inf, []).append(
            cell
        )
    shown = []
    for verdict in VERDICTS:
        x_um, rates = [], []
        for d_um, some in sorted(pooled.items()):
            among = sum(c.verdicts.total() if verdict == "misfit" else c.judged for c in some)
            if among:
                x_um.append(max(d_um, 0.0))
                rates.append(Rate(sum(cell.verdicts[verdict] for cell in some), among))
        if any(rate.hits or verdict == "two" for rate in rates):
            bars, *rest = rate_series(verdict, VERDICT_ROLES[verdict], x_um, rates)
            shown += [bars, *rest] if verdict == "two" else rest  # more bars would hide each other
    return Plot(shown, f"{_SEPARATION}; 0 is one source", "share of scenes", y_range=SHARES)


def found_shares(cells: Sequence[SweepCell]) -> Plot:
    """The share called two, with a curve for each of the other things that were swept."""
    judged = [(cell.setting, cell) for cell in cells if cell.setting and cell.judged]
    groups, shown = _grouped(judged, {"separation_um": 0}), []
    for (name, members), role in zip(groups.items(), itertools.cycle(_GROUP_ROLES)):
        x_um = [setting.separation_um for setting, _ in members]
        name = name if len(groups) <= len(_GROUP_ROLES) else f"pairs, {name}"
        shown += rate_series(name, role, x_um, [cell.rate() for _, cell in members])
    hint = "No pair could be judged"
    return Plot(shown, _SEPARATION, 'share called "two"', y_range=SHARES, hint=hint)


def error_against_separation(cells: Sequence[SweepCell], least: Least) -> Plot:
    """For the cells with the most light, so that all have the same number of photons."""
    pairs = _measured(cells)
    lights = {(s.duration_s * s.power, s.duration_s, s.power) for s, _ in pairs}
    _, duration_s, power = max(lights, default=(0, 0, 0))
    pairs = [(s, cell) for s, cell in pairs if (s.duration_s, s.power) == (duration_s, power)]
    which = f", in {duration_s:g} s" * (len({each[1] for each in lights}) > 1)
    which += f", at power {power:g}" * (len({each[2] for each in lights}) > 1)
    return _errors(pairs, least, _separation_of, _SEPARATION + which, {"separation_um": 0})


def error_over_bound(cells: Sequence[SweepCell], least: Least) -> Plot:
    """Every cell on one scale, however many there are. It is empty unless the light was swept."""
    pairs = [(s, cell) for s, cell in _measured(cells) if s in least]
    if len({(s.duration_s, s.power) for s, _ in pairs}) < 2:
        return Plot()
    x_um = [s.separation_um for s, _ in pairs]
    ratios = [cell.rms_um.value / least[s].with_drift_um for s, cell in pairs]
    shown = [
        Series("rig with drift", "muted", [min(x_um), max(x_um)], [1, 1], "thin"),
        Series(f"all {len(pairs)} cells", "blue", x_um, ratios, "points"),
    ]
    return Plot(shown, _SEPARATION, "rms error over its bound", _scale_for(x_um), "log")


def error_against_light(cells: Sequence[SweepCell], least: Least) -> Plot:
    """For the middle separation. Where the errors leave the rig's bound, drift has taken over."""
    pairs = _measured(cells)
    middle_um = sorted({setting.separation_um for setting, _ in pairs})
    pairs = [each for each in pairs if each[0].separation_um == middle_um[len(middle_um) // 2]]
    if len({(setting.power, setting.duration_s) for setting, _ in pairs}) < 2:
        return Plot(hint="Sweep durations or powers, to see where drift takes over")
    which = f", at {pairs[0][0].separation_um:.3g} µm"
    if all(setting in least and least[setting].photons > 0 for setting, _ in pairs):
        x_of, x_label = (lambda s: float(f"{least[s].photons:.2g}")), "photons"
    elif len({setting.power for setting, _ in pairs}) == 1:
        x_of, x_label = (lambda s: s.duration_s), "duration (s)"
    else:
        x_of, x_label = (lambda s: s.duration_s * s.power), "duration × power (s)"
    durations = {setting.duration_s for setting, _ in pairs}
    along = {"duration_s" if len(durations) > 1 else "power": 0}
    return _errors(pairs, least, x_of, x_label + which, along)


def _separation_of(setting: SweepSetting) -> float:
    return setting.separation_um


def _scale_for(x: Sequence[float]) -> str:
    return "log" if max(x) >= _LOG_AXIS_FROM * min(x) > 0 else "linear"


def _measured(cells: Sequence[SweepCell]) -> Pairs:
    return [(cell.setting, cell) for cell in cells if cell.setting and len(cell.errors_um)]


def _grouped(pairs: Pairs, along: dict[str, Any]) -> dict[str, Pairs]:
    """Cells that differ only in the field `along` make one series."""
    groups: dict[SweepSetting, Pairs] = {}
    for setting, cell in pairs:
        groups.setdefault(setting._replace(**along), []).append((setting, cell))
    names = (name.replace(", ", "; ") or "measured" for name in names_of(list(groups)))
    return dict(zip(names, groups.values(), strict=True))


def _errors(
    pairs: Pairs,
    least: Least,
    x_of: Callable[[SweepSetting], float],
    x_label: str,
    along: dict[str, Any],
) -> Plot:
    if not pairs:
        return Plot(hint="Appears with the first pair that could be judged")
    named = _grouped(pairs, along)
    if len(named) > len(_GROUP_ROLES):
        named = {f"{len(pairs)} cells": pairs}

    shown = _bounds([setting for setting, _ in pairs if setting in least], least, x_of)
    for (name, members), role in zip(named.items(), itertools.cycle(_GROUP_ROLES)):
        x = [x_of(setting) for setting, _ in members]
        rms, error = np.transpose([cell.rms_um for _, cell in members])
        # In the logarithm, so that a bar never reaches zero.
        reach = np.exp(np.nan_to_num(error / rms.clip(min=1e-300)))
        shown.append(Series(f"{name}, standard error", role, x, rms / reach, "bars", rms * reach))
        shown.append(Series(name, role, x, rms, "points"))

    x = [x_of(setting) for setting, _ in pairs]
    everything = np.concatenate([np.asarray(series.y) for series in shown])
    usual = [cell.rms_um.value for _, cell in pairs]
    usual += [np.min(series.y) for series in shown if np.isfinite(series.y).all()]
    y_range = everything[everything > 0].min(initial=1) / _ROOM_BELOW, _ROOM_ABOVE * max(usual)
    return Plot(shown, x_label, _ERROR, _scale_for(x), "log", y_range=y_range)


def _bounds(
    settings: Sequence[SweepSetting], least: Least, x_of: Callable[[SweepSetting], float]
) -> list[Series]:
    """Each as a line through its lowest value, and a band up to its highest where cells differ."""
    x, shown = np.array([x_of(setting) for setting in settings]), []
    places = np.unique(x)
    drawn = places if len(places) != 1 else places * _LONE_BOUND
    for field, (name, role, style) in BOUND_STYLES.items():
        values = np.array([getattr(least[setting], field) for setting in settings])
        if not np.isfinite(values).any():
            continue
        low, high = (
            np.resize([extreme.reduce(values[x == at]) for at in places], len(drawn))
            for extreme in (np.fmin, np.fmax)
        )
        if len(places) < len(x):
            shown.append(Series(f"{name}, over the cells", role, drawn, low, "band", high))
        shown.append(Series(name, role, drawn, low, style))
    return shown
