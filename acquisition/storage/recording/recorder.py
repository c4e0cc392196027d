"""Writes one run's events into segments, and stops the run while there is still room to."""

import contextlib
import dataclasses
import math
import os
import time
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

from ....config.errors import InputError, SpadelabError
from ....config.files import claim
from ....config.run import OutputSettings
from ...events import Block, Connected, Event, Gap, Outcome, RunEnded, RunStarted
from . import codec
from .folder import require_room, segment_path, writer_lock
from .segment import SAMPLE_TYPE, Capacity, Segment

# Segments start small and double, so that a short or killed run does not hold a large file.
_FIRST_SEGMENT_S = 8.0
_LARGEST_SEGMENT_BYTES = 240e6
EVENT_BYTES_PER_S = 50_000
# The next segment is made while this much of the last is free, and takes over from there.
# If it cannot be made, the run ends within the reserve, and nothing is lost.
_RESERVE_S = 2.0
_RESERVE_EVENT_BYTES = 200_000
_LAST_WORD_BYTES = 32_000
_SYNC_EVERY_S = 1.0
_LOOK_EVERY_S = 0.25  # for whether the folder is still there
_LOCK_WAIT_S = 2.0


class Recorder:
    def __init__(self, run: RunStarted, signals: Connected, output: OutputSettings) -> None:
        self._run, self._output, self._signals = run, output, signals
        self._attributes = {
            "run_id": run.run_id,
            "channels": signals.channels,
            "unit": signals.unit,
            "rate_hz": signals.rate_hz,
            "simulated": signals.simulated,
            "run": codec.encode(run).decode(),
            "signals": codec.encode(signals).decode(),
        }
        self._reserve_rows = max(round(_RESERVE_S * signals.rate_hz), 2 * signals.block_rows)
        self._head = 0
        self._out_of_room = False
        self._segments: list[Segment] = []  # all stay open, which outlasts their deletion
        self._left_early: list[Segment] = []
        self._lock = writer_lock(self.folder)
        with contextlib.suppress(OSError, NotImplementedError):  # a share may have no locks
            self._lock.acquire(timeout=_LOCK_WAIT_S)
        try:
            self._add_segment(0)
        except SpadelabError:
            self._unlock()
            raise
        self._syncer = ThreadPoolExecutor(1, "disk sync")
        self._syncing: Future[None] | None = None
        self._synced_s = self._looked_s = time.monotonic()

    @property
    def folder(self) -> Path:
        return Path(self._run.folder)

    @property
    def _segment(self) -> Segment:
        return self._segments[-1]

    def handle(self, event: Event) -> None:
        try:
            if (
                isinstance(event, Outcome | RunEnded)
                or time.monotonic() - self._looked_s > _LOOK_EVERY_S
            ):
                self._follow_folder()
        finally:
            self._write(event)
        if time.monotonic() - self._synced_s > _SYNC_EVERY_S and (
            self._syncing is None or self._syncing.done()
        ):
            self._sync()

    def close(self) -> None:
        try:
            self._sync()
            self._syncer.shutdown()  # Windows replaces no file that this thread still holds
            self._follow_folder()
            for segment in (self._segment, *self._left_early):
                segment.close_trimmed()
        finally:
            self._syncer.shutdown()
            for segment in self._segments:
                segment.close()
            self._unlock()

    def _write(self, event: Event) -> None:
        write = (
            partial(self._write_block, event)
            if isinstance(event, Block)
            else partial(self._write_event, event)
        )
        try:
            write()
        except PermissionError:  # on Windows, a reader such as h5py locks the file against writes
            self._left_early.append(self._segment)
            self._move_on(0)
            write()

    def _follow_folder(self) -> None:
        """Goes on in a folder that was renamed. If it was deleted, saves it again and fails."""
        self._looked_s = time.monotonic()
        if path := self._segment.whereabouts():
            if path != self._segment.path:
                self._run.folder = str(path.parent)
                for segment in self._segments:
                    segment.path = path.with_name(segment.path.name)
            return
        deleted = f"{self.folder}: the recording was deleted during the run"
        try:
            claim(self.folder)
            for at, segment in reversed(list(enumerate(self._segments))):
                if not segment.path.exists():
                    copy = segment.copy(trimmed=segment is not self._segment)
                    copy.publish()
                    segment.close()
                    self._segments[at] = copy
        except (OSError, InputError) as error:
            left = sum(segment.path.exists() for segment in self._segments)
            saved = f"only {left} of its {len(self._segments)} segments" if left else "nothing"
            self._looked_s = math.inf
            raise SpadelabError(f"{deleted}, and {saved} could be saved again: {error}") from None
        self._left_early.clear()
        raise SpadelabError(f"{deleted}; all its samples and events have been saved there again")

    def _write_block(self, block: Block) -> None:
        if len(block.values) <= self._segment.samples.room:
            self._segment.add_block(block.values)
            self._head += len(block.values)
        if self._segment.samples.room < self._reserve_rows:
            self._move_on(0)

    def _write_event(self, event: Event) -> None:
        if not event.recorded:
            return
        if isinstance(event, RunEnded):
            ending = dataclasses.replace(event, sample=self._head, reason=event.reason[:2000])
            self._segment.events.append(codec.encode(ending))
            self._segment.set_status(event.status)
            return
        line = codec.encode(event)
        try:
            if self._segment.events.room - len(line) < _RESERVE_EVENT_BYTES:
                self._move_on(len(line))
        finally:
            if self._segment.events.room - len(line) >= _LAST_WORD_BYTES:
                self._segment.events.append(line)
                self._head += event.lost if isinstance(event, Gap) else 0

    def _move_on(self, next_event_bytes: int) -> None:
        if self._out_of_room:
            return
        self._follow_folder()
        self._out_of_room = True
        full = self._segment
        self._add_segment(next_event_bytes)
        self._out_of_room = False
        with contextlib.suppress(PermissionError):
            full.set_status("continued")
        self._sync(full)

    def _add_segment(self, next_event_bytes: int) -> None:
        index = len(self._segments) + 1
        channels, rate_hz = len(self._signals.channels), self._signals.rate_hz
        bytes_per_s = channels * rate_hz * SAMPLE_TYPE.itemsize + EVENT_BYTES_PER_S
        length_s = _FIRST_SEGMENT_S * 2 ** min(index - 1 - len(self._left_early), 20)
        length_s = max(min(length_s, _LARGEST_SEGMENT_BYTES / bytes_per_s), 2 * _RESERVE_S)
        capacity = Capacity(
            rows=round(length_s * rate_hz) + self._reserve_rows,
            channels=channels,
            event_bytes=round(length_s * EVENT_BYTES_PER_S)
            + _RESERVE_EVENT_BYTES
            + next_event_bytes,
            block_rows=self._signals.block_rows,
        )
        require_room(self._output, capacity.size_bytes / 1e6)
        path = segment_path(self.folder, index)
        place = {"segment": index, "first_sample": self._head}
        try:
            segment = Segment(path, capacity, self._attributes | place)
            segment.publish()
        except OSError as error:
            raise SpadelabError(f"{path}: cannot be written: {error.strerror or error}") from None
        self._segments.append(segment)

    def _sync(self, segment: Segment | None = None) -> None:
        """Against power cuts. A slow disk must not hold back the writes that a kill would lose."""
        previous = self._syncing
        handle = (segment or self._segment).duplicate_handle()
        self._syncing = self._syncer.submit(_sync_and_close, handle)
        self._synced_s = time.monotonic()
        if previous is not None and previous.done():
            previous.result()

    def _unlock(self) -> None:
        self._lock.release()
        with contextlib.suppress(OSError):
            (self.folder / Path(self._lock.lock_file).name).unlink()


def _sync_and_close(handle: int) -> None:
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
