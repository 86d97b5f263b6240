"""Rows as kernels see them, and the distances from them.

A strip is `lanes` rows in the scaled space, one pack per feature; a tile is an array of strips, shaped
(strips, features, lanes). Distances come from differences, never from dot products, so they keep their
digits far from the origin and depend on nothing but the two rows.
"""

from typing import NamedTuple, cast

import numpy as np

from softedge_engine.arrays import Floats, Integers, frozen
from softedge_engine.compiled import inlined, kernel, routine
from softedge_engine.elementary import is_single
from softedge_engine.simd import Pack, lanes, load, maximum, minimum, splat, sqrt, store, where
from softedge_engine.transpose import transpose

EUCLIDEAN = cast(bool, np.False_)
"""For the `manhattan` flag. Numba would compile the callee again for a literal False."""
_CACHE_LINE = 64
_NO_WEIGHTS = np.empty(0)


class View(NamedTuple):
    """One block of raw rows (read-only), their float64 weights, and the map into the scaled space."""

    rows: Floats
    weights: Floats
    offset: Floats
    factor: Floats
    cosine: bool

    def subset(self, places: Integers | slice) -> "View":
        return self._replace(rows=frozen(self.rows[places]), weights=self.weights[places])


def plain_view(rows: Floats, weights: Floats = _NO_WEIGHTS) -> View:
    """Of rows that are already scaled."""
    offset = np.zeros(rows.shape[1], rows.dtype)
    return View(frozen(rows), weights, offset, offset + 1, False)


@kernel
def new_tile(like: Floats, strips: int, height: int) -> Floats:
    """Zeros shaped (strips, height, lanes), aligned so that no register straddles two cache lines."""
    size = strips * height * lanes(like)
    memory = np.zeros(size + _CACHE_LINE, like.dtype)
    skip = (-np.int64(memory.ctypes.data)) % _CACHE_LINE // like.itemsize
    return memory[skip : skip + size].reshape((strips, height, lanes(like)))


@routine
def load_strip(view: View, picks: Integers | None, first: int, stop: int, tile: Floats, strip: int) -> None:
    """Fill a strip with the scaled rows `picks[first:stop]`, or `first:stop`. Spare lanes repeat the last."""
    transpose(view.rows, picks, first, stop, tile, strip)
    # Holding values to this keeps every squared distance finite.
    limit = 1e16 if is_single(tile) else 1e140
    length = splat(tile, 0)
    for feature in range(tile.shape[1]):
        value = (load(tile, strip, feature) - view.offset[feature]) * view.factor[feature]
        value = minimum(maximum(value, -limit), limit)
        store(value, tile, strip, feature)
        length += value * value
    if view.cosine:
        length = where(length > 0, sqrt(length), 1)
        for feature in range(tile.shape[1]):
            store(load(tile, strip, feature) / length, tile, strip, feature)


@inlined
def _term(difference: Pack, manhattan: bool) -> Pack:
    return abs(difference) if manhattan else difference * difference


@inlined
def distance_to_one(tile: Floats, strip: int, points: Floats, point: int, manhattan: bool) -> Pack:
    """Squared Euclidean or Manhattan distances from a strip to `points[point]`."""
    result = splat(tile, 0)
    for feature in range(tile.shape[1]):
        result += _term(load(tile, strip, feature) - points[point, feature], manhattan)
    return result


@inlined
def distance_to_four(
    tile: Floats, strip: int, points: Floats, first: int, manhattan: bool
) -> tuple[Pack, Pack, Pack, Pack]:
    """`distance_to_one` for four points in a row, which keeps the arithmetic units full."""
    a = b = c = d = splat(tile, 0)
    for feature in range(tile.shape[1]):
        value = load(tile, strip, feature)
        a += _term(value - points[first, feature], manhattan)
        b += _term(value - points[first + 1, feature], manhattan)
        c += _term(value - points[first + 2, feature], manhattan)
        d += _term(value - points[first + 3, feature], manhattan)
    return a, b, c, d


@inlined
def _measure(tile: Floats, strip: int, points: Floats, first: int, stop: int, manhattan: bool, out: Floats) -> None:
    point = first
    while point + 4 <= stop:
        a, b, c, d = distance_to_four(tile, strip, points, point, manhattan)
        store(a, out, 0, point - first)
        store(b, out, 0, point - first + 1)
        store(c, out, 0, point - first + 2)
        store(d, out, 0, point - first + 3)
        point += 4
    while point < stop:
        store(distance_to_one(tile, strip, points, point, manhattan), out, 0, point - first)
        point += 1


@routine
def measure(tile: Floats, strip: int, points: Floats, first: int, stop: int, manhattan: bool, out: Floats) -> None:
    """Write the distances from a strip to `points[first:stop]` (scaled, row-major) into `out[0]`."""
    # A constant flag gives each metric a loop without a branch.
    if manhattan:
        _measure(tile, strip, points, first, stop, True, out)
    else:
        _measure(tile, strip, points, first, stop, False, out)


@routine
def copy_lanes(tile: Floats, strip: int, out: Floats, first: int) -> None:
    """Write a strip's lanes to the rows of `out` from `first` on, as far as `out` goes."""
    for lane in range(min(lanes(tile), len(out) - first)):
        for column in range(out.shape[1]):
            out[first + lane, column] = tile[strip, column, lane]


@kernel
def scaled_rows(view: View) -> Floats:
    """A block in the scaled space, row-major, digit for digit as the other kernels see it."""
    count, features = view.rows.shape
    result = np.empty((count, features), view.rows.dtype)
    tile = new_tile(view.offset, 1, features)
    for first in range(0, count, lanes(tile)):
        load_strip(view, None, first, count, tile, 0)
        copy_lanes(tile, 0, result, first)
    return result
