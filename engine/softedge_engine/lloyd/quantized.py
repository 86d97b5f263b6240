"""Assign rows to their nearest centres from a copy of them quantized to 16 bits.

In wide data the centres' moves use up nearly every margin. Products of short integers take a half to a quarter
of the time of exact distances, and their error has a strict bound. A row whose nearest centre is clear beyond
that error needs no exact distances. The others still get them, so quantizing changes no result.
"""

import math
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Flags, Floats, Integers
from softedge_engine.lloyd.hamerly import HamerlyBounds, safety_of, spent_share
from softedge_engine.neighbors.nearest import BEST, LABEL, SECOND, Ranking
from softedge_engine.simd.int16 import add_pair_products, as_floats, store_pair
from softedge_engine.simd.jit import inlined, kernel, routine
from softedge_engine.simd.tiles import View, fetch_part, load_strip, new_tile, tile_in
from softedge_engine.simd.vector import (
    SINGLE_LANES,
    Pack,
    address_of,
    lanes,
    load,
    maximum,
    minimum,
    read,
    rint,
    splat,
    sqrt,
    store,
    where,
    write,
)

_RADIUS = 32_000
"""The length of a quantized vector: its parts fit 16 bits, and its products 32."""
_ROUNDING = 2e-6
"""More than the relative error of the float32 steps."""
_LONGEST, _UNRANKED = 1e15, 1e35
"""Lengths are held to the first so that their squares fit float32. The second is above any square."""
_NUMBER, _SQUARE, _PER_PRODUCT, _SLIP = range(4)


class QuantizedRows(NamedTuple):
    directions: Floats
    """A tile, in which each float32 holds the bits of two features."""
    lengths: Floats
    """Of the rows, as multiples of `unit`."""
    unit: float
    slip: float
    """The most by which the cosine of two quantized directions is off."""
    centers: Floats
    """As they were last time."""
    sizes: Floats
    """Their lengths, as multiples of `unit`."""
    resting: Flags
    """Which of them had not moved. Those are not measured again until they do."""
    ranking: Floats
    """A tile of each row's ranking of the resting centres, by the least that d^2 - |x|^2 can be."""


def quantized_bytes(count: int, features: int) -> int:
    return count * (2 * features + 18)


@kernel
def times_per_row(centers: Floats) -> tuple[float, float, float]:
    """Roughly, in one unit: of exact distances, of a pass over quantized rows, and of quantizing."""
    k, features = centers.shape
    exact = (k * (2 * features + 5) + 40 * features + 500) * centers.itemsize / 4
    return exact, k * (features + 12.0) + 16 * features + 400, 90.0 * features


