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

    def conductances(self, labels: Integers, k: int, doubt: float) -> Floats:
        """Each cluster is charged an extra `doubt`, or a few rows that chance sets apart would be perfect."""
        beyond = labels[self.ends]
        starts, places = np.nonzero(beyond != labels[:, None])
        weights = self.weights[starts, places]
        cut = np.bincount(labels[starts], weights, k) + np.bincount(beyond[starts, places], weights, k)
        return np.asarray((cut + doubt) / (np.bincount(labels, self.volumes, k) + doubt))

    def uncut_score(self, labels: Integers, k: int, doubt: float) -> float:
        """The mean conductance that these clusters would have with no edge between them."""
        return float(np.mean(doubt / (np.bincount(labels, self.volumes, k) + doubt)))
