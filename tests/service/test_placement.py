"""The same requests to a service with a Dask cluster and to one without."""

import io
import os
import signal
from contextlib import closing

import numpy as np
import polars as pl
import pytest

import softedge_engine as engine
from benchmarks.dask_cluster import LiveCluster
from benchmarks.service.live import AS_JOB, eventually, finished
from softedge_engine.remote.workers import Traffic
from softedge_service import tables
from softedge_service.errors import TooLarge
from softedge_service.operations import OPERATIONS
from softedge_service.schemas.base import to_json
from softedge_service.settings import Settings
from softedge_service.storage import placement
from softedge_service.storage.workspace import Workspace
from tests.dask_cluster import cluster, dead_address, started_cluster  # noqa: F401

COUNT = 20_011
BY_PATH = {operation.path: operation for operation in OPERATIONS}
RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.integers(4, size=COUNT)
ROWS = 3 * RANDOM.normal(size=(4, 8))[TRUTH] + RANDOM.normal(size=(COUNT, 8))
GAPPY = np.where(RANDOM.random(ROWS.shape) < 0.001, np.nan, ROWS)
TABLE = pl.DataFrame(GAPPY).with_columns(
    customer_id=pl.Series([f"c{row}" for row in range(COUNT)]), plan=pl.Series(np.array(list("abcd"))[TRUTH])
)
ENDLESS = {"dataset": "rows.npy", "k": 50, "tolerance": 0, "max_iterations": 100_000, "fuzzifier": 1.3}


def npy(rows):
    file = io.BytesIO()
    np.save(file, rows)
    return file.getvalue()


def store(workspace, name, content):
    upload = workspace.settings.data_dir / "upload"
    upload.write_bytes(content)
    workspace.datasets.save(name, upload, name.rpartition(".")[2])


def answer(workspace, path, body, **path_parameters):
    operation = BY_PATH[path]
    request = operation.parse(to_json(body), workspace.settings, **path_parameters)
    return operation.answer(request, workspace, operation.media_types[0])


@pytest.fixture
def live(request):
    return request.getfixturevalue("cluster")


@pytest.fixture(scope="module")
def here(tmp_path_factory):
    with closing(Workspace(Settings(data_dir=tmp_path_factory.mktemp("data")))) as workspace:
        store(workspace, "rows.npy", npy(ROWS))
        store(workspace, "gappy.npy", npy(GAPPY))
        store(workspace, "table.csv", TABLE.fill_nan(None).write_csv().encode())
        answer(workspace, "/cluster/dbkifcm", {"dataset": "rows.npy", "k": 4, "save_as": "rows.npy"})
        answer(workspace, "/cluster/kmeans", {"dataset": "table.csv", "k": 4, "save_as": "table.csv"})
        yield workspace


@pytest.fixture
def there(here, live):
    changes = {"dask_scheduler": live.address, "dask_min_rows": COUNT // 2}
    with closing(Workspace(here.settings.model_copy(update=changes))) as workspace:
        yield workspace


def traffic(workspace):
    return workspace.placement._workers.traffic


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/cluster/kmeans", {"dataset": "rows.npy", "k": "auto", "k_range": [2, 5]}),
        ("/cluster/kmedians", {"dataset": "rows.npy", "k": 4}),
        ("/cluster/dofcm", {"dataset": "rows.npy", "k": 4, "outputs": ["profiles", "outliers"]}),
        ("/cluster/fcm", {"dataset": "gappy.npy", "k": 4, "missing": "median"}),
        ("/cluster/ifcm", {"dataset": "gappy.npy", "k": 4, "missing": "drop"}),
        ("/cluster/dbkifcm", {"dataset": "table.csv", "k": 4, "match_model": "table.csv"}),
        ("/cluster/gmm", {"dataset": "table.csv", "k": 4}),
        ("/cluster/gmm", {"dataset": "rows.npy", "k": 5, "covariance": "full"}),
        ("/cluster/divisive", {"dataset": "table.csv", "k": 4, "method": "bisecting"}),
        ("/models/{name}/predict", {"dataset": "rows.npy"}),
        ("/models/{name}/predict", {"dataset": "table.csv"}),
        ("/models/{name}/drift", {"dataset": "table.csv"}),
        ("/evaluate/sse", {"dataset": "table.csv", "model": "table.csv"}),
        ("/evaluate/silhouette", {"dataset": "rows.npy", "labels": TRUTH, "metric": "cosine"}),
        ("/evaluate/elbow", {"dataset": "rows.npy", "k_range": [3, 4]}),
        ("/plot/clusters", {"dataset": "rows.npy", "model": "rows.npy"}),
    ],
)
def test_replies_are_the_embedded_ones_and_no_rows_are_sent(here, there, path, body):
    name = {"name": body["dataset"]} if "{name}" in path else {}
    assert answer(there, path, body, **name) == answer(here, path, body, **name)
    assert traffic(there).rounds > 0
    assert traffic(there).sent < 0.8 * ROWS.nbytes
    eventually(lambda: not any(here.settings.data_dir.glob("scratch/*")), 5)


