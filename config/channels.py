"""What the rig's signals are. A new channel is one more row of the table here."""

from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

SourceNumber = Literal[1, 2]
SOURCES: tuple[SourceNumber, ...] = get_args(SourceNumber)

SignalUnit = Literal["V", "counts"]
Role = Literal["port", "position", "quadrant sum", "power"]


class Channel(NamedTuple):
    name: str
    role: Role
    units: tuple[str, ...]  # those that a detector may give it in
    mode: tuple[int, int] = (0, 0)  # orders in x and y; a position counts as of first order

    @property
    def order(self) -> int:
        return sum(self.mode)

    @property
    def follows_x(self) -> bool:
        """False if it changes with x only as the total does."""
        return self.mode[1] == 0


_TABLE = (
    *(
        Channel(f"HG{x}{y}", "port", ("V", "counts"), (x, y))
        for x, y in ((0, 0), (1, 0), (2, 0), (3, 0), (0, 1), (0, 2))
    ),
    Channel("quad_x", "position", ("V",), (1, 0)),
    Channel("quad_y", "position", ("V",), (0, 1)),
    Channel("quad_sum", "quadrant sum", ("V",)),
    Channel("power", "power", ("V", "W")),
)
_BY_NAME = {channel.name: channel for channel in _TABLE}


def describe(name: str) -> Channel:
    return _BY_NAME[name]


def with_role(*roles: Role) -> tuple[str, ...]:
    return tuple(channel.name for role in roles for channel in _TABLE if channel.role == role)


def port(x_order: int, y_order: int = 0) -> str:
    return next(name for name in MODE_CHANNELS if describe(name).mode == (x_order, y_order))


CHANNELS = tuple(_BY_NAME)
MODE_CHANNELS = with_role("port")
X_MODE_CHANNELS = tuple(name for name in MODE_CHANNELS if describe(name).follows_x)
FUNDAMENTAL, FIRST_ORDER = port(0), port(1)
QUADRANT_CHANNELS = QUAD_X, QUAD_Y, QUAD_SUM = with_role("position", "quadrant sum")
TOTAL_POWER_CHANNELS = with_role("power", "quadrant sum")  # the better measure first
POWER = TOTAL_POWER_CHANNELS[0]

if TYPE_CHECKING:
    ChannelName = str
else:
    ChannelName = Literal[CHANNELS]
