"""Where Monte Carlo studies run: in this process, on every core, or on a Dask cluster."""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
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
    if count is not None and not 1 <= count <= MAX_WORKERS:
        raise InputError(f"the number of workers must be from 1 to {MAX_WORKERS}, not {count}")
    count = count or min(_cores(), MAX_WORKERS)
    if cluster is None and count == 1:
        yield map
        return
    with _processes(count) if cluster is None else _dask(cluster) as parallel_map:
        yield parallel_map


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextlib.contextmanager
def _processes(count: int) -> Iterator["OrderedMap"]:
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start_worker)
    try:
        yield pool.map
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
