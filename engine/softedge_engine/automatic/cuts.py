"""The one score by which all candidates are ranked: their normalised cut on the neighbour graph (Shi and Malik, 2000).

A cluster's conductance is the share of its edges' weight that leads out of it. It is low where a cluster ends in a gap
or in thin ground, whatever the cluster's shape and however many features there are.
"""

from dataclasses import dataclass

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.shapes.graph import Graph


@dataclass(frozen=True, eq=False)
class Cuts:
    ends: Integers
    weights: Floats
    volumes: Floats
    """The weight of each node's edges, in both directions. It averages 1."""

    @classmethod
    def on(cls, graph: Graph) -> "Cuts":
        weights = graph.weights * (len(graph.ends) / 2 / (graph.weights.sum() or 1))
        volumes = weights.sum(axis=1) + np.bincount(graph.ends.ravel(), weights.ravel(), len(weights))
        return cls(graph.ends.astype(np.int64), weights, volumes)

    def weights_of(self, labels: Integers, k: int) -> tuple[Floats, Floats]:
        """For each cluster, that of the edges that leave it, and that of all its edges."""
        beyond = labels[self.ends]
        starts, places = np.nonzero(beyond != labels[:, None])
        weights = self.weights[starts, places]
        leaving = np.bincount(labels[starts], weights, k) + np.bincount(beyond[starts, places], weights, k)
        return leaving.astype(np.float64), np.bincount(labels, self.volumes, k).astype(np.float64)

    def conductances(self, labels: Integers, k: int, doubt: float) -> Floats:
        """Each cluster is charged an extra `doubt`, or a few rows that chance sets apart would be perfect."""
        leaving, volumes = self.weights_of(labels, k)
        return (leaving + doubt) / (volumes + doubt)
