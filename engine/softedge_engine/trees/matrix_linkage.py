"""Any linkage on a condensed matrix, by the Lance-Williams updates (after Müllner's generic algorithm, 2011).

Each cluster keeps a lower bound on its distance to the later ones, which is made exact only when it is the
least of all. That takes about n^2 steps. Of tied pairs, the one with the earliest first row merges first.
"""

from typing import NamedTuple, get_args

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.compiled import inlined, kernel, routine
from softedge_engine.progress import report, stage
from softedge_engine.simd import bits, load, lowest_bit, minimum, prefetch, smallest, splat
from softedge_engine.trees.distances import LANES, READ_AHEAD, Distances, condensed, row_base
from softedge_engine.trees.records import CENTER_LINKAGES, Linkage, Merges

_SINGLE, _COMPLETE, _AVERAGE, _WEIGHTED, _CENTROID, _MEDIAN, _WARD = range(7)
_PAIRS_PER_CALL = 1 << 22


class _Clusters(NamedTuple):
    """A cluster has the place of its first row."""

    sizes: Floats
    bounds: Floats
    """At first -1, so that each is made exact in turn."""
    nearest: Integers
    gone: Floats
    """0, or infinity for a place that is empty or past the end. Adding it hides a pair."""
    alive: Integers
    """The places in use, in order, and spare entries to read ahead into."""


def link_matrix(distances: Distances, linkage: Linkage) -> Merges:
    count, squared = len(distances.rows), linkage in CENTER_LINKAGES
    with stage("measuring distances", 0, 0.3):
        matrix = condensed(distances, squared)
    gone = np.zeros(count + LANES)
    gone[count:] = np.inf
    clusters = _Clusters(np.ones(count), gone - 1, np.full(count, count), gone, np.arange(count + READ_AHEAD))
    merges, rule, done = Merges.for_rows(count), get_args(Linkage).index(linkage), 0
    with stage("merging", 0.3, 1):
        while done < count - 1:
            done = _merge_some(matrix, clusters, rule, merges, done)
            report(1 - (1 - done / count) ** 2)
    return merges._replace(heights=np.sqrt(merges.heights)) if squared else merges


@kernel
def _merge_some(matrix: Floats, clusters: _Clusters, rule: int, merges: Merges, done: int) -> int:
    sizes, bounds, nearest, gone, _ = clusters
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


@routine
def _merge(matrix: Floats, clusters: _Clusters, living: int, rule: int, first: int, second: int) -> None:
    """Give `first` the union's distances. Each side's lie down its column, then along its row."""
    sizes, bounds, nearest, gone, alive = clusters
    count, place, pair = len(sizes), 0, (sizes[first], sizes[second], bounds[first])
    first_base, second_base = row_base(first, count), row_base(second, count)
    for early in alive[:READ_AHEAD]:
        prefetch(matrix, row_base(min(early, first), count) + first)
        prefetch(matrix, row_base(min(early, second), count) + second)
    while alive[place] < first:
        other, ahead = alive[place], row_base(alive[place + READ_AHEAD], count)
        prefetch(matrix, ahead + first)
        prefetch(matrix, ahead + second)
        base = row_base(other, count)
        distance = _update(matrix, base + first, base + second, rule, pair, sizes[other])
        if distance < bounds[other]:
            bounds[other], nearest[other] = distance, first
        place += 1
    place += 1
    while alive[place] < second:
        other = alive[place]
        prefetch(matrix, row_base(alive[place + READ_AHEAD], count) + second)
        _update(matrix, first_base + other, row_base(other, count) + second, rule, pair, sizes[other])
        place += 1
    for later in range(place + 1, living):
        other = alive[later - 1] = alive[later]
        _update(matrix, first_base + other, second_base + other, rule, pair, sizes[other])
    sizes[first], gone[second] = sizes[first] + sizes[second], np.inf


@inlined
def _update(matrix: Floats, first: int, second: int, rule: int, pair: tuple[float, ...], size: float) -> float:
    """Turn the distances from a cluster of `size` rows to the two sides into that to their union."""
    to_a, to_b, (a, b, height) = matrix[np.uint64(first)], matrix[np.uint64(second)], pair
    share = b / (a + b) if (rule == _AVERAGE) | (rule == _CENTROID) else 0.5
    distance: float = to_a + (to_b - to_a) * share
    if rule == _SINGLE:
        distance = min(to_a, to_b)
    elif rule == _COMPLETE:
        distance = max(to_a, to_b)
    elif rule == _WARD:
        distance = ((a + size) * to_a + (b + size) * to_b - size * height) / (a + b + size)
    elif rule >= _CENTROID:
        distance -= share * (1 - share) * height
    matrix[np.uint64(first)] = distance
    return distance