def quantize(view: View, centers: Floats) -> QuantizedRows:
    count, features = view.rows.shape
    packs = -(-count // SINGLE_LANES) * ((features + 1) // 2) + 1
    # NumPy asks the system for huge pages, which are much quicker to touch.
    return _quantize_into(np.empty(packs * SINGLE_LANES, np.float32), view, centers)


@kernel
def _quantize_into(memory: Floats, view: View, centers: Floats) -> QuantizedRows:
    count, features = view.rows.shape
    lengths, multiples, strips = np.empty(count), np.empty(count, np.float32), -(-count // SINGLE_LANES)
    directions = tile_in(memory, strips, (features + 1) // 2)
    _quantize_rows(view, new_tile(view.offset, 1, features), lengths, directions.view(np.int32).reshape(-1))
    unit = 1e-300
    for row in range(count):
        unit = max(unit, lengths[row])
    for row in range(count):
        multiples[row] = lengths[row] / unit
    # Each direction is off by at most half a step in each feature.
    slip = 1.01 * math.sqrt(features) / _RADIUS / safety_of(centers) + _ROUNDING
    k = len(centers)
    unseen, sizes = np.full(centers.shape, np.inf, centers.dtype), np.zeros(k, np.float32)
    resting, ranking = np.zeros(k, np.bool_), new_tile(sizes, strips, 3)
    return QuantizedRows(directions, multiples, unit, slip, unseen, sizes, resting, ranking)


@routine
def _quantize_rows(view: View, tile: Floats, lengths: Floats, words: Integers) -> None:
    count, features = view.rows.shape
    pairs = (features + 1) // 2
    for first in range(0, count, lanes(tile)):
        load_strip(view, None, first, count, tile, 0)
        squares = splat(tile, 0)
        for feature in range(features):
            squares += load(tile, 0, feature) * load(tile, 0, feature)
        write(sqrt(squares), lengths, first)
        factor = where(squares > 0, _RADIUS / sqrt(squares), 0)
        start = first // SINGLE_LANES * pairs * SINGLE_LANES + first % SINGLE_LANES
        for pair in range(pairs):
            upper = load(tile, 0, 2 * pair + 1) if 2 * pair + 1 < features else splat(tile, 0)
            store_pair(rint(load(tile, 0, 2 * pair) * factor), rint(upper * factor), words, start + pair * SINGLE_LANES)


@kernel
def assign_quantized(quantized: QuantizedRows, centers: Floats, bounds: HamerlyBounds) -> None:
    """If many rows have no margin left, give each the label and margin that its quantized copy proves."""
    exact, coarse, _ = times_per_row(centers)
    # Half, since some centres are likely to be at rest.
    if spent_share(centers, bounds) * exact < coarse / 2:
        return
    k, features = centers.shape
    # Of the centres that have come to rest, and of those that move.
    shorts, terms = np.zeros((2, k + 3, (features + 1) // 2 * 2), np.int16), np.zeros((2, k + 3, 4), np.float32)
    counts, any_kept = np.zeros(2, np.int64), False
    for center in range(k):
        moved = 0
        for feature in range(features):
            moved |= centers[center, feature] != quantized.centers[center, feature]
        if moved or not quantized.resting[center]:
            _describe(quantized, centers, center, shorts[moved, counts[moved]], terms[moved, counts[moved]])
            counts[moved] += 1
        else:
            any_kept = True
        quantized.resting[center] = not moved
    for moved in range(2):
        for spare in range(counts[moved], counts[moved] + 3):
            terms[moved, spare, _SQUARE] = _UNRANKED
    work = shorts.view(np.float32), terms, counts, new_tile(terms, 1, 2)
    _assign(quantized, work, any_kept, safety_of(centers), bounds.labels, bounds.margins)


@routine
def _describe(quantized: QuantizedRows, centers: Floats, center: int, shorts: Integers, terms: Floats) -> None:
    squares = 0.0
    for feature in range(centers.shape[1]):
        squares += np.float64(centers[center, feature]) ** 2
    factor = _RADIUS / math.sqrt(squares) if squares else 0.0
    for feature in range(centers.shape[1]):
        shorts[feature] = np.int32(np.rint(centers[center, feature] * factor))
        quantized.centers[center, feature] = centers[center, feature]
    size = quantized.sizes[center] = min(math.sqrt(squares) / quantized.unit, _LONGEST)
    terms[_NUMBER], terms[_SQUARE] = center, size * size * (1 - _ROUNDING)
    terms[_PER_PRODUCT], terms[_SLIP] = 2 * size / _RADIUS**2, 2 * size * quantized.slip


@routine
def _assign(
    quantized: QuantizedRows,
    work: tuple[Floats, Floats, Integers, Floats],
    any_kept: bool,
    safety: float,
    labels: Integers,
    margins: Floats,
) -> None:
    centers, terms, counts, scratch = work
    tile = quantized.directions
    for strip in range(len(tile)):
        start = strip * SINGLE_LANES
        length = read(tile, quantized.lengths, start)
        found = splat(tile, 0), splat(tile, _UNRANKED), splat(tile, _UNRANKED)
        if any_kept:
            # If a row's first choice has moved, its second is still a bound on the others.
            label = load(quantized.ranking, strip, LABEL)
            is_resting = _looked_up(quantized.resting, label, scratch) > 0
            best = where(is_resting, load(quantized.ranking, strip, BEST), _UNRANKED)
            found = label, best, load(quantized.ranking, strip, SECOND)
        for moved in range(2):
            found = _extended(found, tile, strip, centers[moved], terms[moved], counts[moved], length)
            if not moved:
                store(found[LABEL], quantized.ranking, strip, LABEL)
                store(found[BEST], quantized.ranking, strip, BEST)
                store(found[SECOND], quantized.ranking, strip, SECOND)
        label, own, other = found
        size = _looked_up(quantized.sizes, label, scratch)
        # The larger |x|^2, the less the margin. Its bounds are on true distances, so they need half the safety.
        square = length * length * (2 - safety)
        noise = square * _ROUNDING + 1e-30
        most = own + square + noise + size * (length * (4 * quantized.slip) + size * (2 * _ROUNDING))
        margin = sqrt(maximum(other + square - noise, 0)) * ((1 + safety) / 2 - _ROUNDING) - sqrt(maximum(most, 0))
        write(where(margin > 0, label, read(tile, labels, start)), labels, start)
        store(margin, scratch)
        for lane in range(0, SINGLE_LANES, lanes(margins)):
            proven = read(margins, scratch[0, 0], lane) * quantized.unit
            write(maximum(read(margins, margins, start + lane), proven), margins, start + lane)


@inlined
def _looked_up(table: Floats | Flags, places: Pack, scratch: Floats) -> Pack:
    store(places, scratch)
    for lane in range(SINGLE_LANES):
        scratch[0, 1, lane] = table[np.uint32(scratch[0, 0, lane])]
    return load(scratch, 0, 1)


@inlined
def _extended(
    found: Ranking, tile: Floats, strip: int, centers: Floats, terms: Floats, count: int, length: Pack
) -> Ranking:
    for first in range(0, count, 4):
        a = b = c = d = splat(tile, 0)
        for pair in range(tile.shape[1]):
            value = load(tile, strip, pair)
            fetch_part(address_of(tile, strip + 1), first // 4, tile.shape[1], pair)
            a = add_pair_products(a, value, centers[np.uint64(first), pair])
            b = add_pair_products(b, value, centers[np.uint64(first + 1), pair])
            c = add_pair_products(c, value, centers[np.uint64(first + 2), pair])
            d = add_pair_products(d, value, centers[np.uint64(first + 3), pair])
        found = _ranked(_ranked(found, a, terms, first, length), b, terms, first + 1, length)
        found = _ranked(_ranked(found, c, terms, first + 2, length), d, terms, first + 3, length)
    return found


@inlined
def _ranked(found: Ranking, products: Pack, terms: Floats, place: int, length: Pack) -> Ranking:
    label, best, second = found
    own = terms[np.uint64(place)]
    least = own[_SQUARE] - length * (as_floats(products) * own[_PER_PRODUCT] + own[_SLIP])
    return where(least < best, own[_NUMBER], label), minimum(best, least), minimum(second, maximum(best, least))
