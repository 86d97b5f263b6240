"""Whether a clustering has found groups, or has only divided one mass of rows.

A silhouette alone cannot tell: evenly spread rows score 0.63 on a line and 0.01 in 100 features, and one
skewed mass scores higher still. So it is compared with that of even rows of the same shape, and the rows
must also thin out between neighbouring clusters.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.cluster.kmeans import kmeans
from softedge_engine.data.points import Points, already_scaled, prepare
from softedge_engine.metrics.grouping import Grouping, group, weights_of
from softedge_engine.metrics.silhouette import silhouette, silhouette_of
from softedge_engine.metrics.sse import cluster_means
from softedge_engine.neighbors.nearest import distances_between
from softedge_engine.progress import report

_SAMPLE_ROWS = 2000
ROWS_PER_CLUSTER = 20
_CENTERS_AT_ONCE = 256
# Kaufman and Rousseeuw's mark of a strong structure.
STRONG_SILHOUETTE = 0.7
_SURE_DEVIATIONS, _LIKELY_DEVIATIONS = 2.5, 1.5
# A cluster of strays is one row, or too few to show a peak and small beside the largest cluster.
_STRAY_ROWS, _STRAY_SHARE = 7, 0.2


@dataclass(frozen=True, eq=False)
class Structure:
    """A sample of one clustering, of two or more clusters."""

    rows: Floats
    grouping: Grouping

    @classmethod
    def of(cls, points: Points, labels: Integers, seed: int) -> "Structure":
        grouping = group(labels, weights_of(points))
        chosen = grouping.sample(max(_SAMPLE_ROWS, ROWS_PER_CLUSTER * len(grouping.clusters)), seed)
        return cls(points.take(chosen).astype(np.float64), grouping.only(chosen))

    def without_strays(self) -> "Structure | None":
        """The clusters that are more than a few far rows, if two or more are."""
        counts = self.grouping.masses / self.grouping.unit
        is_group = counts > np.clip(_STRAY_SHARE * counts.max(), 1, _STRAY_ROWS)
        if is_group.sum() < 2:
            return None
        kept = is_group[self.grouping.codes]
        return Structure(self.rows[kept], group(self.grouping.codes[kept], self.grouping.weights[kept]))

    def parts_every_neighbor(self) -> bool:
        peaks, valleys = self._peaks_and_valleys
        return bool(((2 * valleys < peaks) & (_deviations(peaks, valleys) >= _LIKELY_DEVIATIONS)).all())

    def has_clusters(self, seed: int) -> bool:
        peaks, valleys = self._peaks_and_valleys
        score = silhouette_of(self._points, self.grouping, None, seed).score
        # A handful of rows can prove nothing, but tight groups with nothing between them are plain to see.
        if score >= STRONG_SILHOUETTE and peaks.min() >= 2 and not valleys.any():
            return True
        if max(_deviations(peaks, valleys).max(), _deviations(peaks.sum(), valleys.sum())) < _SURE_DEVIATIONS:
            return False
        margin = max(0.1, 1.5 / len(self.rows) ** 0.5)
        return bool(score >= (1 + margin) * self._score_of_even_rows(seed))

    @cached_property
    def _points(self) -> Points:
        return already_scaled(self.rows, self.grouping.weights)

    @cached_property
    def _peaks_and_valleys(self) -> Floats:
        """For each cluster and its nearest, the rows at the lesser centre and at the thinnest place between them."""
        means, counts = cluster_means(self._points, self.grouping), self.grouping.weights / self.grouping.unit
        # A centre's two nearest are itself and its neighbour.
        parts = np.array_split(means, len(means) // _CENTERS_AT_ONCE + 1)
        pairs = np.concatenate([distances_between(part, means).argpartition(1)[:, :2].copy() for part in parts])
        found = []
        for first, second in np.unique(np.sort(pairs), axis=0):
            report()
            members = (self.grouping.codes == first) | (self.grouping.codes == second)
            step = means[second] - means[first]
            along, length = (self.rows[members] - means[first]) @ step, step @ step
            near = np.abs(along - length * np.array([[0], [1], [1 / 3], [1 / 2], [2 / 3]])) <= length / 6
            rows = near @ counts[members]
            found.append((rows[:2].min(), rows[2:].min()))
        return np.array(found).T

    def _score_of_even_rows(self, seed: int) -> float:
        """The silhouette of k-means on as many uniform rows, with the same spread along each principal axis."""
        spreads = np.linalg.svdvals(self.rows - self.rows.mean(axis=0))
        even = prepare(np.random.default_rng(seed).random((len(self.rows), len(spreads))) * (spreads / spreads.max()))
        return silhouette(even, kmeans(even, len(self.grouping.clusters), seed=seed, restarts=1).labels).score


def _deviations(peaks: Floats, valleys: Floats) -> Floats:
    """How far the counts are apart, in standard deviations."""
    return np.asarray((peaks - valleys) / np.sqrt(peaks + valleys + 1))
