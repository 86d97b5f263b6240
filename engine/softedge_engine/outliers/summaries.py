"""Rows summarised as small cells, and how far any row is from its neighbours among them.

A cell keeps the mean, weight and variance of three or more rows. That gives the mean squared distance from any point
to those rows, and none of the rows themselves. A row's *isolation* is the root mean squared distance to the nearest
`mass` of the weight: the distance to a measure (Chazal, Cohen-Steiner and Mérigot, 2011).

Summarising costs rows x features x log(cells), and measuring rows x features x cells.
"""

import math
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.data.sampling import Sample
from softedge_engine.neighbors.nearest import distances_between
from softedge_engine.simd.jit import inlined, kernel, routine
from softedge_engine.simd.tiles import EUCLIDEAN, View, load_strip, measure, new_tile, plain_view, tile_in
from softedge_engine.simd.transpose import transpose
from softedge_engine.simd.vector import (
    Pack,
    bits,
    lanes,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    total,
    where,
    write,
)

LEAST_ROWS = 3
"""From the mean and variance of fewer, the rows could be worked out."""
_LEAST_ROWS_TO_CUT = 10
"""Cutting smaller cells would mostly leave scraps of one or two rows. Only a tiny table needs it."""
_ROUNDS = 4
"""Of each cut. More give rounder cells, and the same verdicts."""
_WEIGHT_RANGE = 1e12
"""Weights are kept within this factor of 1, since they are summed in the precision of the rows."""
_WEIGHT, _SIDE = range(2)
_NO_LIMIT = np.inf


class _Work(NamedTuple):
    """The cell at hand."""

    tile: Floats
    """Its rows, less their mean."""
    per_row: Floats
    """For each strip, the `_WEIGHT` of its rows, and the `_SIDE` of the cut that they are on."""
    sums: Floats
    vector: Floats


class Summaries(NamedTuple):
    """All in the precision of the rows, and in their scaled space."""

    means: Floats
    shares: Floats
    """Of the weight. They sum to 1."""
    variances: Floats
    """The mean squared distance from a cell's rows to its mean."""

    def distances(self, rows: Floats) -> Floats:
        """The root mean squared distance from each of a few rows to the rows of each cell."""
        return np.sqrt(distances_between(rows, self.means) ** 2 + self.variances)


def quantile(values: Floats, level: float) -> float:
    """As `np.quantile`, in a tenth of the time for a few values."""
    return float(np.interp(level * (len(values) - 1), np.arange(len(values), dtype=np.float64), np.sort(values)))


def summarize(sample: Sample, cells: int) -> Summaries:
    """Cut the rows into up to so many cells, by halving the one with the largest sum of distances to its mean.

    Nothing is drawn at random, and the order of the rows does not matter.
    """
    unit = max(quantile(sample.weights, 0.5), sample.weights.max() / _WEIGHT_RANGE)
    rows, weights = sample.rows, np.maximum(sample.weights / unit, 1 / _WEIGHT_RANGE)
    # The first cut of each cell is along a direction on which no lattice of values has ties.
    slant: Floats = np.random.default_rng(0).normal(size=rows.shape[1:]).astype(rows.dtype)
    sizes, means, masses, variances = _cut_into_cells(plain_view(rows, weights), cells, slant)
    kept = sizes >= min(LEAST_ROWS, len(rows))
    # Weights count as repeats, so a heavy row is company enough. Its nearest rows join it, so that it is not stored.
    for cell in np.flatnonzero(~kept & (masses >= LEAST_ROWS)):
        nearest = np.argsort(distances_between(rows, means[cell : cell + 1])[:, 0], kind="stable")[:LEAST_ROWS]
        _, mean, _, variance = _cut_into_cells(plain_view(rows[nearest], weights[nearest]), 1, slant)
        means[cell], variances[cell], kept[cell] = mean[0], variance[0], True
    shares: Floats = masses[kept] / masses[kept].sum()
    return Summaries(means[kept], shares.astype(rows.dtype), variances[kept].astype(rows.dtype))


