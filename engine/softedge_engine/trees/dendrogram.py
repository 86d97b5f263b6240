"""Linkage matrices in SciPy's layout: building, checking, cutting and laying out. Nothing here recurses."""

from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from softedge_engine.arrays import Flags, Floats, Integers
from softedge_engine.data import checks
from softedge_engine.errors import InvalidInput
from softedge_engine.simd.jit import inlined, kernel

_FIELD = "linkage_matrix"


def cut(linkage_matrix: ArrayLike, k: int | None = None, *, height: float | None = None) -> Integers:
    """Each row's cluster, numbered in the order of the clusters' first rows.

    `k` undoes the last k - 1 merges. `height` keeps each subtree that holds no merge above it.

    `linkage_matrix` is shaped (n - 1, 4), as SciPy's.

    >>> cut([[0, 1, 1.0, 2], [2, 3, 5.0, 3]], height=2).tolist()
    [0, 0, 1]
    """
    if k is None and height is None:
        raise InvalidInput("Give k or height to say where to cut the tree.", "k")
    matrix = checked_linkage(linkage_matrix)
    check_cut(len(matrix) + 1, k, height)
    return labels_at(matrix, k, height)


def check_cut(count: int, k: int | None, height: float | None) -> None:
    if k is not None and height is not None:
        raise InvalidInput("Give k or height, not both.", "height")
    if k is not None and checks.whole_number(k, "k", 1) > count:
        raise InvalidInput(f"k is {k}, but there are only {count} rows.", "k")
    if height is not None and (isinstance(height, bool) or not isinstance(height, Real) or not 0 <= height < np.inf):
        raise InvalidInput("height must be a finite number of at least 0.", "height")


def labels_at(matrix: Floats, k: int | None, height: float | None = None) -> Integers:
    return _labels(matrix, np.arange(len(matrix)) <= len(matrix) - k if k else np.less_equal(matrix[:, 2], height or 0))


def checked_linkage(values: ArrayLike) -> Floats:
    """A caller's matrix as float64, once it is known to be a tree. The tree of one row has no merges."""
    if (isinstance(values, list) and not values) or getattr(values, "size", None) == 0:
        return np.empty((0, 4))
    matrix = np.array(checks.matrix(values, _FIELD), np.float64, order="C")
    if matrix.shape[1] != 4:
        raise InvalidInput(f"Each row of {_FIELD} needs four numbers: two clusters, a height and a count.", _FIELD)
    _require(np.isfinite(matrix) & (matrix >= 0), 0, "must be a finite number of at least 0")
    count, sides = len(matrix) + 1, matrix[:, :2]
    exists = (sides == np.floor(sides)) & (sides < count + np.arange(count - 1)[:, None])
    _require(exists, 0, f"must be one of the rows 0 to {count - 1} or a cluster that an earlier merge made")
    children = sides.astype(np.int64)
    places, first_use = np.arange(children.size).reshape(-1, 2), np.full(2 * count, children.size)
    np.minimum.at(first_use, children.ravel(), places.ravel())
    _require(first_use[children] == places, 0, "names a cluster that is already merged")
    sizes = np.concatenate([np.ones(count), matrix[:, 3]])
    _require(sizes[children[:, :1]] == matrix[:, 3:] - sizes[children[:, 1:]], 3, "must count the two clusters' rows")
    return matrix


def _require(holds: Flags, first_column: int, rule: str) -> None:
    if not holds.all():
        row, column = map(int, np.argwhere(~holds)[0])
        column += first_column
        raise InvalidInput(f"Row {row}, column {column} of {_FIELD} {rule}.", _FIELD, row, column)


@inlined
def find_root(parents: Integers, member: int) -> int:
    # Most paths are this short, and steps taken unasked leave the processor no branch to guess.
    above: int = parents[np.uint64(parents[np.uint64(member)])]
    parents[np.uint64(member)] = above
    member = above
    while parents[member] != member:
        parents[member] = parents[parents[member]]
        member = parents[member]
    return member


@kernel
def to_linkage_matrix(left: Integers, right: Integers, heights: Floats) -> Floats:
    count = len(heights) + 1
    matrix = np.empty((count - 1, 4))
    # Joining the smaller set to the larger keeps the paths short, and narrow numbers keep them in the cache.
    parents, sizes = np.arange(count).astype(np.int32), np.ones(count, np.int32)
    nodes = np.arange(count).astype(np.int32)
    for step in range(count - 1):
        first, second = find_root(parents, left[step]), find_root(parents, right[step])
        matrix[step, 0], matrix[step, 1] = min(nodes[first], nodes[second]), max(nodes[first], nodes[second])
        matrix[step, 2], matrix[step, 3] = heights[step], sizes[first] + sizes[second]
        root = first if sizes[first] >= sizes[second] else second
        parents[first] = parents[second] = root
        sizes[root], nodes[root] = sizes[first] + sizes[second], count + step
    return matrix


@inlined
def _size(matrix: Floats, node: int) -> int:
    return 1 if node <= len(matrix) else int(matrix[node - len(matrix) - 1, 3])


@kernel
def _labels(matrix: Floats, kept: Flags) -> Integers:
    count = len(matrix) + 1
    parents = np.arange(2 * count - 1)
    for step in range(count - 1):
        first, second = int(matrix[step, 0]), int(matrix[step, 1])
        # After an inversion, a low merge can stand on one that is undone.
        kept[step] &= (first < count or kept[first - count]) and (second < count or kept[second - count])
        if kept[step]:
            parents[first] = parents[second] = count + step
    labels, numbers, found = np.empty(count, np.int64), np.zeros(len(parents), np.int64), 0
    for row in range(count):
        root = find_root(parents, row)
        if numbers[root] == 0:
            numbers[root] = found = found + 1
        labels[row] = numbers[root] - 1
    return labels


@kernel
def leaf_order(matrix: Floats) -> tuple[Integers, Integers]:
    """The rows of a checked tree from left to right, and the merge that joins each to the next."""
    count = len(matrix) + 1
    starts = np.zeros(2 * count - 1, np.int64)
    order, joins = np.empty(count, np.int64), np.empty(count - 1, np.int64)
    for step in range(count - 2, -1, -1):
        first, second = int(matrix[step, 0]), int(matrix[step, 1])
        starts[first] = starts[count + step]
        starts[second] = starts[first] + _size(matrix, first)
        joins[starts[second] - 1] = step
    for row in range(count):
        order[starts[row]] = row
    return order, joins
