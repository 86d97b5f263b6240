"""The linkages that need no matrix, because they search a k-d tree of the distinct rows."""

from dataclasses import replace

import numpy as np

from softedge_engine.arrays import Floats
from softedge_engine.distinct import distinct
from softedge_engine.trees.center_linkage import link_centers
from softedge_engine.trees.distances import RowDistances
from softedge_engine.trees.records import Linkage, Merges
from softedge_engine.trees.single_linkage import link_single

# Repeats that do not show among this many rows are too few to matter.
_GLANCE_ROWS = 4096


def link_by_search(distances: RowDistances, linkage: Linkage) -> Merges:
    """Repeats merge first, at height 0. Left in the k-d tree, wide ones would make each search a scan of all rows."""
    rows = distances.rows
    glance = rows[:: len(rows) // _GLANCE_ROWS + 1]
    if len(distinct(glance).first) == len(glance):
        return _link(distances, np.ones(len(rows)), linkage)
    first, kind = distinct(rows)
    sizes, repeats = np.bincount(kind).astype(np.float64), np.delete(np.arange(len(kind)), first)
    left, right, heights = _link(replace(distances, rows=rows[first]), sizes, linkage)
    return Merges(
        np.concatenate([first[kind[repeats]], first[left]]),
        np.concatenate([repeats, first[right]]),
        np.concatenate([np.zeros(len(repeats)), heights]),
    )


def _link(distances: RowDistances, sizes: Floats, linkage: Linkage) -> Merges:
    return link_single(distances) if linkage == "single" else link_centers(distances.rows, sizes, linkage)
