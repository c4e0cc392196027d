"""The numbers behind a picture, as rows and as CSV."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ...acquisition.storage.spreadsheets import as_text

Numbers = Iterator[dict[str, Any]]


def rows_of(**columns: Any) -> Numbers:
    """Single values are repeated."""
    lists = (array.ravel().tolist() for array in np.broadcast_arrays(*columns.values()))
    return (dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True))


def to_csv(rows: Sequence[Mapping[str, Any]]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows({key: _cell(value) for key, value in row.items()} for row in rows)
    return text.getvalue().encode()


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.10g}"
    return as_text(value)
