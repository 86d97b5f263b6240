"""The E step on a strip: each row's density under each component, and from those its memberships."""

from typing import Any, NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.simd.jit import inlined, kernel, routine
from softedge_engine.simd.math import exp2, is_single, log2
from softedge_engine.simd.tiles import EUCLIDEAN, View, copy_lanes, load_strip, measure, new_tile
from softedge_engine.simd.vector import Pack, lanes, load, maximum, minimum, read, splat, store, total, where, write

Place = Any
"""A whole number. A 0 is passed as `np.int64(0)`, or Numba would compile the routine again for that literal."""

ROWS_AT_ONCE = 4
"""A whitening matrix is padded with zeros to a multiple of this many rows, which are applied together."""


class Densities(NamedTuple):
    """A mixture as kernels read it: log2(weight x density) of component c is `peaks[c] - |W (x - means[c])|^2`."""

    means: Floats
    whitening: Floats
    """Each W, lower triangular. One W serves all if `tied`. If `diagonal`, each has one row: its diagonal."""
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
    tile, scratch, shares = new_tile(means, 1, features), new_tile(means, 1, features), new_tile(means, 1, len(means))
    likelihood = 0.0
    for first in range(0, count, lanes(tile)):
        load_strip(view, None, first, count, tile, 0)
        likelihood += total(expect(tile, np.int64(0), densities, scratch, shares) * read(tile, view.weights, first))
        write(_likeliest(shares), labels, first)
        copy_lanes(shares, 0, memberships, first)
    return likelihood


@routine
def expect(tile: Floats, strip: Place, densities: Densities, scratch: Floats, shares: Floats) -> Pack:
    """Write a strip's memberships to the same strip of `shares`. Returns log2 of the mixture's density."""
    k = len(densities.means)
    if densities.tied:
        _tied_distances(tile, strip, densities, scratch, shares)
    elif densities.diagonal:
        _diagonal_distances(tile, strip, densities, shares)
    else:
        _full_distances(tile, strip, densities, scratch, shares)
    highest = splat(tile, -np.inf)
    for component in range(k):
        # The cap keeps a row that is absurdly far from overflowing.
        height = densities.peaks[component] - minimum(
            load(shares, strip, component), 1e30 if is_single(tile) else 1e290
        )
        store(height, shares, strip, component)
        highest = maximum(highest, height)
    # Below this a share is 0, since arithmetic near underflow is many times slower.
    lowest, whole = -60 if is_single(tile) else -500, splat(tile, 0)
    for component in range(k):
        gap = load(shares, strip, component) - highest
        share = where(gap > lowest, exp2(maximum(gap, lowest)), 0)
        store(share, shares, strip, component)
        whole += share
    inverse = 1 / whole
    for component in range(k):
        store(load(shares, strip, component) * inverse, shares, strip, component)
    return highest + log2(whole)


@inlined
def _whitened(
    tile: Floats, strip: Place, whitening: Floats, matrix: Place, first: int
) -> tuple[Pack, Pack, Pack, Pack]:
    """Four coordinates of W x, from `first` on."""
    a = b = c = d = splat(tile, 0)
    for feature in range(min(first + ROWS_AT_ONCE, tile.shape[1])):
        value = load(tile, strip, feature)
        a += value * whitening[matrix, first, feature]
        b += value * whitening[matrix, first + 1, feature]
        c += value * whitening[matrix, first + 2, feature]
        d += value * whitening[matrix, first + 3, feature]
    return a, b, c, d


@inlined
def _full_distances(tile: Floats, strip: int, densities: Densities, scratch: Floats, out: Floats) -> None:
    for component in range(len(densities.means)):
        for feature in range(tile.shape[1]):
            store(load(tile, strip, feature) - densities.means[component, feature], scratch, 0, feature)
        squares = splat(tile, 0)
        for first in range(0, tile.shape[1], ROWS_AT_ONCE):
            a, b, c, d = _whitened(scratch, np.int64(0), densities.whitening, component, first)
            squares = squares + a * a + b * b + c * c + d * d
        store(squares, out, strip, component)


@inlined
def _tied_distances(tile: Floats, strip: int, densities: Densities, scratch: Floats, out: Floats) -> None:
    """Whitened once, the rows need only Euclidean distances."""
    for first in range(0, tile.shape[1], ROWS_AT_ONCE):
        packs = _whitened(tile, strip, densities.whitening, np.int64(0), first)
        for step in range(min(ROWS_AT_ONCE, tile.shape[1] - first)):
            store(packs[step], scratch, 0, first + step)
    measure(scratch, 0, densities.whitened_means, 0, len(densities.means), EUCLIDEAN, out[strip:])


@inlined
def _diagonal_distances(tile: Floats, strip: int, densities: Densities, out: Floats) -> None:
    means, factors = densities.means, densities.whitening
    for component in range(len(means)):
        squares = splat(tile, 0)
        for feature in range(tile.shape[1]):
            whitened = (load(tile, strip, feature) - means[component, feature]) * factors[component, 0, feature]
            squares += whitened * whitened
        store(squares, out, strip, component)


@inlined
def _likeliest(shares: Floats) -> Pack:
    best, label = load(shares, 0, 0), splat(shares, 0)
    for component in range(1, shares.shape[1]):
        share = load(shares, 0, component)
        best, label = maximum(share, best), where(share > best, component, label)
    return label
