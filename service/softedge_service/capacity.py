"""How much memory the service may promise to its work."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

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
    limits = [psutil.virtual_memory().total]
    if sys.platform == "linux":
        limits += cgroup_limits(Path("/proc/self/cgroup").read_text(), Path("/sys/fs/cgroup"))
        limits += [psutil.Process().rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA)]
    return min(limit for limit in limits if limit > 0)


def out_of_memory_kills() -> int:
    """How many processes Linux has killed for lack of memory since it started."""
    with suppress(OSError, KeyError):
        return int(dict(line.split() for line in Path("/proc/vmstat").read_text().splitlines())["oom_kill"])
    return 0


def cgroup_limits(membership: str, mount: Path) -> Iterator[int]:
    """The limits of this process's control group and of those above it, under version 1 or 2."""
    for line in membership.splitlines():
        _, controllers, path = line.split(":", 2)
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        group = PurePosixPath(path.lstrip("/"))
        for level in (group, *group.parents):
            file = mount / controllers / level / name
            if file.exists() and (limit := file.read_text().strip()).isdigit():
                yield int(limit)
