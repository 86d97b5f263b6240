"""Upper estimates of the bytes that the methods on neighbours take."""

from softedge_engine.registry import Workload
from softedge_engine.shapes.graph import NEIGHBORS
from softedge_engine.shapes.hdbscan import HdbscanOptions
from softedge_engine.shapes.prototypes import MOST_CELLS
from softedge_engine.shapes.spectral import SpectralOptions

# In float64: the rows as drawn, scaled, distinct, in the k-d tree and in its order, with one to spare.
_COPIES_OF_ROWS = 6
_BYTES_PER_ROW = 480
"""This and the next cover the working arrays, erring high."""
_BYTES_PER_LISTED_NEIGHBOR = 12
_BYTES_PER_EDGE = 80
# LOBPCG holds a dozen blocks of vectors, and the preconditioner and k-means some more.
_COPIES_OF_VECTORS = 18
_BYTES_PER_SAVED_NUMBER = 64


def neighborhood_bytes(rows: int, features: int, neighbors: int) -> int:
    """With a spanning tree on it."""
    return rows * (8 * _COPIES_OF_ROWS * features + _BYTES_PER_LISTED_NEIGHBOR * min(neighbors, rows) + _BYTES_PER_ROW)


def graph_bytes(rows: int, k: int, neighbors: int) -> int:
    return rows * (_BYTES_PER_EDGE * min(neighbors, rows) + 8 * _COPIES_OF_VECTORS * min(k + 2, rows))


def saved_bytes(work: Workload) -> int:
    prototypes = min(work.rows, 2 * MOST_CELLS + work.k + work.rows // 10)
    return work.saved * _BYTES_PER_SAVED_NUMBER * prototypes * work.features


def hdbscan_memory(work: Workload, options: HdbscanOptions) -> int:
    return neighborhood_bytes(work.rows, work.features, options.most_samples) + saved_bytes(work)


def spectral_memory(work: Workload, options: SpectralOptions) -> int:
    neighbors = options.neighbors or NEIGHBORS
    graph = graph_bytes(work.rows, work.k, neighbors)
    return neighborhood_bytes(work.rows, work.features, neighbors) + graph + saved_bytes(work)
