import asyncio
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from softedge_service.execution.workers import Worker


@pytest.mark.parametrize("turns", range(1, 9))
def test_a_start_that_is_cancelled_at_any_moment_leaves_no_socket_open(settings, monkeypatch, turns):
    async def cancel_a_start():
        loop, held = asyncio.get_running_loop(), threading.Event()
        loop.set_default_executor(ThreadPoolExecutor(1))
        busy = loop.run_in_executor(None, held.wait)
        ends = socket.socketpair()
        monkeypatch.setattr(socket, "socketpair", lambda: ends)
        starting = asyncio.create_task(Worker.start(settings))
        for _ in range(turns):
            await asyncio.sleep(0)
        monkeypatch.undo()
        starting.cancel()
        await asyncio.wait([starting])
        held.set()
        await busy
        assert starting.cancelled()
        return ends

    assert [end.fileno() for end in asyncio.run(cancel_a_start())] == [-1, -1]
