"""The quotas that a container or systemd sets on this process, through Linux's control groups of version 1 or 2.

A quota on any group above the process's own binds it too, so the lowest counts.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_MEMBERSHIP = Path("/proc/self/cgroup")
_MOUNT = Path("/sys/fs/cgroup")


def cpu_quota() -> float:
    """The cores' worth of time that this process may use. Infinite if nothing limits it."""
    settings = _settings("cpu", ("cpu.cfs_quota_us", "cpu.cfs_period_us"), ("cpu.max",))
    return min((quota / period for quota, period in settings if quota > 0), default=math.inf)


def memory_quota() -> float:
    """The bytes that this process's container may use. Infinite if nothing limits it.

    >>> memory_quota() > 0
    True
    """
    return min(
        (limit for (limit,) in _settings("memory", ("memory.limit_in_bytes",), ("memory.max",))), default=math.inf
    )


def _settings(controller: str, version_1: tuple[str, ...], version_2: tuple[str, ...]) -> Iterator[list[int]]:
    """The numbers in the named files, for each group that has them. A group with no limit may say "max"."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        mount, files = (_MOUNT / controller, version_1) if controllers else (_MOUNT, version_2)
        group = PurePosixPath(path.lstrip("/"))
        for level in (group, *group.parents):
            with suppress(OSError, ValueError):
                yield [int(word) for file in files for word in (mount / level / file).read_text().split()]
