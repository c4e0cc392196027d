"""LabVIEW's TDMS files, through npTDMS."""

import contextlib
import itertools
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from nptdms import TdmsFile
from nptdms.log import log_manager
from nptdms.scaling import get_scaling
from numpy.typing import NDArray

from .. import arrays
from ..columns import ChannelMap, Column
from ..table import CUT_OFF, damage_named
from ..timing import stated_rate_hz

_TAIL_BYTES = 1 << 20
_MEANING = re.compile(r"unit_string|wf_increment|NI_Scal.*")  # properties that must not change


class _File(TdmsFile):
    """Stops at damage, and keeps what each segment says; npTDMS keeps only the last one's word."""

    def __init__(self, stream: BinaryIO, size: int | None = None) -> None:
        self.size, self.damaged = size, False
        self.said: dict[str, list[tuple[int, dict]]] = defaultdict(list)  # by path, with the row
        super().__init__(stream, read_metadata_only=True, keep_open=True)

    def _read_file(self, reader: Any, *arguments: Any) -> None:  # pyright: ignore
        read_segment = reader._read_segment_metadata
        reader._data_file_size = self.size or reader._data_file_size

        def watched(stream: BinaryIO, position: int, *others: Any) -> tuple[Any, Any]:
            try:
                if position >= reader._data_file_size:
                    raise EOFError
                segment, properties = read_segment(stream, position, *others)
            except Exception:
                if position == 0:
                    raise
                self.damaged = position < reader._data_file_size
                raise EOFError from None
            for path, pairs in (properties or {}).items():
                known = reader.object_metadata.get(path)
                kept = {k: v for k, v in pairs if k.startswith("wf_st") or _MEANING.fullmatch(k)}
                if kept:
                    self.said[path].append((known.num_values if known else 0, kept))
            return segment, properties

        reader._read_segment_metadata = watched
        super()._read_file(reader, *arguments)

    @property
    def channels(self) -> list[Any]:
        return [channel for group in self.groups() for channel in group.channels()]


