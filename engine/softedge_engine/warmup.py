"""Compile every kernel, or load it from the cache, so that no later call waits for the compiler."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial

import numpy as np
from filelock import FileLock, Timeout

from softedge_engine.metrics.silhouette import silhouette
from softedge_engine.metrics.validity import validity
from softedge_engine.parallel.polling import warm_up as warm_up_threads
from softedge_engine.progress import stage
from softedge_engine.registry import registered
from softedge_engine.simd.jit import cache_folder
from softedge_engine.trees.center_linkage import link_centers
from softedge_engine.trees.distances import RowDistances
from softedge_engine.trees.fits import agglomerative, divisive
from softedge_engine.trees.single_linkage import link_single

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
    parts: list[Callable[[], object]] = [*double, _warm_up_scores, *single, _warm_up_trees, warm_up_threads]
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


def _warm_up_scores() -> None:
    labels = [0, 0, 1, 1]
    for dtype in (np.float64, np.float32):
        rows = np.array([[1, 0], [2, 1], [0, 1], [1, 3]], dtype)
        validity(rows, labels)
        silhouette(rows, labels, metric="cosine")
        silhouette(1 - np.eye(4, dtype=dtype), labels, metric="precomputed")


def _warm_up_trees() -> None:
    rows = np.random.default_rng(0).normal(size=(40, 2))
    link_single(RowDistances(rows, "euclidean"))
    link_centers(rows, np.ones(len(rows)), "ward")
    for linkage in ("genie", "ward"):
        agglomerative(rows, linkage=linkage)
    for dtype in (np.float64, np.float32):
        divisive(rows.astype(dtype), 2, cophenetic=True)
        agglomerative(np.array([[0, 1], [1, 0]], dtype), metric="precomputed")


def _lock(number: int, patient: bool) -> AbstractContextManager[object]:
    try:
        return FileLock(cache_folder() / f"{number}.lock").acquire(blocking=patient)
    except Timeout:
        raise
    except OSError:  # With no usable cache there is nothing to share.
        return nullcontext()
