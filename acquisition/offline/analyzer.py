"""Analysing data that is already there: tables, arrays and recorded runs."""

from collections.abc import Iterator
from typing import Any

from ..storage.tables.columns import Columns
from ..storage.tables.opening import grouped, run_path
from .choices import Choices, Config
from .results import Result, Results
from .tables import analyze_table


def analyze(
    data: Any,
    calibration: Any = None,
    *,
    config: Config = None,
    window: str | float | None = None,
    rate: str | float | None = None,
    columns: Columns = None,
    scan_columns: Columns = None,
    unit: str | None = None,
    sensitivity: bool = False,
    workers: int | None = 1,
    age: str | float | None = None,
    references: Any = None,
    **settings: Any,
) -> Results:
    """A result for each table or recorded scene, or for each window of it.

    data: a table's or a run's path, a data frame, a dict of columns, an array, or a list of these.
    calibration: a `Calibration`, or anything that `load_calibration` takes. A run has its own.
    config: a YAML file with an `analysis` block, or `AnalysisSettings`.
    window, rate: such as "0.1 s" and "10 kHz", or numbers in seconds and hertz.
    columns: a channel map, such as {"HG00": "Dev1/ai0"}.
    scan_columns: the scan's own channel map, where it differs.
    unit: "counts" for photon counts, or the unit of channels that state none, such as "mV".
    sensitivity: also report how the verdict moves with the prior, the window and the quadrant.
    workers: processes to use on a long input, or None for one per core. For more than one, a
        script needs `if __name__ == "__main__":`.
    age: the time from the calibration to the data, such as "8 h", where the files do not say.
    references: a scan table of later readings, on the data's clock.
    settings: keys of the `analysis` block as in YAML, such as model="paper" or prior={"q0": 0.05}.
    """
    choices = Choices(
        calibration,
        config,
        settings,
        window,
        rate,
        columns,
        unit,
        sensitivity,
        workers,
        age,
        references,
        scan_columns,
    )
    items = data if isinstance(data, list | tuple | Iterator) else [data]
    items = grouped(items, choices.channel_map)
    return Results(result for item in items for result in results_of(item, choices))


def results_of(data: Any, choices: Choices) -> Iterator[Result]:
    if run := run_path(data):
        from .runs import analyze_run  # tables need not wait for h5py

        return map(Result, analyze_run(run, choices))
    return map(Result, analyze_table(data, choices))
