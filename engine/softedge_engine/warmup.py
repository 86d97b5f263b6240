"""Compile every kernel, or load it from the cache, so that no later call waits for the compiler."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from softedge_engine.cluster.cmeans import dbkifcm
from softedge_engine.cluster.kmeans import kmeans, kmedians
from softedge_engine.metrics.warmup import warm_up as warm_up_scores
from softedge_engine.simd.jit import cache_folder
from softedge_engine.trees.warmup import warm_up as warm_up_trees


def warm_up() -> None:
    """Processes that start together share the compiling: each first takes the parts that no other is busy with."""
    fits = [partial(_warm_up_fits, dtype) for dtype in (np.float64, np.float32)]
    waiting: dict[int, Callable[[], None]] = dict(enumerate([*fits, warm_up_scores, warm_up_trees]))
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


def _warm_up_fits(dtype: type[np.floating[Any]]) -> None:
    rows = np.random.default_rng(0).normal(size=(40, 2)).astype(dtype)
    # A huge value keeps the search for a start in float64.
    rows[0] *= 1e9 if dtype is np.float64 else 1
    kmedians(rows, 3)
    # Wide and shapeless, so that k-means quantizes the rows.
    wide = np.random.default_rng(0).normal(size=(300, 32)).astype(dtype)
    kmeans(wide, 100, init=wide[:100], max_iterations=2)
    dbkifcm(rows, 3, scale="standard", outputs=["distances"])
