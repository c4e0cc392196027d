"""Lines of equal width as columns, by a library's parser. Anything odd raises ValueError.

pandas parses four times as fast as numpy, but importing it costs half a second.
"""

import io
import itertools
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from .layout import SPACES

_NO_VALUE = ["", "NaN", "nan"]
Parsed = TypeVar("Parsed")
Types = Mapping[int, type]  # of the columns that are wanted, by place: float, or object for text


def parse_with_numpy(
    text: str, separator: str, mark: str, width: int, types: Types
) -> list[NDArray]:
    lines = (text if separator == "," else text.replace(mark, ".")).split("\n")[:-1]
    if separator == SPACES:
        widths = {len(line.split()) for line in lines}
    else:
        widths = {count + 1 for count in set(map(str.count, lines, itertools.repeat(separator)))}
    if widths != {width}:
        raise ValueError("the lines differ in width")
    rows = np.loadtxt(
        lines,
        [(str(place), kind) for place, kind in types.items()],
        delimiter=None if separator == SPACES else separator,
        usecols=list(types),
        comments=None,
        quotechar='"',
        ndmin=1,
    )
    if len(rows) != len(lines):
        raise ValueError("a cell spans lines")
    return [rows[str(place)] for place in types]


def parse_with_pandas(
    text: str, separator: str, mark: str, width: int, types: Types
) -> list[NDArray]:
    import pandas as pd

    content = text.encode()
    codes = np.frombuffer(content, np.uint8)
    numeric = [place for place, kind in types.items() if kind is float]
    frame = pd.read_csv(  # it refuses lines that are too wide
        io.BytesIO(content),
        sep=r"\s+" if separator == SPACES else separator,
        header=None,
        dtype=cast(Any, float if len(numeric) == width else types),
        decimal=mark,
        keep_default_na=False,
        na_values=_NO_VALUE if len(numeric) == len(types) else dict.fromkeys(numeric, _NO_VALUE),
        skipinitialspace=b" " in content,  # which slows it by a fifth
        low_memory=False,
    )
    if frame.shape != (np.count_nonzero(codes == ord("\n")), width):
        raise ValueError("a line is empty, or a cell spans lines")
    last = frame[width - 1].to_numpy()
    if last.dtype.kind not in "fi" or np.isnan(last).any():  # then a line may be too narrow
        if separator == SPACES or '"' in text:
            whole = not (pd.isna(last) | (last == "")).any()
        else:
            whole = np.count_nonzero(codes == ord(separator)) == len(frame) * (width - 1)
        if not whole:
            raise ValueError("the lines differ in width")
    return [frame[place].to_numpy() for place in types]


def parsed_ahead(
    parse: Callable[[str], Parsed], texts: Iterator[str], threads: int
) -> Iterator[tuple[str, Parsed]]:
    """In order. pandas frees the interpreter while it parses, so threads use other cores."""
    with ThreadPoolExecutor(threads) as pool:
        waiting = deque()
        for text in texts:
            waiting.append((text, pool.submit(parse, text)))
            if len(waiting) > threads:
                text, parsing = waiting.popleft()
                yield text, parsing.result()
        yield from ((text, parsing.result()) for text, parsing in waiting)
