"""Any linkage on a condensed matrix, by the Lance-Williams updates (after Müllner's generic algorithm, 2011).

Each cluster keeps a lower bound on its distance to the later ones, which is made exact only when it is the
least of all. That takes about n^2 steps. Of tied pairs, the one with the earliest first row merges first.
"""

from typing import NamedTuple, get_args

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.compiled import inlined, kernel, routine
from softedge_engine.progress import report, stage
from softedge_engine.simd import bits, load, lowest_bit, minimum, smallest, splat
from softedge_engine.trees.distances import LANES, READ_AHEAD, Distances, condensed, prefetch, row_base
from softedge_engine.trees.records import CENTER_LINKAGES, Linkage, Merges

_SINGLE, _COMPLETE, _AVERAGE, _WEIGHTED, _CENTROID, _MEDIAN, _WARD = range(7)
_PAIRS_PER_CALL = 1 << 22


class _Clusters(NamedTuple):
    """A cluster has the place of its first row."""

    sizes: Floats
    bounds: Floats
    nearest: Integers
    gone: Floats
    """0, or infinity for a place that is empty or past the end. Adding it hides a pair."""
    alive: Integers
    bases: Integers
    """The `row_base` of each in `alive`."""


def link_matrix(distances: Distances, linkage: Linkage) -> Merges:
    count, squared = len(distances.rows), linkage in CENTER_LINKAGES
    with stage("measuring distances", 0, 0.3):
        matrix = condensed(distances, squared)
    gone = np.zeros(count + LANES)
    gone[count:] = np.inf
    clusters = _Clusters(
        np.ones(count),
        gone - 1,
        np.full(count, count),
        gone,
        np.arange(count),
        row_base.py_func(np.arange(count + READ_AHEAD), count),
    )
    merges, rule, done = Merges.for_rows(count), get_args(Linkage).index(linkage), 0
    with stage("merging", 0.3, 1):
        while done < count - 1:
            done = _merge_some(matrix, clusters, rule, merges, done)
            report(1 - (1 - done / count) ** 2)
    return merges._replace(heights=np.sqrt(merges.heights)) if squared else merges


@kernel
def _merge_some(matrix: Floats, clusters: _Clusters, rule: int, merges: Merges, done: int) -> int:
    sizes, bounds, nearest, gone, _, _ = clusters
    count = len(sizes)
    for _turn in range(_PAIRS_PER_CALL // count + 1):
        first, height = _least(bounds, 0, gone, 0)
        second, base = nearest[first], row_base(first, count)
        if gone[second] == 0 and matrix[base + second] == height:
            merges.left[done], merges.right[done], merges.heights[done] = first, second, height
            _merge(matrix, clusters, count - done, rule, first, second)
            done += 1
            if done == count - 1:
                break
        nearest[first], bounds[first] = _least(matrix, base, gone, first + 1)
    return done


@routine
def _least(values: Floats, base: int, gone: Floats, first: int) -> tuple[int, float]:
    """The earliest place from `first` on with the least `values[base + place]`, and that value."""
    count, lows = len(gone) - LANES, splat(values, np.inf)
    for place in range(first, count, LANES):
        lows = minimum(lows, load(values, base + place) + load(gone, place))
    low = smallest(lows)
    for place in range(first, count, LANES):
        found = bits(load(values, base + place) + load(gone, place) == low)
        if found:
            return place + lowest_bit(found), low
    return count, low


@inlined
def _merge(matrix: Floats, clusters: _Clusters, living: int, rule: int, first: int, second: int) -> None:
    """Give `first` the union's distances. They lie in its column, then in its row, and so do those of `second`."""
    sizes, bounds, nearest, gone, alive, bases = clusters
    weights = sizes[first], sizes[second], bounds[first]
    first_place, second_place = np.searchsorted(alive[:living], first), np.searchsorted(alive[:living], second)
    for place in range(min(READ_AHEAD, second_place)):
        prefetch(matrix, bases[place] + second)
        prefetch(matrix, bases[min(place, first_place)] + first)
    for place in range(np.uint64(first_place)):
        ahead = bases[np.uint64(place + READ_AHEAD)]
        prefetch(matrix, ahead + first)
        prefetch(matrix, ahead + second)
        other = np.uint64(alive[place])
        merged = _update(matrix, bases[place] + first, bases[place] + second, rule, weights, sizes[other])
        if merged < bounds[other]:
            bounds[other], nearest[other] = merged, first
    first_base, second_base = bases[first_place], bases[second_place]
    for place in range(np.uint64(first_place + 1), np.uint64(second_place)):
        prefetch(matrix, bases[np.uint64(place + READ_AHEAD)] + second)
        other = alive[place]
        _update(matrix, first_base + other, bases[place] + second, rule, weights, sizes[np.uint64(other)])
    for place in range(np.uint64(second_place), np.uint64(living - 1)):
        other = alive[place] = alive[place + np.uint64(1)]
        bases[place] = bases[place + np.uint64(1)]
        _update(matrix, first_base + other, second_base + other, rule, weights, sizes[np.uint64(other)])
    sizes[first], gone[second] = sizes[first] + sizes[second], np.inf


@inlined
def _update(matrix: Floats, first: int, second: int, rule: int, weights: tuple[float, ...], size: float) -> float:
    a, b, height = weights
    merged = matrix[np.uint64(first)] = _updated(
        rule, matrix[np.uint64(first)], matrix[np.uint64(second)], height, a, b, size
    )
    return merged


@inlined
def _updated(rule: int, to_a: float, to_b: float, height: float, a: float, b: float, size: float) -> float:
    """The distance from a cluster of `size` rows to the union of those with `a` and `b` rows."""
    if rule == _SINGLE:
        return min(to_a, to_b)
    if rule == _COMPLETE:
        return max(to_a, to_b)
    if rule == _WARD:
        return ((a + size) * to_a + (b + size) * to_b - size * height) / (a + b + size)
    share = b / (a + b) if (rule == _AVERAGE) | (rule == _CENTROID) else 0.5
    mean = to_a + (to_b - to_a) * share
    return mean if rule < _CENTROID else mean - share * (1 - share) * height
