"""Any linkage, by going through all pairs of clusters (after Müllner's generic algorithm, 2011).

Each cluster keeps a lower bound on its cost of joining a later one, which is made exact only when it is the
least of all. That takes about n^2 steps. Of tied pairs, the one with the earliest first row merges first.

The costs come from a `table`: a condensed matrix, which the Lance-Williams formulas update, or a tile of the
clusters' centres, which are measured afresh. Kernels tell them apart by `ndim`, and compile once for each.
"""

from typing import get_args

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.progress import report
from softedge_engine.simd.argmin import earliest, no_least, places_from, with_pack
from softedge_engine.simd.jit import inlined, kernel, routine
from softedge_engine.simd.tiles import EUCLIDEAN, LANES, distance_to_one, new_tile
from softedge_engine.simd.vector import Pack, address_of, bits, load, minimum, prefetch, store, where
from softedge_engine.specs.trees import Linkage
from softedge_engine.trees.distances import READ_AHEAD, row_base
from softedge_engine.trees.records import Merges

_RULES = {linkage: rule for rule, linkage in enumerate(get_args(Linkage))}
_SINGLE, _COMPLETE, _AVERAGE, _WEIGHTED, _CENTROID, _MEDIAN, _WARD, _ = _RULES.values()
_PAIRS_PER_CALL = 1 << 21
"""Between two chances to report progress or stop."""
_CACHED_ROWS = 1024
"""Beyond this the matrix leaves the cache, and prefetching pays."""

# The rows of `clusters`, in which a cluster has the place of its first row. `_GONE` is 0, or infinity for a place
# that is empty or past the end, so adding it hides a pair. `_SCALE` is 1 / (2 * size).
_SIZE, _SCALE, _BOUND, _NEAREST, _GONE = range(5)


def link_pairs(table: Floats, sizes: Floats, linkage: Linkage) -> Merges:
    """A matrix must hold squared distances for the linkages between centres. The table is used up."""
    count, rule, done = len(sizes), _RULES[linkage], 0
    merges = Merges.for_rows(count)
    clusters, alive = _first_clusters(table, sizes, rule), np.arange(count + READ_AHEAD, dtype=np.uint32)
    while done < count - 1:
        done = _merge_some(table, clusters, alive, rule, *merges, done)
        report(1 - (1 - done / count) ** 2)
    return merges


