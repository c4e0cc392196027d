"""What a dry run prints."""

import datetime
import json

from ...acquisition.sequencer.preflight import CheckedPlan
from ...acquisition.storage.recording.folder import free_mb, require_room
from ...config.run import RunConfig


def as_clock(duration_s: float) -> str:
    return str(datetime.timedelta(seconds=round(duration_s)))


def print_dry_run(config: RunConfig, checked: CheckedPlan, as_json: bool) -> None:
    """Raises, after printing, if the recording would not fit."""
    available_mb = free_mb(config.output.folder)
    if as_json:
        steps = [{"step": s, "points": n, "duration_s": time_s} for s, n, time_s in checked.steps]
        summary = {
            "duration_s": checked.duration_s,
            "endless": checked.endless,
            "disk_mb": checked.size_mb,
            "free_mb": available_mb,
            "beam_range_um": checked.reach_um,
            "steps": steps,
        }
        print(json.dumps(summary))
    else:
        for number, (step, points, duration_s) in enumerate(checked.steps, 1):
            count = f"{points} point{'s' * (points != 1)}"
            print(f"{number:3d}  {step:<8} {count:>13}  {as_clock(duration_s):>9}")
        for source, (low_um, high_um) in checked.reach_um.items():
            print(f"source {source} moves between {low_um:g} and {high_um:g} µm, within its limits")
        more = f", then {checked.mb_per_s * 3.6:.1f} GB an hour until stopped" * checked.endless
        print(f"duration: about {as_clock(checked.duration_s)} in real time")
        print(f"disk: about {checked.size_mb:,.0f} MB{more}; {available_mb:,.0f} MB are free")
    require_room(config.output, checked.size_mb)
