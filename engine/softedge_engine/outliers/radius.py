"""The automatic radius: the isolation at which ordinary rows end.

It starts at a fence above the bulk, and follows the tail to a gap or a valley. So the best customers of a skewed table
stay, and rows beyond a gap, or in a background of noise, do not.
"""

import math
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Flags, Floats, Integers
from softedge_engine.data.points import Points
from softedge_engine.data.robust import typical_distance
from softedge_engine.data.sampling import Sample
from softedge_engine.data.unique import distinct
from softedge_engine.neighbors.nearest import distances_between, gaps
from softedge_engine.outliers.filter import SummaryFilter
from softedge_engine.outliers.summaries import LEAST_ROWS
from softedge_engine.parallel.blocks import Block

BULK = 0.7
"""The quantile up to which rows are surely ordinary."""
_HEAP_VOTES = 0.5
"""The most that one repeated row counts for, as a share of an average cluster."""
_LATTICE_STEPS, _LATTICE_HEAPS = 2.1, 256
"""A rounded row may be two steps from company. So many of the commonest rows show the step."""
_SMOOTHING, _STEP = 0.4, 0.01
"""Of the tail's histogram, in the natural logarithm of the excess over the median."""
_WIDE, _WIDE_SMOOTHING = 64, 0.25
"""From so many features on, distances crowd together, and more smoothing would bridge the gap to the outliers."""
_THIN_SHARE = 0.002
"""A tail has ended where one unit of that logarithm holds less of the weight."""
_DEEP = 0.6
"""A clear valley's height over that of the peak beyond it. Any long tail has shallower ones by chance."""
_FEW = 0.04
"""To flag a larger share of the data, any valley is not enough: what lies beyond it must look like noise."""
_EVEN = 2
"""Noise is evenly thin: nine in ten of its rows have less than so many times its median isolation."""
_DENSE = 0.8
"""Of the ordinary rows' spread, over k. A background of an eighth of the rows has that isolation if it is on a line."""
_LEAST_LIKENESS, _CLEAR_LIKENESS = 0.39, 0.55
"""An ordinary row has this share of the median row's likeness, or of a clear likeness if that is less."""
_LENGTH_DEVIATIONS = 3.5
"""A row is far from all others just by being far from the mean, and in wide noise that is all there is to see."""
_SHELL = 0.09
"""The relative spread of the distances to the mean, up to which rows lie on a shell, as embeddings do."""


class Ends(NamedTuple):
    """The gaps and valleys at which the tail may end."""

    radii: Floats
    clear: Flags
    """Which are gaps, or deep valleys."""
    dense: float
    """Rows with less isolation are close to many others, on the scale of the data."""

    def radius(self, isolation: Floats, shares: Floats) -> float:
        """Of the rows that the first end flags: the first beyond which they are few, or a background of noise."""
        order = np.argsort(-isolation)
        descending, beyond = isolation[order], shares[order].cumsum()
        for radius, clear in zip(self.radii.tolist(), self.clear, strict=True):
            if (share := shares[isolation > radius].sum()) <= _FEW:
                break
            median, upper = descending[np.searchsorted(beyond, [share / 2, share / 10])]
            if median > self.dense and (clear or upper <= _EVEN * median):
                break
        return float(radius)


def fence_factor(features: int) -> float:
    """How far beyond their `BULK` quantile the distances in a normal cluster reach. Width crowds them together."""
    return 1 + 3 / math.sqrt(features)


def tail_ends(points: Points, found: SummaryFilter, pilot: Sample, isolation: Floats, k: int) -> Ends:
    """For a filter that has no radius yet. `isolation` is that of the pilot's rows."""
    # Beside numbers, the columns of categories are faint.
    numbers = np.broadcast_to(points.scaling.columns if points.scaling else True, points.features)
    features = int(np.count_nonzero(numbers)) or points.features
    middle, bulk, step = _bulk(pilot, isolation, k)
    # A training row is part of its own cell, and a new row like it is not.
    own_part = len(found.summaries.means) / len(pilot.rows)
    fence = max(bulk * fence_factor(features) * (1 + own_part), _LATTICE_STEPS * step)
    # If the bulk is nothing but heaps, any row that is visibly off them is an outlier.
    fence = fence or typical_distance(pilot.rows) / 16
    radii, clear = _valleys(points, found, middle, fence, _SMOOTHING if features < _WIDE else _WIDE_SMOOTHING)
    squares = _squares_to_mean(pilot.rows, isolation <= radii[0])
    return Ends(np.minimum(radii, _ceiling(squares, middle, own_part)), clear, _DENSE * math.sqrt(squares.mean()) / k)


