"""A run's dwells as the scan that a calibration is fitted to."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ...analysis.scan import Scan
from ..events import Connected, ScanPoint


def scan_of(points: Sequence[ScanPoint], signals: Connected) -> Scan:
    """Visits to one target share their mean encoder reading, so they still count as repeats."""
    channels = signals.all_channels
    reached_um = defaultdict(list)
    for point in points:
        reached_um[point.source, point.target_um].append(point.position_um)
    position_um = {key: np.mean(np.array(read, float)).round(6) for key, read in reached_um.items()}
    return Scan(
        channels=channels,
        source=np.array([point.source for point in points]),
        position_um=np.array([position_um[point.source, point.target_um] for point in points]),
        readings=np.array([[point.mean[name] for name in channels] for point in points]),
        time_s=np.array([point.time_s for point in points]),
        variance=np.array([[point.variance[name] for name in channels] for point in points]),
        samples=np.array([[point.samples[name] for name in channels] for point in points]),
        clipped=np.array([[name in point.clipped for name in channels] for point in points]),
        unit=signals.unit,
    )
