"""Whether a clustering has found groups, or has only divided one mass of rows.

A silhouette alone cannot tell: evenly spread rows score 0.63 on a line and 0.01 in 100 features, and one
skewed mass scores higher still. So it is compared with that of even rows of the same shape, and the rows
must also thin out between neighbouring clusters.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.metrics.grouping import Grouping
from softedge_engine.neighbors.nearest import distances_between
from softedge_engine.progress import report
from softedge_engine.selection.nested import NestedKMeans
from softedge_engine.selection.separation import PairSample, as_counts

ROWS_PER_CLUSTER = 20
"""A sample with fewer says little about each cluster."""
_MOST_COUNTED = 2000
"""More rows count as this many, or a dip too shallow to matter would count as certain."""
_EVEN_ROWS, _EVEN_ROWS_PER_CLUSTER = 600, 5
"""Enough for the silhouette of even rows, which varies little from row to row."""
_SHAPE_ROWS = 4000
"""Enough to tell the spread along the principal axes."""
_LEAST_EVEN = 1e-3
"""In very many features, the silhouette of even rows may fall below 0."""
_STOPS = np.array([[0], [1], [1 / 3], [1 / 2], [2 / 3]])
"""Where rows are counted, from one centre to the other."""
_CENTERS_AT_ONCE = 256
"""Keeps the memory linear in k."""
_COMPARABLE = 0.25
"""The least size of a neighbour, as a share of the cluster's own."""
_STRONG_SILHOUETTE = 0.7
"""Kaufman and Rousseeuw's mark of a strong structure."""
_SURE_DEVIATIONS, _LIKELY_DEVIATIONS = 2.5, 1.5
"""How far counts must depart from chance: in some valley, and in every one."""
_MARGIN, _MARGIN_OF_ONE_ROW = 0.1, 1.5
"""By this share the silhouette must beat that of even rows. Among few rows chance adds more, falling as their root."""
_GAP_DEPTH, _MARGIN_AT_GAP = 4, 0.05
"""A plain valley with so many times fewer rows than its peaks is a gap, and leaves less to prove."""
_PLAIN_DEVIATIONS, _PLAIN_DEPTH, _PLAIN_CONTRAST = 4, 2 / 3, 1.4
"""Clusters stand out if all valleys together are this sure and this deep, and the contrast is beyond skewed masses'."""


@dataclass(frozen=True, eq=False)
class Structure:
    """One clustering, of two or more clusters."""

    rows: Floats
    grouping: Grouping
    metric: str

    def parts_every_neighbor(self) -> bool:
        peaks, valleys = self._peaks_and_valleys
        return bool(((2 * valleys < peaks) & (_deviations(peaks, valleys) >= _LIKELY_DEVIATIONS)).all())

    def has_clusters(self, silhouette: float) -> bool:
        peaks, valleys = self._peaks_and_valleys
        # A handful of rows can prove nothing, but tight groups with nothing between them are plain to see.
        if silhouette >= _STRONG_SILHOUETTE and peaks.min() >= 2 and not valleys.any():
            return True
        if max(_deviations(peaks, valleys).max(), _deviations(peaks.sum(), valleys.sum())) < _SURE_DEVIATIONS:
            return False
        is_gap = ((_GAP_DEPTH * valleys < peaks) & (_deviations(peaks, valleys) >= _PLAIN_DEVIATIONS)).any()
        margin = _MARGIN_AT_GAP if is_gap else max(_MARGIN, _MARGIN_OF_ONE_ROW / self.grouping.sizes.sum() ** 0.5)
        return bool(self.contrast(silhouette) >= 1 + margin)

    def stands_out(self, silhouette: float, contrast_to_beat: float) -> bool:
        """Whether the clusters are plain to see, which asks more than `has_clusters`."""
        peak, valley = self._peaks_and_valleys.sum(axis=1)
        is_deep = valley < _PLAIN_DEPTH * peak and _deviations(peak, valley) >= _PLAIN_DEVIATIONS
        return bool(is_deep and self.contrast(silhouette) > max(_PLAIN_CONTRAST, contrast_to_beat))

    def contrast(self, silhouette: float) -> float:
        """How many times that of even rows the silhouette is."""
        return silhouette / max(self._silhouette_of_even_rows, _LEAST_EVEN)

    @cached_property
    def _peaks_and_valleys(self) -> Floats:
        """For each cluster and its nearest, the rows at the lesser centre and at the thinnest place between them."""
        order, ends = self.grouping.order(), np.cumsum(self.grouping.sizes)[:-1]
        weights = self.grouping.weights[order]
        share = min(max(_MOST_COUNTED, ROWS_PER_CLUSTER * len(ends)) / len(order), 1)
        clusters = np.split(self.rows[order].astype(np.float64), ends)
        counts, own_weights = np.split(share * as_counts(weights), ends), np.split(weights, ends)
        means = np.array([(own / own.sum()) @ rows for own, rows in zip(own_weights, clusters, strict=True)])
        found = []
        for first, second in np.unique(np.sort(_neighbors(means, self.grouping.masses)), axis=0):
            report()
            step = means[second] - means[first]
            along = np.concatenate([(clusters[one] - means[first]) @ step for one in (first, second)])
            length = step @ step
            rows = (np.abs(along - length * _STOPS) <= length / 6) @ np.concatenate([counts[first], counts[second]])
            found.append((rows[:2].min(), rows[2:].min()))
        return np.array(found).T

    @cached_property
    def _silhouette_of_even_rows(self) -> float:
        """That of k-means on uniform rows, with the same spread along each principal axis.

        It is a yardstick, so its random numbers are the same whatever the fit's seed.
        """
        k, kept = len(self.grouping.clusters), np.flatnonzero(self.grouping.kept)
        count = min(len(kept), max(_EVEN_ROWS, _EVEN_ROWS_PER_CLUSTER * k))
        centered = self.rows[kept[:: -(-len(kept) // _SHAPE_ROWS)]].astype(np.float64)
        centered -= centered.mean(axis=0)
        centered = (centered / (np.abs(centered).max() or 1)).astype(np.float32)
        products = centered.T @ centered if len(centered) > centered.shape[1] else centered @ centered.T
        spreads = np.sqrt(np.linalg.eigvalsh(products).clip(0))
        even, weights = np.random.default_rng(0).random((count, len(spreads)), np.float32) * spreads, np.ones(count)
        labels = NestedKMeans(even, weights, k, 0).fit(k)[0]
        found = PairSample.of_rows(even, weights, self.metric, count, 0).separation(labels, np.zeros(k, bool))
        return found.silhouette if found else 0.0


def _neighbors(means: Floats, masses: Floats) -> Integers:
    """Each cluster beside its nearest, shaped (k, 2). A much smaller one would hide the gap to the next large one."""
    least = np.minimum(_COMPARABLE * masses, np.sort(masses)[-2])
    pairs = []
    for own in np.array_split(np.arange(len(means)), len(means) // _CENTERS_AT_ONCE + 1):
        distances = distances_between(means[own], means)
        distances[masses < least[own, None]] = np.inf
        distances[np.arange(len(own)), own] = np.inf
        pairs.append(np.c_[own, distances.argmin(axis=1)])
    return np.concatenate(pairs)


def _deviations(peaks: Floats, valleys: Floats) -> Floats:
    """How far the counts are apart, in standard deviations."""
    return np.asarray((peaks - valleys) / np.sqrt(peaks + valleys + 1))
