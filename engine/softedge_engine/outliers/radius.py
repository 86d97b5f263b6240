"""The automatic radius: the isolation at which ordinary rows end.

It starts at a fence above the bulk, and follows the tail for as long as that keeps thinning out. So the best customers
of a skewed table stay, and rows beyond a gap, or in a background of noise, do not.
"""

import math

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.data.robust import typical_distance
from softedge_engine.data.sampling import Sample
from softedge_engine.data.unique import distinct
from softedge_engine.neighbors.nearest import gaps
from softedge_engine.outliers.summaries import LEAST_ROWS

BULK = 0.7
"""The quantile up to which rows are surely ordinary."""
_HEAP_VOTES = 0.5
"""The most that one repeated row counts for, as a share of an average cluster."""
_LATTICE_STEPS, _LATTICE_HEAPS = 2.1, 256
"""A rounded row may be two steps from company. So many of the commonest rows show the step."""
_SMOOTHING, _STEP = 0.4, 0.01
"""Of the tail's histogram, in the natural logarithm of the excess over the median."""
_THIN_SHARE, _THIN_ROWS = 0.002, 2
"""A tail has ended where one unit of that logarithm holds less than either."""
_VALLEY_SHARE = 0.12
"""A dip that holds more lies between two kinds of ordinary rows."""
_UNRELATED = 0.885
"""Of the distance between two rows taken at random. Neighbours that far away are none."""
_CONTRAST = 1.25
"""Times the median isolation. Where all rows are about equally far apart, that is no sign of an outlier."""
_SHELL = 0.12
"""The relative spread of the distances to the mean, up to which rows lie on a shell, as embeddings do."""


def fence_factor(features: int) -> float:
    """How far beyond their `BULK` quantile the distances in a normal cluster reach. Width crowds them together."""
    return 1 + 3 / math.sqrt(features)


def automatic_radius(pilot: Sample, typical: Floats, k: int, cells: int, isolation: Floats, weights: Floats) -> float:
    """From a pilot sample and its rows' `typical` isolation, and the isolation and weight of every row."""
    first, kind = distinct(pilot.rows)
    # A heap of one value, such as 0, says nothing about the spacing of the other rows.
    votes = np.minimum(np.bincount(kind, pilot.weights), _HEAP_VOTES * pilot.weights.sum() / k)
    middle, bulk = np.quantile(typical[first].astype(np.float64), (0.5, BULK), weights=votes, method="inverted_cdf")
    # A training row is part of its own cell, and a new row like it is not.
    own_cell = 1 + cells / len(pilot.rows)
    step = _lattice_step(pilot.rows, first, np.bincount(kind), k)
    fence = max(bulk * fence_factor(pilot.rows.shape[1]) * own_cell, _LATTICE_STEPS * step)
    # If the bulk is nothing but heaps, any row that is visibly off them is an outlier.
    radius = _end_of_tail(isolation, weights, middle, fence or typical_distance(pilot.rows) / 16)
    return float(min(radius, max(_ceiling(pilot.rows[typical <= radius]), _CONTRAST * middle)))


def _lattice_step(rows: Floats, first: Integers, repeats: Integers, k: int) -> float:
    """The usual gap between the most repeated rows, if there are more of those than clusters. Otherwise 0."""
    heaps = np.argsort(-repeats, kind="stable")[: min(np.count_nonzero(repeats >= LEAST_ROWS), _LATTICE_HEAPS)]
    return float(np.median(gaps(rows[first[heaps]]))) if len(heaps) > k else 0.0


def _end_of_tail(isolation: Floats, weights: Floats, middle: float, fence: float) -> float:
    """The first value from `fence` up at which the smoothed histogram is thin, or rises again."""
    reach = round(4 * _SMOOTHING / _STEP)
    tail = np.flatnonzero(isolation > middle + (fence - middle) * np.exp(-reach * _STEP))
    steps = (np.log(isolation[tail] - middle) - np.log(fence - middle)) / _STEP + reach
    shares = np.bincount(steps.round().clip(0).astype(np.int64), weights[tail], 2 * reach + 1) / weights.sum()
    bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) * _STEP / _SMOOTHING) ** 2)
    density = np.convolve(shares, bell / bell.sum() / _STEP)[2 * reach :]
    thin = density <= max(_THIN_SHARE, _THIN_ROWS / np.count_nonzero(weights))
    valley = (density <= _VALLEY_SHARE) & (np.diff(density, append=np.inf) > 0)
    return float(middle + (fence - middle) * np.exp((thin | valley).argmax() * _STEP))


def _ceiling(ordinary: Floats) -> float:
    """On a shell no row can be far away, so outliers leave no tail: their neighbours are as far as any rows are."""
    offsets = ordinary - ordinary.mean(axis=0)
    lengths = np.sqrt(np.einsum("ij,ij->i", offsets, offsets).astype(np.float64))
    between = np.sqrt(2 * np.mean(lengths**2))
    return float(_UNRELATED * between * max(lengths.std() / lengths.mean() / _SHELL, 1)) if between else np.inf
