"""Silhouettes of many clusterings of the same rows, from one matrix of distances among a sample of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Flags, Floats, Integers
from softedge_engine.data.unique import distinct
from softedge_engine.metrics.grouping import Grouping, group
from softedge_engine.metrics.precomputed import precomputed_means
from softedge_engine.metrics.silhouette import widths
from softedge_engine.neighbors.nearest import distances_in_block
from softedge_engine.selection.nested import in_typical_units
from softedge_engine.simd.tiles import plain_view

FEW_VALUES = 8
"""So few distinct rows are taken as exact kinds of row. More, if they repeat, are taken as rounded."""
_ROWS_AT_ONCE = 64
"""So that the distances are never copied whole."""


class Separation(NamedTuple):
    silhouette: float
    score: float
    """The silhouette without two easy gains: stray rows count 0, and repeats lie a rounding step apart."""


@dataclass(frozen=True, eq=False)
class PairSample:
    """Some distinct rows, and the distances among them."""

    places: Integers
    """Where the rows stand among those that the labels cover."""
    weights: Floats
    """How many rows each is worth, with its repeats."""
    distances: Floats

    @classmethod
    def of_rows(cls, rows: Floats, weights: Floats, metric: str, size: int, seed: int) -> "PairSample":
        places = _places(len(rows), size, seed)
        first, kind = distinct(rows[places])
        kept = in_typical_units(rows[places[first]])[0]
        # Between unit rows, the cosine distance is in proportion to the squared one.
        distances = distances_in_block(plain_view(kept), kept, metric == "manhattan")
        if metric == "euclidean":
            np.sqrt(distances, out=distances)
        return cls(places[first], group(kind, as_counts(weights[places])).masses, distances)

    @classmethod
    def of_distances(cls, square: Floats, size: int, seed: int) -> "PairSample":
        places = _places(len(square), size, seed)
        return cls(places, np.ones(len(places)), square[np.ix_(places, places)])

    def separation(self, labels: Integers, is_stray: Flags) -> Separation | None:
        """`is_stray` has a flag for each cluster. None if the sample holds one cluster."""
        plain = group(labels[self.places], self.weights)
        if len(plain.clusters) < 2:
            return None
        grouping = _Repeated(plain.clusters, plain.codes, plain.weights)
        means = precomputed_means(self.distances, np.arange(len(self.places)), grouping)
        spread = means._replace(own=means.own + self._rounding / grouping.masses[grouping.codes])
        shares = self.weights / self.weights.sum()
        counted = shares * ~is_stray[labels[self.places]]
        return Separation(float(widths(means, grouping) @ shares), float(widths(spread, grouping) @ counted))

    @cached_property
    def _rounding(self) -> Floats:
        """Each row's summed distance to its repeats, if they were as far off as the nearest other row."""
        sums, repeats = np.zeros(len(self.weights)), self.weights - 1
        if len(sums) <= FEW_VALUES:
            return sums
        repeated = np.flatnonzero(repeats > 0)
        for rows in np.array_split(repeated, len(repeated) // _ROWS_AT_ONCE + 1):
            distances = self.distances[rows]
            distances[np.arange(len(rows)), rows] = np.inf
            sums[rows] = repeats[rows] * distances.min(axis=1)
        return sums


@dataclass(frozen=True, eq=False)
class _Repeated(Grouping):
    """Rows that stand for their repeats too, so that one row weighs 1, whatever the least weight is."""

    unit: float = 1.0


def as_counts(weights: Floats) -> Floats:
    """Whole weights are repeats. Others are worth Kish's effective number of rows, so a heavy row proves no peak."""
    if (weights == weights.round()).all():
        return weights
    shares = weights / weights.sum()
    return np.asarray(shares / np.einsum("i,i->", shares, shares))


def _places(count: int, size: int, seed: int) -> Integers:
    if count <= size:
        return np.arange(count)
    return np.sort(np.random.default_rng(seed).choice(count, size, replace=False))
