"""Neighbours of rows among reference rows.

The reference is split into cells around anchors. Rows with the same nearest anchor share a strip and search
their own cell first; another cell is skipped when the triangle inequality puts it out of every lane's reach.
A row counts itself once, whether or not it is in the reference.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.centers.nearest import CHUNK, nearest, nearest_in_block
from softedge_engine.compiled import kernel, routine
from softedge_engine.points import already_scaled
from softedge_engine.progress import report
from softedge_engine.simd import Pack, bits, lanes, load, longer, shorter, splat, sqrt, store, where
from softedge_engine.tiles import EUCLIDEAN, View, load_strip, measure, new_tile

_ROWS_PER_CELL = 256
_WORK_PER_CALL = 1 << 33


@dataclass(frozen=True, eq=False)
class Reference:
    rows: Floats
    """Scaled, in order of cell."""
    anchors: Floats
    edges: Integers
    """Where each anchor's cell starts in `rows`, then their number."""
    exhaustive: bool
    """If not, the search leaves a row's own cell only when that has too few rows."""

    @classmethod
    def around(cls, anchors: Floats, rows: Floats, exhaustive: bool) -> "Reference":
        cells = nearest(already_scaled(rows), anchors).labels
        edges = np.concatenate([[0], np.cumsum(np.bincount(cells, minlength=len(anchors)))])
        return cls(rows[np.argsort(cells, kind="stable")], anchors, edges, exhaustive)

    @classmethod
    def of(cls, rows: Floats) -> "Reference":
        """For exact searches, with cells that serve only to skip work."""
        return cls.around(rows[:: max(_ROWS_PER_CELL, math.isqrt(len(rows)))].copy(), rows, True)

    @cached_property
    def reach(self) -> Floats:
        """The radius of each cell, with room for rounding."""
        own = np.repeat(np.arange(len(self.anchors)), np.diff(self.edges))
        differences = self.rows - self.anchors[own]
        squares = np.zeros(len(self.anchors))
        np.maximum.at(squares, own, np.einsum("ij,ij->i", differences, differences, dtype=np.float64))
        return np.sqrt(squares) * 1.001

    def distances(self, rows: Floats, rank: int) -> tuple[Floats, Integers]:
        """Each scaled row's distance to its `rank`-th nearest row, and its cell."""
        distances, cells = zip(*already_scaled(rows).map(self.survey, rank, 0.0), strict=True)
        return np.concatenate(distances), np.concatenate(cells)

    def largest_count(self, radius: float) -> float:
        return float(max(counts.max() for counts, _ in already_scaled(self.rows).map(self.survey, 0, radius)))

    def survey(self, view: View, rank: int, radius: float) -> tuple[Floats, Integers]:
        """Per row: its `rank`-th nearest distance or, for rank 0, its count within `radius`; and its cell."""
        cells, order = _by_cell(view, self.anchors)
        results = np.empty(len(cells), view.rows.dtype)
        layout = self.rows, self.anchors, self.edges, self.reach, self.exhaustive
        radius *= rounding_slack(view.rows)
        size = max(_WORK_PER_CALL // (len(self.rows) * (view.rows.shape[1] + 8 + rank)), 64)
        for first in range(0, len(order), size):
            report()
            _survey(view, order[first : first + size], cells, layout, rank, radius, results)
        return results, cells


def rounding_slack(like: Floats) -> float:
    """A neighbour at exactly the radius counts, also when rounding puts it this many times as far."""
    return 1 + (1e-9 if like.itemsize == 8 else 2e-6)


@kernel
def _by_cell(view: View, anchors: Floats) -> tuple[Integers, Integers]:
    """Each row's cell, and the rows in order of cell."""
    cells = nearest_in_block(view, anchors, EUCLIDEAN)[0]
    places, order = np.zeros(len(anchors) + 1, np.int64), np.empty(len(cells), np.int64)
    for cell in cells:
        places[cell + 1] += 1
    for cell in range(len(anchors)):
        places[cell + 1] += places[cell]
    for row, cell in enumerate(cells):
        order[places[cell]] = row
        places[cell] += 1
    return cells, order


@kernel
def _survey(
    view: View,
    picks: Integers,
    cells: Integers,
    layout: tuple[Floats, Floats, Integers, Floats, bool],
    rank: int,
    radius: float,
    results: Floats,
) -> None:
    """With a rank, write distances. With rank 0, write counts within `radius`."""
    rows, anchors, edges, reach, exhaustive = layout
    tile, scratch = new_tile(rows, 1, rows.shape[1]), new_tile(rows, 1, CHUNK)
    closest, to_anchors = new_tile(rows, 1, max(rank, 1)), new_tile(rows, 1, len(anchors))
    first = 0
    while first < len(picks):
        home, stop = cells[picks[first]], first + 1
        while stop < min(first + lanes(tile), len(picks)) and cells[picks[stop]] == home:
            stop += 1
        load_strip(view, picks, first, stop, tile, 0)
        for place in range(closest.shape[1]):
            store(splat(tile, np.inf), closest, 0, place)
        count = _visit(tile, rows, edges[home], edges[home + 1], rank, radius, scratch, closest)
        if exhaustive or edges[home + 1] - edges[home] < rank:
            measure(tile, 0, anchors, 0, len(anchors), EUCLIDEAN, to_anchors)
            for cell in range(len(anchors)):
                limit = sqrt(load(closest, 0, rank - 1)) if rank else splat(tile, radius)
                if cell != home and bits(sqrt(load(to_anchors, 0, cell)) * 0.999 - reach[cell] <= limit):
                    count += _visit(tile, rows, edges[cell], edges[cell + 1], rank, radius, scratch, closest)
        absent = load(closest, 0, 0) > 0
        if rank:
            one_fewer = load(closest, 0, rank - 2) if rank > 1 else splat(tile, 0)
            store(sqrt(where(absent, one_fewer, load(closest, 0, rank - 1))), scratch, 0, 0)
        else:
            store(where(absent, count + 1, count), scratch, 0, 0)
        for lane in range(stop - first):
            results[picks[first + lane]] = scratch[0, 0, lane]
        first = stop


@routine
def _visit(
    tile: Floats, rows: Floats, first: int, stop: int, rank: int, radius: float, scratch: Floats, closest: Floats
) -> Pack:
    """Keep the least squared distances to `rows[first:stop]` sorted in `closest`; with rank 0, also count."""
    count = splat(tile, 0)
    for start in range(first, stop, CHUNK):
        size = min(CHUNK, stop - start)
        measure(tile, 0, rows, start, start + size, EUCLIDEAN, scratch)
        worst = load(closest, 0, closest.shape[1] - 1)
        kept = 0
        for place in range(size):
            distance = load(scratch, 0, place)
            if not rank:
                count = where(distance <= radius * radius, count + 1, count)
            store(distance, scratch, 0, kept)
            kept += bits(distance < worst) != 0
        for place in range(0, kept, 2):
            other = load(scratch, 0, place + 1) if place + 1 < kept else splat(tile, np.inf)
            _insert(load(scratch, 0, place), other, closest)
    return count


@routine
def _insert(one: Pack, other: Pack, closest: Floats) -> None:
    """Two at a time, which halves the trips to memory."""
    for place in range(closest.shape[1]):
        held = load(closest, 0, place)
        held, one = shorter(held, one), longer(held, one)
        held, other = shorter(held, other), longer(held, other)
        store(held, closest, 0, place)
