import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import softedge_engine as engine
from softedge_engine.cluster import cmeans_step as step
from softedge_engine.parallel import threads
from softedge_engine.parallel.blocks import block_edges
from softedge_engine.parallel.threads import parallel_map


@pytest.fixture(autouse=True)
def three_threads():
    engine.set_threads(3)
    yield
    engine.set_threads()


def test_every_thread_takes_part():
    together = threading.Barrier(3, timeout=30)
    assert sorted(parallel_map(lambda _: together.wait(), range(3))) == [0, 1, 2]


def test_a_caller_that_only_waits_for_a_helper_can_still_stop_it():
    together, caller, waiting = threading.Barrier(2, timeout=30), threading.get_ident(), threading.Event()

    def stop(_stage, _fraction):
        if waiting.is_set():
            raise InterruptedError

    def work(_):
        together.wait()
        if threading.get_ident() == caller:
            waiting.set()
            return
        for _ in range(1000):
            time.sleep(0.01)
            engine.report()

    with pytest.raises(InterruptedError), engine.watching(stop):
        parallel_map(work, range(2))


def test_a_helpers_error_reaches_the_caller():
    together, caller = threading.Barrier(2, timeout=30), threading.get_ident()

    def fail_elsewhere(_):
        together.wait()
        if threading.get_ident() != caller:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        parallel_map(fail_elsewhere, range(2))
    assert parallel_map(abs, [-1, -2]) == [1, 2]


def test_many_callers_and_nested_calls_get_their_own_results():
    def call(number):
        return parallel_map(lambda item: sum(parallel_map(abs, [number, item])), range(number % 5))

    with ThreadPoolExecutor(6) as callers:
        results = list(callers.map(call, range(2000)))
    assert results == [[number + item for item in range(number % 5)] for number in range(2000)]


def test_a_fuzzy_pass_in_halves_equals_a_whole_one(monkeypatch):
    random = np.random.default_rng(0)
    rows, weights = random.normal(size=(3001, 5)), random.random(3001)
    options = {"init": rows[:30], "weights": weights, "fuzzifier": 2, "max_iterations": 3, "scale": "standard"}
    halved = engine.fcm(rows, 30, **options)
    monkeypatch.setattr(step, "_WORTH_TWO_THREADS", np.inf)
    np.testing.assert_allclose(halved.centers, engine.fcm(rows, 30, **options).centers, rtol=1e-10)


@pytest.mark.skipif(not hasattr(time, "pthread_getcpuclockid"), reason="no clock for each thread here")
def test_threads_go_to_sleep_after_a_pass():
    together = threading.Barrier(3, timeout=30)
    taking_part = set(parallel_map(lambda _: (together.wait(), threading.get_ident())[1], range(3)))
    clocks = [time.pthread_getcpuclockid(thread) for thread in taking_part - {threading.get_ident()}]
    before = sum(map(time.clock_gettime, clocks))
    time.sleep(0.5)
    assert len(clocks) == 2
    assert sum(map(time.clock_gettime, clocks)) - before < 0.02


@given(count=st.integers(1, 50_000_000), features=st.integers(1, 2000))
def test_blocks_cover_the_rows_in_equal_parts_of_whole_packs(count, features):
    edges = block_edges(count, features)
    *sizes, last = np.diff(edges)
    assert (edges[0], edges[-1]) == (0, count)
    assert 0 < last <= 65_536
    assert all(size == sizes[0] and size % 64 == 0 and last <= size <= 65_536 for size in sizes)


@pytest.mark.parametrize(("count", "blocks"), [(1000, 1), (300_007, 6), (1_200_000, 20)])
def test_two_cores_get_as_many_blocks_each(count, blocks):
    assert len(block_edges(count, 2)) - 1 == blocks


def test_a_helper_that_is_late_keeps_no_result_alive():
    released = threading.Event()
    for _ in range(2):
        threads._pool.submit(released.wait, 30)
    results = [weakref.ref(result) for result in parallel_map(np.ones, [1, 2, 3])]
    kept = [result() for result in results]
    released.set()
    assert all(result is None for result in kept)
