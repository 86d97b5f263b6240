"""A request or a job that fails has changed nothing, and one that has changed something does not fail."""

import resource
from contextlib import contextmanager

import numpy as np
import pytest

from benchmarks.service.live import AS_JOB, finished
from benchmarks.service.workload import body, groups
from softedge_service.errors import Conflict, StorageFull, Unavailable
from softedge_service.execution.calls import Call
from softedge_service.jobs.store import JobStore, LeaseLost, Submission
from softedge_service.operations.operation import JSON
from softedge_service.problems import problem
from softedge_service.storage.blob_store import BlobStore
from tests.service.storage.test_revisions import fit, history
from tests.service.storage.test_routes import TABLE, npy, stored_files


@contextmanager
def disk_with_room_for(size):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def saving_call(rows=2):
    return Call("/cluster/fcm", None, JSON, body(data=np.arange(rows), k=2, save_as="m"))


def claimed(workspace):
    store = JobStore(workspace)
    store.add(Submission(saving_call(), None), saving_call().needs(workspace, None))
    return store, store.claim()


def run(store, job, workspace):
    return store.task_of(job)(workspace, lambda _: None)


def test_a_reply_that_does_not_fit_the_disk_saves_no_model(replica):
    workspace = replica()
    saving_call().answer(workspace, lambda _: None)
    with disk_with_room_for(10**6), pytest.raises(StorageFull):
        saving_call(50_000).answer(workspace, lambda _: None)
    assert [found.revision for found in workspace.models.revisions("m")] == [1]
    assert list(workspace.settings.data_dir.glob("scratch/*")) == []


def test_a_reply_that_cannot_be_written_saves_no_model(client):
    assert fit(client, 1, headers={"Accept": "text/csv"}, outputs=[]).status_code == 422
    assert client.get("/models").json() == {"models": []}


def test_a_job_whose_result_passes_the_stored_bytes_saves_no_model(make_client):
    client = make_client(max_stored_bytes=100_000)
    fit(client, 1)
    request = body(data=np.arange(5000), k=3, save_as="m")
    job = finished(client, client.post("/cluster/fcm", content=request, headers=AS_JOB).json()["id"])
    assert job["error"]["status"] == 507
    assert history(client) == [(1, True)]
    assert fit(client, 1).json()["revision"] == 2


def test_a_job_that_was_cancelled_as_it_ended_saves_no_model(replica):
    store, job = claimed(workspace := replica())
    store.cancel_or_remove(job.id)
    store._request_file(job.id).write_bytes(saving_call().body)  # The worker had read it by then.
    with pytest.raises(LeaseLost):
        run(store, job, workspace)
    assert workspace.models.describe_all() == []


def test_a_job_that_saved_its_model_has_succeeded_whatever_happens_next(replica):
    store, job = claimed(workspace := replica(job_lease_seconds=-1))
    result = run(store, job, workspace).payload
    assert store.claim() is None
    with pytest.raises(LeaseLost):
        run(store, job, workspace)
    assert store.renew(job, "saving", 1)
    assert store.finish(job, problem(503, "The worker died.")) == "succeeded"
    assert store.result_file(job).read_bytes() == result
    assert len(workspace.models.revisions("m")) == 1


def test_a_failure_to_tidy_up_does_not_fail_a_write(client, monkeypatch):
    def away(_):
        raise Unavailable("The database cannot be reached.")

    monkeypatch.setattr(BlobStore, "_remove_orphans", away)
    assert fit(client, 1).status_code == 200
    assert client.delete("/models/m").status_code == 204


@pytest.mark.parametrize("file_format", ["csv", "npy"])
def test_a_disk_that_fills_while_an_upload_is_converted_is_named(replica, tmp_path, file_format):
    workspace, upload, rows = replica(), tmp_path / "upload", groups(60_000, 4)
    workspace.database.ping()
    if file_format == "csv":
        np.savetxt(upload, rows, delimiter=",", header="a,b,c,d", comments="")
    else:
        upload.write_bytes(npy(np.asfortranarray(rows, np.float64)))
    with disk_with_room_for(10**6), pytest.raises(StorageFull, match="disk is full"):
        workspace.datasets.save("a", upload, file_format)
    assert list(workspace.database.folder.glob("*/*")) == []


@pytest.mark.parametrize("damage", [lambda content: content[:-9], lambda content: bytes(len(content))])
def test_a_damaged_file_is_named_and_can_be_stored_again(client, damage):
    workspace = client.app.state.service.workspace
    client.put("/datasets/a.csv", content=TABLE), client.put("/datasets/b.npy", content=npy(np.eye(3))), fit(client, 1)
    for path in stored_files(client):
        path.write_bytes(damage(path.read_bytes()))
    for name in ("a.csv", "b.npy"):
        reply = client.post("/cluster/kmeans", json={"dataset": name, "k": 2})
        assert (reply.status_code, f"dataset `{name}` has a damaged file" in reply.json()["detail"]) == (409, True)
    with pytest.raises(Conflict, match="model `m` has a damaged file"):
        workspace.models.load("m")
    client.put("/datasets/a.csv", content=TABLE)
    assert client.post("/cluster/kmeans", json={"dataset": "a.csv", "k": 2}).is_success
