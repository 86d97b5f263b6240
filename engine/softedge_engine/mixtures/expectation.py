"""The E step on a strip: each row's density under each component, and from those its memberships."""

from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.simd.jit import inlined, kernel, routine
from softedge_engine.simd.math import exp2, is_single, log2
from softedge_engine.simd.tiles import EUCLIDEAN, View, copy_lanes, load_strip, measure, new_tile
from softedge_engine.simd.vector import (
    PACK_BYTES,
    Pack,
    lanes,
    load,
    maximum,
    minimum,
    read,
    splat,
    store,
    total,
    where,
    write,
)

WHOLE, _HIGHEST = range(2)
"""What `expect` sums up of each row."""
CACHED_PACKS = 24 * 1024 // PACK_BYTES
"""So many stay in the first cache."""
ROWS_AT_ONCE = 4
"""Of a whitening matrix."""


class Densities(NamedTuple):
    """A mixture as kernels read it: log4(weight x density) of component c is `peaks[c] - |W (x - means[c])|^2`.

    A power of 2 of that is a square root, which is what the M step needs.
    """

    means: Floats
    whitening: Floats
    """Each W, lower triangular, in bands of `ROWS_AT_ONCE` rows that are stored column by column. One W serves all if
    `tied`. If `diagonal`, each has one band of one row: its diagonal."""
    whitened_means: Floats
    """W times the means, if `tied`."""
    peaks: Floats
    tied: bool
    diagonal: bool


