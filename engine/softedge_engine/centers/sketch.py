"""Renew k-means margins from a 16-bit sketch of the rows.

In wide, overlapping data the centres' moves use up nearly every margin, though few rows change cluster.
Products of short integers take a half to a quarter of the time, and their error has a strict bound. So they
can show that a row stays where it is. They never move one, and so change no result.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from softedge_engine.arrays import Floats, Integers
from softedge_engine.compiled import inlined, kernel, routine
from softedge_engine.simd import (
    SINGLE_LANES,
    Pack,
    Site,
    lanes,
    load,
    maximum,
    minimum,
    primitive,
    splat,
    sqrt,
    store,
    where,
)
from softedge_engine.tiles import View, load_strip, new_tile

_RADIUS = 32_000
"""The length of a sketched vector: its parts fit 16 bits, and its products 32."""
_ROUNDING = 2e-6
"""More than the relative error of the float32 steps."""


class Sketch(NamedTuple):
    directions: Floats
    """A tile, in which each float32 holds the bits of two features."""
    lengths: Floats
    """By strip and lane, as multiples of `unit`."""
    unit: float


@kernel
def sketch_of(view: View) -> Sketch:
    count, features = view.rows.shape
    strips = -(-count // SINGLE_LANES)
    lengths = np.zeros(strips * SINGLE_LANES)
    directions = new_tile(np.empty(0, np.float32), strips, (features + 1) // 2)
    tile, factors = new_tile(view.offset, 1, features), np.empty(lanes(view.offset), view.offset.dtype)
    for first in range(0, count, lanes(tile)):
        load_strip(view, None, first, count, tile, 0)
        _sketch_strip(tile, first, factors, lengths, directions.view(np.int32))
    unit = max(lengths.max(), 1e-300)
    return Sketch(directions, (lengths / unit).astype(np.float32).reshape(strips, SINGLE_LANES), unit)


@routine
def _sketch_strip(tile: Floats, first: int, factors: Floats, lengths: Floats, pairs: Integers) -> None:
    features, strip, start = tile.shape[1], first // SINGLE_LANES, np.uint64(first % SINGLE_LANES)
    squares = splat(tile, 0)
    for feature in range(features):
        squares += load(tile, 0, feature) * load(tile, 0, feature)
    store(sqrt(squares), factors)
    for lane in range(lanes(tile)):
        lengths[first + lane] = factors[lane]
        factors[lane] = _RADIUS / factors[lane] if factors[lane] > 0 else 0
    for feature in range(features):
        pair, shift = np.uint64(feature // 2), feature % 2 * 16
        for lane in range(lanes(tile)):
            short = np.int32(np.rint(tile[0, feature, lane] * factors[lane])) & 0xFFFF
            pairs[strip, pair, start + np.uint64(lane)] |= np.int32(short << shift)


@kernel
def renew_margins(sketch: Sketch, centers: Floats, safety: float, labels: Integers, margins: Floats) -> None:
    """Raise each row's margin to what the sketch proves, if that is more."""
    k, features = centers.shape
    shorts, lengths = np.zeros((-(-k // 4) * 4, sketch.directions.shape[1] * 2), np.int16), np.full(k + 3, 1e15)
    for center in range(k):
        squares = 0.0
        for feature in range(features):
            squares += np.float64(centers[center, feature]) ** 2
        lengths[center] = min(math.sqrt(squares) / sketch.unit, 1e15)
        factor = _RADIUS / math.sqrt(squares) if squares else 0.0
        for feature in range(features):
            shorts[center, feature] = np.rint(centers[center, feature] * factor)
    # Each direction is off by at most half a step in each feature, and by the rounding of its length.
    slip = 1.01 * math.sqrt(features) / _RADIUS + 2 * (1 - safety) + _ROUNDING
    scratch = np.empty(SINGLE_LANES, np.float32)
    _renew(sketch, shorts.view(np.float32), lengths.astype(np.float32), slip, safety, labels, margins, scratch)


@routine
def _renew(
    sketch: Sketch,
    centers: Floats,
    lengths: Floats,
    slip: float,
    safety: float,
    labels: Integers,
    margins: Floats,
    scratch: Floats,
) -> None:
    tile = sketch.directions
    for strip in range(len(tile)):
        start, present = np.uint64(strip * SINGLE_LANES), min(SINGLE_LANES, len(labels) - strip * SINGLE_LANES)
        for lane in range(present):
            scratch[lane] = labels[start + np.uint64(lane)]
        label, length = load(scratch), load(sketch.lengths, strip)
        # Of d^2 - |x|^2: the least it can be for the row's own centre and for any other. Then the own one's length.
        bounds = splat(tile, 1e35), splat(tile, 1e35), splat(tile, 0)
        for first in range(0, len(centers), 4):
            a = b = c = d = splat(tile, 0)
            for pair in range(tile.shape[1]):
                value = load(tile, strip, pair)
                a = _add_products(a, value, centers[first, pair])
                b = _add_products(b, value, centers[first + 1, pair])
                c = _add_products(c, value, centers[first + 2, pair])
                d = _add_products(d, value, centers[first + 3, pair])
            bounds = _bounded(bounds, a, first, lengths[first], slip, label, length)
            bounds = _bounded(bounds, b, first + 1, lengths[first + 1], slip, label, length)
            bounds = _bounded(bounds, c, first + 2, lengths[first + 2], slip, label, length)
            bounds = _bounded(bounds, d, first + 3, lengths[first + 3], slip, label, length)
        own, other, own_length = bounds
        noise = (length * length) * (_ROUNDING + 2 * (1 - safety)) + 1e-30
        most = own + length * length + noise + own_length * (length * (4 * slip) + own_length * (2 * _ROUNDING))
        store(
            sqrt(maximum(other + length * length - noise, 0)) * (safety - _ROUNDING) - sqrt(maximum(most, 0)), scratch
        )
        for lane in range(present):
            row = start + np.uint64(lane)
            margins[row] = max(margins[row], scratch[lane] * sketch.unit)


@inlined
def _bounded(
    bounds: tuple[Pack, Pack, Pack], products: Pack, center: int, size: float, slip: float, label: Pack, length: Pack
) -> tuple[Pack, Pack, Pack]:
    own, other, own_length = bounds
    least = size * size * (1 - _ROUNDING) - length * (_as_floats(products) * (2 * size / _RADIUS**2) + 2 * size * slip)
    is_own = label == center
    return where(is_own, least, own), where(is_own, other, minimum(other, least)), where(is_own, size, own_length)


@primitive(lambda pack: pack)
def _add_products(site: Site) -> Any:
    """Add to 32-bit integers the products of two pairs of 16-bit ones. All travel as the bits of float32."""
    builder, count = site.builder, site.pack.lanes
    sums = builder.bitcast(site.values[0], ir.VectorType(ir.IntType(32), count))
    shorts, longs = (ir.VectorType(ir.IntType(bits), 2 * count) for bits in (16, 32))
    products = builder.mul(*(builder.sext(builder.bitcast(site.operand(at), shorts), longs) for at in (1, 2)))
    pairs = builder.add(*(site.shuffle(products, products, range(parity, 2 * count, 2)) for parity in (0, 1)))
    return builder.bitcast(builder.add(sums, pairs), site.pack.vector)


@primitive(lambda pack: pack)
def _as_floats(site: Site) -> Any:
    whole = site.builder.bitcast(site.values[0], ir.VectorType(ir.IntType(32), site.pack.lanes))
    return site.builder.sitofp(whole, site.pack.vector)
