"""Compile every kernel, or load it from the cache, so that no later call waits for the compiler."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial

import numpy as np
from filelock import FileLock, Timeout

from softedge_engine.metrics.warmup import warm_up as warm_up_scores
from softedge_engine.parallel.polling import warm_up as warm_up_threads
from softedge_engine.progress import stage
from softedge_engine.registry import registered
from softedge_engine.simd.jit import cache_folder
from softedge_engine.trees.warmup import warm_up as warm_up_trees

_FIRST = ("dbkifcm", "kifcm", "kmeans")
"""What most requests need. KIFCM is the second half of DBKIFCM, so two processes compile that side by side."""


def warm_up(*, assisting: bool = False) -> None:
    """Compile or load every kernel now, so that no later call waits.

    Processes that start together share the compiling: each first takes the parts that no other is busy with.
    Float64, which JSON and tables have, comes before float32. An `assisting` process leaves the very first part to the
    one that answers requests.

    >>> warm_up()
    """
    steps = dict.fromkeys(registered()[name].warm_up for name in (*_FIRST, *registered()))
    double, single = ([partial(step, dtype) for step in steps] for dtype in (np.float64, np.float32))
    parts: list[Callable[[], object]] = [*double, warm_up_scores, *single, warm_up_trees, warm_up_threads]
    waiting = dict(enumerate(parts))
    if assisting:
        waiting[0] = waiting.pop(0)
    for patient in (False, True):
        for number, part in list(waiting.items()):
            done = len(parts) - len(waiting)
            with (
                suppress(Timeout),
                _lock(number, patient),
                stage("loading kernels", done / len(parts), (done + 1) / len(parts)),
            ):
                part()
                del waiting[number]


def _lock(number: int, patient: bool) -> AbstractContextManager[object]:
    try:
        return FileLock(cache_folder() / f"{number}.lock").acquire(blocking=patient)
    except Timeout:
        raise
    except OSError:  # With no usable cache there is nothing to share.
        return nullcontext()
