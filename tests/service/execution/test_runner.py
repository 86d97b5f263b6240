import asyncio
import os
import time
from unittest.mock import patch

import numpy as np
import psutil
import pytest

from benchmarks.service.live import eventually
from softedge_engine import InvalidInput, TooLarge, report
from softedge_service.execution.processes import Process
from softedge_service.execution.workers import WorkerLost
from softedge_service.problems import Refused
from softedge_service.settings import GB, MB
from softedge_service.storage.scratch import Scratch

LARGE = 100 * MB
hoard = []


def where(workspace, reserve):
    return os.getpid()


def grows(workspace, reserve):
    reserve(LARGE)
    return os.getpid()


def is_slow(workspace, reserve):
    end = time.thread_time() + 0.3
    while time.thread_time() < end:
        report()
    return os.getpid()


def never_reports(workspace, reserve):
    time.sleep(600)


def dies(workspace, reserve):
    os._exit(1)


def refuses(workspace, reserve):
    raise InvalidInput("Bad cell.", "data", 3, "age")


def leaks(workspace, reserve):
    hoard.append(np.ones(150 * MB, np.uint8))
    return os.getpid()


def wants_too_much(workspace, reserve):
    reserve(10**6 * GB)


@pytest.fixture
def runner(make_client):
    def make(**settings):
        client = make_client(**settings)
        run = client.app.state.service.runner.run
        return lambda task, memory: client.portal.call(run, task, memory, asyncio.Event().wait, "")

    return make


def test_only_small_and_quick_work_runs_in_the_server(runner):
    run = runner()
    assert run(where, 0) == os.getpid()
    (worker,) = {run(where, LARGE), run(grows, 0), run(is_slow, 0)}
    assert worker != os.getpid()


def test_an_error_keeps_its_place_and_spares_the_worker(runner):
    run = runner()
    worker = run(where, LARGE)
    with pytest.raises(Refused) as refused:
        run(refuses, LARGE)
    problem = refused.value.problem
    assert (problem.status, problem.field, problem.row, problem.column) == (422, "data", 3, "age")
    assert run(where, LARGE) == worker


def test_work_that_kills_its_process_fails_alone(runner):
    run = runner()
    with pytest.raises(WorkerLost):
        run(dies, LARGE)
    assert run(where, LARGE) != os.getpid()


def test_the_time_limit_stops_even_work_that_never_reports(runner):
    run = runner(time_limit=1.5)
    worker = run(where, LARGE)
    with pytest.raises(TooLarge, match="SOFTEDGE_TIME_LIMIT"):
        run(never_reports, LARGE)
    eventually(lambda: not psutil.pid_exists(worker))


def test_a_worker_that_keeps_memory_is_replaced(runner):
    run = runner()
    assert run(leaks, LARGE) != run(where, LARGE)


@pytest.mark.parametrize("first_estimate", [0, LARGE])
def test_work_that_turns_out_too_large_is_refused(runner, first_estimate):
    with pytest.raises(TooLarge, match="limit for one request"):
        runner()(wants_too_much, first_estimate)


def test_a_sweep_deletes_only_old_scratch_files_that_nobody_uses(settings):
    scratch = Scratch(settings)
    scratch.sweep()
    with scratch.file() as used:
        abandoned, recent = used.with_name("abandoned"), used.with_name("recent")
        for path in (used, abandoned, recent):
            path.touch()
        for path in (used, abandoned):
            os.utime(path, (0, 0))
        scratch.sweep()
        assert set(used.parent.iterdir()) == {used, recent}
    assert not used.exists()


@pytest.mark.parametrize("error", [BlockingIOError, EOFError], ids=["fork refused", "fork server killed"])
def test_a_worker_that_cannot_start_is_a_reason_to_retry(runner, error):
    run = runner()
    with patch.object(Process, "start", side_effect=error), pytest.raises(WorkerLost):
        run(where, LARGE)
    assert run(where, LARGE) != os.getpid()