@kernel
def _cut_into_cells(view: View, wanted: int, slant: Floats) -> tuple[Integers, Floats, Floats, Floats]:
    """Each cell's number of rows, mean, weight and variance. A cell is a run of `order`."""
    (rows, features), strips = view.rows.shape, -(-len(view.rows) // lanes(slant))
    # Far rows are cut off in ones and twos, and such cells do not count.
    most, least_to_cut = min(4 * wanted, rows), min(_LEAST_ROWS_TO_CUT, rows // 2)
    order, (starts, sizes, firsts) = np.arange(rows), np.zeros((3, most), np.int64)
    means, (masses, variances, priorities) = np.zeros((most, features), slant.dtype), np.zeros((3, most))
    tile = tile_in(np.empty((strips * features + 1) * lanes(slant), slant.dtype), strips, features)
    work = _Work(tile, new_tile(slant, strips, 2), new_tile(slant, 1, features), np.empty_like(slant))
    sizes[0], count, large, cell = rows, 1, 1, 0
    while True:
        for half in range(cell, count, max(count - 1 - cell, 1)):
            members = order[starts[half] : starts[half] + sizes[half]]
            masses[half], variances[half] = _load_cell(view, members, work, means[half])
            worth_cutting = large < wanted and sizes[half] >= least_to_cut and variances[half] > 0
            firsts[half] = _halve(members, masses[half], slant, work) % sizes[half] if worth_cutting else 0
            cuttable = firsts[half] and max(firsts[half], sizes[half] - firsts[half]) >= LEAST_ROWS
            priorities[half] = masses[half] * math.sqrt(variances[half]) if cuttable else 0
        cell = int(priorities[:count].argmax())
        if large == wanted or count == most or not priorities[cell]:
            return sizes[:count], means[:count], masses[:count], variances[:count]
        starts[count], sizes[count], sizes[cell] = starts[cell] + firsts[cell], sizes[cell] - firsts[cell], firsts[cell]
        large += min(sizes[cell], sizes[count]) >= LEAST_ROWS
        count += 1


@routine
def _load_cell(view: View, members: Integers, work: _Work, mean: Floats) -> tuple[float, float]:
    """Fill in the mean, and return the weight and the variance. Identical rows give exactly that row, and 0."""
    tile, per_row, sums, shift = work
    size, mass, squares = lanes(tile), 0.0, 0.0
    strips, pivot = -(-len(members) // size), view.rows[members[0]]
    for place in range(strips * size):
        weight = view.weights[np.uint64(members[place])] if place < len(members) else 0.0
        per_row[place // size, _WEIGHT, place % size] = weight
        mass += weight
    for strip in range(strips):
        transpose(view.rows, members, strip * size, len(members), tile, strip, pivot, view.factor, _NO_LIMIT)
        _add_rows(tile, strip, load(per_row, strip, _WEIGHT), sums)
    for feature in range(len(mean)):
        shift[feature] = _collected(sums, feature) / mass
        mean[feature] = pivot[feature] + shift[feature]
    for strip in range(strips):
        square = splat(tile, 0)
        for feature in range(len(mean)):
            value = load(tile, strip, feature) - shift[feature]
            store(value, tile, strip, feature)
            square += value * value
        squares += total(square * (load(per_row, strip, _WEIGHT) / mass))
    return mass, squares


@routine
def _halve(members: Integers, mass: float, slant: Floats, work: _Work) -> int:
    """Put one half of the loaded cell first, and return its size. The cut turns to the main axis, then to a gap."""
    tile, per_row, sums, axis = work
    size, cut, first = lanes(tile), 0.0, 0
    for feature in range(len(axis)):
        axis[feature] = slant[feature]
    for round_ in range(_ROUNDS):
        first_masses = splat(tile, 0)
        for strip in range(-(-len(members) // size)):
            along, weights = _along(tile, strip, axis) - cut, load(per_row, strip, _WEIGHT)
            store(along, per_row, strip, _SIDE)
            first_masses += where(along > 0, weights, 0)
            if round_ < _ROUNDS - 1:
                _add_rows(tile, strip, where(along > 0, weights, 0) if round_ else weights * along, sums)
        largest, length, first_mass = 0.0, 0.0, total(first_masses)
        if round_ == _ROUNDS - 1:
            break
        for feature in range(len(axis)):
            axis[feature] = _collected(sums, feature)
            largest = max(largest, abs(axis[feature]))
        if not 0 < largest < np.inf or not 0 < first_mass < mass:
            break
        for feature in range(len(axis)):
            axis[feature] /= largest
            length += axis[feature] * axis[feature] * largest
        # The halves' means lie at the sum over `first_mass`, and at minus it over the rest. Two-means cuts midway.
        cut = length * (1 / first_mass - 1 / (mass - first_mass)) / 2 if round_ else 0.0
    for place in range(len(members)):
        # Swapping every row spares a branch that cannot be predicted.
        members[place], members[np.uint64(first)] = members[np.uint64(first)], members[place]
        first += per_row[place // size, _SIDE, place % size] > 0
    return first


@inlined
def _along(tile: Floats, strip: int, axis: Floats) -> Pack:
    """Two sums, since each addition waits for the last."""
    even, odd = splat(tile, 0), load(tile, strip, 0) * (axis[0] if len(axis) % 2 else 0)
    for feature in range(len(axis) % 2, len(axis), 2):
        even += load(tile, strip, feature) * axis[np.uint64(feature)]
        odd += load(tile, strip, feature + 1) * axis[np.uint64(feature + 1)]
    return even + odd


@inlined
def _add_rows(tile: Floats, strip: int, weights: Pack, sums: Floats) -> None:
    for feature in range(tile.shape[1]):
        store(load(sums, 0, feature) + load(tile, strip, feature) * weights, sums, 0, feature)


@inlined
def _collected(sums: Floats, feature: int) -> float:
    """Leaves 0 for the next sum."""
    result: float = total(load(sums, 0, feature))
    store(splat(sums, 0), sums, 0, feature)
    return result


@kernel
def measure_rows(view: View, summaries: Summaries, mass: float) -> tuple[Floats, Floats]:
    """Each row's isolation, and its remoteness: the power mean, with exponent -4, of its distances to all rows.

    Isolation looks no further than a small cluster. Remoteness also knows how much of the data is near.
    """
    means = summaries.means
    isolation, remoteness = np.empty(len(view.rows), means.dtype), np.empty(len(view.rows), means.dtype)
    tiles = new_tile(means, 1, means.shape[1]), new_tile(means, 1, len(means))
    _measure_strips(view, summaries, mass, tiles, isolation, remoteness)
    return isolation, remoteness


@routine
def _measure_strips(
    view: View, summaries: Summaries, mass: float, tiles: tuple[Floats, Floats], isolation: Floats, remoteness: Floats
) -> None:
    (means, shares, variances), (tile, squares) = summaries, tiles
    for first in range(0, len(view.rows), lanes(tile)):
        ahead = load_strip(view, None, first, len(view.rows), tile, 0)
        measure(tile, 0, means, 0, len(means), EUCLIDEAN, squares, ahead)
        least = splat(tile, np.inf)
        for cell in range(len(means)):
            store(load(squares, 0, cell) + variances[cell], squares, 0, cell)
            least = minimum(least, load(squares, 0, cell))
        near, closeness = _mean_of_nearest(squares, shares, mass, least), splat(tile, 0)
        # Adding the isolation keeps a row that lies on one small cell from seeming close to everything.
        for cell in range(len(means)):
            ratio = near / (load(squares, 0, cell) + near)
            closeness += ratio * ratio * shares[cell]
        write(sqrt(near), isolation, first)
        write(where(near > 0, sqrt(near / sqrt(closeness)), 0), remoteness, first)


@inlined
def _mean_of_nearest(squares: Floats, shares: Floats, mass: float, level: Pack) -> Pack:
    """Rise from one squared distance to the next until `mass` is taken. That needs a few passes and no sorting."""
    mean, missing = level, splat(squares, 1)
    while bits(missing > 0):
        taken, following = splat(squares, 0), splat(squares, np.inf)
        for cell in range(len(shares)):
            square = load(squares, 0, cell)
            taken += where(square > level, splat(squares, 0), shares[cell])
            following = minimum(following, where(square > level, square, np.inf))
        missing = where(following < np.inf, maximum(splat(squares, 1) - taken / mass, 0), 0)
        mean, level = where(missing > 0, mean + missing * (following - level), mean), following
    return mean
