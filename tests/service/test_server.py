"""Real server processes: overload, callers that leave, signals, crashes and replicas."""

import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress

import httpx
import numpy as np
import psutil
import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from benchmarks.service import crash, load
from benchmarks.service.live import AS_JOB, eventually, finished, metric
from benchmarks.service.workload import body, groups, slow_fit
from softedge_service.operations import OPERATIONS

FIT = {"data": [0, 1, 10, 11], "k": 2}


def send_without_waiting(server, path, data, length=None):
    url = httpx.URL(server.url)
    connection = socket.create_connection((url.host, url.port))
    connection.sendall(
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length or len(data)}\r\n\r\n".encode()
    )
    connection.sendall(data)
    return connection


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def submit_and_see_running(server, restarts):
    path, data = slow_fit(restarts)
    job = server.client.post(path, content=data, headers=AS_JOB).json()["id"]
    eventually(lambda: server.client.get(f"/jobs/{job}").json()["progress"]["fraction"] > 0)
    return job


def test_a_full_queue_refuses_large_work_only_and_empties_when_the_callers_leave(start_server):
    server = start_server(max_running=2, max_queued=1)
    client, (path, data) = server.client, slow_fit()
    client.post("/cluster/kmeans", json=FIT | {"save_as": "m"})
    with ExitStack() as callers:
        for _ in range(3):
            callers.enter_context(send_without_waiting(server, path, data))
        eventually(lambda: (metric(client, "work_running"), metric(client, "queue_length")) == (2, 1))
        workers = eventually(lambda: (found := server.workers()) and len(found) == 2 and found)
        refused = client.post(path, content=data)
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
        assert client.get("/health").status_code == 200
        assert client.post("/models/m/predict", json={"data": [3]}).status_code == 200
        assert client.post("/cluster/dbkifcm", json={"dataset": "iris", "k": 3}).status_code == 200
    eventually(lambda: metric(client, "requests_total", status="499") == 3, 10)
    eventually(lambda: all(map(has_ended, workers)), 10)
    assert metric(client, "memory_admitted_bytes") == 0


def test_a_body_that_is_cut_off_leaves_no_file(server):
    scratch = server.log.parent / "data" / "scratch"
    with send_without_waiting(server, "/cluster/kmeans", b" " * 2 * 10**6, length=10**7):
        eventually(lambda: any(scratch.iterdir()))
    eventually(lambda: not any(scratch.iterdir()))


def test_eight_identical_requests_at_once_get_identical_replies(server):
    for data in (body(dataset="wine", k=3), body(data=groups(20_000, 5), k=5)):
        with ThreadPoolExecutor(8) as threads:
            replies = list(threads.map(lambda sent: server.client.post("/cluster/dbkifcm", content=sent), [data] * 8))
        assert len({reply.raise_for_status().content for reply in replies}) == 1


def test_100_000_rows_to_every_route_take_bounded_memory_or_are_refused(start_server):
    server, count = start_server(memory_limit=load.MEMORY_LIMIT), 100_000
    labels = np.arange(count) % 2
    chain = np.column_stack([np.r_[0, count : 2 * count - 2], *np.arange(1, count) + np.array([[0], [0], [1]])])
    given = {"data": groups(count, 2), "k": 2, "labels": labels, "truth": labels, "linkage_matrix": chain}
    # These only save time.
    given |= {"sample_size": 2000, "k_range": [2, 3], "algorithms": ["kmeans"], "restarts": 1}
    server.client.post("/cluster/kmeans", content=body(data=groups(9, 2), k=2, save_as="m")).raise_for_status()
    refused = {}
    for operation in OPERATIONS:
        fields = {name: value for name, value in given.items() if name in operation.request.model_fields}
        if "k" in fields:
            fields.pop("k_range", None)
        if "linkage_matrix" in fields or ("labels" in fields and "truth" in fields):
            fields.pop("data", None)
        with ThreadPoolExecutor() as threads:
            sent = threads.submit(server.client.post, operation.path.format(name="m"), content=body(**fields))
            while wait([sent], 0.1).not_done:
                assert load.memory_in_use(server) < load.MEMORY_LIMIT / 2, operation.path
        if (reply := sent.result()).status_code != 200:
            refused[operation.path] = reply.status_code, reply.json()["detail"]
    status, detail = refused.pop("/cluster/divisive")
    assert (status, refused) == (413, {})
    assert "SOFTEDGE_MEMORY_LIMIT" in detail
    assert "bisecting" in detail


def test_while_the_database_is_away_only_what_needs_it_fails(make_client, postgres_url):
    client, name = make_client(database_url=postgres_url), conninfo_to_dict(postgres_url)["dbname"]
    with psycopg.connect(postgres_url, dbname="postgres", autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        admin.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [name])
        for reply in (client.get("/ready"), client.post("/cluster/kmeans", json=FIT, headers=AS_JOB)):
            assert (reply.status_code, reply.headers["Retry-After"]) == (503, "5")
        for reply in (client.get("/health"), client.get("/metrics"), client.post("/cluster/kmeans", json=FIT)):
            assert reply.status_code == 200
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    job = client.post("/cluster/kmeans", json=FIT, headers=AS_JOB).json()["id"]
    assert finished(client, job)["status"] == "succeeded"


