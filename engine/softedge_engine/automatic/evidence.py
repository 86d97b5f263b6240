"""The sample on which the choices are made. Its size is fixed for each k, so that they take a fixed time."""

from typing import NamedTuple

from softedge_engine.automatic.cuts import Cuts
from softedge_engine.data.points import Points
from softedge_engine.shapes.graph import NEIGHBORS
from softedge_engine.shapes.neighborhood import Neighborhood, scaled_sample
from softedge_engine.shapes.spectral import usual_neighbors

# Enough rows that thin shapes stay in one piece. Up to twice as many are taken whole.
_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLUSTER = 5000, 50


class Evidence(NamedTuple):
    points: Points
    nodes: Neighborhood
    cuts: Cuts

    @classmethod
    def of(cls, points: Points, k: int, seed: int) -> "Evidence":
        sample = scaled_sample(points, sample_size(points.weighted_count, k), seed)
        nodes = Neighborhood.of(sample, points.metric, NEIGHBORS, merge_repeats=True)
        return cls(points, nodes, Cuts.on(nodes.graph(usual_neighbors(len(nodes.rows), 1))))


def sample_size(rows: int, k: int) -> int:
    size = max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLUSTER * k)
    return rows if rows <= 2 * size else size


def is_whole(points: Points, k: int) -> bool:
    return sample_size(points.weighted_count, k) == points.weighted_count
