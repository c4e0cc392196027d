"""A seed gives the same numbers wherever a study runs."""

import operator
import os
import socket

import numpy as np
import pytest

from spadelab.acquisition.parallel import workers
from spadelab.analysis.planning import Study
from spadelab.config.errors import InputError, SpadelabError


def draws(parallel_map=map, seed=7):
    return Study(seed, parallel_map).run(operator.call, [np.random.Generator.random] * 9)


def test_cases_and_seeds_have_their_own_numbers():
    assert len({*draws(), *draws(seed=8)}) == 18


def test_processes_give_the_same_numbers():
    with workers(2) as parallel_map:
        assert draws(parallel_map) == draws()


def test_a_worker_that_dies_is_reported():
    with pytest.raises(SpadelabError, match="died"), workers(2) as parallel_map:
        list(parallel_map(os._exit, [1]))


def test_a_dask_cluster_gives_the_same_numbers(tmp_path):
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        local_directory=str(tmp_path),
    )
    with cluster, workers(cluster=cluster.scheduler_address) as parallel_map:
        assert draws(parallel_map) == draws()


def test_a_scheduler_that_does_not_answer(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("spadelab.acquisition.parallel._CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(SpadelabError, match="no Dask scheduler"), workers(cluster=address):
            pass


@pytest.mark.parametrize("asked", [{"count": 0}, {"count": 1000}, {"count": 2, "cluster": "x"}])
def test_impossible_workers_are_refused(asked):
    with pytest.raises(InputError), workers(**asked):
        pass


def test_progress_can_stop_a_study():
    def stop(done, total):
        raise KeyboardInterrupt

    ran = []
    with pytest.raises(KeyboardInterrupt):
        Study(progress=stop).run(lambda case, rng: ran.append(case), range(5))
    assert ran == [0]
