"""Starting and ending processes. This imports little, so that the fork server can start before the app loads."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Forking is safe only on Linux. There a new worker costs milliseconds, and shares the loaded kernels' memory.
if sys.platform == "linux":
    from multiprocessing import forkserver
    from multiprocessing.context import ForkServerProcess as Process
else:
    from multiprocessing.context import SpawnProcess as Process

__all__ = ["Process", "die_with_parent", "dying_with_the_server", "ignore_stop_signals", "start_fork_server"]

_SERVER_PID = "_SOFTEDGE_SERVER_PID"


def start_fork_server() -> None:
    """Start the process that workers are forked from, unless it is running. This does not wait for it to load."""
    if sys.platform == "linux":
        # Huge pages for large allocations. Page faults were a third of the time of a large JSON request.
        os.environ.setdefault("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")
        os.environ[_SERVER_PID] = str(os.getpid())
        forkserver.set_forkserver_preload(["softedge_service.execution.preload"])
        forkserver.ensure_running()


def ignore_stop_signals() -> None:
    """A signal to every process, from Ctrl-C or a service manager, asks the server to let running work finish."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


def die_with_parent() -> None:
    """End this process when the one that started it ends, even by SIGKILL."""

    def wait(parent: multiprocessing.process.BaseProcess) -> None:
        parent.join()
        os._exit(1)

    if parent := multiprocessing.parent_process():
        threading.Thread(target=wait, args=[parent], daemon=True).start()


@contextmanager
def dying_with_the_server() -> Iterator[None]:
    """For the fork server while it loads, which may take minutes. After that it watches the server by itself."""
    server, loaded = int(os.environ[_SERVER_PID]), threading.Event()

    def watch() -> None:
        while not loaded.wait(0.1):
            if os.getppid() != server:
                os._exit(1)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        loaded.set()
        watcher.join()  # No thread may be left at a fork.
