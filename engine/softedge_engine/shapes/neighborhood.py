"""Rows with their nearest neighbours: the one search from which graphs, trees and densities are all made."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.data.points import Metric, Points
from softedge_engine.data.sampling import Sample, draw
from softedge_engine.data.unique import distinct
from softedge_engine.neighbors.knn import Neighbors, nearest_neighbors
from softedge_engine.shapes.graph import Graph
from softedge_engine.trees.dendrogram import to_linkage_matrix
from softedge_engine.trees.distances import from_costs
from softedge_engine.trees.records import Merges
from softedge_engine.trees.single_linkage import LISTED_NEIGHBORS, spanning_tree


def scaled_sample(points: Points, size: int, seed: int = 0) -> Sample:
    """Up to `size` rows of positive weight, in float64 like the rows of every tree."""
    raw = draw(points.blocks, size, seed)
    return raw._replace(rows=points.space.apply(raw.rows.astype(np.float64, copy=False)))


@dataclass(frozen=True, eq=False)
class Neighborhood:
    """Its nodes are the slots of the neighbour search."""

    metric: Metric
    rows: Floats
    masses: Floats
    """The rows that each node stands for. A weight is a number of repeats, and the lightest row is at least one."""
    neighbors: Neighbors
    positions: Integers
    nodes: Integers
    """With `positions`: the input rows that take part, and the node of each."""

    @classmethod
    def of(cls, sample: Sample, metric: Metric, neighbors: int, merge_repeats: bool = False) -> "Neighborhood":
        kinds: Integers
        rows, kinds = sample.rows, np.arange(len(sample.rows))
        if merge_repeats:
            first, kinds = distinct(rows)
            rows = rows[first]
        found = nearest_neighbors(rows, max(neighbors, LISTED_NEIGHBORS), metric == "manhattan")
        slots = np.empty(len(rows), np.int64)
        slots[found.order] = np.arange(len(rows))
        nodes = slots[kinds]
        masses = np.bincount(nodes, sample.weights / min(max(sample.weights.min(), 1e-15 * sample.weights.max()), 1))
        return cls(metric, rows.take(found.order, axis=0), np.maximum(masses, 1.0), found, sample.positions, nodes)

    @property
    def manhattan(self) -> bool:
        return self.metric == "manhattan"

    @cached_property
    def distances(self) -> Floats:
        """To each neighbour. Under the cosine metric these are straight lines between the unit rows."""
        return self.neighbors.costs if self.manhattan else np.sqrt(self.neighbors.costs)

    @cached_property
    def spanning_tree(self) -> Merges:
        return spanning_tree(self.neighbors, self.manhattan)

    def graph(self, neighbors: int) -> Graph:
        return Graph.of(self.neighbors.slots[:, :neighbors], self.distances[:, :neighbors], self.masses)

    def reachability_tree(self, core_costs: Floats) -> Floats:
        """The linkage matrix of single linkage, where no two nodes are nearer than the core distance of either."""
        left, right, costs = spanning_tree(self.neighbors, self.manhattan, core_costs)
        return to_linkage_matrix(left, right, from_costs(costs, self.metric))
