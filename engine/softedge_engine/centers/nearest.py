"""Distances from rows to centres: the two nearest, or all of them. Ties go to the lower number."""

from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.compiled import kernel, routine
from softedge_engine.elementary import is_single
from softedge_engine.points import Points
from softedge_engine.simd import lanes, load, maximum, minimum, splat, store, where
from softedge_engine.tiles import View, copy_lanes, load_strip, measure, new_tile, plain_view

CHUNK = 64
"""Centres measured at a time, so that their distances stay in the fastest cache."""
LABEL, BEST, SECOND = range(3)


class Nearest(NamedTuple):
    """Per row. Distances are squared Euclidean, or Manhattan."""

    labels: Integers
    best: Floats
    second: Floats


@routine
def two_nearest(tile: Floats, centers: Floats, manhattan: bool, scratch: Floats) -> None:
    """Leave the first strip's results in `scratch[0, LABEL]`, `BEST` and `SECOND`. Its height is `CHUNK`."""
    best = second = splat(tile, np.inf)
    label = splat(tile, 0)
    tie = 1 + (1e-6 if is_single(tile) else 1e-9)
    for first in range(0, len(centers), CHUNK):
        stop = min(first + CHUNK, len(centers))
        measure(tile, 0, centers, first, stop, manhattan, scratch)
        for center in range(first, stop):
            distance = load(scratch, 0, center - first)
            # Rounded data ties often under Manhattan distance, and rounding error must not break such ties.
            label = where((distance * tie if manhattan else distance) < best, center, label)
            second = minimum(second, maximum(best, distance))
            best = minimum(best, distance)
    store(label, scratch, 0, LABEL)
    store(best, scratch, 0, BEST)
    store(second, scratch, 0, SECOND)


@kernel
def nearest_in_block(view: View, centers: Floats, manhattan: bool) -> tuple[Integers, Floats, Floats]:
    count = len(view.rows)
    room = count + lanes(centers)
    labels, best, second = np.empty(room, np.int64), np.empty(room, centers.dtype), np.empty(room, centers.dtype)
    tile, scratch = new_tile(centers, 1, centers.shape[1]), new_tile(centers, 1, CHUNK)
    for first in range(0, count, lanes(tile)):
        load_strip(view, None, first, count, tile, 0)
        two_nearest(tile, centers, manhattan, scratch)
        store(load(scratch, 0, BEST), best, first)
        store(load(scratch, 0, SECOND), second, first)
        for lane in range(lanes(tile)):
            labels[np.uint64(first + lane)] = scratch[0, LABEL, lane]
    return labels[:count], best[:count], second[:count]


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


def nearest(points: Points, centers: Floats, manhattan: bool = False) -> Nearest:
    parts = points.map(nearest_in_block, centers, manhattan)
    return Nearest(*parts[0]) if len(parts) == 1 else Nearest(*map(np.concatenate, zip(*parts, strict=True)))


def distances_between(rows: Floats, others: Floats) -> Floats:
    """Euclidean distances from a few scaled rows to a few others."""
    return np.sqrt(distances_in_block(plain_view(rows), others, False))


def gaps(centers: Floats) -> Floats:
    """Each centre's distance to its nearest other centre; infinite if it is the only one."""
    return np.sqrt(nearest_in_block(plain_view(centers), centers, False)[2])
