"""Compile the trees' kernels."""

import numpy as np

from softedge_engine.trees.distances import RowDistances
from softedge_engine.trees.fits import agglomerative, divisive
from softedge_engine.trees.search_linkage import link_by_search


def warm_up() -> None:
    rows = np.random.default_rng(0).normal(size=(40, 2))
    for linkage in ("single", "ward"):
        link_by_search(RowDistances(rows, "euclidean"), linkage)
        agglomerative(rows, linkage=linkage)
    for dtype in (np.float64, np.float32):
        divisive(rows.astype(dtype), 2, cophenetic=True)
        agglomerative(np.array([[0, 1], [1, 0]], dtype), metric="precomputed")
