"""The life of a job, the same on SQLite and PostgreSQL."""

import os
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest
from sqlalchemy import Engine, event

from softedge_service.errors import Busy, Conflict, NotFound, StorageFull
from softedge_service.execution.calls import Call, Needs
from softedge_service.jobs import store as module
from softedge_service.jobs.store import JobStore, Submission
from softedge_service.problems import problem
from softedge_service.settings import Settings
from softedge_service.storage.workspace import Inputs, Workspace


@pytest.fixture(params=["sqlite", "postgresql"])
def replica(request, tmp_path, monkeypatch):
    url = request.getfixturevalue("postgres_url") if request.param == "postgresql" else None

    def refuse_returning(_connection, _cursor, statement, *_):
        assert url or "RETURNING" not in statement

    # As on Red Hat Enterprise Linux 9.
    monkeypatch.setattr(sqlite3.dbapi2, "sqlite_version_info", (3, 34, 1))
    event.listen(Engine, "before_cursor_execute", refuse_returning)
    with ExitStack() as stack:
        stack.callback(event.remove, Engine, "before_cursor_execute", refuse_returning)
        yield lambda **settings: JobStore(
            stack.enter_context(closing(Workspace(Settings(data_dir=tmp_path, database_url=url, **settings))))
        )


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(ahead=0)
    monkeypatch.setattr(module, "time", SimpleNamespace(time=lambda: time.time() + clock.ahead))
    return clock


def add(store, body=b"{}", key=None):
    return store.add(
        Submission(Call("/cluster/kmeans", None, "application/json", body), key), Needs(0, Inputs(set(), set()))
    )


def files(tmp_path):
    return sorted(path.suffix for path in tmp_path.glob("**/jobs/*"))


def test_replicas_that_race_claim_each_job_once(replica):
    stores = [replica() for _ in range(4)]
    added = [add(stores[0]).id for _ in range(20)]
    with ThreadPoolExecutor(4) as threads:
        claimed = threads.map(lambda store: [job.id for job in iter(store.claim, None)], stores)
    assert sorted(job for jobs in claimed for job in jobs) == sorted(added)


@pytest.mark.parametrize("stalled_wakes_first", [True, False])
def test_after_a_takeover_the_old_holder_records_nothing(replica, clock, tmp_path, stalled_wakes_first):
    stalled, other = replica(), replica()
    add(stalled)
    old = stalled.claim()
    assert other.claim() is None
    clock.ahead = 11
    new = other.claim()
    assert (new.id, new.attempts) == (old.id, 2)
    assert not stalled.renew(old, "fitting", 0.5)
    stalled.hand_back(old)
    steps = [(stalled, old, b"old", None), (other, new, b"new", "succeeded")]
    for store, job, result, status in steps if stalled_wakes_first else reversed(steps):
        assert store.finish(job, result) == status
    assert stalled.result_file(stalled.get(old.id)).read_bytes() == b"new"
    assert files(tmp_path) == [".result"]


def test_a_renewed_lease_is_not_taken(replica, clock):
    store = replica()
    add(store)
    job = store.claim()
    clock.ahead = 8
    assert store.renew(job, "fitting", 0.5)
    clock.ahead = 16
    assert store.claim() is None
    assert (store.get(job.id).stage, store.get(job.id).fraction) == ("fitting", 0.5)


def test_a_job_handed_back_keeps_its_place_and_its_attempts(replica):
    store = replica()
    first, _ = add(store), add(store)
    store.hand_back(store.claim())
    again = store.claim()
    assert (again.id, again.attempts) == (first.id, 1)


def test_a_cancelled_job_stays_cancelled_and_is_then_removed(replica, tmp_path):
    store = replica()
    add(store)
    job = store.claim()
    assert store.cancel_or_remove(job.id).status == "cancelled"
    assert not store.renew(job, "fitting", 0.5)
    assert store.finish(job, b"late") is None
    assert files(tmp_path) == []
    assert store.cancel_or_remove(job.id) is None
    for absent in (job.id, "*", "a\0b"):
        with pytest.raises(NotFound):
            store.cancel_or_remove(absent)


def test_racing_submissions_under_one_key_make_one_job(replica, tmp_path):
    with ThreadPoolExecutor(4) as threads:
        assert len(set(threads.map(lambda store: add(store, key="k").id, [replica() for _ in range(4)]))) == 1
    with pytest.raises(Conflict):
        add(replica(), b"[]", key="k")
    assert files(tmp_path) == [".request"]


def test_the_queue_and_its_bytes_are_bounded(replica, tmp_path):
    store = replica(max_queued_jobs=1, max_stored_bytes=10)
    with pytest.raises(StorageFull):
        add(store, b" " * 11)
    add(store)
    with pytest.raises(Busy):
        add(store)
    with pytest.raises(StorageFull):
        store.finish(store.claim(), b" " * 11)
    assert files(tmp_path) == [".request"]


def test_finished_jobs_expire_and_free_their_keys_but_live_ones_stay(replica, clock, tmp_path):
    store = replica(job_expiry_seconds=60)
    done, failed, waiting = add(store), add(store, key="k"), add(store)
    store.finish(store.claim(), b"result")
    store.finish(store.claim(), problem(422, "No."))
    clock.ahead = 61
    with pytest.raises(NotFound):
        store.get(done.id)
    assert [job.id for job in store.newest(None, 10, 0)] == [waiting.id]
    assert add(store, key="k").id != failed.id
    store.sweep()
    assert files(tmp_path) == [".request", ".request"]


def test_a_sweep_deletes_what_a_crash_left_and_nothing_else(replica, tmp_path):
    store = replica()
    add(store), add(store)
    store.finish(job := store.claim(), b"result")
    store.result_file(job).with_name("orphan.partial").touch()
    for path in tmp_path.glob("**/jobs/*"):
        os.utime(path, (0, 0))
    store.sweep()
    assert files(tmp_path) == [".request", ".result"]