def _bulk(pilot: Sample, isolation: Floats, k: int) -> tuple[float, float, float]:
    """The median and the `BULK` quantile of isolation, and the step of the lattice that the rows are rounded to."""
    order = np.argsort(isolation)
    ascending, votes = isolation[order], pilot.weights[order]
    # Only rows of equal isolation can be repeats.
    ties = ascending[1:] == ascending[:-1]
    tied = np.flatnonzero(np.append(ties, False) | np.append(False, ties))
    first, kind = distinct(rows := pilot.rows.take(order[tied], axis=0))
    # A heap of one value, such as 0, says nothing about the spacing of the other rows.
    most, heaps = _HEAP_VOTES * votes.sum() / k, np.bincount(kind, votes[tied])
    votes[tied] = 0
    votes[tied[first]] = heaps
    below = np.minimum(votes, most).cumsum()
    middle, bulk = ascending[np.searchsorted(below, [below[-1] / 2, below[-1] * BULK])].tolist()
    return middle, bulk, _lattice_step(rows, first, np.bincount(kind), k)


def _lattice_step(rows: Floats, first: Integers, repeats: Integers, k: int) -> float:
    """The usual gap between the most repeated rows, if there are more of those than clusters. Otherwise 0."""
    heaps = np.flatnonzero(repeats >= LEAST_ROWS)
    heaps = heaps[np.argsort(-repeats[heaps], kind="stable")[:_LATTICE_HEAPS]]
    return float(np.median(gaps(rows[first[heaps]]))) if len(heaps) > k else 0.0


def _valleys(
    points: Points, found: SummaryFilter, middle: float, fence: float, smoothing: float
) -> tuple[Floats, Flags]:
    """From `fence` up, where the smoothed histogram gets thin or starts to rise; and which of those are clear."""
    reach = round(4 * smoothing / _STEP)
    parts = points.blocks.map(_histogram, found, middle, (fence - middle) * math.exp(-reach * _STEP))
    weights = np.zeros(max(map(len, parts)) + 3 * reach + 1)
    for part in parts:
        weights[: len(part)] += part
    shares = weights[1:] / weights.sum()
    bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) * _STEP / smoothing) ** 2)
    density = np.convolve(shares, bell / bell.sum() / _STEP, "valid")
    thin, deep = density <= _THIN_SHARE, density <= _DEEP * np.maximum.accumulate(density[::-1])[::-1]
    steps = np.flatnonzero(_onsets(thin) | _onsets(np.append(density[1:] > density[:-1], False)))
    return middle + (fence - middle) * np.exp(steps * _STEP), (thin | deep)[steps]


def _onsets(flags: Flags) -> Flags:
    return np.asarray(flags & ~np.append(False, flags[:-1]))


def _histogram(block: Block, found: SummaryFilter, middle: float, least: float) -> Floats:
    """The weight of the rows whose excess over `middle` is at most `least`, and then at each `_STEP` from there up."""
    excess = found.measures(block)[0] - np.float64(middle)
    tail = np.flatnonzero(excess > least)
    steps = ((np.log(excess[tail]) - math.log(least)) / _STEP).round().astype(np.int64)
    weights = block.weights[tail]
    return np.append(block.weights.sum() - weights.sum(), np.bincount(steps, weights))


def _squares_to_mean(rows: Floats, chosen: Flags) -> Floats:
    mean = np.einsum("i,ij->j", (chosen / chosen.sum()).astype(rows.dtype), rows)
    return distances_between(rows, mean[None])[chosen, 0].astype(np.float64) ** 2


def _ceiling(squares: Floats, middle: float, own_part: float) -> float:
    """On a shell no row can be far away, so outliers leave no tail: their neighbours are nearly as far as any rows are.

    A row's *likeness* is 1 less its squared isolation over the mean squared distance between rows.
    """
    if not (between := 2 * squares.mean()):
        return math.inf
    usual, unevenness = 1 - middle**2 / between - own_part, (squares / between).std()
    least = min(_LEAST_LIKENESS * min(usual, _CLEAR_LIKENESS), usual - _LENGTH_DEVIATIONS * unevenness)
    return math.sqrt(between * (1 - least)) * max(float(unevenness) / _SHELL, 1)
