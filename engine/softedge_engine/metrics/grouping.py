"""A clustering as the scores see it: which rows take part, in which cluster, and with what weight."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from softedge_engine.arrays import Flags, Floats, Integers
from softedge_engine.data import checks
from softedge_engine.data.points import Points, weights_of
from softedge_engine.errors import InvalidInput
from softedge_engine.parallel.blocks import LocalBlocks
from softedge_engine.simd.jit import kernel

LEFT_OUT = -1


@dataclass(frozen=True, eq=False)
class Grouping:
    clusters: Integers
    """The labels in use, ascending."""
    codes: Integers
    """Each row's place in `clusters`, or `LEFT_OUT`."""
    weights: Floats

    @cached_property
    def kept(self) -> Flags:
        return self.codes >= 0

    @cached_property
    def sizes(self) -> Integers:
        return np.bincount(self.codes + 1)[1:]

    @cached_property
    def masses(self) -> Floats:
        return self.totals(np.ones(len(self.codes)))

    @cached_property
    def excluded(self) -> int:
        return len(self.codes) - int(np.count_nonzero(self.kept))

    @cached_property
    def unit(self) -> float:
        """The weight that counts as one row: 1, or the least weight if that is smaller, within reason."""
        weights = self.weights[self.kept] if self.excluded else self.weights
        return float(max(min(weights.min(), 1), 1e-15 * weights.max()))

    def totals(self, per_row: Floats) -> Floats:
        """Each cluster's weighted sum."""
        values = np.asarray(per_row, np.float64).reshape(self.codes.shape)  # The kernel checks no bounds.
        return _weighted_sums(self.codes, self.weights, values, len(self.clusters))

    def order(self) -> Integers:
        """The kept rows, cluster by cluster, and ascending within each."""
        return _first_of_each(self.codes, np.arange(len(self.codes)), self.sizes)

    def sample(self, size: int, seed: int) -> Integers:
        """`size` kept rows, ascending, shared out by cluster size. More if it takes more to give each cluster two."""
        least = np.minimum(self.sizes, 2)
        spare = np.cumsum(self.sizes - least)
        wanted = np.clip(size - least.sum(), 0, spare[-1])
        quotas = least + np.diff(spare * wanted // max(spare[-1], 1), prepend=0)
        return np.sort(_first_of_each(self.codes, np.random.default_rng(seed).permutation(len(self.codes)), quotas))

    def only(self, rows: Integers) -> "Grouping":
        return replace(self, codes=self.codes[rows], weights=self.weights[rows])


@kernel
def _weighted_sums(codes: Integers, weights: Floats, values: Floats, k: int) -> Floats:
    sums = np.zeros(k + 1)
    for row in range(len(codes)):
        sums[np.uint64(codes[row] + 1)] += weights[row] * values[row]
    return sums[1:]


def _first_of_each(codes: Integers, rows: Integers, quotas: Integers) -> Integers:
    """Cluster by cluster, as many of its `rows` as its quota."""
    ends = quotas.cumsum()
    return _deal(codes, rows, ends - quotas, ends)


@kernel
def _deal(codes: Integers, rows: Integers, places: Integers, ends: Integers) -> Integers:
    found, dealt = np.empty(ends[-1], np.int64), 0
    for at in range(len(rows)):
        code = codes[rows[at]]
        if code >= 0 and places[code] < ends[code]:
            found[places[code]] = rows[at]
            places[code] += 1
            dealt += 1
            if dealt == len(found):
                break
    return found


def checked_labels(labels: ArrayLike, field: str, count: int | None = None) -> Integers:
    """As int64, shaped (count,). An error names `field`."""
    array = np.asarray(labels)
    if array.ndim != 1 or array.size == 0 or array.dtype.kind not in "iub":
        raise InvalidInput(f"{field} must be a flat array of whole numbers, one for each row.", field)
    if count is not None and len(array) != count:
        raise InvalidInput(f"{field} has {len(array)} entries, but there are {count} rows.", field)
    return array.astype(np.int64, copy=False)


def numbered(values: Integers) -> tuple[Integers, Integers]:
    """The distinct values, ascending, and each entry's place among them."""
    low = int(values.min())
    if int(values.max()) - low > 4 * len(values):
        return np.unique(values, return_inverse=True)
    shifted = values - low
    counts = np.bincount(shifted)
    present = counts.nonzero()[0]
    return present + low, shifted if len(present) == len(counts) else ((counts > 0).cumsum() - 1)[shifted]


def group(labels: ArrayLike, weights: Floats) -> Grouping:
    """Rows labelled `LEFT_OUT`, and rows of weight 0, take no part."""
    checked, weights = checked_labels(labels, "labels", len(weights)), np.asarray(weights, np.float64)
    kept = (checked != LEFT_OUT) & (weights > 0)
    if not (count := np.count_nonzero(kept)):
        raise InvalidInput("Every row is left out or has weight 0, so no cluster remains.", "labels")
    if count == len(kept):
        return Grouping(*numbered(checked), weights)
    codes = np.full(len(checked), LEFT_OUT)
    clusters, codes[kept] = numbered(checked[kept])
    return Grouping(clusters, codes, weights)


def grouped(points: Points, labels: ArrayLike) -> tuple[Points, Grouping]:
    """The grouping, and the points with their scaling fitted to its rows alone."""
    grouping = group(labels, weights_of(points))
    return points.without(~grouping.kept) if grouping.excluded else points, grouping


def with_rows(points: Points, rows: Floats, weights: Floats) -> Points:
    """Some of the points' raw rows, such as a sample, as points of their own in the same space."""
    return replace(points, blocks=LocalBlocks.of(rows, weights))


def checked_centers(centers: ArrayLike, features: int) -> Floats:
    """As float64, shaped (k, features)."""
    matrix = checks.matrix(centers, "centers")
    checks.magnitude(matrix, "centers")
    if matrix.shape[1] != features:
        raise InvalidInput(f"Each of the centers needs {features} numbers, one per feature.", "centers")
    return matrix.astype(np.float64)
