"""Whether a clustering has found groups, or has only divided one mass of rows.

A silhouette alone cannot tell: evenly spread rows score 0.63 on a line and 0.01 in 100 features, and one
skewed mass scores higher still. So it is compared with that of even rows of the same shape, and the rows
must also thin out between neighbouring clusters.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.data.points import already_scaled
from softedge_engine.metrics.grouping import Grouping
from softedge_engine.metrics.sse import cluster_means
from softedge_engine.neighbors.nearest import distances_between
from softedge_engine.progress import report
from softedge_engine.selection.nested import NestedKMeans
from softedge_engine.selection.separation import PairSample, as_counts

ROWS_PER_CLUSTER = 20
"""A sample with fewer says little about each cluster."""
_SAMPLE_ROWS = 2000
"""Among more rows, a dip too shallow to matter would count as certain."""
_EVEN_ROWS, _EVEN_ROWS_PER_CLUSTER = 600, 5
"""Enough for the silhouette of even rows, which varies little from row to row."""
_CENTERS_AT_ONCE = 256
"""Keeps the memory linear in k."""
_COMPARABLE = 0.25
"""The least size of a neighbour, as a share of the cluster's own."""
_STRONG_SILHOUETTE = 0.7
"""Kaufman and Rousseeuw's mark of a strong structure."""
_SURE_DEVIATIONS, _LIKELY_DEVIATIONS = 2.5, 1.5
"""How far counts must depart from chance: in some valley, and in every one."""


@dataclass(frozen=True, eq=False)
class Structure:
    """A sample of one clustering, of two or more clusters."""

    rows: Floats
    grouping: Grouping

    @classmethod
    def of(cls, rows: Floats, grouping: Grouping, seed: int) -> "Structure":
        chosen = grouping.sample(max(_SAMPLE_ROWS, ROWS_PER_CLUSTER * len(grouping.clusters)), seed)
        return cls(rows[chosen].astype(np.float64), grouping.only(chosen))

    def parts_every_neighbor(self) -> bool:
        peaks, valleys = self._peaks_and_valleys
        return bool(((2 * valleys < peaks) & (_deviations(peaks, valleys) >= _LIKELY_DEVIATIONS)).all())

    def has_clusters(self, silhouette: float, metric: str, seed: int) -> bool:
        peaks, valleys = self._peaks_and_valleys
        # A handful of rows can prove nothing, but tight groups with nothing between them are plain to see.
        if silhouette >= _STRONG_SILHOUETTE and peaks.min() >= 2 and not valleys.any():
            return True
        if max(_deviations(peaks, valleys).max(), _deviations(peaks.sum(), valleys.sum())) < _SURE_DEVIATIONS:
            return False
        margin = max(0.1, 1.5 / len(self.rows) ** 0.5)
        return bool(silhouette >= (1 + margin) * self._silhouette_of_even_rows(metric, seed))

    @cached_property
    def _peaks_and_valleys(self) -> Floats:
        """For each cluster and its nearest, the rows at the lesser centre and at the thinnest place between them."""
        means = cluster_means(already_scaled(self.rows, self.grouping.weights), self.grouping)
        counts = as_counts(self.grouping.weights)
        found = []
        for first, second in np.unique(np.sort(_neighbors(means, self.grouping.masses)), axis=0):
            report()
            members = (self.grouping.codes == first) | (self.grouping.codes == second)
            step = means[second] - means[first]
            along, length = (self.rows[members] - means[first]) @ step, step @ step
            near = np.abs(along - length * np.array([[0], [1], [1 / 3], [1 / 2], [2 / 3]])) <= length / 6
            rows = near @ counts[members]
            found.append((rows[:2].min(), rows[2:].min()))
        return np.array(found).T

    def _silhouette_of_even_rows(self, metric: str, seed: int) -> float:
        """That of k-means on uniform rows, with the same spread along each principal axis."""
        k, random = len(self.grouping.clusters), np.random.default_rng(seed)
        count = min(len(self.rows), max(_EVEN_ROWS, _EVEN_ROWS_PER_CLUSTER * k))
        centered = self.rows - self.rows.mean(axis=0)
        centered /= np.abs(centered).max()
        products = centered.T @ centered if len(centered) > centered.shape[1] else centered @ centered.T
        spreads = np.sqrt(np.linalg.eigvalsh(products).clip(0))
        even, weights = (random.random((count, len(spreads))) * spreads).astype(np.float32), np.ones(count)
        labels = NestedKMeans(even, weights, k, seed).fit(k)[0]
        found = PairSample.of_rows(even, weights, metric, count, seed).separation(labels, np.zeros(k, bool))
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
