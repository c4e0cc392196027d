"""How long points will take, worked out without touching the rig."""

from collections.abc import Sequence

from ...config.channels import SourceNumber
from ..rig.assembly import BLOCK_S, Rig
from .points import Point


def durations_s(points: Sequence[Point], rig: Rig) -> list[float]:
    """Each stage is taken to start with its beam on the axis."""
    approached_um: dict[SourceNumber, float] = {}
    durations = []
    for point in points:
        total_s = point.extra_s or 0.0
        for exposure in point.exposures:
            total_s += rig.settings.settle_s + exposure.duration_s + BLOCK_S
            for source, beam in exposure.lit.items():
                if beam.position_um is None:
                    continue
                arm = rig.arms[source]
                at_um = approached_um.get(source, arm.settings.zero_um)
                for waypoint_um in arm.waypoints_um(approached_um.get(source), beam.position_um):
                    total_s += arm.stage.move_duration_s(abs(waypoint_um - at_um))
                    at_um = approached_um[source] = waypoint_um
        durations.append(total_s)
    return durations
