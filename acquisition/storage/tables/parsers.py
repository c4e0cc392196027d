"""Lines of equal width as an array, by a library's parser. A cell that it cannot read raises
ValueError. pandas parses four times as fast as numpy, but importing it costs half a second."""

import functools
import io
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from .layout import SPACES

# For the columns that do not hold plain numbers, by their place in a line.
Converters = Mapping[int, Callable[[str], float]]


def parse_with_numpy(
    lines: list[str], separator: str, places: list[int], converters: Converters
) -> NDArray:
    return np.loadtxt(
        lines,
        delimiter=None if separator == SPACES else separator,
        usecols=places,
        converters={at: functools.lru_cache(64)(convert) for at, convert in converters.items()},
        comments=None,
        quotechar='"',
        ndmin=2,
    )


def parse_with_pandas(
    lines: list[str], separator: str, places: list[int], converters: Converters
) -> NDArray:
    import pandas as pd

    content = "\n".join(lines).encode()
    if b"\0" in content:
        raise ValueError("pandas would take a NUL for the end of its cell")
    frame = pd.read_csv(
        io.BytesIO(content),
        sep=r"\s+" if separator == SPACES else separator,
        header=None,
        usecols=places,  # pyright: ignore[reportArgumentType]
        dtype={place: str if place in converters else float for place in places},
        keep_default_na=False,
        na_values={place: ["", "NaN", "nan"] for place in places if place not in converters},
        skipinitialspace=True,
        low_memory=False,
    )
    for place, convert in converters.items():
        codes, texts = frame[place].factorize()
        frame[place] = np.array([convert(text) for text in texts])[codes]
    return frame[places].to_numpy()
