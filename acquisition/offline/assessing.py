"""Assesses a stream of windows in order, on spare cores too once the stream proves long."""

import contextlib
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import replace
from typing import TypeVar

from ...analysis.discrimination import Assessment, warm_up
from ...analysis.streaming.windows import Case
from ...config.errors import InputError
from ..parallel import process_pool

T = TypeVar("T")

_BATCH = 25
_BATCHES_ALONE = 4  # fewer take less time than starting a process does
_MOST_PROCESSES = 4  # one of them reads, and could not keep more busy
_MOST_BATCHES_AHEAD = 16


Job = tuple[Case | None, T]
"""With whatever the caller needs again beside the assessment."""


def assessed(
    jobs: Iterable[Job[T]], processes: int = 1
) -> Iterator[tuple[Case | None, T, Assessment | None]]:
    """The same results with any number of processes, without their posteriors.

    If the input turns out bad, the windows before the bad place are still assessed.
    """
    helpers = min(processes, _MOST_PROCESSES) - 1
    waiting: deque[tuple[list[Job[T]], Future[list[Assessment | None]]]] = deque()
    failures: list[InputError] = []

    def finished(most_waiting: int) -> Iterator[tuple[Case | None, T, Assessment | None]]:
        while waiting and (waiting[0][1].done() or len(waiting) > most_waiting):
            batch, future = waiting.popleft()
            yield from ((*job, done) for job, done in zip(batch, future.result(), strict=True))

    with contextlib.ExitStack() as stack:
        pool: Executor | None = None
        started: list[Future[None]] = []
        for count, batch in enumerate(_batches(jobs, failures)):
            if helpers and count == _BATCHES_ALONE:
                pool = stack.enter_context(process_pool(helpers))
                started = [pool.submit(warm_up) for _ in range(helpers)]
            work = [case for case, _ in batch]
            # Two batches each, so that no helper idles while this process works on one itself.
            room = 2 * sum(future.done() for future in started)
            if pool and sum(not future.done() for _, future in waiting) < room:
                future = pool.submit(_assess, work)
            else:
                (future := Future()).set_result(_assess(work))
            waiting.append((batch, future))
            yield from finished(_MOST_BATCHES_AHEAD)
        yield from finished(0)
    if failures:
        raise failures[0]


def _batches(jobs: Iterable[Job[T]], failures: list[InputError]) -> Iterator[list[Job[T]]]:
    batch = []
    try:
        for job in jobs:
            batch.append(job)
            if len(batch) == _BATCH:
                yield batch
                batch = []
    except InputError as error:
        failures.append(error)
    if batch:
        yield batch


def _assess(work: list[Case | None]) -> list[Assessment | None]:
    return [case and replace(case.assess(), posterior=None) for case in work]
