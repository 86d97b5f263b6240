"""DIANA (Kaufman and Rousseeuw, 1990): split each cluster by growing a splinter group; the height is its diameter.

The textbook method sums all distances again for each row it moves. Here every row keeps its sums and its
farthest partner, and the two halves inherit them, so a move costs one pass over the cluster and the whole
tree about n^2 steps. Of tied rows, the earliest moves first.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softedge_engine.arrays import Floats, Integers
from softedge_engine.progress import report, stage
from softedge_engine.simd.jit import kernel, routine
from softedge_engine.simd.vector import address_of, prefetch
from softedge_engine.trees.distances import READ_AHEAD, Distances, condensed, row_base
from softedge_engine.trees.records import Merges

_PAIRS_PER_CALL = 1 << 22
"""Between two chances to report progress or stop."""
# Inherited sums are differences, so they are taken afresh once a cluster has shrunk to these shares.
_LEAST_SIZE_SHARE = 0.5
_LEAST_DIAMETER_SHARE = 1e-2
_ROUNDING = 1e-12
"""A gain below this share of the diameter is a tie, and moves no row."""

_MEMBER = np.dtype(
    [
        ("row", np.int64),
        ("total", np.float64),  # of its distances within the cluster
        ("to_splinter", np.float64),  # the part of `total` that leads to the splinter group
        ("reach", np.float64),  # the distance to `farthest`: only an upper bound once that has left
        ("farthest", np.int64),
        ("moved", np.int64),
    ]
)
_CLUSTER = np.dtype(
    [
        ("start", np.int64),
        ("stop", np.int64),
        ("summed", np.int64),  # members before this place have their sums
        ("moved", np.int64),
        ("diameter", np.float64),
        ("summed_size", np.int64),
        ("summed_diameter", np.float64),
    ]
)


class _State(NamedTuple):
    members: NDArray[Any]
    """Each cluster is a run of these, in the order of their rows."""
    spare: NDArray[Any]
    owners: Integers
    """For each row, where its cluster starts."""
    stack: NDArray[Any]
    """The clusters still to split."""


def diana(distances: Distances) -> Merges:
    count = len(distances.rows)
    with stage("measuring distances", 0, 0.1):
        matrix = condensed(distances)
    members, stack = np.zeros(count, _MEMBER), np.zeros(count, _CLUSTER)
    members["row"], stack["stop"][0], stack["summed_size"][0] = np.arange(count), count, count
    state = _State(members, members.copy(), np.zeros(count, np.int64), stack)
    merges, depth, left = Merges.for_rows(count), 1, count - 1
    with stage("splitting", 0.1, 1):
        while left:
            depth, left = _split_some(matrix, state, merges, depth, left)
            waiting = stack[:depth]
            report(1 - float(np.sum((waiting["stop"] - waiting["start"] - waiting["moved"] / 2) ** 2)) / count**2)
    return merges.reordered(np.argsort(merges.heights, kind="stable"))


def divisive_coefficient(matrix: Floats) -> float | None:
    """The mean over the rows of 1 - (diameter of the last cluster it was in) / (diameter of all)."""
    count = len(matrix) + 1
    if count == 1 or matrix[-1, 2] == 0:
        return None
    return float(1 - np.sum((matrix[:, :2] < count) * matrix[:, 2:3]) / count / matrix[-1, 2])


@kernel
def _split_some(matrix: Floats, state: _State, merges: Merges, depth: int, left: int) -> tuple[int, int]:
    """Take steps of one pass each. Splits are recorded from the end, so that parts come before their whole."""
    work = 0
    while left and work < _PAIRS_PER_CALL:
        cluster = state.stack[depth - 1]
        work += cluster.stop - cluster.start
        if cluster.stop - cluster.start == 1:
            depth -= 1
        elif cluster.summed < cluster.stop:
            _sum_next(matrix, state.members, cluster)
        elif (cluster.moved or _settle_diameter(matrix, state, cluster)) and not _move(matrix, state.members, cluster):
            left -= 1
            merges.heights[left] = cluster.diameter
            merges.left[left], merges.right[left] = _divide(state, depth)
            depth += 1
    return depth, left


@routine
def _sum_next(matrix: Floats, members: NDArray[Any], cluster: Any) -> None:
    """Count the pairs of one member with the later ones, which lie along one row of the matrix."""
    member = members[cluster.summed]
    row, total, reach, farthest = member.row, member.total, member.reach, member.farthest
    base = row_base(row, len(members))
    cluster.summed += 1
    for other in members[cluster.summed : cluster.stop]:
        distance = matrix[np.uint64(base + other.row)]
        total += distance
        other.total += distance
        if distance > reach:
            reach, farthest = distance, other.row
    member.total, member.reach, member.farthest = total, reach, farthest
    cluster.summed_diameter = max(cluster.summed_diameter, reach)


@routine
def _sum_afresh(members: NDArray[Any], cluster: Any) -> None:
    cluster.summed, cluster.summed_size, cluster.summed_diameter = cluster.start, cluster.stop - cluster.start, 0
    for member in members[cluster.start : cluster.stop]:
        member.total, member.reach, member.farthest = 0, 0, member.row


@routine
def _settle_diameter(matrix: Floats, state: _State, cluster: Any) -> bool:
    """Whether the diameter is now known and the sums are sound. If not, take a step towards that."""
    members, widest = state.members, cluster.start
    for place in range(cluster.start, cluster.stop):
        if members[place].reach > members[widest].reach:
            widest = place
    member = members[widest]
    if member.reach < _LEAST_DIAMETER_SHARE * cluster.summed_diameter:
        _sum_afresh(members, cluster)
        return False
    if member.reach == 0 or state.owners[member.farthest] == cluster.start:
        cluster.diameter = member.reach
        return True
    member.reach = 0
    for other in members[widest + 1 : cluster.stop]:
        distance = matrix[np.uint64(row_base(member.row, len(members)) + other.row)]
        if distance > member.reach:
            member.reach, member.farthest = distance, other.row
    return False


@routine
def _move(matrix: Floats, members: NDArray[Any], cluster: Any) -> bool:
    """Move the row that is, on average, nearest to the splinter group compared with the rest, if any is nearer."""
    others = cluster.stop - cluster.start - cluster.moved - 1
    if others == 0:
        return False
    per_other, per_moved, margin = 1 / others, 1 / max(cluster.moved, 1), _ROUNDING * cluster.diameter
    best, chosen = margin if cluster.moved else -np.inf, -1
    for place in range(cluster.start, cluster.stop):
        member = members[place]
        gain = (member.total - member.to_splinter) * per_other - member.to_splinter * per_moved
        if (gain > best) & (member.moved == 0):
            best, chosen = gain + margin, place
    if chosen < 0:
        return False
    members[chosen].moved, row = 1, members[chosen].row
    cluster.moved += 1
    count, base = len(members), row_base(row, len(members))
    for place in range(cluster.start - READ_AHEAD, chosen):
        prefetch(address_of(matrix, row_base(members[min(place + READ_AHEAD, chosen)].row, count) + row))
        if place >= cluster.start:
            members[place].to_splinter += matrix[np.uint64(row_base(members[place].row, count) + row)]
    for member in members[chosen + 1 : cluster.stop]:
        member.to_splinter += matrix[np.uint64(base + member.row)]
    return True


@routine
def _divide(state: _State, depth: int) -> tuple[int, int]:
    """Replace the top of the stack by the rest and the splinter group, and return a row of each."""
    members, spare, owners, stack = state
    stack[depth] = stack[depth - 1]
    rest, splinter = stack[depth - 1], stack[depth]
    start, stop, middle = rest.start, rest.stop, rest.stop - rest.moved
    rest.stop, splinter.start = start, middle
    splinter.stop = middle
    for place in range(start, stop):
        spare[place] = members[place]
    for member in spare[start:stop]:
        part = splinter if member.moved else rest
        member.total = member.to_splinter if member.moved else member.total - member.to_splinter
        member.to_splinter, member.moved, owners[member.row] = 0, 0, part.start
        members[part.stop] = member
        part.stop += 1
    for part in (rest, splinter):
        part.moved = 0
        if part.stop - part.start <= _LEAST_SIZE_SHARE * part.summed_size:
            _sum_afresh(members, part)
    return members[start].row, members[middle].row
