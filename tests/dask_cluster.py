"""A real Dask cluster for the tests that import these fixtures."""

import socket
from contextlib import closing

import pytest

from benchmarks.dask_cluster import LiveCluster
from softedge_engine.warmup import warm_up

WORKER_MEMORY = 600 * 10**6


@pytest.fixture(scope="module")
def started_cluster(tmp_path_factory):
    warm_up()  # Here, where the compiler has no memory limit.
    with closing(LiveCluster(tmp_path_factory.mktemp("cluster")).start()) as cluster:
        cluster.add_workers(2, f"--memory-limit={WORKER_MEMORY}")
        yield cluster


@pytest.fixture
def cluster(started_cluster):
    """Two workers, also after a test has killed one."""
    started_cluster.wait_for(2)
    return started_cluster


@pytest.fixture
def dead_address():
    """A port that is ours, on which nothing listens."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"tcp://127.0.0.1:{holder.getsockname()[1]}"
