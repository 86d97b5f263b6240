import asyncio
import faulthandler
import itertools
import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from unittest.mock import patch

import numpy as np
import psutil
import pytest

from benchmarks.service.live import eventually
from softedge_engine import InvalidInput, TooLarge, report, stage
from softedge_service.execution import workers
from softedge_service.execution.processes import Process
from softedge_service.execution.workers import WorkerLost
from softedge_service.operations.operation import Operation
from softedge_service.problems import Refused
from softedge_service.settings import GB, MB
from softedge_service.storage.blob_store import SAVING
from softedge_service.storage.datasets import Datasets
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


def hogs(workspace, reserve):
    """Takes far more than it reserved, in one call that never reports."""
    return np.ones(2 * GB, np.uint8).size


def takes_more_than_it_said(workspace, reserve):
    held = np.ones(300 * MB, np.uint8)
    time.sleep(0.1)
    return held.size


def ends_by(number, workspace, reserve):
    faulthandler.disable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.kill(os.getpid(), number)


def saves_slowly(workspace, reserve):
    with stage(SAVING):
        workspace.settings.data_dir.joinpath(f"saved by {os.getpid()}").touch()
        return is_slow(workspace, reserve)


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


@pytest.mark.parametrize("memory", [0, LARGE])
def test_work_that_has_begun_to_save_is_neither_moved_nor_stopped(client, settings, memory):
    runner = client.app.state.service.runner
    run = partial(client.portal.call, partial(runner.run, abandoned=asyncio.Event().wait, space=""))
    run(where, memory)  # A worker's first task loads this module, which may itself take too long.
    runner._settings = settings.model_copy(update={"time_limit": 0.25})
    process = run(saves_slowly, memory)
    assert [path.name for path in settings.data_dir.glob("saved*")] == [f"saved by {process}"]


def test_a_worker_that_outgrows_the_limit_is_stopped_whatever_it_estimated(runner):
    run = runner(memory_limit="1GB")
    with pytest.raises(TooLarge, match=r"outgrew the memory limit.*250 MB.*SOFTEDGE_MEMORY_LIMIT"):
        run(hogs, None)
    assert run(where, None) != os.getpid()


def test_work_that_outgrows_what_is_free_waits_for_it(make_client):
    client = make_client(memory_limit="1.2GB")
    runner = client.app.state.service.runner

    async def beside_other_work():
        async with runner.admission.admitted(runner.admission.budget - 10 * MB):
            work = asyncio.create_task(runner.run_in_worker(takes_more_than_it_said, 0, ""))
            while not (runner.admission._waiting or work.done()):
                await asyncio.sleep(0.01)
            assert not work.done()
        return await work

    assert client.portal.call(beside_other_work) == 300 * MB


def test_a_worker_that_the_system_stops_for_its_memory_is_too_large(runner, monkeypatch):
    run = runner()
    with pytest.raises(TooLarge, match="ran out of memory"):
        run(partial(ends_by, signal.SIGABRT), LARGE)
    monkeypatch.setattr(workers, "out_of_memory_kills", lambda: 0)
    with pytest.raises(WorkerLost):
        run(partial(ends_by, signal.SIGKILL), LARGE)
    monkeypatch.setattr(workers, "out_of_memory_kills", itertools.count().__next__)
    with pytest.raises(TooLarge, match="ran out of memory"):
        run(partial(ends_by, signal.SIGKILL), LARGE)


def test_input_that_crashes_a_library_is_refused_and_not_retried(runner):
    with pytest.raises(InvalidInput, match="crashed the process"):
        runner()(partial(ends_by, signal.SIGSEGV), None)


def test_no_file_and_no_table_that_could_be_large_is_read_in_the_server(client, monkeypatch):
    def in_the_server(*_, **__):
        raise TooLarge("Read in the server.")

    monkeypatch.setattr(Datasets, "save", in_the_server)
    monkeypatch.setattr(Operation, "parse", in_the_server)
    assert client.put("/datasets/a.csv", content="x\n1\n2\n").status_code == 201
    records = [{"x": number % 7 + 0.5} for number in range(1000)]
    assert client.post("/cluster/kmeans", json={"data": records, "k": 2}).status_code == 200
    assert client.post("/cluster/kmeans", json={"data": records[:9], "k": 2}).status_code == 413


def test_a_small_upload_does_not_wait_behind_large_work(make_client):
    client = make_client(max_running=2)
    admission = client.app.state.service.runner.admission
    with ExitStack() as stack:
        for _ in range(2):
            stack.enter_context(client.portal.wrap_async_context_manager(admission.admitted(LARGE)))
        assert client.put("/datasets/a.csv", content="x\n1\n2\n").status_code == 201


def test_a_failed_warm_up_ends_the_process(tmp_path):
    program = """
from softedge_service.execution import runner
from softedge_service import server
runner.warm_up = lambda: 1 / 0
server.start_fork_server = lambda: None
server.serve(port=0)
"""
    environment = os.environ | {"SOFTEDGE_DATA_DIR": str(tmp_path)}
    ended = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, timeout=120)
    assert ended.returncode == 3
    assert b"the kernels could not be loaded" in ended.stderr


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