@kernel
def _first_clusters(table: Floats, sizes: Floats, rule: int) -> Floats:
    count = len(sizes)
    clusters = new_tile(sizes, _GONE + 1, count // LANES + 2).reshape(_GONE + 1, -1)
    for place in range(clusters.shape[1]):
        size = sizes[min(place, count - 1)]
        clusters[_SIZE, place], clusters[_SCALE, place] = size, 0.5 / size
        clusters[_BOUND, place] = clusters[_GONE, place] = 0 if place < count else np.inf
    if table.ndim == 1 and rule == _WARD and sizes.max() > 1:
        _weigh_pairs(table, clusters[_SCALE, :count])
    for place in range(count):
        _find_nearest(table, clusters, count, rule, place)
    return clusters


@routine
def _weigh_pairs(matrix: Floats, scales: Floats) -> None:
    """Turn squared distances into Ward's costs."""
    for first in range(len(scales)):
        for second in range(first + 1, len(scales)):
            matrix[np.uint64(row_base(first, len(scales)) + second)] /= scales[first] + scales[second]


@kernel
def _merge_some(
    table: Floats,
    clusters: Floats,
    alive: Integers,
    rule: int,
    left: Integers,
    right: Integers,
    heights: Floats,
    done: int,
) -> int:
    """`alive` lists the places in use, in order, with spare entries to read ahead into."""
    count = len(heights) + 1
    for _turn in range(_PAIRS_PER_CALL // count + 1):
        first, cost = _cheapest(clusters, count)
        second = int(clusters[_NEAREST, first])
        if _still_costs(table, clusters, count, rule, first, second, cost):
            left[done], right[done], heights[done] = first, second, np.sqrt(cost) if rule >= _CENTROID else cost
            if done and rule not in (_CENTROID, _MEDIAN):  # Only rounding can make the others' heights fall.
                heights[done] = max(heights[done], heights[done - 1])
            sizes = clusters[_SIZE, first], clusters[_SIZE, second]
            clusters[_SIZE, first], clusters[_SCALE, first] = sum(sizes), 0.5 / sum(sizes)
            clusters[_BOUND, second] = clusters[_GONE, second] = np.inf
            if table.ndim == 1:
                _merge_distances(table, clusters, alive, count - done, rule, first, second, (*sizes, cost))
            else:
                _merge_centers(table, clusters, rule, first, second, sizes[1] / sum(sizes))
            done += 1
            if done == count - 1:
                break
        _find_nearest(table, clusters, count, rule, first)
    return done


@inlined
def _cheapest(clusters: Floats, count: int) -> tuple[int, float]:
    least = no_least(clusters)
    for first in range(0, count, LANES):
        least = with_pack(least, load(clusters, _BOUND, first), first)
    return earliest(least)


@inlined
def _center_costs(tile: Floats, clusters: Floats, rule: int, place: int, first: int) -> Pack:
    """Of joining the clusters in the strip that starts at `first`."""
    costs = distance_to_one(tile, first // LANES, tile[place // LANES].T, place % LANES, EUCLIDEAN)
    if rule == _WARD:
        costs /= load(clusters, _SCALE, first) + clusters[_SCALE, place]
    return costs + load(clusters, _GONE, first)


@inlined
def _still_costs(table: Floats, clusters: Floats, count: int, rule: int, first: int, second: int, cost: float) -> bool:
    if table.ndim == 1:
        return bool(table[row_base(first, count) + second] + clusters[_GONE, second] == cost)
    lane = second % LANES
    return bool(bits(_center_costs(table, clusters, rule, first, second - lane) == cost) >> lane & 1)


@routine
def _find_nearest(table: Floats, clusters: Floats, count: int, rule: int, place: int) -> None:
    least = no_least(clusters)
    if table.ndim == 1:
        for first in range(place + 1, count, LANES):
            least = with_pack(least, load(table, row_base(place, count) + first) + load(clusters, _GONE, first), first)
    else:
        start = place - place % LANES
        costs = where(places_from(start) > place, _center_costs(table, clusters, rule, place, start), np.inf)
        least = with_pack(least, costs, start)
        for first in range(start + LANES, count, LANES):
            least = with_pack(least, _center_costs(table, clusters, rule, place, first), first)
    clusters[_NEAREST, place], clusters[_BOUND, place] = earliest(least)


@routine
def _merge_centers(tile: Floats, clusters: Floats, rule: int, place: int, other: int, share: float) -> None:
    center, towards = tile[place // LANES, :, place % LANES], tile[other // LANES, :, other % LANES]
    for feature in range(len(center)):
        center[feature] += (towards[feature] - center[feature]) * (0.5 if rule == _MEDIAN else share)
    # A Ward merge brings no other cluster closer.
    for first in range(0, 0 if rule == _WARD else place, LANES):
        costs = where(places_from(first) < place, _center_costs(tile, clusters, rule, place, first), np.inf)
        bounds = load(clusters, _BOUND, first)
        store(where(costs < bounds, place, load(clusters, _NEAREST, first)), clusters, _NEAREST, first)
        store(minimum(costs, bounds), clusters, _BOUND, first)


@routine
def _merge_distances(
    matrix: Floats,
    clusters: Floats,
    alive: Integers,
    living: int,
    rule: int,
    first: int,
    second: int,
    pair: tuple[float, ...],
) -> None:
    """Give `first` the union's distances. Each side's lie down its column, then along its row."""
    count, place = len(alive) - READ_AHEAD, 0
    sizes, bounds = clusters[_SIZE], clusters[_BOUND]
    first_base, second_base, is_large = row_base(first, count), row_base(second, count), count > _CACHED_ROWS
    for early in alive[: READ_AHEAD * is_large]:
        prefetch(address_of(matrix, row_base(min(early, first), count) + first))
        prefetch(address_of(matrix, row_base(min(early, second), count) + second))
    while alive[place] < first:
        other = alive[place]
        if is_large:
            ahead = row_base(alive[place + READ_AHEAD], count)
            prefetch(address_of(matrix, ahead + first))
            prefetch(address_of(matrix, ahead + second))
        base = row_base(other, count)
        distance = _update(matrix, base + first, base + second, rule, pair, sizes[other])
        if distance < bounds[other]:
            bounds[other], clusters[_NEAREST, other] = distance, first
        place += 1
    place += 1
    while alive[place] < second:
        other = alive[place]
        if is_large:
            prefetch(address_of(matrix, row_base(alive[place + READ_AHEAD], count) + second))
        _update(matrix, first_base + other, row_base(other, count) + second, rule, pair, sizes[other])
        place += 1
    for later in range(place + 1, living):
        other = alive[later - 1] = alive[later]
        _update(matrix, first_base + other, second_base + other, rule, pair, sizes[other])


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