@kernel
def assign_rows(view: View, densities: Densities, labels: Integers, memberships: Floats) -> float:
    """Fill `labels`, and `memberships` if it has rows. Returns the weighted log-likelihood, in bits."""
    count, features = view.rows.shape
    means = densities.means
    strips = min(max(CACHED_PACKS // (features + len(means)), 1), -(-count // lanes(means)))
    tile, roots = new_tile(means, strips, features), new_tile(means, strips, len(means))
    sums, scratch, likelihood = new_tile(means, strips, 2), new_scratch(means), 0.0
    for start in range(0, count, strips * lanes(tile)):
        likelihood += expect(view, start, densities, tile, scratch, roots, sums)
        for strip in range(min(strips, -(-(count - start) // lanes(tile)))):
            write(_likeliest(roots, strip), labels, start + strip * lanes(tile))
            if len(memberships):
                inverse = 1 / load(sums, strip, WHOLE)
                for component in range(len(means)):
                    root = load(roots, strip, component)
                    store(root * root * inverse, roots, strip, component)
                copy_lanes(roots, strip, memberships, start + strip * lanes(tile))
    return likelihood


@routine
def expect(
    view: View, start: int, densities: Densities, tile: Floats, scratch: Floats, roots: Floats, sums: Floats
) -> float:
    """Fill the tile with the rows from `start` on. Returns their weighted log-likelihood, in bits.

    `roots` gets the root of each component's density over the likeliest's, and `sums` the `WHOLE` of their squares.
    Each stage has a loop of its own, so that the processor can overlap the long chains of several strips.
    """
    strips, k = fill(view, start, tile), len(densities.means)
    if densities.tied:
        _tied_distances(tile, strips, densities, scratch, roots)
    elif densities.diagonal:
        _diagonal_distances(tile, strips, densities, roots)
    else:
        _full_distances(tile, strips, densities, scratch, roots)
    for strip in range(strips):
        highest = splat(tile, -np.inf)
        for component in range(k):
            # The cap keeps a row that is absurdly far from overflowing.
            cost = minimum(load(roots, strip, component), 1e30 if is_single(tile) else 1e290)
            store(densities.peaks[component] - cost, roots, strip, component)
            highest = maximum(highest, densities.peaks[component] - cost)
        store(highest, sums, strip, _HIGHEST)
    for strip in range(strips):
        highest, whole = load(sums, strip, _HIGHEST), splat(tile, 0)
        for component in range(0, k, 2):
            other = min(component + 1, k - 1)
            root = _root(load(roots, strip, component) - highest)
            other_root = _root(load(roots, strip, other) - highest)
            store(root, roots, strip, component)
            store(other_root, roots, strip, other)
            whole += root * root + other_root * other_root * (other - component)
        store(whole, sums, strip, WHOLE)
    likelihood = 0.0
    for strip in range(strips):
        bits = 2 * load(sums, strip, _HIGHEST) + log2(load(sums, strip, WHOLE))
        likelihood += total(bits * read(tile, view.weights, start + strip * lanes(tile)))
    return likelihood


@routine
def fill(view: View, start: int, tile: Floats) -> int:
    """Load the rows from `start` on, and return how many strips they take."""
    strips = min(len(tile), -(-(len(view.rows) - start) // lanes(tile)))
    for strip in range(strips):
        load_strip(view, None, start + strip * lanes(tile), len(view.rows), tile, strip)
    return strips


@inlined
def _root(gap: Pack) -> Pack:
    """0 if tiny, since arithmetic near underflow is many times slower."""
    return where(gap > (-30 if is_single(gap) else -250), exp2(gap), 0)


@kernel
def new_scratch(means: Floats) -> Floats:
    """For `expect`: the deviations of a few strips, which stay in the first cache with the strips themselves."""
    return new_tile(means, max(CACHED_PACKS // 3 // means.shape[1], 2), means.shape[1])


@inlined
def _whitened(
    tile: Floats, strip: int, mean: Floats | None, band: Floats, first: int, deviations: Floats, place: int
) -> tuple[Pack, Pack, Pack, Pack]:
    """A band's coordinates of W (x - mean), from `first` on. Its deviations stay at `place` for the later bands."""
    a = b = c = d = splat(tile, 0)
    for earlier in range(0, first, ROWS_AT_ONCE):
        for step in range(ROWS_AT_ONCE):
            value, at = load(deviations, place, 0, (earlier + step) * lanes(tile)), (earlier + step) * ROWS_AT_ONCE
            a += value * band[np.uint64(at)]
            b += value * band[np.uint64(at + 1)]
            c += value * band[np.uint64(at + 2)]
            d += value * band[np.uint64(at + 3)]
    # The compiler unrolls this, which leaves out the zeros above the diagonal.
    for step in range(ROWS_AT_ONCE):
        if first + step >= tile.shape[1]:
            break
        value, at = load(tile, strip, 0, (first + step) * lanes(tile)), (first + step) * ROWS_AT_ONCE
        if mean is not None:
            value -= mean[np.uint64(first + step)]
        store(value, deviations, place, 0, (first + step) * lanes(tile))
        a = a + value * band[np.uint64(at)] if step < 1 else a
        b = b + value * band[np.uint64(at + 1)] if step < 2 else b
        c = c + value * band[np.uint64(at + 2)] if step < 3 else c
        d += value * band[np.uint64(at + 3)]
    return a, b, c, d


@routine
def _full_distances(tile: Floats, strips: int, densities: Densities, scratch: Floats, out: Floats) -> None:
    for start in range(0, strips, len(scratch)):
        for component in range(len(densities.means)):
            mean = densities.means[component]
            for first in range(0, tile.shape[1], ROWS_AT_ONCE):
                band = densities.whitening[component, first // ROWS_AT_ONCE]
                for place in range(min(len(scratch), strips - start)):
                    a, b, c, d = _whitened(tile, start + place, mean, band, first, scratch, place)
                    squares = load(out, start + place, component) if first else splat(tile, 0)
                    store(squares + a * a + b * b + c * c + d * d, out, start + place, component)


@routine
def _tied_distances(tile: Floats, strips: int, densities: Densities, scratch: Floats, out: Floats) -> None:
    """Whitened once, the rows need only Euclidean distances."""
    for strip in range(strips):
        for first in range(0, tile.shape[1], ROWS_AT_ONCE):
            band = densities.whitening[0, first // ROWS_AT_ONCE]
            packs = _whitened(tile, strip, None, band, first, scratch, 1)
            for step in range(min(ROWS_AT_ONCE, tile.shape[1] - first)):
                store(packs[step], scratch, 0, first + step)
        measure(scratch, 0, densities.whitened_means, 0, len(densities.means), EUCLIDEAN, out[strip:])


@routine
def _diagonal_distances(tile: Floats, strips: int, densities: Densities, out: Floats) -> None:
    means, factors = densities.means, densities.whitening
    for strip in range(strips):
        # Two at a time hide the sums' latency.
        for component in range(0, len(means), 2):
            other, squares, other_squares = min(component + 1, len(means) - 1), splat(tile, 0), splat(tile, 0)
            for feature in range(tile.shape[1]):
                whitened = (load(tile, strip, feature) - means[component, feature]) * factors[component, 0, feature]
                other_whitened = (load(tile, strip, feature) - means[other, feature]) * factors[other, 0, feature]
                squares, other_squares = squares + whitened * whitened, other_squares + other_whitened * other_whitened
            store(squares, out, strip, component)
            store(other_squares, out, strip, other)


@inlined
def _likeliest(roots: Floats, strip: int) -> Pack:
    best, label = load(roots, strip, 0), splat(roots, 0)
    for component in range(1, roots.shape[1]):
        root = load(roots, strip, component)
        best, label = maximum(root, best), where(root > best, component, label)
    return label
