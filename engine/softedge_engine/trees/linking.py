"""Agglomerative linkage: set repeated rows aside, and link the rest in the way that suits their shape."""

from dataclasses import replace
from math import isqrt

import numpy as np

from softedge_engine.arrays import Floats
from softedge_engine.data.unique import distinct
from softedge_engine.progress import stage
from softedge_engine.simd.tiles import as_tile
from softedge_engine.specs.trees import Linkage
from softedge_engine.trees import memory
from softedge_engine.trees.center_linkage import link_centers
from softedge_engine.trees.distances import Distances, RowDistances, condensed
from softedge_engine.trees.genie import link_genie
from softedge_engine.trees.pair_linkage import link_pairs
from softedge_engine.trees.prim import link_prim, link_prim_given
from softedge_engine.trees.records import CENTER_LINKAGES, Merges
from softedge_engine.trees.single_linkage import link_single

# Fewer rows are linked in about the time it takes to set their repeats aside.
_FEW_ROWS = 400
# Repeats that do not show among this many times the square root of the rows are too few to matter.
_GLANCE_FACTOR = 8


def link(linkage: Linkage, distances: Distances, gini_threshold: float) -> Merges:
    merges = _link_all(linkage, distances)
    return link_genie(merges, gini_threshold) if linkage == "genie" else merges


def _link_all(linkage: Linkage, distances: Distances) -> Merges:
    """Repeats merge first, at height 0. Left in a k-d tree, wide ones would make each search a scan of all rows."""
    count, features = distances.rows.shape
    way = memory.way_to_link(count, features, linkage, distances.metric)
    if count < _FEW_ROWS or not isinstance(distances, RowDistances) or not _shows_repeats(distances.rows):
        return _link(linkage, distances, np.ones(count), way)
    first, kind = distinct(distances.rows)
    sizes, repeats = np.bincount(kind).astype(np.float64), np.delete(np.arange(count), first)
    # Never a matrix that the estimate of memory did not count.
    way = "scan" if memory.way_to_link(len(first), features, linkage, distances.metric) == "scan" else way
    left, right, heights = _link(linkage, replace(distances, rows=distances.rows[first]), sizes, way)
    return Merges(
        np.concatenate([first[kind[repeats]], first[left]]),
        np.concatenate([repeats, first[right]]),
        np.concatenate([np.zeros(len(repeats)), heights]),
    )


def _shows_repeats(rows: Floats) -> bool:
    glance = rows[:: isqrt(len(rows)) // _GLANCE_FACTOR + 1]
    return len(distinct(glance).first) < len(glance)


def _link(linkage: Linkage, distances: Distances, sizes: Floats, way: memory.Way) -> Merges:
    if linkage == "genie" and not isinstance(distances, RowDistances):
        # Genie needs the very rows that each edge joins, which linkage on a matrix does not record.
        return link_prim_given(distances.rows)
    if way == "matrix" or not isinstance(distances, RowDistances):
        with stage("measuring distances", 0, 0.3):
            matrix = condensed(distances, squared=linkage in CENTER_LINKAGES)
        with stage("merging", 0.3, 1):
            return link_pairs(matrix, sizes, linkage)
    if linkage in ("single", "genie"):
        return link_prim(distances) if way == "scan" else link_single(distances)
    if way == "scan":
        return link_pairs(as_tile(distances.rows, np.arange(len(sizes))), sizes, linkage)
    return link_centers(distances.rows, sizes, linkage)
