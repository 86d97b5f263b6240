"""Single linkage of few rows: the minimum spanning tree by Prim's method, which measures each pair once."""

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.progress import report
from softedge_engine.simd.argmin import earliest, no_least, with_pack
from softedge_engine.simd.jit import kernel, routine
from softedge_engine.simd.tiles import LANES, as_tile, distance_to_one, new_tile
from softedge_engine.simd.vector import load, minimum, store, where
from softedge_engine.trees.distances import RowDistances, from_costs
from softedge_engine.trees.records import Merges

# For each row outside the tree: its number, and its cheapest edge to a row inside.
_ROW, _COST, _SOURCE = range(3)


def link_prim(distances: RowDistances) -> Merges:
    merges = Merges.for_rows(len(distances.rows))
    _span(distances.rows, distances.metric == "manhattan", *merges)
    left, right, costs = merges.reordered(merges.heights.argsort())
    return Merges(left, right, from_costs(costs, distances.metric))


def link_prim_given(matrix: Floats) -> Merges:
    """The same for a square matrix of distances, of which the upper triangle counts."""
    count, row = len(matrix), 0
    edges, outside = Merges.for_rows(count), np.ones(count, bool)
    costs, sources = np.full(count, np.inf), np.zeros(count, np.int64)
    for step in range(count - 1):
        outside[row], costs[row] = False, np.inf
        distances = np.concatenate([matrix[:row, row], matrix[row, row:]])
        nearer = outside & (distances < costs)
        costs[nearer], sources[nearer] = distances[nearer], row
        row = int(costs.argmin())
        edges.left[step], edges.right[step], edges.heights[step] = sources[row], row, max(costs[row], 0)
        report(step / count)
    return edges.reordered(edges.heights.argsort())


@kernel
def _span(rows: Floats, manhattan: bool, left: Integers, right: Integers, costs: Floats) -> None:
    tile = as_tile(rows, np.arange(len(rows)))
    edges = new_tile(costs, 3, len(tile)).reshape(3, -1)
    for place in range(edges.shape[1]):
        edges[_ROW, place], edges[_COST, place] = place, np.inf
        if place >= len(rows):
            tile[place // LANES, 0, place % LANES] = np.inf
    place = row = 0
    for step in range(len(costs)):
        outside = len(costs) - step
        _fill_gap(tile, edges, place, outside)
        place, costs[step] = _cheapest_edge(tile, edges, outside, rows, row, manhattan)
        row = int(edges[_ROW, place])
        left[step], right[step] = edges[_SOURCE, place], row


@routine
def _fill_gap(tile: Floats, edges: Floats, place: int, last: int) -> None:
    """Keep the rows outside the tree together. Past them, all is infinitely far."""
    for feature in range(tile.shape[1]):
        tile[place // LANES, feature, place % LANES] = tile[last // LANES, feature, last % LANES]
    for field in range(3):
        edges[field, place] = edges[field, last]
    tile[last // LANES, 0, last % LANES] = edges[_COST, last] = np.inf


@routine
def _cheapest_edge(
    tile: Floats, edges: Floats, outside: int, rows: Floats, row: int, manhattan: bool
) -> tuple[int, float]:
    """Once `row` has joined the tree."""
    least = no_least(tile)
    for strip in range((outside + LANES - 1) // LANES):
        first = strip * LANES
        new, old = distance_to_one(tile, strip, rows, row, manhattan), load(edges, _COST, first)
        store(where(new < old, row, load(edges, _SOURCE, first)), edges, _SOURCE, first)
        store(minimum(new, old), edges, _COST, first)
        least = with_pack(least, minimum(new, old), first)
    return earliest(least)
