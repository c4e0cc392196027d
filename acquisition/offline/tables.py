"""Sample tables judged: a lab's own, or the scenes that `export` wrote."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...analysis.discrimination import Discriminator, Signals
from ...analysis.moments import Moments
from ...analysis.reasons import Reason
from ...analysis.streaming.pieces import Piece, Samples
from ...analysis.streaming.timeline import Timeline
from ...analysis.streaming.windows import Case, Windower
from ...config.channels import FUNDAMENTAL, MODE_CHANNELS, POWER, QUAD_X
from ...config.errors import InputError, naming
from ..events import Json
from ..storage.calibrations import load_calibration
from ..storage.export_index import exported_scene
from ..storage.tables.opening import is_path
from ..storage.tables.samples import SampleTable, Stretch
from .assessing import assessed
from .choices import Choices, sensitivity_of
from .timelines import Start

_FEW_SAMPLES = 30
_SLOW_IF_EMPTIER = 0.5  # the share of empty cells from which a column counts as read slowly
_LIKE_THE_SCAN = 3.0  # counts per bin within this factor of the scan's raise no doubt


def analyze_table(data: Any, choices: Choices) -> Iterator[Json]:
    own = exported_scene(data) if is_path(data) else {}
    recorded = own.get("calibration") and choices.load_calibration(own["calibration"])
    if not (calibration := choices.calibration or recorded):
        name = data if is_path(data) else "table"
        raise InputError(f"{name}: a table needs a calibration; give one with --calibration")
    table = SampleTable(data, choices.channel_map, choices.rate_hz, choices.unit, calibration)
    file = table.table
    try:
        with naming(file.name):
            signals = Signals(table.channels, table.unit, table.rate_hz)
            discriminator = choices.discriminator(calibration, own.get("analysis", {}), signals)
        settings = discriminator.settings
        by_default = settings.model == "robust" and settings.use_quadrant and not settings.channels
        if by_default and QUAD_X in calibration.channels and QUAD_X not in table.channels:
            file.warn("has no quad_x, so the calibration's quadrant goes unused")

        def timeline_from(time_s: float) -> Timeline:
            start = Start(time_s, own.get("epochs_s", file.epochs_s), bool(own), file.clock)
            with naming(file.name):
                return choices.timeline(
                    calibration, start, recorded and (recorded, own["timeline"])
                )

        cases = _cases(table, discriminator, choices, own, timeline_from)
        for case, (about, rival, missing), assessment in assessed(cases, choices.processes):
            assert case and assessment
            if rival and assessment.decided and rival.assess().verdict != assessment.verdict:
                assessment = assessment.overruled("undecided", Reason("unknown_bins"))
            result = {"file": file.name} | case.to_json(assessment) | about
            if missing and assessment.verdict == "misfit":
                result["reason"] += f" There is no number at {missing[0]}."
            yield result
    finally:
        file.issue_warnings()


def _cases(
    table: SampleTable,
    discriminator: Discriminator,
    choices: Choices,
    own: Json,
    timeline_from: Callable[[float], Timeline],
) -> Iterator[tuple[Case, tuple[Json, Case | None, list[str]]]]:
    """With each: more keys for its result, a rival reading of it, and its empty cells' places."""
    file, counts, stretches = table.table, table.unit == "counts", table.stretches(bool(own))
    first = next(stretches)
    empty = dict(zip(table.channels, np.isnan(first.samples).mean(axis=0), strict=True))
    sampled = [c for c in table.channels if c in MODE_CHANNELS or empty[c] < _SLOW_IF_EMPTIER]
    pieces = _pieces(itertools.chain([first], stretches), table.channels, sampled)
    with naming(file.name):
        fewest = 1 if counts else 2  # counts bring their own noise, so one row of totals is enough
        limits = choices.window_s, choices.keep_rows, fewest
        windower = Windower(sampled, table.rate_hz, own.get("clip_v"), *limits)
    timeline = timeline_from(latest_s := float(first.time_s[0]))
    for window in windower.cut(pieces, one_scene=bool(own)):
        if window.time_s(0) < latest_s:  # the clock has started again, so it is not the references'
            timeline = timeline_from(window.time_s(0))._replace(references=())
        latest_s = window.time_s(0)
        if window.count < _FEW_SAMPLES and not counts:
            file.warn(f"fewer than {_FEW_SAMPLES} samples are too few to tell their own noise")
        case, rival = window.case(discriminator, timeline, None if choices.window_s else own), None
        if counts and (other := _if_bins_differ(discriminator, case.moments)):
            rival = case._replace(discriminator=other)
            file.warn(
                "its counts per bin are far from the scan's; if the scan's bins had another "
                "length, give it to `calibrate --scan-bin`"
            )
        about = {
            "rate_hz": table.rate_hz,
            "channels": list(discriminator.channels),
            "simulated": file.simulated or discriminator.calibration.info.simulated,
            "warnings": list(file.warnings),
        }
        if report := sensitivity_of(windower, window, case):
            about["sensitivity"] = report.to_json()
        used = (*discriminator.channels, POWER)  # the paper's model divides by the power
        missing = [file.place(row, name) for name, row in window.missing.items() if name in used]
        yield case, (about, rival, missing)
    if shortfall := windower.shortfall():
        raise file.error(shortfall)


def _pieces(
    stretches: Iterator[Stretch], channels: tuple[str, ...], sampled: list[str]
) -> Iterator[Piece]:
    """Each number in the other channels is one slow reading."""
    slow = np.array([name not in sampled for name in channels])
    for time_s, values, row_numbers, hole_s in stretches:
        samples = Samples(
            time_s, values[:, ~slow] if slow.any() else values, bool(hole_s), row_numbers
        )
        done = 0
        for row, column in np.argwhere(np.isfinite(values[:, slow])):
            yield samples.rows(done, row)
            done = row
            yield {channels[np.flatnonzero(slow)[column]]: float(values[row, slow][column])}
        yield samples.rows(done)


def _if_bins_differ(discriminator: Discriminator, moments: Moments) -> Discriminator | None:
    """Counts far from the scan's mean another brightness, or else bins of another length."""
    calibration = discriminator.calibration
    if calibration.info.bin_s is not None:
        return None
    scanned = np.nanmax(calibration.scan.readings[:, calibration.channels.index(FUNDAMENTAL)])
    ratio = moments.means[FUNDAMENTAL] / scanned
    if not ratio > 0 or 1 / _LIKE_THE_SCAN <= ratio <= _LIKE_THE_SCAN:
        return None
    return _with_bins_scaled(discriminator, 2 ** (round(8 * np.log2(ratio)) / 8))


@functools.lru_cache(maxsize=16)
def _with_bins_scaled(discriminator: Discriminator, ratio: float) -> Discriminator:
    rebinned = load_calibration(discriminator.calibration, scan_bin=1.0).for_bins(ratio)
    return Discriminator(rebinned, discriminator.settings, discriminator.data_channels)
