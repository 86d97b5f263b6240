"""Compile every kernel, or load it from the cache, so that no later call waits for the compiler."""

from contextlib import ExitStack, suppress

import numpy as np
from filelock import FileLock

from softedge_engine.centers.crisp import kmedians
from softedge_engine.compiled import cache_folder
from softedge_engine.fuzzy.family import dbkifcm
from softedge_engine.scores import warm_up as warm_up_scores
from softedge_engine.trees.warmup import warm_up as warm_up_trees


def warm_up() -> None:
    with ExitStack() as stack:
        # Processes that start together then compile once between them, and do not mix up the cache's index.
        with suppress(OSError):
            stack.enter_context(FileLock(cache_folder() / "lock"))
        rows = np.random.default_rng(0).normal(size=(40, 2))
        # A huge value keeps the search for a start in float64.
        rows[0] = 1e9
        for dtype in (np.float64, np.float32):
            kmedians(rows.astype(dtype), 3)
            dbkifcm(rows.astype(dtype), 3, scale="standard", outputs=["distances"])
        warm_up_scores()
        warm_up_trees()
