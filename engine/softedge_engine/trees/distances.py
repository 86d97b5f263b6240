"""Where a tree's distances come from: rows, or a caller's square matrix.

Either fills a condensed matrix, which holds the pairs (i, j) with i < j in order. Trees work in float64
whatever the input, because one merge that rounding changes alters all those above it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.data.points import Metric, Points
from softedge_engine.data.precomputed import GivenDistances
from softedge_engine.data.scaling import Space
from softedge_engine.errors import InvalidInput
from softedge_engine.parallel.blocks import Block
from softedge_engine.parallel.threads import parallel_map
from softedge_engine.progress import report
from softedge_engine.simd.argmin import places_from
from softedge_engine.simd.jit import inlined, kernel
from softedge_engine.simd.tiles import LANES, as_tile, measure, new_tile
from softedge_engine.simd.vector import load, sqrt, store, where

READ_AHEAD = 128
"""Each step down a column of a large matrix misses the cache, so kernels ask this many steps early."""
_BAND_PAIRS = 1 << 20
"""Bounds the buffer of one task, at 8 MB."""
_LEAST_BAND_WORK = 1 << 22
"""Multiplications enough to be worth a thread."""
_BANDS_WANTED = 16
"""The bands of a triangle are uneven, so each thread gets several."""


@dataclass(frozen=True, eq=False)
class RowDistances:
    rows: Floats
    """In the scaled space."""
    metric: Metric

    @classmethod
    def of(cls, points: Points) -> "RowDistances":
        parts = points.blocks.map(_scaled_block, points.space)
        return cls(parts[0] if len(parts) == 1 else np.concatenate(parts), points.metric)

    @cached_property
    def tile(self) -> Floats:
        return as_tile(self.rows, np.arange(len(self.rows)))

    def reordered(self, order: Integers) -> "RowDistances":
        return replace(self, rows=self.rows[order])

    def fill(self, first: int, stop: int, squared: bool, out: Floats) -> None:
        """Write the pairs that start at rows `first:stop`."""
        root = self.metric == "euclidean" and not squared
        _fill(self.tile, self.rows, first, stop, self.metric == "manhattan", root, out)
        if self.metric == "cosine":
            out *= 0.5  # Between unit vectors, 1 - cos is half the squared distance.


Distances = RowDistances | GivenDistances


def from_costs(costs: Floats, metric: Metric) -> Floats:
    """The distances for what kernels measure, which is squared unless the metric is Manhattan."""
    return np.sqrt(costs) if metric == "euclidean" else costs / 2 if metric == "cosine" else costs


def bands(count: int, features: int) -> list[tuple[int, int]]:
    """Runs of rows, each a task's worth of pairs. They depend on the shape alone."""
    size = min(max(count // _BANDS_WANTED, _LEAST_BAND_WORK // (count * (features + 8))), _BAND_PAIRS // count)
    return list(pairwise([*range(0, count, (size // 4 + 1) * 4), count]))


def pairs_before(row: int, count: int) -> int:
    return row * (2 * count - row - 1) // 2


@inlined
def row_base(row: int, count: int) -> int:
    """The pair (row, j) is at `row_base + j`."""
    return (row * (2 * count - row - 3) >> 1) - 1


def condensed(distances: Distances, squared: bool = False) -> Floats:
    """All pairs, and a pack of zeros so that kernels can read past the last."""
    count, features = distances.rows.shape
    matrix = np.empty(pairs_before(count, count) + LANES)
    matrix[-LANES:] = 0

    def fill(band: tuple[int, int]) -> None:
        start, stop = (pairs_before(row, count) for row in band)
        distances.fill(*band, squared, matrix[start:stop])
        report(stop / len(matrix))

    parallel_map(fill, bands(count, features))
    return matrix


def _scaled_block(block: Block, space: Space) -> Floats:
    if np.count_nonzero(block.weights != 1):
        raise InvalidInput("In a full tree every row counts once. Leave weights out, or use bisecting.", "weights")
    return space.apply(np.asarray(block.rows, np.float64))


@kernel
def _fill(tile: Floats, rows: Floats, first: int, stop: int, manhattan: bool, root: bool, out: Floats) -> None:
    count, skipped = len(rows), row_base(first, len(rows)) + first + 1
    found = new_tile(out, 1, LANES)
    for top in range(first, stop, LANES):
        for strip in range(top // LANES, len(tile)):
            column = strip * LANES
            bottom = min(top + LANES, stop, column + LANES)
            measure(tile, strip, rows, top, bottom, manhattan, found)
            for row in range(top, bottom):
                pack = sqrt(load(found, 0, row - top)) if root else load(found, 0, row - top)
                at = row_base(row, count) - skipped + column
                if row < column and column + LANES <= count:
                    store(pack, out, at)
                elif 0 <= at <= len(out) - LANES:
                    later = where(places_from(column) > row, pack, load(out, at))
                    store(where(places_from(column) < count, later, load(out, at)), out, at)
                else:
                    store(pack, found, 0, row - top)
                    for lane in range(max(row + 1 - column, 0), min(count - column, LANES)):
                        out[at + lane] = found[0, row - top, lane]
