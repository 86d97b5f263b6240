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
from softedge_engine.simd.tiles import EUCLIDEAN, View, load_strip, measure, new_tile
from softedge_engine.simd.vector import Pack, bits, lanes, load, maximum, minimum, splat, sqrt, store, where, write

LEAST_ROWS = 3
"""From the mean and variance of fewer, the rows could be worked out."""
_LEAST_ROWS_TO_CUT = 10
"""Cutting smaller cells would mostly leave scraps of one or two rows. Only a tiny table needs it."""
_AXIS_ROUNDS, _TWO_MEANS_ROUNDS = 2, 2
"""More rounds give rounder cells, and the same verdicts."""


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


def summarize(sample: Sample, cells: int) -> Summaries:
    """Cut the rows into up to so many cells, by halving the one with the largest sum of distances to its mean.

    Nothing is drawn at random, and the order of the rows does not matter.
    """
    rows, weights = sample.rows, sample.weights / float(np.median(sample.weights))
    # The first cut of each cell is along a direction on which no lattice of values has ties.
    slant: Floats = np.random.default_rng(0).normal(size=rows.shape[1:]).astype(rows.dtype)
    sizes, means, masses, variances = _cut_into_cells(rows, weights, cells, slant)
    kept = sizes >= min(LEAST_ROWS, len(rows))
    # Weights count as repeats, so a heavy row is company enough. Its nearest rows join it, so that it is not stored.
    for cell in np.flatnonzero(~kept & (masses >= LEAST_ROWS)):
        nearest = np.argsort(distances_between(rows, means[cell : cell + 1])[:, 0], kind="stable")[:LEAST_ROWS]
        _, means[cell], _, variances[cell] = (
            part[0] for part in _cut_into_cells(rows[nearest], weights[nearest], 1, slant)
        )
        kept[cell] = True
    shares: Floats = masses[kept] / masses[kept].sum()
    return Summaries(means[kept], shares.astype(rows.dtype), variances[kept].astype(rows.dtype))


@kernel
def _cut_into_cells(
    rows: Floats, weights: Floats, wanted: int, slant: Floats
) -> tuple[Integers, Floats, Floats, Floats]:
    """Each cell's number of rows, mean, weight and variance. A cell is a run of `order`."""
    # Far rows are cut off in ones and twos, and such cells do not count.
    most, least_to_cut = min(4 * wanted, len(rows)), min(_LEAST_ROWS_TO_CUT, len(rows) // 2)
    order, starts, sizes = np.arange(len(rows)), np.zeros(most, np.int64), np.zeros(most, np.int64)
    means, scratch = np.zeros((most, rows.shape[1]), rows.dtype), np.zeros((3, rows.shape[1]), rows.dtype)
    masses, variances, priorities = np.zeros(most), np.zeros(most), np.zeros(most)
    sizes[0], count, large, cell = len(rows), 1, 1, 0
    while True:
        for half in (cell, count - 1):
            members = order[starts[half] : starts[half] + sizes[half]]
            masses[half], variances[half] = _moments(rows, weights, members, means[half])
            priorities[half] = masses[half] * math.sqrt(variances[half]) * (sizes[half] >= least_to_cut)
        first = 0
        while not first or max(first, sizes[cell] - first) < LEAST_ROWS:
            cell = int(priorities[:count].argmax())
            if large == wanted or count == most or not priorities[cell]:
                return sizes[:count], means[:count], masses[:count], variances[:count]
            members = order[starts[cell] : starts[cell] + sizes[cell]]
            first = _halve(rows, weights, members, means[cell], slant, scratch) % len(members)
            priorities[cell] = 0
        starts[count], sizes[count], sizes[cell] = starts[cell] + first, sizes[cell] - first, first
        large += (first >= LEAST_ROWS) and (sizes[count] >= LEAST_ROWS)
        count += 1


@routine
def _moments(rows: Floats, weights: Floats, members: Integers, mean: Floats) -> tuple[float, float]:
    """Fill in the mean, and return the weight and the variance. Identical rows give exactly that row, and 0."""
    mass, squares, pivot = 0.0, 0.0, np.uint64(members[0])
    for feature in range(len(mean)):
        mean[feature] = 0
    for member in members:
        row = np.uint64(member)
        mass += weights[row]
        for feature in range(len(mean)):
            mean[feature] += rows.dtype.type(weights[row]) * (rows[row, feature] - rows[pivot, feature])
    for feature in range(len(mean)):
        mean[feature] = rows[pivot, feature] + mean[feature] / mass
    for member in members:
        row, square = np.uint64(member), rows.dtype.type(0)
        for feature in range(len(mean)):
            square += (rows[row, feature] - mean[feature]) ** 2
        squares += weights[row] * square
    return mass, squares / mass


@routine
def _halve(rows: Floats, weights: Floats, members: Integers, mean: Floats, slant: Floats, scratch: Floats) -> int:
    """Put one half of the members first, and return its size. The cut turns to the principal axis, then to a gap."""
    axis, pull, number = scratch[0], scratch[1], rows.dtype.type
    for feature in range(len(mean)):
        axis[feature] = slant[feature]
    cut, first = 0.0, 0
    for round_ in range(_AXIS_ROUNDS + _TWO_MEANS_ROUNDS):
        first, mass, first_mass = 0, 0.0, 0.0
        for feature in range(len(mean)):
            pull[feature] = 0
        for place in range(len(members)):
            member, along = members[place], number(0)
            row = np.uint64(member)
            for feature in range(len(mean)):
                along += (rows[row, feature] - mean[feature]) * axis[feature]
            beyond = along > cut
            weight = number(weights[row] * (along if round_ < _AXIS_ROUNDS - 1 else beyond))
            for feature in range(len(mean)):
                pull[feature] += weight * (rows[row, feature] - mean[feature])
            # Swapping every row spares a branch that cannot be predicted.
            members[place], members[np.uint64(first)] = members[np.uint64(first)], member
            first, mass, first_mass = first + int(beyond), mass + weights[row], first_mass + weights[row] * beyond
        largest, length = 0.0, 0.0
        for feature in range(len(mean)):
            largest = max(largest, abs(pull[feature]))
        if not 0 < largest < np.inf or not 0 < first_mass < mass:
            break
        for feature in range(len(mean)):
            axis[feature] = pull[feature] / largest
            length += axis[feature] * np.float64(pull[feature])
        # The halves' means lie at pull / first_mass and -pull / the rest. Two-means cuts midway.
        cut = 0.0 if round_ < _AXIS_ROUNDS - 1 else length * (1 / first_mass - 1 / (mass - first_mass)) / 2
    return first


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
            taken = where(square > level, taken, taken + shares[cell])
            following = where(square > level, minimum(following, square), following)
        missing = where(following < np.inf, maximum(splat(squares, 1) - taken / mass, 0), 0)
        mean, level = where(missing > 0, mean + missing * (following - level), mean), following
    return mean