class TdmsTable(arrays.ArrayTable):
    kind = "a TDMS file"
    dates_in_utc = True

    def __init__(self, path: Path, channel_map: ChannelMap) -> None:
        self._path, self._size = path, None
        with self._opened() as file:
            if file.damaged or file.file_status.incomplete_final_segment:
                self._size = _size_without_zeros(path)  # which would be read as samples
            variables = [
                arrays.Variable(each.name, _stand_in(each), each.properties, each.group_name)
                for each in file.channels
            ]
        super().__init__(str(path), channel_map, variables)

    @contextlib.contextmanager
    def _opened(self) -> Generator[_File]:
        log_manager.set_level(logging.ERROR)  # what it warns of gets our own words
        # Given a stream, npTDMS ignores any .tdms_index, which may be stale after a crash.
        with self._path.open("rb") as stream, damage_named(self._path, self.kind):
            yield _File(stream, self._size)

    def _pieces(self, columns: dict[str, Column]) -> Iterator[dict[str, NDArray]]:
        with self._opened() as file:
            channels = file.channels
            used = {name: channels[column.place] for name, column in columns.items()}
            self._check(file, list(used.values()))
            skips = self._aligned(file, used)
            waiting: dict[str, list[NDArray]] = {name: [] for name in used}
            rows = {name: -skips[name] for name in used}
            # In the file's own order: asking npTDMS for a slice rereads all that is around it.
            for stored in itertools.chain[Any](file.data_chunks(), [None]):
                for name, channel in used.items() if stored else ():
                    if len(part := stored[channel.group_name][channel.name]):
                        waiting[name].append(np.asarray(part[:])[max(-rows[name], 0) :])
                        rows[name] += len(part)
                if (whole := min(rows.values())) >= (arrays.CHUNK_ROWS if stored else 1):
                    joined = {k: np.concatenate(v) if v[1:] else v[0] for k, v in waiting.items()}
                    for start in range(0, whole, arrays.CHUNK_ROWS):
                        yield {k: v[start:whole][: arrays.CHUNK_ROWS] for k, v in joined.items()}
                    waiting = {name: [values[whole:]] for name, values in joined.items()}
                    rows = {name: count - whole for name, count in rows.items()}

    def _check(self, file: _File, used: list[Any]) -> None:
        sizes = ", ".join(f"{channel.name} has {len(channel)}" for channel in used)
        if self._size and not all(map(len, used)):
            raise self.error(f"is cut off before its first whole row: {sizes}")
        if self._size:
            self.warn(CUT_OFF)
        elif len(set(map(len, used))) > 1:
            raise self.error(f"its channels differ in length: {sizes}")
        steps_s = {channel.properties.get("wf_increment") for channel in used} - {None}
        if len(steps_s) > 1:
            raise self.error("its channels were sampled at different rates")
        self.rate_hz = stated_rate_hz({"dt": str(next(iter(steps_s), ""))})
        for channel in used:
            levels = channel.properties, file[channel.group_name].properties, file.properties
            stated = levels[2] | levels[1] | levels[0]
            types = [str(value) for key, value in stated.items() if key.endswith("_Scale_Type")]
            status = stated.get("NI_Scaling_Status", "unscaled" if types else "scaled")
            if status != "scaled" and get_scaling(*levels) is None:
                raise self.error(
                    f"channel '{channel.name}' holds raw values, and its scale "
                    f"({', '.join(types) or 'none is given'}) cannot be applied; save scaled values"
                )
            for row, said in file.said[channel.path]:
                for key in filter(_MEANING.fullmatch, said):
                    if said[key] != stated[key] and row < len(channel):
                        raise self.error(
                            f"channel '{channel.name}' changes its {key} from {said[key]} to "
                            f"{stated[key]}; give each acquisition its own file"
                        )

    def _aligned(self, file: _File, used: dict[str, Any]) -> Counter[str]:
        """Notes the segments' times. Returns the rows that each channel has before the others."""
        starts = {
            k: times for k, each in used.items() if (times := _starts_s(file.said[each.path]))
        }
        last = max(starts.values(), key=lambda times: times[0], default={})
        self.segments.extend((row + 1, time_s) for row, time_s in last.items())
        if self.rate_hz not in (None, 1) and {len(times) for times in starts.values()} == {1}:
            skips = {k: round((last[0] - at[0]) * self.rate_hz) for k, at in starts.items()}
            if all(rows < len(used[name]) for name, rows in skips.items()):
                if any(skips.values()):
                    self.warn("its channels start at different times; their shared rows are read")
                return Counter(skips)
        for row in last:
            self.refuse_staggered({used[k].name: at[row] for k, at in starts.items() if row in at})
        return Counter()


def _stand_in(channel: Any) -> NDArray:
    """A column of the type that the channel's values have once they are scaled."""
    with contextlib.suppress(Exception):  # a channel that is not used may be of any kind
        return np.zeros(2, int if channel.dtype.kind in "iu" else float)
    return np.zeros(2)


def _starts_s(said: list[tuple[int, dict]]) -> dict[int, float]:
    """The Unix time of each row at which the channel states a new one."""
    starts_s: dict[int, float] = {}
    stated: dict[str, Any] = {}
    before_s = None
    for row, properties in said:
        stated |= properties
        start = stated.get("wf_start_time")
        if hasattr(start, "as_datetime64"):
            time_s = (start.as_datetime64() - np.datetime64(0, "s")) / np.timedelta64(1, "s")  # pyright: ignore
            time_s = float(time_s + stated.get("wf_start_offset", 0.0))
            if time_s != before_s:
                starts_s[row if starts_s else 0] = before_s = time_s
    return starts_s


def _size_without_zeros(path: Path) -> int:
    with path.open("rb") as stream:
        for start in reversed(range(0, path.stat().st_size, _TAIL_BYTES)):
            stream.seek(start)
            if kept := len(stream.read(_TAIL_BYTES).rstrip(b"\0")):
                return start + kept
    return 0
