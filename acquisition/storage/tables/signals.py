"""What a table's channels are in, and whether that suits the calibration."""

import numpy as np

from ....analysis.calibration import Calibration
from ....config.channels import POWER, SignalUnit
from .table import Chunk, Table
from .units import Unit, unit_of


def assume_unit(table: Table, given: Unit | None) -> None:
    """Give the user's unit to the channels that state none."""
    for name in table.channels if given and given.base == "V" else table.modes:
        if name != POWER:
            column = table.columns[name]
            table.columns[name] = column._replace(unit=column.unit or given)


def settle_unit(
    table: Table, first: Chunk, given: Unit | None, expected: SignalUnit = "V"
) -> SignalUnit:
    """Counts or an analogue signal: as the user or the file says, or else as expected."""
    units = [given, *(table.columns[name].unit for name in table.modes)]
    counted = {unit.base == "counts" for unit in units if unit}
    if len(counted) > 1:
        raise table.error("its modes are said to be both in volts and in counts")
    unit = ("counts" if counted.pop() else "V") if counted else expected
    for name in table.modes if unit == "V" else ():
        values = first.values[name][np.isfinite(first.values[name])]
        whole = (values == values.round()).all() and (values != values[:1]).any()
        if whole and not table.columns[name].unit:
            raise table.error(
                f"column '{table.columns[name].heading}' holds only whole numbers. If they are "
                "photon counts say --unit counts. If they are a converter's codes, and the scan "
                "has the same, say --unit V"
            )
    return unit


def stated_units(table: Table) -> dict[str, str]:
    return {name: unit.text for name in table.channels if (unit := table.columns[name].unit)}


def check_units(table: Table, calibration: Calibration, given: Unit | None) -> None:
    """A scan that states no unit is in volts, unless the user says that it is in W or A."""
    for name in (name for name in table.channels if name in calibration.channels):
        heading, own = table.columns[name].heading, table.columns[name].unit
        scanned = unit_of(calibration.info.units.get(name, ""))
        if own is None and scanned and scanned.scale != 1:
            option = f'--map "{name}_{scanned.text}={heading}"'
            option = f"--unit {scanned.text}" if name in table.modes else option
            raise table.error(
                f"column '{heading}' states no unit, and the scan's was {scanned.text}; "
                f"say which it is in, as in {option}"
            )
        if own is None or own.base == "counts" or (name == POWER and not scanned):
            continue
        vouched = not scanned and given and (given.base, given.scale) == (own.base, 1)
        if own.base != (scanned.base if scanned else "V") and not vouched:
            hint = f"; if the scan is in {own.base}, say --unit {own.base}" * (not scanned)
            raise table.error(
                f"column '{heading}' is in {own.text}, but the calibration is in "
                f"{scanned.text if scanned else calibration.scan.unit}{hint}"
            )
