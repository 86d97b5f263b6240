"""Rows as kernels see them, and the distances from them.

A strip is `lanes` rows in the scaled space, one pack per feature; a tile is an array of strips, shaped
(strips, features, lanes). Distances come from differences, never from dot products, so they keep their
digits far from the origin and depend on nothing but the two rows.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Index, Integers, frozen
from softedge_engine.simd.jit import inlined, kernel, routine
from softedge_engine.simd.math import is_single
from softedge_engine.simd.transpose import transpose
from softedge_engine.simd.vector import (
    DOUBLE_LANES,
    PACK_BYTES,
    Pack,
    address_of,
    lanes,
    load,
    prefetch,
    splat,
    sqrt,
    store,
    where,
)

EUCLIDEAN = False
"""For the `manhattan` flag."""
LANES = DOUBLE_LANES
"""The rows in a strip of float64."""
_CACHE_LINE = 64
"""In bytes, on x86 and most Arm processors."""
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
    return View(frozen(rows), weights, *_unchanged(rows.shape[1], rows.dtype), False)


@lru_cache(maxsize=16)
def _unchanged(features: int, dtype: np.dtype[Any]) -> tuple[Floats, Floats]:
    return np.zeros(features, dtype), np.ones(features, dtype)


@kernel
def new_tile(like: Floats, strips: int, height: int) -> Floats:
    """Zeros shaped (strips, height, lanes)."""
    return tile_in(np.zeros((strips * height + 1) * lanes(like), like.dtype), strips, height)


@kernel
def tile_in(memory: Floats, strips: int, height: int) -> Floats:
    """A part of `memory`, which has a pack to spare, aligned so that no register straddles two cache lines."""
    skip = (-np.int64(memory.ctypes.data)) % _CACHE_LINE // memory.itemsize
    return memory[skip : skip + strips * height * lanes(memory)].reshape((strips, height, lanes(memory)))


@kernel
def as_tile(rows: Floats, order: Integers) -> Floats:
    tile = new_tile(rows[0], -(-len(rows) // LANES), rows.shape[1])
    for strip in range(len(tile)):
        transpose(rows, order, strip * LANES, len(rows), tile, strip)
    return tile


@inlined
def _limit(like: Floats) -> Any:
    """Holding scaled values to this keeps every squared distance finite."""
    return like.dtype.type(1e16 if is_single(like) else 1e140)


@inlined
def scaled_value(view: View, row: Index, feature: int) -> Any:
    """One cell as `load_strip` scales it, short of the cosine metric's unit length."""
    value = (view.rows[row, feature] - view.offset[feature]) * view.factor[feature]
    return min(max(value, -_limit(view.offset)), _limit(view.offset))


@inlined
def scaled_length(view: View, row: Index) -> Any:
    """What the cosine metric divides a row's `scaled_value`s by. Under other metrics, 1."""
    squares = view.offset.dtype.type(0)
    if view.cosine:
        for feature in range(view.rows.shape[1]):
            squares += scaled_value(view, row, feature) * scaled_value(view, row, feature)
    return np.sqrt(squares) if squares else view.offset.dtype.type(1)


@inlined
def fetch_rows(rows: Floats | Integers, first: int, count: int) -> None:
    start, stop = address_of(rows, first), address_of(rows, first + count)
    for address in range(start, stop, _CACHE_LINE):
        prefetch(address)
    prefetch(stop - 1)


