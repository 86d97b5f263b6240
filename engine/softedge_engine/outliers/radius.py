"""The automatic radius: the isolation at which ordinary rows end.

It starts at a fence above the bulk, and follows the tail for as long as that keeps thinning out. So the best customers
of a skewed table stay, and rows beyond a gap, or in a background of noise, do not.
"""

import math

import numpy as np

from softedge_engine.arrays import Flags, Floats, Integers
from softedge_engine.data.robust import typical_distance
from softedge_engine.data.sampling import Sample
from softedge_engine.data.unique import distinct
from softedge_engine.neighbors.nearest import distances_between, gaps
from softedge_engine.outliers.summaries import LEAST_ROWS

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
_LEAST_LIKENESS, _CLEAR_LIKENESS = 0.39, 0.55
"""An ordinary row has this share of the median row's likeness, or of a clear likeness if that is less."""
_LENGTH_DEVIATIONS = 3.5
"""A row is far from all others just by being far from the mean, and in wide noise that is all there is to see."""
_SHELL = 0.12
"""The relative spread of the distances to the mean, up to which rows lie on a shell, as embeddings do."""


def fence_factor(features: int) -> float:
    """How far beyond their `BULK` quantile the distances in a normal cluster reach. Width crowds them together."""
    return 1 + 3 / math.sqrt(features)


def automatic_radius(pilot: Sample, k: int, cells: int, features: int, isolation: Floats, weights: Floats) -> float:
    """From each row's isolation and weight, and the sample that was cut into `cells`. So many `features` count."""
    typical = isolation[pilot.positions]
    first, kind = distinct(pilot.rows)
    # A heap of one value, such as 0, says nothing about the spacing of the other rows.
    votes = np.minimum(np.bincount(kind, pilot.weights), _HEAP_VOTES * pilot.weights.sum() / k)
    middle, bulk = np.quantile(typical[first].astype(np.float64), (0.5, BULK), weights=votes, method="inverted_cdf")
    # A training row is part of its own cell, and a new row like it is not.
    own_part = cells / len(pilot.rows)
    step = _lattice_step(pilot.rows, first, np.bincount(kind), k)
    fence = max(bulk * fence_factor(features) * (1 + own_part), _LATTICE_STEPS * step)
    # If the bulk is nothing but heaps, any row that is visibly off them is an outlier.
    radius = _end_of_tail(isolation, weights, middle, fence or typical_distance(pilot.rows) / 16, features)
    return min(radius, _ceiling(pilot.rows, typical <= radius, middle, own_part))


def _lattice_step(rows: Floats, first: Integers, repeats: Integers, k: int) -> float:
    """The usual gap between the most repeated rows, if there are more of those than clusters. Otherwise 0."""
    heaps = np.flatnonzero(repeats >= LEAST_ROWS)
    heaps = heaps[np.argsort(-repeats[heaps], kind="stable")[:_LATTICE_HEAPS]]
    return float(np.median(gaps(rows[first[heaps]]))) if len(heaps) > k else 0.0


def _end_of_tail(isolation: Floats, weights: Floats, middle: float, fence: float, features: int) -> float:
    """The first value from `fence` up at which the smoothed histogram is thin, or rises again."""
    smoothing = _SMOOTHING if features < _WIDE else _WIDE_SMOOTHING
    reach = round(4 * smoothing / _STEP)
    tail = np.flatnonzero(isolation > middle + (fence - middle) * np.exp(-reach * _STEP))
    steps = (np.log(isolation[tail] - middle) - np.log(fence - middle)) / _STEP + reach
    shares = np.bincount(steps.round().clip(0).astype(np.int64), weights[tail], 2 * reach + 1) / weights.sum()
    bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) * _STEP / smoothing) ** 2)
    density = np.convolve(shares, bell / bell.sum() / _STEP)[2 * reach :]
    ended = (density <= _THIN_SHARE) | (np.diff(density, append=np.inf) > 0)
    return float(middle + (fence - middle) * np.exp(ended.argmax() * _STEP))


def _ceiling(rows: Floats, ordinary: Flags, middle: float, own_part: float) -> float:
    """On a shell no row can be far away, so outliers leave no tail: their neighbours are nearly as far as any rows are.

    A row's *likeness* is 1 less its squared isolation over the mean squared distance between rows.
    """
    mean = np.einsum("i,ij->j", (ordinary / ordinary.sum()).astype(rows.dtype), rows)
    squares = distances_between(rows, mean[None])[ordinary, 0].astype(np.float64) ** 2
    if not (between := 2 * squares.mean()):
        return math.inf
    usual, unevenness = 1 - middle**2 / between - own_part, (squares / between).std()
    least = min(_LEAST_LIKENESS * min(usual, _CLEAR_LIKENESS), usual - _LENGTH_DEVIATIONS * unevenness)
    return math.sqrt(between * (1 - least)) * max(float(unevenness) / _SHELL, 1)
