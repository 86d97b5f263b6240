"""The indices that need memberships."""

import math

import numpy as np
from numpy.typing import ArrayLike

from softedge_engine.arrays import Floats
from softedge_engine.data import checks
from softedge_engine.data.points import Points
from softedge_engine.errors import InvalidInput
from softedge_engine.metrics.grouping import Grouping
from softedge_engine.metrics.separation import worst_overlaps
from softedge_engine.neighbors.nearest import distances_in_block
from softedge_engine.parallel.blocks import added
from softedge_engine.simd.tiles import View, plain_view, scaled_rows

# Enough for memberships that were rounded to two places.
_SUM_TOLERANCE = 0.05


def checked_memberships(values: ArrayLike, count: int) -> Floats:
    """Shaped (count, k). Each row sums to 1, or to 0 for an outlier."""
    shares = checks.matrix(values, "memberships")
    checks.magnitude(shares, "memberships")
    if len(shares) != count or shares.shape[1] > count:
        message = f"memberships needs {count} rows, like the data, and a column for each of at most {count} clusters."
        raise InvalidInput(message, "memberships")
    sums = shares.sum(axis=1)
    if (wrong := (shares < 0).any(axis=1) | ((np.abs(sums - 1) > _SUM_TOLERANCE) & (sums != 0))).any():
        row = int(wrong.argmax())
        message = "The memberships of row {row} must be 0 or more and sum to 1, or all be 0 for an outlier."
        raise InvalidInput.at(message, "memberships", row)
    return shares


def partition_indices(grouping: Grouping, shares: Floats) -> dict[str, float]:
    """Bezdek's coefficient, and his entropy with the natural logarithm."""
    logs = np.log(np.maximum(shares, np.finfo(shares.dtype).tiny))
    squares, products = (np.einsum("ij,ij->i", shares, other) for other in (shares, logs))
    return {
        "partition_coefficient": grouping.totals(squares).sum() / grouping.masses.sum(),
        "partition_entropy": grouping.totals(-products).sum() / grouping.masses.sum(),
    }


def xie_beni(points: Points, grouping: Grouping, shares: Floats, centers: Floats | None, fuzzifier: float) -> float:
    """The mean of u^m d^2 over the rows, over the least squared distance between two centres."""
    if centers is not None and len(centers) != shares.shape[1]:
        raise InvalidInput(f"centers needs one row for each of the {shares.shape[1]} membership columns.", "centers")
    if centers is None:
        masses, sums = added(points.map(_sums, points.blocks.split(shares), fuzzifier))
        shares, masses, sums = shares[:, masses > 0], masses[masses > 0], sums[masses > 0]
        lengths = np.linalg.norm(sums, axis=1) if points.space.cosine else masses
        centers = sums / np.where(lengths > 0, lengths, 1)[:, None]
    if len(centers) < 2:
        return math.nan
    error = added(points.map(_errors, points.blocks.split(shares), fuzzifier, centers))
    # With radii of a half, an overlap is one over the distance.
    closeness = float(worst_overlaps(centers, np.full(len(centers), 0.5)).max())
    return float(error / grouping.masses.sum()) * closeness * closeness


def fuzzy_silhouette(grouping: Grouping, shares: Floats, samples: Floats) -> float:
    """Campello and Hruschka's mean of the silhouettes, weighted by how far each row's best membership leads."""
    used = np.flatnonzero(~np.isnan(samples))
    second, best = np.partition(shares[used], -2, axis=1)[:, -2:].T
    sampled = grouping.only(used)
    weights = (best - second) * sampled.weights * (grouping.masses / sampled.masses)[sampled.codes]
    return float((weights * samples[used]).sum() / weights.sum())


def _weighted_rows(view: View, shares: Floats, fuzzifier: float) -> tuple[Floats, Floats]:
    return scaled_rows(view).astype(np.float64, copy=False), shares**fuzzifier * view.weights[:, None]


def _sums(view: View, shares: Floats, fuzzifier: float) -> tuple[Floats, Floats]:
    rows, weights = _weighted_rows(view, shares, fuzzifier)
    return weights.sum(axis=0), weights.T @ rows


def _errors(view: View, shares: Floats, fuzzifier: float, centers: Floats) -> float:
    """From differences, since one far row would leave a sum of squares no digits for the rest."""
    rows, weights = _weighted_rows(view, shares, fuzzifier)
    return float(np.einsum("ij,ij->", weights, distances_in_block(plain_view(rows), centers, False)))