@routine
def load_strip(view: View, picks: Integers | None, first: int, stop: int, tile: Floats, strip: int) -> int:
    """Fill a strip with the scaled rows `picks[first:stop]`, or `first:stop`. Spare lanes repeat the last.

    The processor fetches nothing while a strip is worked on, unless told to. So the result is the address of later
    rows, if they lie close together, to be the `ahead` of the distances.
    """
    rows, size = view.rows, lanes(tile)
    low, high = first + 3 * size, first + 4 * size
    if picks is not None:
        low, high = picks[min(low, stop - 1)], picks[min(high, stop - 1)]
    ahead = address_of(rows, low) if high - low < 2 * size else address_of(tile, strip)
    transpose(rows, picks, first, stop, tile, strip, view.offset, view.factor, _limit(tile))
    if view.cosine:
        length = splat(tile, 0)
        for feature in range(tile.shape[1]):
            length += load(tile, strip, feature) * load(tile, strip, feature)
        length = where(length > 0, sqrt(length), 1)
        for feature in range(tile.shape[1]):
            store(load(tile, strip, feature) / length, tile, strip, feature)
    return int(ahead)


@inlined
def _term(difference: Pack, manhattan: bool) -> Pack:
    return abs(difference) if manhattan else difference * difference


@inlined
def fetch_part(ahead: int | None, turn: int, height: int, place: int) -> None:
    """For a loop over the `height` packs of a strip: in a few turns of it, fetch as many bytes from `ahead`."""
    if ahead is not None:
        prefetch(ahead + (turn % (PACK_BYTES // _CACHE_LINE) * height + place) * _CACHE_LINE)


@inlined
def distance_to_one(
    tile: Floats, strip: int, points: Floats, point: int, manhattan: bool, ahead: int | None = None
) -> Pack:
    """Squared Euclidean or Manhattan distances from a strip to `points[point]`."""
    result = splat(tile, 0)
    for feature in range(tile.shape[1]):
        fetch_part(ahead, point // 4 + point % 4, tile.shape[1], feature)
        result += _term(load(tile, strip, feature) - points[point, feature], manhattan)
    return result


@inlined
def distance_to_four(
    tile: Floats, strip: int, points: Floats, first: int, manhattan: bool, ahead: int | None = None
) -> tuple[Pack, Pack, Pack, Pack]:
    """`distance_to_one` for four points in a row, which keeps the arithmetic units full."""
    a = b = c = d = splat(tile, 0)
    for feature in range(tile.shape[1]):
        fetch_part(ahead, first // 4, tile.shape[1], feature)
        value = load(tile, strip, feature)
        a += _term(value - points[first, feature], manhattan)
        b += _term(value - points[first + 1, feature], manhattan)
        c += _term(value - points[first + 2, feature], manhattan)
        d += _term(value - points[first + 3, feature], manhattan)
    return a, b, c, d


@inlined
def _measure(
    tile: Floats, strip: int, points: Floats, first: int, stop: int, manhattan: bool, out: Floats, ahead: int | None
) -> None:
    point = first
    while point + 4 <= stop:
        a, b, c, d = distance_to_four(tile, strip, points, point, manhattan, ahead)
        store(a, out, 0, point - first)
        store(b, out, 0, point - first + 1)
        store(c, out, 0, point - first + 2)
        store(d, out, 0, point - first + 3)
        point += 4
    while point < stop:
        store(distance_to_one(tile, strip, points, point, manhattan, ahead), out, 0, point - first)
        point += 1


@routine
def measure(
    tile: Floats,
    strip: int,
    points: Floats,
    first: int,
    stop: int,
    manhattan: bool,
    out: Floats,
    ahead: int | None = None,
) -> None:
    """Write the distances from a strip to `points[first:stop]` (scaled, row-major) into `out[0]`."""
    # A constant flag gives each metric a loop without a branch.
    if manhattan:
        _measure(tile, strip, points, first, stop, True, out, ahead)
    else:
        _measure(tile, strip, points, first, stop, False, out, ahead)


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
    if view.cosine:
        tile = new_tile(view.offset, 1, features)
        for first in range(0, count, lanes(tile)):
            load_strip(view, None, first, count, tile, 0)
            copy_lanes(tile, 0, result, first)
    else:
        _copy_scaled(view, result)
    return result


@routine
def _copy_scaled(view: View, out: Floats) -> None:
    for row in range(len(out)):
        for feature in range(out.shape[1]):
            out[row, feature] = scaled_value(view, row, feature)
