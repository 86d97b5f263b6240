"""The sample on which the choices are made. Its size is fixed for each k, so that they take a fixed time."""

from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats
from softedge_engine.automatic.cuts import Cuts
from softedge_engine.data.points import Points
from softedge_engine.shapes.graph import NEIGHBORS
from softedge_engine.shapes.neighborhood import Neighborhood, scaled_sample
from softedge_engine.shapes.spectral import usual_neighbors

# Enough rows that thin shapes stay in one piece. Up to twice as many are taken whole.
_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLUSTER = 5000, 50
_STEP_SHARE, _LEAST_STEP_ROWS = 0.1, 8
_PLANE = 2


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


def has_steps(rows: Floats) -> bool:
    """Whether many rows share one value of a column that varies. In a plane, such steps are the shapes' own edges."""
    if rows.shape[1] <= _PLANE:
        return False
    ordered, apart = np.sort(rows, axis=0), max(int(_STEP_SHARE * len(rows)), _LEAST_STEP_ROWS)
    return bool(((ordered[apart:] == ordered[:-apart]) & (ordered[0] < ordered[-1])).any())
