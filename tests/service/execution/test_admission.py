import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from softedge_service.capacity import machine_limit, memory_budget
from softedge_service.errors import TooLarge
from softedge_service.execution import admission as module
from softedge_service.execution.admission import Admission
from softedge_service.metrics import Metrics
from softedge_service.settings import GB, Settings


async def turns(count=5):
    for _ in range(count):
        await asyncio.sleep(0)


@given(st.lists(st.tuples(st.integers(0, 100), st.integers(0, 100), st.integers(0, 6), st.booleans()), max_size=20))
def test_no_mix_of_growing_and_cancelled_work_passes_the_limits_or_leaks(works):
    admission, running, done = Admission(100, 3, Metrics()), [], []

    async def work(first, later, length):
        async with admission.admitted(first) as grant:
            running.append(grant)
            try:
                assert admission.grow(grant, later) == (grant.memory >= later)
                assert len(running) <= 3
                assert sum(each.memory for each in running) <= 100
                await turns(length)
            finally:
                running.remove(grant)
        done.append(1)

    async def scenario():
        tasks = {asyncio.create_task(work(*shape)): cancel for *shape, cancel in works}
        await turns(2)
        cancelled = sum(task.cancel() for task, cancel in tasks.items() if cancel)
        await asyncio.gather(*tasks, return_exceptions=True)
        assert len(done) == len(works) - cancelled
        async with asyncio.timeout(1), admission.admitted(100), admission.admitted(0), admission.admitted(0):
            pass

    asyncio.run(scenario())


@pytest.mark.parametrize(("patience", "order"), [(60, [10, 90]), (-1, [90, 10])])
def test_smaller_work_passes_waiting_work_only_for_a_while(monkeypatch, patience, order):
    monkeypatch.setattr(module, "PATIENCE", patience)
    admission, started = Admission(100, 4, Metrics()), []

    async def work(memory):
        async with admission.admitted(memory):
            started.append(memory)

    async def scenario():
        async with admission.admitted(50):
            tasks = [asyncio.create_task(work(memory)) for memory in (90, 10)]
            await turns()
        await asyncio.gather(*tasks)

    asyncio.run(scenario())
    assert started == order


def test_what_can_never_fit_is_refused_with_the_limit():
    with pytest.raises(TooLarge, match=r"3,000 MB.*1,000 MB.*SOFTEDGE_MEMORY_LIMIT"):
        Admission(GB, 4, Metrics()).check(3 * GB)


def test_server_processes_share_the_memory_and_no_setting_raises_it():
    one, two = (memory_budget(Settings(memory_limit="2GB", workers=workers)) for workers in (1, 2))
    assert 0 < 2 * two < one < 2 * GB
    assert memory_budget(Settings(memory_limit="900TB")) < machine_limit()
