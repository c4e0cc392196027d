"""Where long computations run: in this process, on every core, or on a Dask cluster."""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from multiprocessing.connection import wait
from typing import TYPE_CHECKING, Any

from ..config.errors import InputError, SpadelabError

if TYPE_CHECKING:
    from ..analysis.planning.trials import OrderedMap

MAX_WORKERS = 61  # the most that Windows can wait for
_CONNECT_TIMEOUT_S = 5


@contextlib.contextmanager
def workers(count: int | None = None, cluster: str | None = None) -> Iterator["OrderedMap"]:
    """A `map` for a `Study`: on `count` processes, by default one per core, or on the Dask
    scheduler at the address `cluster`."""
    if count is not None and cluster is not None:
        raise InputError("give either a number of workers or a cluster, not both")
    if cluster is not None:
        with _dask(cluster) as parallel_map:
            yield parallel_map
    elif (count := worker_count(count)) == 1:
        yield map
    else:
        with process_pool(count) as pool:
            yield pool.map


def worker_count(asked: int | None) -> int:
    """One per core, unless a number is asked for."""
    if asked is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return min(cores or 1, MAX_WORKERS)
    if not 1 <= asked <= MAX_WORKERS:
        raise InputError(f"the number of workers must be from 1 to {MAX_WORKERS}, not {asked}")
    return asked


@contextlib.contextmanager
def process_pool(count: int) -> Iterator[Executor]:
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start_worker)
    try:
        yield pool
    except BrokenExecutor:
        raise SpadelabError("a worker process died; try again with one worker") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = "1"
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        wait([parent.sentinel])
        os._exit(1)


@contextlib.contextmanager
def _dask(address: str) -> Iterator["OrderedMap"]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError(
            "a cluster needs Dask: install spadelab with its 'cluster' extra"
        ) from None
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except ValueError:
        raise InputError(f"'{address}' is not a scheduler's address, as tcp://host:8786") from None
    except OSError:
        raise SpadelabError(f"no Dask scheduler answers at {address}") from None

    def cluster_map(function: Callable[[Any], Any], jobs: Sequence[Any]) -> Iterator[Any]:
        return (future.result() for future in client.map(function, jobs, pure=False))

    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_TIMEOUT_S)
        except TimeoutError:
            raise SpadelabError(f"the Dask cluster at {address} has no workers") from None
        try:
            yield cluster_map
        except KilledWorker:
            raise SpadelabError(
                f"workers at {address} died; is spadelab installed there?"
            ) from None
