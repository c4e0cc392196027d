"""Why a verdict is what it is: a code with values, and the one place that words it."""

import math
from collections.abc import Callable
from typing import Any, Self


def _one(source: int | None, equal_um: float, faintest_um: float, q0: float) -> str:
    who = f"Source {source} alone" if source else "One source"
    # A limit of zero is no resolution: the two beams differ enough to show at any separation.
    equal, faintest = (math.ceil(10 * limit) / 10 for limit in (equal_um, faintest_um))
    pair = f"no equal pair wider than {equal:g} µm" if equal else "no equal pair of the two beams"
    reach = f"beyond {faintest:g} µm" if faintest else "at any separation"
    return f"{who}: {pair}, and no companion with {100 * q0:g} % of the light {reach}."


def _two(estimate: float, low: float, high: float) -> str:
    interval = f" (95 %: {low:.1f} to {high:.1f})" if high - low > 0.2 * estimate else ""
    return f"Two sources, {estimate:.1f} µm apart{interval}."


def _faulty_channel(channel: str, excess: float, shows_waist: bool, rivals: list[str]) -> str:
    amount = f"{abs(excess):.0%}" if abs(excess) < 10 else "far"
    cause = "a beam's waist or focus" if shows_waist else "its connection"
    otherwise = f"; a fault in {' or '.join(rivals)} would look the same" if rivals else ""
    return (
        f"{channel} reads {amount} {'above' if excess > 0 else 'below'} what the other "
        f"channels predict. Its gain has probably changed, or {cause}{otherwise}."
    )


_WORDS: dict[str, str | Callable[..., str]] = {
    "one": _one,
    "two": _two,
    # Undecided.
    "weak_evidence": "Two sources have a posterior of {two:.2f} and one has {one:.2f}; "
    "a verdict needs {needed:g}.",
    "wide_limit": "One source fits, but so does an equal pair {equal_um:.0f} µm apart.",
    "beams_together": "A pair fits, but so do both beams at one position.",
    "reshaped_beam": "A pair fits, but so does one beam whose shape has changed a little.",
    "spread_in_y": "HG01 is too bright for one source: the light is spread or "
    "displaced in y, which the scan did not cover.",
    "swap_or_pair": "A pair fits, but so does one source with {first} and {second} swapped.",
    "mirror_outside_prior": "One source at {position_um:.1f} µm, outside the prior, fits as well "
    "as a pair, so a verdict of two would rest on prior.centroid alone.",
    "more_drift": "The verdict hangs on how far the rig has drifted: the window fits best with "
    "more drift than the calibration foresaw.",
    "moved": "The light moved or changed within the window, and its average can look like a "
    "pair. Analyse shorter windows.",
    "just_changed": "The scene has just changed.",
    "unknown_bins": "The verdict hangs on the background per bin: if the scan's bins had another "
    "length, give it to `calibrate --scan-bin`.",
    # Samples that cannot be judged.
    "scene_changed": "The light changed while this was measured, so no one verdict holds for it. "
    "Analyse shorter windows.",
    "too_few_samples": "Too few samples to tell their noise: {count}, of {least} needed.",
    "not_read": "Too few readings of {channels} to judge this window.",
    "not_finite": "Samples of {channels} are not finite numbers.",
    "constant": "The samples of {channels} do not vary at all: clipped, stuck or disconnected.",
    "clipped": "The signal is clipped in {channels}; lower the gain or the power.",
    "dark": "No light: every channel is at its dark level. Check the lasers and shutters.",
    # Nothing fits.
    "swapped": "{first} and {second} look swapped: the readings fit otherwise. Check their fibres "
    "and cables.",
    "faulty_channel": _faulty_channel,
    "outside_scan": "The source lies outside the scanned range, {low_um:.4g} to {high_um:.4g} µm: "
    "HG10 is brighter against HG00 than anywhere in it. Move the source, or scan a wider range.",
    "source_outside_prior": "One source at {position_um:.1f} µm fits, but is outside the prior; "
    "widen prior.centroid.",
    "pair_outside_prior": "A pair {separation_um:.0f} µm apart around {centroid_um:.0f} µm fits, "
    "but is outside the prior; widen prior.max_separation or prior.centroid.",
    "nothing_fits": "No scene fits; {first} and {second} disagree most. Look for swapped "
    "channels, changed gains, stray light or a changed beam, and calibrate again.",
    "touched": "Source {source} alone no longer reads as calibrated, above all in {channel}. Check "
    "that channel's cable and gain; if the rig was realigned, calibrate again.",
    "dark_changed": "The dark level of {channel} is far from the calibration's. Look for stray "
    "light or a loose cable, or calibrate again.",
    # A known source against its calibration.
    "as_calibrated": "Source {source} reads as calibrated.",
    "not_calibrated_here": "{position_um:g} µm is outside the calibrated range.",
    "source_changed": "Source {source} no longer matches its calibration: {channel} reads "
    "{size:.2g} {unit} too {direction}. A gain, an offset or the beam's shape has changed.",
    "source_moved": "Source {source} is {error_um:+.2f} µm from where it was sent; the beam has "
    "moved.",
}
_REMEDIES = {
    "quadrant": "The quadrant detector would help: without it a pair can mirror one source.",
    "photons": "A pair can mirror one source; `spadelab plan` shows where more photons help.",
    "check": "Check each source alone.",
    "darks": "A calibration with darks would help.",
    "averaging": "Averaging for longer would help.",
    "references": "The rig may have drifted since its scan; references or a new scan would help.",
    "age": "The calibration's age is unknown, so 8 hours were taken, and a fresh one would decide. "
    "Give the age with --age.",
    "drift": "Drift sets the limit, so averaging for longer will not help.",
}


class Reason(str):
    """Reads as its sentence. `remedy` is the code of what would help."""

    code: str
    remedy: str | None
    values: dict[str, Any]

    def __new__(cls, code: str, remedy: str | None = None, **values: Any) -> Self:
        words = _WORDS[code]
        text = words(**values) if callable(words) else words.format(**values)
        reason = super().__new__(cls, f"{text} {_REMEDIES[remedy]}" if remedy else text)
        reason.code, reason.remedy, reason.values = code, remedy, values
        return reason

    def __getnewargs_ex__(self) -> tuple[tuple[str, str | None], dict[str, Any]]:
        return (self.code, self.remedy), self.values

    def with_remedy(self, remedy: str) -> "Reason":
        return Reason(self.code, remedy, **self.values)
