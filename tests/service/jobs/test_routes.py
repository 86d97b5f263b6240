from contextlib import closing, suppress

import psutil

from benchmarks.service.live import AS_JOB, eventually, finished, metric
from benchmarks.service.workload import body, groups, slow_fit
from softedge_service.execution.calls import Call
from softedge_service.jobs.store import JobStore, Submission
from softedge_service.operations import OPERATIONS
from softedge_service.storage.workspace import Workspace

FIT = {"data": [0, 1, 10, 11], "k": 2}


def start_slow_job(client):
    path, data = slow_fit()
    location = client.post(path, content=data, headers=AS_JOB).headers["Location"]
    return eventually(lambda: (job := client.get(location).json())["progress"]["fraction"] > 0 and job)


def test_a_job_gives_the_plain_calls_reply_on_every_route(client):
    client.post("/cluster/kmeans", json=FIT | {"save_as": "m"})
    for operation in OPERATIONS:
        if operation.path.endswith("/compare"):  # Its reply holds timings.
            continue
        path = operation.path.format(name="m")
        example = {"data": [3]} if path != operation.path else next(iter(operation.examples.values()))
        example = {name: value for name, value in example.items() if name != "save_as"}  # Each save is a new revision.
        accept = {"Accept": operation.media_types[-1 if operation.tag == "cluster" else 0]}
        plain = client.post(path, json=example, headers=accept)
        accepted = client.post(path, json=example, headers=accept | AS_JOB)
        assert (plain.status_code, accepted.status_code) == (200, 202), path
        job = finished(client, accepted.json()["id"])
        assert (job["status"], job["path"], job["progress"]["fraction"]) == ("succeeded", path, 1)
        result = client.get(accepted.headers["Location"] + "/result")
        assert (result.headers["Content-Type"], result.content) == (plain.headers["Content-Type"], plain.content)


def test_a_large_job_is_recognised_again_and_leaves_no_scratch_file(client, settings):
    data, headers = body(data=groups(30_000, 5), k=5), {"Prefer": "wait=0, Respond-Async", "Idempotency-Key": "a"}
    first, again = (client.post("/cluster/fcm", content=data, headers=headers).json()["id"] for _ in range(2))
    assert first == again
    assert client.post("/cluster/ifcm", content=data, headers=headers).status_code == 409
    finished(client, first)
    assert client.get(f"/jobs/{first}/result").content == client.post("/cluster/fcm", content=data).content
    assert list((settings.data_dir / "scratch").iterdir()) == []


def test_a_caller_who_prefers_to_wait_gets_the_outcome_without_polling(client):
    waiting = {"Prefer": "respond-async, wait=60"}
    for request in (FIT, {"data": [4, 4, 4, 9, 9], "k": 3}):
        plain, awaited = (client.post("/cluster/kmeans", json=request, headers=headers) for headers in ({}, waiting))
        assert (awaited.status_code, awaited.content) == (plain.status_code, plain.content)
    for route, field, value in [("", "status", "succeeded"), ("/result", "sizes", [2, 2])]:
        location = client.post("/cluster/kmeans", json=FIT, headers=AS_JOB).headers["Location"]
        assert client.get(location + route, headers={"Prefer": "wait=60"}).json()[field] == value


def test_a_wait_that_runs_out_gives_the_live_job(client):
    path, data = slow_fit(count=2000)
    accepted = client.post(path, content=data, headers={"Prefer": "wait=1, respond-async"})
    assert (accepted.status_code, accepted.json()["status"] in ("queued", "running")) == (202, True)
    for prefer in ("wait=soon", "wait=-1", "wait"):
        assert client.get(accepted.headers["Location"] + "/result", headers={"Prefer": prefer}).status_code == 409


def test_an_invalid_request_is_refused_and_not_queued(client):
    assert client.post("/cluster/kmeans", json=FIT | {"k": 0}, headers=AS_JOB).status_code == 422
    assert client.post("/cluster/kmeans", json={"dataset": "absent", "k": 2}, headers=AS_JOB).status_code == 404
    assert client.get("/jobs").json() == {"jobs": []}