def test_sigterm_drains_plain_requests_and_hands_jobs_back(start_server, make_client):
    server = start_server(drain_seconds=120)
    job = submit_and_see_running(server, restarts=1000)
    path, data = slow_fit(restarts=3)
    with ThreadPoolExecutor() as threads:
        plain = threads.submit(server.client.post, path, content=data)
        eventually(lambda: metric(server.client, "work_running") == 2)
        family = server.family()
        for process in family:  # As a service manager does.
            process.terminate()
        assert plain.result().status_code == 200
    assert server.process.wait(30) == 0
    eventually(lambda: all(map(has_ended, family)))
    client = make_client(job_lease_seconds=600)
    assert eventually(lambda: (state := client.get(f"/jobs/{job}").json()).get("started_at") and state)["attempts"] == 1


def test_the_fork_server_and_its_workers_leave_stop_signals_to_the_server(start_server):
    server, (path, data) = start_server(), slow_fit(restarts=1)
    assert server.client.post(path, content=data).status_code == 200
    children = server.family()[1:]
    for process in children:
        process.terminate()
        process.send_signal(signal.SIGINT)
    assert server.client.post(path, content=data).status_code == 200
    assert not any(map(has_ended, children))


@pytest.mark.parametrize("has_worker", [True, False])
def test_a_request_that_outlasts_the_drain_is_told_to_retry(start_server, has_worker):
    server, (path, data) = start_server(drain_seconds=1), slow_fit()
    with ThreadPoolExecutor() as threads, ExitStack() as paused:
        for process in [] if has_worker else server.family()[1:]:
            process.suspend()
            paused.callback(process.resume)
        plain = threads.submit(server.client.post, path, content=data)
        eventually(server.workers if has_worker else lambda: metric(server.client, "work_running"))
        server.process.terminate()
        assert (plain.result(30).status_code, plain.result().headers["Retry-After"]) == (503, "1")
    assert server.process.wait(60) == 0


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stalled"])
def test_a_replica_takes_over_a_job_and_its_result_is_recorded_once(start_server, make_client, postgres_url, fate):
    first = start_server(database_url=postgres_url, job_lease_seconds=1)
    path, data = slow_fit(restarts=5)
    job = first.client.post(path, content=data, headers=AS_JOB).json()["id"]
    eventually(lambda: first.client.get(f"/jobs/{job}").json()["status"] == "running")
    eventually(first.workers)
    family = first.family()
    first.process.send_signal(fate)
    second = make_client(database_url=postgres_url)
    ended = finished(second, job)
    assert (ended["status"], ended["attempts"]) == ("succeeded", 2)
    if fate == signal.SIGKILL:
        eventually(lambda: all(map(has_ended, family)))
    else:
        first.process.send_signal(signal.SIGCONT)
        eventually(lambda: metric(first.client, "jobs_running") == 0)
        assert metric(first.client, "jobs_finished_total") == 0
        assert first.client.get(f"/jobs/{job}").json() == ended
    assert second.get(f"/jobs/{job}/result").content == second.post(path, content=data).content
    assert len(list(first.log.parent.glob("**/jobs/*"))) == 1


def test_server_processes_share_models_and_metrics_and_die_together(start_server):
    server = start_server(workers=2)
    eventually(lambda: server.log.read_text().count('"message":"ready"') == 2)
    fresh = {"Connection": "close"}  # Each connection may reach either process.
    for centers, label in (([[0], [10]], 0), ([[10], [0]], 1)):
        server.client.post("/cluster/kmeans", json=FIT | {"init": centers, "save_as": "m"})
        with ThreadPoolExecutor(8) as threads:
            replies = threads.map(
                lambda _: server.client.post("/models/m/predict", json={"data": [1]}, headers=fresh), range(24)
            )
        assert [reply.json()["labels"] for reply in replies] == [[label]] * 24
    eventually(lambda: metric(server.client, "requests_total", route="/models/{name}/predict") == 48)
    family = server.family()
    server.kill()
    eventually(lambda: all(map(has_ended, family)))


def test_a_fork_server_that_is_still_compiling_ends_with_its_server(tmp_path):
    code = "from softedge_service.execution.processes import start_fork_server; start_fork_server(); input()"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", code], env=environment, stdin=subprocess.PIPE) as server:
        eventually(lambda: any(tmp_path.rglob("*.lock")))
        family = psutil.Process(server.pid).children()
        server.kill()
    assert family
    eventually(lambda: all(map(has_ended, family)), 10)


def test_a_short_crash_trial(start_server):
    assert crash.trial(start_server(job_lease_seconds=1), kills=2) == []


def test_a_short_load_trial(start_server):
    assert load.trial(start_server(memory_limit=load.MEMORY_LIMIT), clients=16, seconds=2) == []
