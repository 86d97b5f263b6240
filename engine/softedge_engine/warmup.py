"""Compile every kernel, or load it from the cache, so that no later call waits for the compiler."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial

import numpy as np
from filelock import FileLock, Timeout

from softedge_engine.metrics.warmup import warm_up as warm_up_scores
from softedge_engine.registry import registered
from softedge_engine.simd.jit import cache_folder
from softedge_engine.trees.warmup import warm_up as warm_up_trees


def warm_up() -> None:
    """Processes that start together share the compiling: each first takes the parts that no other is busy with."""
    steps = dict.fromkeys(algorithm.warm_up for algorithm in registered().values())
    fits = [partial(step, dtype) for step in steps for dtype in (np.float64, np.float32)]
    waiting: dict[int, Callable[[], object]] = dict(enumerate([*fits, warm_up_scores, warm_up_trees]))
    for patient in (False, True):
        for number, part in list(waiting.items()):
            with suppress(Timeout), _lock(number, patient):
                part()
                del waiting[number]


def _lock(number: int, patient: bool) -> AbstractContextManager[object]:
    try:
        return FileLock(cache_folder() / f"{number}.lock").acquire(blocking=patient)
    except Timeout:
        raise
    except OSError:  # With no usable cache there is nothing to share.
        return nullcontext()
