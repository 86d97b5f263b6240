"""One pass of EM over a block: the E step, and the sums from which the M step makes the next mixture."""

from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.mixtures.expectation import Densities, Place, expect
from softedge_engine.simd.jit import inlined, kernel, routine
from softedge_engine.simd.math import is_single
from softedge_engine.simd.matmul import add_own_products
from softedge_engine.simd.roots import quick_sqrt
from softedge_engine.simd.tiles import View, load_strip, new_tile
from softedge_engine.simd.vector import PACK_BYTES, bits, lanes, load, lowest_bit, read, splat, store, total, where

_TILE_PACKS, _BATCH_PACKS = 192 * 1024 // PACK_BYTES, 24 * 1024 // PACK_BYTES
"""A tile and its memberships should stay in the second cache, and a batch of deviations in the first."""
_LEAST_STRIPS = 1024 // PACK_BYTES
"""In a batch. With fewer, adding up the lanes of a product costs as much as the product."""


class Moments(NamedTuple):
    """Sums over the rows, weighted by membership, of the deviations from each component's present mean."""

    masses: Floats
    firsts: Floats
    squares: Floats
    products: Floats
    """Lower triangles, padded for `add_own_products`: one for each component, one for all, or none."""


@kernel
def add_moments(view: View, densities: Densities, labels: Integers, sums: Moments) -> float:
    """Returns the weighted log-likelihood, in bits. Given `labels`, one for each row, they replace the E step."""
    count, features = view.rows.shape
    means, k = densities.means, len(densities.means)
    strips = min(max(_TILE_PACKS // (features + k), 2 * _LEAST_STRIPS), -(-count // lanes(means)))
    tile, shares = new_tile(means, strips, features), new_tile(means, strips, k)
    picked, picked_shares = new_tile(means, strips, features), new_tile(means, strips, 1)
    batch = new_tile(means, min(max(_BATCH_PACKS // features, _LEAST_STRIPS), strips), features)
    roots = new_tile(means, len(batch), 1)
    # Picking a row out costs as much as its features, and spares it a product that costs their square.
    worth_picking = max(features / (features + 32), 0.2) if len(sums.products) else 0.2
    likelihood = 0.0
    for start in range(0, count, strips * lanes(means)):
        used = min(strips, -(-(count - start) // lanes(means)))
        likelihood += _weigh(view, start, used, densities, labels, tile, batch, shares)
        for component in range(k):
            if _share_of_rows(shares, used, component) < worth_picking:
                filled = _pick(tile, shares, used, component, picked, picked_shares)
                _add(picked, picked_shares, filled, np.int64(0), means, component, batch, roots, sums)
            else:
                _add(tile, shares, used, component, means, component, batch, roots, sums)
    return likelihood


@routine
def _weigh(
    view: View,
    start: int,
    strips: int,
    densities: Densities,
    labels: Integers,
    tile: Floats,
    scratch: Floats,
    shares: Floats,
) -> float:
    """Load the rows from `start` on, and find their memberships times their weights."""
    likelihood = 0.0
    negligible = 1e-7 if is_single(tile) else 1e-13
    for strip in range(strips):
        first = start + strip * lanes(tile)
        load_strip(view, None, first, len(view.rows), tile, strip)
        weight = read(tile, view.weights, first)
        if len(labels):
            label = read(tile, labels, first)
            for component in range(shares.shape[1]):
                store(where(label == component, weight, 0), shares, strip, component)
        else:
            likelihood += total(expect(tile, strip, densities, scratch, shares) * weight)
            for component in range(shares.shape[1]):
                share = load(shares, strip, component)
                store(where(share > negligible, share * weight, 0), shares, strip, component)
    return likelihood


@inlined
def _share_of_rows(shares: Floats, strips: int, component: int) -> float:
    """Of those that belong to the component at all."""
    counts = splat(shares, 0)
    for strip in range(strips):
        counts += where(load(shares, strip, component) > 0, 1, 0)
    return float(total(counts) / (strips * lanes(shares)))


@routine
def _pick(tile: Floats, shares: Floats, strips: int, component: int, picked: Floats, picked_shares: Floats) -> int:
    """Copy the rows that have a share in the component. Returns the number of strips that they fill."""
    filled, place = 0, 0
    store(splat(tile, 0), picked_shares, 0)
    for strip in range(strips):
        found = bits(load(shares, strip, component) > 0)
        while found:
            lane = lowest_bit(found)
            found &= found - 1
            picked_shares[filled, 0, place] = shares[strip, component, lane]
            for feature in range(tile.shape[1]):
                picked[filled, feature, place] = tile[strip, feature, lane]
            place += 1
            if place == lanes(tile):
                filled, place = filled + 1, 0
                store(splat(tile, 0), picked_shares, filled)
    return filled + (place > 0)


@routine
def _add(
    tile: Floats,
    shares: Floats,
    strips: int,
    column: Place,
    means: Floats,
    component: int,
    batch: Floats,
    roots: Floats,
    sums: Moments,
) -> None:
    """Add the rows to a component's sums, weighted by a `column` of `shares`.

    Each deviation is multiplied by the root of its weight, so that their products need no further factor.
    """
    for start in range(0, strips, len(batch)):
        used, mass = min(len(batch), strips - start), splat(tile, 0)
        for strip in range(used):
            share = load(shares, start + strip, column)
            mass += share
            store(quick_sqrt(share), roots, strip)
        sums.masses[component] += total(mass)
        for feature in range(tile.shape[1]):
            first = square = splat(tile, 0)
            for strip in range(used):
                root = load(roots, strip)
                deviation = (load(tile, start + strip, feature) - means[component, feature]) * root
                store(deviation, batch, strip, feature)
                first += deviation * root
                square += deviation * deviation
            sums.firsts[component, feature] += total(first)
            sums.squares[component, feature] += total(square)
        if len(sums.products):
            add_own_products(batch, used, sums.products[min(component, len(sums.products) - 1)])