def test_a_failed_job_has_the_plain_calls_error(client):
    impossible = {"data": [4, 4, 4, 9, 9], "k": 3}
    plain = client.post("/cluster/kmeans", json=impossible)
    job = finished(client, client.post("/cluster/kmeans", json=impossible, headers=AS_JOB).json()["id"])
    result = client.get(f"/jobs/{job['id']}/result")
    assert (job["status"], job["error"]) == ("failed", plain.json())
    assert (result.status_code, result.json()) == (422, plain.json())
    assert client.get("/jobs?status=failed").json() == {"jobs": [job]}
    assert client.get("/jobs?status=queued").json() == {"jobs": []}


def test_delete_stops_a_live_job_and_removes_a_finished_one(client):
    location = f"/jobs/{start_slow_job(client)['id']}"
    assert client.get(f"{location}/result").status_code == 409
    assert metric(client, "jobs_running") == 1
    assert metric(client, "memory_admitted_bytes") > 0
    assert client.delete(location).json()["status"] == "cancelled"
    eventually(lambda: metric(client, "memory_admitted_bytes") == 0, 10)
    assert client.get(location).json()["status"] == "cancelled"
    assert client.get(f"{location}/result").status_code == 409
    assert client.delete(location).status_code == 204
    assert client.get(location).status_code == 404


def test_a_backlog_of_jobs_is_bounded_and_leaves_room_for_plain_requests(make_client):
    client = make_client(max_running=2, max_queued_jobs=1)
    start_slow_job(client)
    queued, refused = (client.post("/cluster/kmeans", json=FIT, headers=AS_JOB) for _ in range(2))
    assert (queued.status_code, refused.status_code, refused.headers["Retry-After"]) == (202, 429, "5")
    assert client.post("/cluster/kmeans", content=body(data=groups(20_000, 5), k=5)).status_code == 200
    assert metric(client, "jobs_queued") == 1


def test_a_job_reads_its_dataset_as_it_was_when_submitted(make_client):
    client = make_client(max_running=2)
    blocker = start_slow_job(client)["id"]
    client.put("/datasets/a.csv", content="x\n1.5\n2.5\n")
    job = client.post("/cluster/kmeans", json={"dataset": "a.csv", "k": 1}, headers=AS_JOB).json()["id"]
    client.put("/datasets/a.csv", content="x\n7.5\n8.5\n").raise_for_status()
    client.delete(f"/jobs/{blocker}")
    finished(client, job)
    assert client.get(f"/jobs/{job}/result").json()["centers"] == [[2]]


def test_a_job_past_the_time_limit_fails(make_client):
    client = make_client(time_limit=0.5)
    path, data = slow_fit(count=2000)
    job = finished(client, client.post(path, content=data, headers=AS_JOB).json()["id"])
    assert job["status"] == "failed"
    assert "SOFTEDGE_TIME_LIMIT" in job["error"]["detail"]


def test_a_job_whose_process_keeps_dying_fails_with_the_reason(server):
    job = start_slow_job(server.client)["id"]

    def kill_workers_until_it_fails():
        for worker in server.workers():
            with suppress(psutil.NoSuchProcess):
                worker.kill()
        return server.client.get(f"/jobs/{job}").json().get("error")

    assert "died 3 times" in eventually(kill_workers_until_it_fails)["detail"]
    assert server.client.post("/cluster/kmeans", content=body(data=groups(20_000, 5), k=5)).status_code == 200


def test_a_job_that_outlives_too_many_servers_fails_with_the_reason(settings, make_client):
    with closing(Workspace(settings.model_copy(update={"job_lease_seconds": -1}))) as workspace:
        store = JobStore(workspace)
        call = Call("/cluster/kmeans", None, "application/json", body(**FIT))
        job = store.add(Submission(call, None), call.needs(workspace, None))
        store.claim(), store.claim()
    assert "server died 2 times" in finished(make_client(job_attempts=2), job.id)["error"]["detail"]
