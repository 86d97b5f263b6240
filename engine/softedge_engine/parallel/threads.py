"""The one thread pool on which all kernels run."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import TypeVar

from softedge_engine.errors import InvalidInput
from softedge_engine.parallel.cgroups import cpu_quota
from softedge_engine.parallel.polling import begin_pass, poll_for
from softedge_engine.progress import report, watching

Item = TypeVar("Item")
Result = TypeVar("Result")

_REPORT_SECONDS = 0.05
"""Only the caller's thread hears its watcher, so it asks this often while it waits for the others."""


def available_cpus() -> int:
    """The cores this process may use, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(cores, cpu_quota()))


def set_threads(count: int | None = None) -> None:
    """Use `count` threads per call from now on; by default one per available core. No result depends on it.

    >>> set_threads(1)
    >>> thread_count()
    1
    >>> set_threads()
    """
    global _threads, _pool
    _threads = count or available_cpus()
    # The caller is one of the threads. The pool starts its own only as they are needed.
    _pool = ThreadPoolExecutor(max(_threads - 1, 1), "softedge-kernel")


def thread_count() -> int:
    return _threads


def parallel_map(task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`task` of each item, in order. The caller works too, so it never waits behind another caller's items."""
    if len(items) == 1:
        report()
        return [task(items[0])]
    results: dict[int, Result] = {}
    faults: dict[int, InvalidInput] = {}
    waiting = iter(range(len(items)))
    abandoned = False

    def work() -> None:
        for position in waiting:
            report()
            try:
                results[position] = task(items[position])
            except InvalidInput as fault:
                faults[position] = fault
            if faults:
                return

    def stop_if_abandoned(_stage: str, _fraction: float) -> None:
        if abandoned:
            raise CancelledError

    def help_out() -> None:
        with suppress(CancelledError), watching(stop_if_abandoned):
            work()

    helpers: list[Future[None]] = []
    # Once the main thread has ended, pools take no work, and the caller does it all.
    with suppress(RuntimeError):
        helpers.extend(_pool.submit(help_out) for _ in range(min(_threads, len(items)) - 1))
    try:
        flags = begin_pass(helpers)
        work()
        for helper, flag in zip(helpers, flags, strict=True):
            if not helper.cancel():
                poll_for(flag)
            while not helper.done() and wait([helper], _REPORT_SECONDS).not_done:
                report()
    except BaseException:
        abandoned = True
        raise
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    if faults:  # The first, whichever thread met it, so that the same input gets the same message.
        raise faults[min(faults)]
    # A helper that still polls, or never started, holds on to `results`.
    return [results.pop(position) for position in range(len(items))]


_threads: int
_pool: ThreadPoolExecutor
set_threads()
if hasattr(os, "register_at_fork"):
    # A child has none of its parent's threads.
    os.register_at_fork(after_in_child=lambda: set_threads(_threads))
