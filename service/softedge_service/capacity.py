"""How much memory the service may promise to its work."""

import sys
from contextlib import suppress
from pathlib import Path

import psutil

from softedge_engine import memory_quota
from softedge_service.settings import MB, Settings

SMALL_WORK = 32 * MB
"""Work estimated at no more than this runs in the server process, without admission."""
IDLE_WORKER = 100 * MB
"""A worker that holds more than this between tasks is replaced."""
_SERVER = 400 * MB  # The server and the fork server with their kernels loaded, and the small work.
MEMORY_ADVICE = (
    "Send fewer rows or columns, ask for fewer `outputs`, upload the rows as a `.npy` dataset, or give the service "
    "more memory (SOFTEDGE_MEMORY_LIMIT and the container's limit)."
)


def memory_budget(settings: Settings) -> int:
    """The bytes that one server process may admit at once."""
    limit = min(machine_limit(), settings.memory_limit or sys.maxsize) // settings.workers
    return max(limit - _SERVER - settings.max_running * IDLE_WORKER, limit // 4)


def machine_limit() -> int:
    """The machine's memory, or less where the container or `ulimit` says so."""
    limits = [psutil.virtual_memory().total, memory_quota()]
    if sys.platform == "linux":
        limits += [psutil.Process().rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA)]
    return int(min(limit for limit in limits if limit > 0))


def out_of_memory_kills() -> int:
    """How many processes Linux has killed for lack of memory since it started."""
    with suppress(OSError, KeyError):
        return int(dict(line.split() for line in Path("/proc/vmstat").read_text().splitlines())["oom_kill"])
    return 0
