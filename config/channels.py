"""The names of the rig's signals."""

from typing import Literal, get_args

Channel = Literal[
    "HG00", "HG10", "HG20", "HG30", "HG01", "HG02", "quad_x", "quad_y", "quad_sum", "power"
]
CHANNELS: tuple[Channel, ...] = get_args(Channel)
MODE_CHANNELS = CHANNELS[:6]
QUADRANT_CHANNELS = CHANNELS[6:9]
TOTAL_POWER_CHANNELS = ("power", "quad_sum")

SourceNumber = Literal[1, 2]
SOURCES: tuple[SourceNumber, ...] = get_args(SourceNumber)

SignalUnit = Literal["V", "counts"]
