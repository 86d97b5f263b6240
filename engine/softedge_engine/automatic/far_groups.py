"""A k that counts small, far groups of rows, which the outlier rule would flag."""

import numpy as np

from softedge_engine.arrays import Flags, Integers
from softedge_engine.shapes.neighborhood import Neighborhood
from softedge_engine.trees.dendrogram import labels_at, to_linkage_matrix

_LEAST_GROUPS, _LEAST_GROUP_ROWS = 2, 3
"""One far group is what outliers often look like. Several that make up k exactly are no accident."""
_CLEAR_GAP = 1.5
"""How many times as wide the gaps between the pieces are as any within one."""
_MOST_FEATURES = 16
"""In more, no gap is that much wider than the rest, and looking for one is slow."""


def may_have_far_groups(is_flagged: Flags, features: int, k: int) -> bool:
    enough = np.count_nonzero(is_flagged) >= _LEAST_GROUPS * _LEAST_GROUP_ROWS
    return bool(enough and k >= 2 * _LEAST_GROUPS and features <= _MOST_FEATURES)


def pieces_with_far_groups(nodes: Neighborhood, is_flagged: Flags, k: int) -> Integers | None:
    """Each node's piece, if clear gaps part the rows into exactly k, of which several are flagged and several not."""
    edges = nodes.spanning_tree
    if len(nodes.rows) <= k or edges.heights[1 - k] < _CLEAR_GAP**2 * edges.heights[-k]:
        return None
    pieces = labels_at(to_linkage_matrix(*edges), k)
    sizes = np.bincount(pieces[nodes.nodes])
    far = np.count_nonzero(np.bincount(pieces[nodes.nodes], is_flagged[nodes.positions]) == sizes)
    return pieces if sizes.min() >= _LEAST_GROUP_ROWS and _LEAST_GROUPS <= far <= k - _LEAST_GROUPS else None
