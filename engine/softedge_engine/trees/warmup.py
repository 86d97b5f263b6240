"""Compile the trees' kernels."""

import numpy as np

from softedge_engine.neighbors.knn import nearest_neighbors
from softedge_engine.trees.center_linkage import link_centers
from softedge_engine.trees.distances import RowDistances
from softedge_engine.trees.fits import agglomerative, divisive
from softedge_engine.trees.single_linkage import link_single


def warm_up() -> None:
    rows = np.random.default_rng(0).normal(size=(40, 2))
    link_single(RowDistances(rows, "euclidean"))
    nearest_neighbors(np.random.default_rng(0).normal(size=(40, 500)), 1)
    link_centers(rows, np.ones(len(rows)), "ward")
    for linkage in ("genie", "ward"):
        agglomerative(rows, linkage=linkage)
    for dtype in (np.float64, np.float32):
        divisive(rows.astype(dtype), 2, cophenetic=True)
        agglomerative(np.array([[0, 1], [1, 0]], dtype), metric="precomputed")
