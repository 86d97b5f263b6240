"""Neighbours of rows among reference rows.

The reference is split into cells around anchors, and those into patches. Rows that are close share a strip and
search their own patches first; another patch or cell is skipped when the triangle inequality puts it out of every
lane's reach.
A row counts itself once, whether or not it is in the reference.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.data.points import already_scaled
from softedge_engine.neighbors.ball_index import Layout, lay_out, locate, strip_end
from softedge_engine.neighbors.nearest import CHUNK, nearest
from softedge_engine.progress import report
from softedge_engine.simd.jit import inlined, kernel, routine
from softedge_engine.simd.tiles import EUCLIDEAN, View, load_strip, measure, tile_in
from softedge_engine.simd.vector import (
    Pack,
    bits,
    lanes,
    load,
    longer,
    maximum,
    minimum,
    shorter,
    splat,
    sqrt,
    store,
    where,
)

_ROWS_PER_CELL = 256
"""A smaller cell costs more to rule out than to scan."""
_WORK_PER_CALL = 1 << 33
"""Multiplications between two chances to report progress or stop."""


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

    def __reduce__(self) -> tuple[object, ...]:
        """Without the layout, which is quicker made again than sent to a worker."""
        return Reference, (self.rows, self.anchors, self.edges, self.exhaustive)

    @cached_property
    def layout(self) -> Layout:
        return lay_out(self.rows, self.anchors, self.edges)

    def largest_count(self, radius: float) -> float:
        return float(max(counts.max() for counts, _ in already_scaled(self.rows).map(self.survey, 0, radius)))

    def survey(self, view: View, rank: int, radius: float) -> tuple[Floats, Integers]:
        """Per row: its `rank`-th nearest distance or, for rank 0, its count within `radius`; and its cell."""
        layout = self.layout
        places = locate(view, self.anchors, layout.cells.edges, layout.patches.anchors)
        results = np.empty(len(view.rows), view.rows.dtype)
        radius *= rounding_slack(view.rows)
        size = max(_WORK_PER_CALL // (len(self.rows) * (view.rows.shape[1] + 8 + rank)), 64)
        for first in range(0, len(results), size):
            report()
            _survey(view, places, first, first + size, layout, self.exhaustive, rank, radius, results)
        return results, places[0]


def rounding_slack(like: Floats) -> float:
    """A neighbour at exactly the radius counts, also when rounding puts it this many times as far."""
    return 1 + (1e-9 if like.itemsize == 8 else 2e-6)


class _BallQuery(NamedTuple):
    """One strip's question, and its working space."""

    rank: int
    radius: float
    tile: Floats
    closest: Floats
    """The least squared distances so far, sorted."""
    to_rows: Floats
    to_patches: Floats
    to_cells: Floats


@kernel
def _survey(
    view: View,
    places: Integers,
    first: int,
    stop: int,
    layout: Layout,
    exhaustive: bool,
    rank: int,
    radius: float,
    results: Floats,
) -> None:
    """With a rank, write distances. With rank 0, write counts within `radius`."""
    like = layout.rows
    tile, closest = _scratch(like, like.shape[1]), _scratch(like, max(rank, 1))
    to_cells = _scratch(like, len(layout.cells.anchors))
    search = _BallQuery(rank, radius, tile, closest, _scratch(like, CHUNK), _scratch(like, CHUNK), to_cells)
    _survey_strips(view, places[2, first:stop], places[0], places[1], layout, exhaustive, search, results)


@kernel
def _scratch(like: Floats, height: int) -> Floats:
    """Left unfilled: zeros would take a lone row longer than its search."""
    return tile_in(np.empty((height + 1) * lanes(like), like.dtype), 1, height)


@routine
def _survey_strips(
    view: View,
    picks: Integers,
    cells: Integers,
    patches: Integers,
    layout: Layout,
    exhaustive: bool,
    search: _BallQuery,
    results: Floats,
) -> None:
    rank, tile, closest = search.rank, search.tile, search.closest
    firsts, edges = layout.cells.edges, layout.patches.edges
    first = 0
    while first < len(picks):
        home, stop = cells[picks[first]], strip_end(picks, cells, first, lanes(tile))
        load_strip(view, picks, first, stop, tile, 0)
        for place in range(closest.shape[1]):
            store(splat(tile, np.inf), closest, 0, place)
        low, high = patches[picks[first]], patches[picks[stop - 1]] + 1
        count = _visit(search, layout.rows, edges[low], edges[high])
        count += _visit_patches(search, layout, firsts[home], low)
        count += _visit_patches(search, layout, high, firsts[home + 1])
        if exhaustive or edges[firsts[home + 1]] - edges[firsts[home]] < rank:
            measure(tile, 0, layout.cells.anchors, 0, len(layout.cells.anchors), EUCLIDEAN, search.to_cells)
            for cell in range(len(layout.cells.anchors)):
                if cell != home and _reaches(_limit(search), load(search.to_cells, 0, cell), layout.cells.reach[cell]):
                    count += _visit_patches(search, layout, firsts[cell], firsts[cell + 1])
        absent = load(closest, 0, 0) > 0
        if rank:
            one_fewer = load(closest, 0, rank - 2) if rank > 1 else splat(tile, 0)
            store(sqrt(where(absent, one_fewer, load(closest, 0, rank - 1))), search.to_rows)
        else:
            store(where(absent, count + 1, count), search.to_rows)
        for lane in range(stop - first):
            results[np.uint64(picks[first + lane])] = search.to_rows[0, 0, lane]
        first = stop


@inlined
def _limit(search: _BallQuery) -> Pack:
    """Rows further than this no longer matter."""
    return sqrt(load(search.closest, 0, search.rank - 1)) if search.rank else splat(search.tile, search.radius)


@inlined
def _reaches(limit: Pack, squared_distance: Pack, reach: float) -> bool:
    return bool(bits(squared_distance * 0.998 <= (limit + reach) * (limit + reach)))


@routine
def _visit_patches(search: _BallQuery, layout: Layout, first: int, stop: int) -> Pack:
    anchors, edges, reach = layout.patches
    count, limit = splat(search.tile, 0), _limit(search)
    for start in range(first, stop, CHUNK):
        measure(search.tile, 0, anchors, start, min(start + CHUNK, stop), EUCLIDEAN, search.to_patches)
        for patch in range(start, min(start + CHUNK, stop)):
            if _reaches(limit, load(search.to_patches, 0, patch - start), reach[patch]):
                count += _visit(search, layout.rows, edges[patch], edges[patch + 1])
                limit = _limit(search)
    return count


@routine
def _visit(search: _BallQuery, rows: Floats, first: int, stop: int) -> Pack:
    """Add `rows[first:stop]` to the closest. With rank 0, also count those within the radius."""
    rank, radius, tile, closest, scratch = search[:5]
    count = splat(tile, 0)
    for start in range(first, stop, CHUNK):
        size = min(CHUNK, stop - start)
        measure(tile, 0, rows, start, start + size, EUCLIDEAN, scratch)
        worst, kept = load(closest, 0, closest.shape[1] - 1), 0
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


@inlined
def _insert(one: Pack, other: Pack, closest: Floats) -> None:
    """Two at a time, which halves the trips to memory. Comparing in two ways uses more of the processor."""
    for place in range(closest.shape[1]):
        held = load(closest, 0, place)
        held, one = shorter(held, one), longer(held, one)
        held, other = minimum(held, other), maximum(held, other)
        store(held, closest, 0, place)
