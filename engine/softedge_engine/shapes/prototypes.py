"""Summarise labelled rows as prototypes, such that a row's nearest prototype nearly always has the row's label.

The first prototypes are the means of small cells, each within one cluster. Then, for as long as too many rows get a
wrong label, each such row gets a prototype between itself and the mean of its neighbours in its own cluster. So
prototypes crowd along the borders, where they are needed. A row never has two, since the line through them would lead
to it. The time is at most rows x prototypes. Those along the borders are bounded: shapeless rows are nearly all border.
"""

from math import isqrt
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.neighbors.nearest import nearest_in_block
from softedge_engine.parallel.threads import parallel_map
from softedge_engine.progress import report
from softedge_engine.shapes.neighborhood import Neighborhood
from softedge_engine.simd.tiles import plain_view

# The mean of fewer rows would give one of them away.
_LEAST_CELL_ROWS = 3
MOST_CELLS = 512
"""Enough to outline the clusters, and few enough to predict in microseconds."""
# Well within the 1% that is promised, so that new rows are labelled about as well.
_WRONG_SHARE, _WRONG_SHARE_OF_A_CLUSTER = 0.002, 0.05
_ROUNDS = 24
"""A bound on the time spent adding prototypes along the borders."""
_MOST_ADDED, _MOST_ADDED_PER_CELL = 1 << 14, 4
"""The larger bounds the prototypes along the borders. Many small clusters have many cells, and need more."""
_TASK_ROWS = 1 << 12
"""Enough to be worth a thread, and few enough to lie far from most prototypes."""
_ROUNDING = 1e-6
"""More than the search allows a tie."""


class Summary(NamedTuple):
    prototypes: Floats
    labels: Integers
    nearest: Integers
    costs: Floats
    """With `nearest`: each node's prototype, and the squared or Manhattan distance to it."""


def summarize(nodes: Neighborhood, labels: Integers) -> Summary:
    """Nodes labelled -1 have no say."""
    points, owners = _cell_means(nodes, labels)
    anchors = points[np.unique(owners, return_index=True)[1]]
    nearest, costs = _nearest(nodes, points)
    masses = np.bincount(nodes.nodes) * (labels >= 0)
    sizes, tries = np.bincount(labels + 1, masses)[1:], np.zeros(len(labels), np.int64)
    places, most = np.full(len(labels), -1), len(points) + max(_MOST_ADDED, _MOST_ADDED_PER_CELL * len(points))
    for done in range(_ROUNDS):
        report(done / _ROUNDS)
        wrong = np.flatnonzero((labels >= 0) & (owners[nearest] != labels))
        lost = np.bincount(labels[wrong], masses[wrong], len(sizes))
        if lost.sum() <= _WRONG_SHARE * sizes.sum() and (lost <= _WRONG_SHARE_OF_A_CLUSTER * sizes).all():
            break
        # One prototype often mends several rows, so the first rounds add few.
        wrong = wrong[:: len(wrong) // (len(points) // 2 + 1) + 1]
        again, fresh = wrong[places[wrong] >= 0], wrong[places[wrong] < 0]
        if len(fresh) > (room := most - len(points)):
            fresh = fresh[np.arange(room) * len(fresh) // max(room, 1)]
        if not len(wrong := np.concatenate([again, fresh])):
            break
        tries[wrong] += 1
        added = _toward_own_cluster(nodes, labels, wrong, 1 / (1 + tries[wrong]), anchors)
        places[fresh] = len(points) + np.arange(len(fresh))
        points, owners = np.vstack([points, added[len(again) :]]), np.concatenate([owners, labels[fresh]])
        # A row that is still wrong has its prototype moved closer, and that one's rows look again.
        points[places[again]] = added[: len(again)]
        left = np.flatnonzero(np.isin(nearest, places[again]))
        rival, rival_costs = _nearest(nodes, added)
        nearest, costs = np.where(rival_costs < costs, places[wrong][rival], nearest), np.minimum(rival_costs, costs)
        if len(left):
            nearest[left], costs[left] = _nearest(nodes, points, left)
    used = np.bincount(nearest[labels >= 0], minlength=len(points)) > 0
    return Summary(points[used], owners[used], np.maximum(np.cumsum(used) - 1, 0)[nearest], costs)


def _cell_means(nodes: Neighborhood, labels: Integers) -> tuple[Floats, Integers]:
    """A cell is the rows of one cluster that are nearest to one seed. A cluster with no full cell is one itself."""
    from scipy.sparse import csr_array

    members = np.flatnonzero(labels >= 0)
    cells = min(2 * isqrt(len(members)), MOST_CELLS)
    # Evenly spaced nodes are spread like the rows, since nodes are in the order of a k-d tree.
    seeds = members[:: max(len(members) // cells, 2 * _LEAST_CELL_ROWS)]
    owners, places = labels[members], _nearest(nodes, nodes.rows[seeds])[0][members]
    _, cell, sizes = np.unique(owners * len(seeds) + places, return_inverse=True, return_counts=True)
    is_full = sizes[cell] >= _LEAST_CELL_ROWS
    kept = is_full | (np.bincount(owners, is_full) == 0)[owners]
    codes = np.where(is_full, cell, len(sizes) + owners)[kept]
    counts = np.bincount(codes)
    sums = csr_array((np.ones(len(codes)), (codes, members[kept])), (len(counts), len(labels))) @ nodes.rows
    found = np.zeros(len(counts), np.int64)
    found[codes] = owners[kept]
    return sums[counts > 0] / counts[counts > 0, None], found[counts > 0]


def _toward_own_cluster(
    nodes: Neighborhood, labels: Integers, chosen: Integers, shares: Floats, anchors: Floats
) -> Floats:
    """Points at `shares` of the way from nodes to the mean of their neighbours in their own cluster."""
    ends = nodes.neighbors.slots[chosen, : 2 * _LEAST_CELL_ROWS]
    is_own = labels[ends] == labels[chosen, None]
    # Its anchor, the cluster's first prototype, counts a little, so a node with no such neighbour has somewhere to go.
    weight = 0.01
    sums = np.einsum("ij,ijk->ik", is_own, nodes.rows[ends]) + weight * anchors[labels[chosen]]
    means = sums / (is_own.sum(axis=1, keepdims=True) + weight)
    return np.asarray(nodes.rows[chosen] + shares[:, None] * (means - nodes.rows[chosen]))


def _nearest(nodes: Neighborhood, points: Floats, only: Integers | None = None) -> tuple[Integers, Floats]:
    rows = nodes.rows if only is None else nodes.rows[only]
    parts = np.array_split(rows, len(rows) // _TASK_ROWS + 1)
    found = parallel_map(lambda part: _nearest_to_run(part, points, nodes.manhattan), parts)
    return np.concatenate([part[0] for part in found]), np.concatenate([part[1] for part in found])


def _nearest_to_run(rows: Floats, points: Floats, manhattan: bool) -> tuple[Integers, Floats]:
    """Consecutive nodes lie in a small box. A point is tried only if it beats every other's far corner."""
    columns, power = np.ascontiguousarray(rows.T), 1 if manhattan else 2
    below, above = columns.min(axis=1) - points, points - columns.max(axis=1)
    least, most = np.maximum(below, above).clip(0) ** power, np.abs(np.minimum(below, above)) ** power
    near = np.flatnonzero(least.sum(axis=1) <= most.sum(axis=1).min() * (1 + _ROUNDING))
    labels, costs, _ = nearest_in_block(plain_view(rows), points[near], manhattan)
    return near[labels], costs
