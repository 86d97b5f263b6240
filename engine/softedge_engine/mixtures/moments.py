"""One pass of EM over a block: the E step, and the sums from which the M step makes the next mixture."""

from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.mixtures.expectation import CACHED_PACKS, WHOLE, Densities, expect, fill, new_scratch
from softedge_engine.simd.jit import inlined, kernel, routine
from softedge_engine.simd.math import is_single
from softedge_engine.simd.matmul import add_own_products
from softedge_engine.simd.roots import quick_sqrt
from softedge_engine.simd.tiles import View, new_tile
from softedge_engine.simd.vector import PACK_BYTES, bits, lanes, load, lowest_bit, read, splat, store, total, where

_TILE_PACKS = 8 * CACHED_PACKS
"""A tile and its memberships should stay in the second cache, and a batch of deviations in the first."""
_LEAST_STRIPS = 2048 // PACK_BYTES
"""In a batch. With fewer, adding up the lanes of a product costs as much as the product."""


class Moments(NamedTuple):
    """Sums over the rows, weighted by membership, of the deviations from each component's present mean."""

    masses: Floats
    firsts: Floats
    squares: Floats
    products: Floats
    """Lower triangles, padded for `add_own_products`: one for each component, one for all, or none."""


@kernel
def add_moments(view: View, unit: float, densities: Densities, labels: Integers, sums: Moments) -> float:
    """Returns the weighted log-likelihood, in bits. Given `labels`, one for each row, they replace the E step.

    Weights are multiplied by `unit`. The `roots` are those of weight times membership: with each deviation multiplied
    by one, their products need no further factor.
    """
    (count, features), weights = view.rows.shape, np.empty(len(view.rows))
    for row in range(count):
        weights[row] = view.weights[row] * unit
    view = View(view.rows, weights, view.offset, view.factor, view.cosine)
    means, k = densities.means, len(densities.means)
    least = _LEAST_STRIPS if len(sums.products) else _LEAST_STRIPS // 4
    strips = min(max(_TILE_PACKS // (features + k), 2 * least), -(-count // lanes(means)))
    tile, roots = new_tile(means, strips, features), new_tile(means, strips, k)
    picked, picked_roots = new_tile(means, strips, features), new_tile(means, strips, 1)
    scratch, wholes = new_scratch(means), new_tile(means, strips, 2)
    # An odd length keeps the columns from competing for the same places in the cache.
    size = min(max(CACHED_PACKS // features, _LEAST_STRIPS), strips) | 1
    batch = new_tile(means, features if len(sums.products) else 0, size)
    # Picking a row out costs as much as its features, and spares it a product that costs their square.
    worth_picking = max(features / (features + 32), 0.2) if len(sums.products) else 0.2
    likelihood = 0.0
    for start in range(0, count, strips * lanes(means)):
        used = min(strips, -(-(count - start) // lanes(means)))
        if len(labels):
            _label(view, start, fill(view, start, tile), labels, roots)
        else:
            likelihood += expect(view, start, densities, tile, scratch, roots, wholes)
            _weigh(view.weights[start:], used, wholes, roots)
        for component in range(k):
            if _share_of_rows(roots, used, component) < worth_picking:
                filled = _pick(tile, roots, used, component, picked, picked_roots)
                _add(picked, picked_roots, filled, 0, means, component, batch, sums)
            else:
                _add(tile, roots, used, component, means, component, batch, sums)
    return likelihood


@routine
def _label(view: View, start: int, strips: int, labels: Integers, roots: Floats) -> None:
    for strip in range(strips):
        first = start + strip * lanes(roots)
        label, root = read(roots, labels, first), quick_sqrt(read(roots, view.weights, first))
        for component in range(roots.shape[1]):
            store(where(label == component, root, 0), roots, strip, component)


@routine
def _weigh(weights: Floats, strips: int, wholes: Floats, roots: Floats) -> None:
    """Finish what `expect` wrote. A membership too small to change a sum becomes 0."""
    negligible = (1e-7 if is_single(roots) else 1e-13) ** 0.5
    for strip in range(strips):
        factor = quick_sqrt(read(roots, weights, strip * lanes(roots)) / load(wholes, strip, WHOLE))
        for component in range(roots.shape[1]):
            root = load(roots, strip, component)
            store(where(root > negligible, root * factor, 0), roots, strip, component)


@inlined
def _share_of_rows(roots: Floats, strips: int, component: int) -> float:
    """Of those that belong to the component at all."""
    counts = splat(roots, 0)
    for strip in range(strips):
        counts += where(load(roots, strip, component) > 0, 1, 0)
    return float(total(counts) / (strips * lanes(roots)))


@routine
def _pick(tile: Floats, roots: Floats, strips: int, component: int, picked: Floats, picked_roots: Floats) -> int:
    """Copy the rows that have a share in the component. Returns the number of strips that they fill."""
    filled, place = 0, 0
    store(splat(tile, 0), picked_roots, 0)
    for strip in range(strips):
        found = bits(load(roots, strip, component) > 0)
        while found:
            lane = lowest_bit(found)
            found &= found - 1
            picked_roots[filled, 0, place] = roots[strip, component, lane]
            for feature in range(tile.shape[1]):
                picked[filled, feature, place] = tile[strip, feature, lane]
            place += 1
            if place == lanes(tile):
                filled, place = filled + 1, 0
                store(splat(tile, 0), picked_roots, filled)
    return filled + (place > 0)


@routine
def _add(
    tile: Floats, roots: Floats, strips: int, column: int, means: Floats, component: int, batch: Floats, sums: Moments
) -> None:
    """Add the rows to a component's sums, by a `column` of `roots`. Two features at a time hide the sums' latency."""
    size, last = batch.shape[1], tile.shape[1] - 1
    for start in range(0, strips, size):
        used, mass = min(size, strips - start), splat(tile, 0)
        for strip in range(start, start + used):
            mass += load(roots, strip, column) * load(roots, strip, column)
        sums.masses[component] += total(mass)
        for feature in range(0, tile.shape[1], 2):
            other = min(feature + 1, last)
            first = square = other_first = other_square = splat(tile, 0)
            mean, other_mean = means[component, feature], means[component, other]
            for strip in range(used):
                root = load(roots, start + strip, column)
                deviation = (load(tile, start + strip, feature) - mean) * root
                other_deviation = (load(tile, start + strip, other) - other_mean) * root
                if len(batch):
                    store(deviation, batch, feature, strip)
                    store(other_deviation, batch, other, strip)
                first += deviation * root
                square += deviation * deviation
                other_first += other_deviation * root
                other_square += other_deviation * other_deviation
            sums.firsts[component, feature] += total(first)
            sums.squares[component, feature] += total(square)
            if other > feature:
                sums.firsts[component, other] += total(other_first)
                sums.squares[component, other] += total(other_square)
        if len(batch):
            add_own_products(batch, used, sums.products[min(component, len(sums.products) - 1)])