def test_the_flags_of_filled_cells_wait_in_a_file_and_travel_as_bits(here, there):
    rows = np.tile(GAPPY, 16)
    store(here, "wide-gaps.npy", npy(rows))
    encoded = there.placement.encoded(there.datasets, "wide-gaps.npy", tables.fit_encoding, "mean")
    np.testing.assert_equal(encoded.filled, np.isnan(rows))
    assert isinstance(encoded.filled, np.memmap)
    engine.prepare(there.placement.placed(encoded.matrix), filled=encoded.filled)
    assert traffic(there).sent + traffic(there).received < rows.size / 4


def test_inline_rows_are_sent_if_they_are_many(here, there):
    few, many = ({"data": ROWS[:count], "k": 4} for count in (COUNT // 2 - 1, COUNT // 2))
    assert answer(there, "/cluster/kifcm", few) == answer(here, "/cluster/kifcm", few)
    assert traffic(there) == Traffic()
    assert answer(there, "/cluster/kifcm", many) == answer(here, "/cluster/kifcm", many)
    assert traffic(there).sent > many["data"].nbytes


def test_a_table_is_read_here_if_the_workers_cannot_use_the_folder(here, there, tmp_path, monkeypatch):
    monkeypatch.setattr(placement, "scratch_path", lambda _: tmp_path / "not mounted" / "file")
    body = {"dataset": "table.csv", "k": 4}
    assert answer(there, "/cluster/kmeans", body) == answer(here, "/cluster/kmeans", body)
    assert traffic(there).sent > ROWS.nbytes
    with (
        closing(Workspace(there.settings.model_copy(update={"memory_limit": 10**6}))) as cramped,
        pytest.raises(TooLarge, match="Let the Dask workers read"),
    ):
        answer(cramped, "/cluster/kmeans", body)


def test_a_dataset_past_the_services_memory_is_fitted_only_with_a_cluster(make_client, live):
    rows = np.zeros((100_000, 384), np.float32)
    rows[:1000] = 1
    body = {"dataset": "wide.npy", "k": 2, "init": rows[[-1, 0]].tolist(), "outputs": ["profiles"]}
    alone = make_client(memory_limit="1100MB")
    alone.put("/datasets/wide.npy", content=npy(rows)).raise_for_status()
    assert alone.post("/cluster/fcm", json=body).status_code == 413
    helped = make_client(memory_limit="1100MB", dask_scheduler=live.address, dask_min_rows=COUNT)
    reply = helped.post("/cluster/fcm", json=body).json()
    assert reply.get("sizes") == [99_000, 1000], reply


def test_a_job_shows_progress_outlives_a_worker_and_stops_when_cancelled(make_client, live):
    client = make_client(dask_scheduler=live.address, dask_min_rows=COUNT)
    assert client.get("/ready").status_code == 200
    client.put("/datasets/rows.npy", content=npy(ROWS)).raise_for_status()
    bad = client.post("/cluster/kmeans", json={"dataset": "rows.npy", "k": 4, "weights": [1] * (COUNT - 1) + [-1]})
    assert (bad.status_code, bad.json()["row"]) == (422, COUNT - 1)
    job = client.post("/cluster/fcm", json=ENDLESS, headers=AS_JOB).json()["id"]

    def fraction():
        state = client.get(f"/jobs/{job}").json()
        assert state["status"] in ("queued", "running")
        return state["progress"]["fraction"]

    eventually(lambda: fraction() > 0.38)
    assert live.shares() == 2
    os.kill(live.worker_pids()[0], signal.SIGKILL)
    for _ in range(3):
        before = fraction()
        eventually(lambda before=before: fraction() > before)
    client.delete(f"/jobs/{job}")
    assert finished(client, job)["status"] == "cancelled"
    eventually(lambda: not live.shares(), 10)


def test_an_unreachable_scheduler_is_a_503_for_large_work_alone(make_client, request):
    client = make_client(dask_scheduler=request.getfixturevalue("dead_address"), dask_min_rows=100)
    for reply in client.get("/ready"), client.post("/cluster/kmeans", json={"dataset": "iris", "k": 3}):
        assert (reply.status_code, reply.json()["detail"]) == (503, "The Dask scheduler does not answer.")
        assert reply.headers["Retry-After"]
    assert client.post("/cluster/kmeans", json={"dataset": "diamond", "k": 2}).status_code == 200


def test_a_cluster_with_no_worker_is_given_up_on(make_client, tmp_path):
    with closing(LiveCluster(tmp_path).start()) as empty:
        client = make_client(dask_scheduler=empty.address, dask_min_rows=100, dask_wait_seconds=0.3)
        reply = client.post("/cluster/kmeans", json={"dataset": "iris", "k": 3})
    assert (reply.status_code, reply.json()["detail"]) == (503, "The Dask cluster has had no free worker for 0.3 s.")


def test_a_malformed_address_is_named(make_client):
    reply = make_client(dask_scheduler="nonsense://127.0.0.1").get("/ready")
    assert (reply.status_code, "tcp://host:8786" in reply.json()["detail"]) == (503, True)
