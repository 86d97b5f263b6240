"""Distances from rows to centres: the two nearest, or all of them. Ties go to the lower number."""

from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.data.points import Points
from softedge_engine.simd.jit import inlined, kernel, routine
from softedge_engine.simd.math import is_single
from softedge_engine.simd.tiles import (
    View,
    copy_lanes,
    distance_to_four,
    distance_to_one,
    load_strip,
    measure,
    new_tile,
    plain_view,
    scaled_value,
)
from softedge_engine.simd.vector import Pack, lanes, load, longer, shorter, splat, store, where, write

CHUNK = 64
"""Centres measured at a time, so that their distances stay in the fastest cache."""
LABEL, BEST, SECOND = range(3)
Ranking = tuple[Pack, Pack, Pack]


class Nearest(NamedTuple):
    """Per row. Distances are squared Euclidean, or Manhattan."""

    labels: Integers
    best: Floats
    second: Floats


@routine
def two_nearest(tile: Floats, centers: Floats, manhattan: bool, ahead: int, out: Floats) -> None:
    """Leave the first strip's results in `out[0, LABEL]`, `BEST` and `SECOND`."""
    # A constant flag gives each metric a loop without a branch.
    label, best, second = _rank_all(tile, centers, True, ahead) if manhattan else _rank_all(tile, centers, False, ahead)
    store(label, out, 0, LABEL)
    store(best, out, 0, BEST)
    store(second, out, 0, SECOND)


@inlined
def _rank_all(tile: Floats, centers: Floats, manhattan: bool, ahead: int) -> Ranking:
    found, first = (splat(tile, 0), splat(tile, np.inf), splat(tile, np.inf)), 0
    while first + 4 <= len(centers):
        a, b, c, d = distance_to_four(tile, 0, centers, first, manhattan, ahead)
        found = _ranked(_ranked(found, a, first, manhattan), b, first + 1, manhattan)
        found = _ranked(_ranked(found, c, first + 2, manhattan), d, first + 3, manhattan)
        first += 4
    for center in range(first, len(centers)):
        found = _ranked(found, distance_to_one(tile, 0, centers, center, manhattan, ahead), center, manhattan)
    return found


@inlined
def _ranked(found: Ranking, distance: Pack, center: int, manhattan: bool) -> Ranking:
    label, best, second = found
    # Rounded data ties often under Manhattan distance, and rounding error must not break such ties.
    nearer = (distance * (1 + (1e-6 if is_single(best) else 1e-9)) if manhattan else distance) < best
    return where(nearer, center, label), shorter(best, distance), shorter(second, longer(best, distance))


@kernel
def nearest_in_block(view: View, centers: Floats, manhattan: bool) -> tuple[Integers, Floats, Floats]:
    count = len(view.rows)
    labels, best, second = np.empty(count, np.int64), np.empty(count, centers.dtype), np.empty(count, centers.dtype)
    tile, scratch = new_tile(centers, 1, centers.shape[1]), new_tile(centers, 1, 3)
    _nearest_rows(view, centers, manhattan, tile, scratch, Nearest(labels, best, second))
    return labels, best, second


@routine
def _nearest_rows(view: View, centers: Floats, manhattan: bool, tile: Floats, scratch: Floats, out: Nearest) -> None:
    for first in range(0, len(view.rows), lanes(tile)):
        ahead = load_strip(view, None, first, len(view.rows), tile, 0)
        two_nearest(tile, centers, manhattan, ahead, scratch)
        write(load(scratch, 0, LABEL), out.labels, first)
        write(load(scratch, 0, BEST), out.best, first)
        write(load(scratch, 0, SECOND), out.second, first)


@kernel
def distances_in_block(view: View, centers: Floats, manhattan: bool) -> Floats:
    count = len(view.rows)
    distances = np.empty((count, len(centers)), centers.dtype)
    tile, scratch = new_tile(centers, 1, centers.shape[1]), new_tile(centers, 1, len(centers))
    for first in range(0, count, lanes(tile)):
        load_strip(view, None, first, count, tile, 0)
        measure(tile, 0, centers, 0, len(centers), manhattan, scratch)
        copy_lanes(scratch, 0, distances, first)
    return distances


@kernel
def own_distances(view: View, labels: Integers, centers: Floats) -> Floats:
    """Each row's squared distance to `centers[label]`, in their precision; 0 for a negative label."""
    result = np.zeros(len(labels), centers.dtype)
    _fill_own_distances(view, labels, centers, new_tile(view.offset, 1, centers.shape[1] * view.cosine), result)
    return result


@routine
def _fill_own_distances(view: View, labels: Integers, centers: Floats, tile: Floats, out: Floats) -> None:
    for row in range(len(labels)):
        lane = np.uint64(row % lanes(tile))
        # Unit rows made in any other way would round differently, and a row on its centre would not get 0.
        if view.cosine and not lane:
            load_strip(view, None, row, len(labels), tile, 0)
        if labels[row] >= 0:
            label, squared = np.uint64(labels[row]), centers.dtype.type(0)
            for feature in range(centers.shape[1]):
                value = tile[0, feature, lane] if view.cosine else scaled_value(view, row, feature)
                difference = value - centers[label, feature]
                squared += difference * difference
            out[row] = squared


def nearest(points: Points, centers: Floats) -> Nearest:
    parts = points.map(nearest_in_block, centers, False)
    return Nearest(*parts[0]) if len(parts) == 1 else Nearest(*map(np.concatenate, zip(*parts, strict=True)))


def distances_between(rows: Floats, others: Floats) -> Floats:
    """Euclidean distances from a few scaled rows to a few others."""
    return np.sqrt(distances_in_block(plain_view(rows), others, False))


def gaps(centers: Floats) -> Floats:
    """Each centre's distance to its nearest other centre; infinite if it is the only one."""
    return np.sqrt(nearest_in_block(plain_view(centers), centers, False)[2])
