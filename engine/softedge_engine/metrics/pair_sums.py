"""The kernels that add up the distances between two runs of rows, cluster by cluster.

Rows are in cluster order, so a row meets each cluster as one stretch and needs one running mean, not k.
Each square of distances is measured once and serves both runs: one down its columns, the other along its rows.
"""

from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.simd.jit import inlined, kernel, routine
from softedge_engine.simd.roots import quick_sqrt
from softedge_engine.simd.tiles import measure, new_tile
from softedge_engine.simd.transpose import transpose
from softedge_engine.simd.vector import (
    DOUBLE_LANES,
    PACK_BYTES,
    Pack,
    lanes,
    load,
    maximum,
    minimum,
    smallest,
    splat,
    store,
    total,
    where,
)

CONTINUES, ENDS, ENDS_EARLIER_CLUSTER = range(3)

# What a tile of sums holds for each row: its mean distance to its own cluster and to the nearest other, over the
# clusters wholly in the other run; its part of the means of the clusters that the run's two ends cut; its code.
OWN, NEAREST, TAIL, _HEAD, _CODE = range(5)
_SQUARES = 8 * 1024 // (DOUBLE_LANES * PACK_BYTES)
"""Measured at a time. They stay in the first cache."""


class Run(NamedTuple):
    """Consecutive rows of the cluster order."""

    start: int
    codes: Integers
    shares: Floats
    """Each row's part of its cluster's weight."""
    endings: Integers
    """Whether each row is its cluster's last, and if so whether the cluster began before this run."""


@routine
def _begin(sums: Floats, run: Run) -> None:
    for strip in range(len(sums)):
        store(splat(sums, np.inf), sums, strip, NEAREST)
        for lane in range(lanes(sums)):
            sums[strip, _CODE, lane] = run.codes[min(strip * lanes(sums) + lane, len(run.codes) - 1)]


@inlined
def _add(mean: Pack, distances: Pack, run: Run, row: int, sums: Floats, strip: int) -> Pack:
    """A strip's running mean after one more row of the run. A finished mean goes into the sums."""
    mean += distances * run.shares[row]
    if run.endings[row] == CONTINUES:
        return mean
    if run.endings[row] == ENDS:
        is_own = load(sums, strip, _CODE) == run.codes[row]
        store(where(is_own, mean, load(sums, strip, OWN)), sums, strip, OWN)
        store(minimum(where(is_own, np.inf, mean), load(sums, strip, NEAREST)), sums, strip, NEAREST)
    else:
        store(mean, sums, strip, _HEAD)
    return splat(sums, 0)


@routine
def _flush(pending: Floats, sums: Floats, strip: int) -> None:
    for lane in range(lanes(sums)):
        sums[strip, TAIL, lane] += total(load(pending, 0, lane))
        store(splat(sums, 0), pending, 0, lane)


@inlined
def _widen(square: Floats, run: Run, first: int, stop: int, sums: Floats, strip: int, extremes: Floats) -> None:
    codes, gap, width = load(sums, strip, _CODE), splat(sums, np.inf), splat(sums, 0)
    for row in range(first, stop):
        is_own, distance = codes == run.codes[row], load(square, 0, row - first)
        gap, width = minimum(gap, where(is_own, np.inf, distance)), maximum(width, where(is_own, distance, 0))
    extremes[0], extremes[1] = min(extremes[0], smallest(gap)), max(extremes[1], -smallest(-width))


@routine
def _measure(tile: Floats, others: Floats, squares: Floats) -> None:
    """Euclidean distances from each strip to a strip's worth of rows.

    Roots take as long as eight features, but on a unit of their own. So those of the last four rows are taken one by
    one among the sums of the next four: in a run, they would fill the processor's queue and stall the rest.
    """
    side, last, stored, rooted = lanes(tile), len(others) - 1, 0, 0
    for strip in range(len(tile)):
        for row in range(0, side, 4):
            p, q, r, s = (
                others[min(row, last)],
                others[min(row + 1, last)],
                others[min(row + 2, last)],
                others[min(row + 3, last)],
            )
            a = b = c = d = splat(tile, 0)
            for feature in range(tile.shape[1]):
                if rooted < stored and not feature & 1:
                    store(quick_sqrt(load(squares, 0, 0, rooted)), squares, 0, 0, rooted)
                    rooted += side
                value = load(tile, strip, feature)
                a += (value - p[feature]) * (value - p[feature])
                b += (value - q[feature]) * (value - q[feature])
                c += (value - r[feature]) * (value - r[feature])
                d += (value - s[feature]) * (value - s[feature])
            for pack in (a, b, c, d):
                store(pack, squares, 0, 0, stored)
                stored += side
    for place in range(rooted, stored, side):
        store(quick_sqrt(load(squares, 0, 0, place)), squares, 0, 0, place)


@kernel
def sum_distances(
    rows: Floats, run: Run, others: Floats, other_run: Run, manhattan: bool, extremes: Floats
) -> tuple[Floats, Floats]:
    """Each run's sums of the other; for a run paired with itself, the same one twice.

    Unless `extremes` is empty, it keeps the least distance between clusters and the largest within one.
    """
    side, is_same = lanes(rows), run.start == other_run.start
    like = run.shares
    sums = new_tile(like, -(-len(rows) // side), _CODE + 1)
    other_sums = sums if is_same else new_tile(like, -(-len(others) // side), _CODE + 1)
    _begin(sums, run)
    _begin(other_sums, other_run)
    tile, squares = new_tile(like, len(sums), rows.shape[1]), new_tile(like, _SQUARES, side)
    turned, pending = new_tile(like, 1, side), new_tile(like, 1, side)
    for strip in range(len(tile)):
        transpose(rows, None, strip * side, len(rows), tile, strip)
    for other_strip in range(len(other_sums)):
        top, strips = other_strip * side, other_strip + 1 if is_same else len(tile)
        for start in range(0, strips, _SQUARES):
            stop = min(start + _SQUARES, strips)
            if manhattan:
                for strip in range(start, stop):
                    measure(tile, strip, others, top, min(top + side, len(others)), manhattan, squares[strip - start :])
            else:
                _measure(tile[start:stop], others[top : top + side], squares)
            _add_squares(squares, start, stop, run, sums, other_strip, other_run, other_sums, turned, pending, extremes)
    return sums, other_sums


@routine
def _add_squares(
    squares: Floats,
    start: int,
    end: int,
    run: Run,
    sums: Floats,
    other_strip: int,
    other_run: Run,
    other_sums: Floats,
    turned: Floats,
    pending: Floats,
    extremes: Floats,
) -> None:
    """Those from the strips `start:end` to one strip of the other run."""
    side, is_same = lanes(sums), run.start == other_run.start
    top, bottom = other_strip * side, min((other_strip + 1) * side, len(other_run.codes))
    is_unbroken = bottom < len(other_run.codes) and other_run.codes[top] == other_run.codes[bottom]
    for strip in range(start, end):
        first, stop, square = strip * side, min((strip + 1) * side, len(run.codes)), strip - start
        on_diagonal = is_same and strip == other_strip
        # Strips of one cluster pile up lane by lane, and their lanes are added only when the cluster ends.
        piles = not on_diagonal and strip + 1 < len(sums) and run.codes[first] == run.codes[stop]
        if not piles and strip and run.codes[first - side] == run.codes[first]:
            _flush(pending, other_sums, other_strip)
        mean, shares = load(sums, strip, TAIL), load(run.shares, first) if piles else splat(sums, 0)
        if piles and is_unbroken:
            for row in range(side):
                distances = load(squares, square, 0, row * side)
                mean += distances * other_run.shares[np.uint64(top + row)]
                store(load(pending, 0, 0, row * side) + distances * shares, pending, 0, 0, row * side)
        else:
            for row in range(bottom - top):
                mean = _add(mean, load(squares, square, row), other_run, top + row, sums, strip)
                if piles:
                    store(load(pending, 0, row) + load(squares, square, row) * shares, pending, 0, row)
        store(mean, sums, strip, TAIL)
        if len(extremes):
            _widen(squares[square:], other_run, top, bottom, sums, strip, extremes)
        if not piles and not on_diagonal:
            transpose(squares[square], None, 0, bottom - top, turned, 0)
            mean = load(other_sums, other_strip, TAIL)
            for row in range(first, stop):
                mean = _add(mean, load(turned, 0, row - first), run, row, other_sums, other_strip)
            store(mean, other_sums, other_strip, TAIL)


@kernel
def merge_sums(sums: Floats, run: Run, head_code: int, means: Floats) -> None:
    """Add a run's sums to `means`, which has the fields up to `TAIL` for all rows. Sums must come in order.

    `head_code` is the cluster that began before the tallied run and ends in it, or -1.
    """
    # The sums may come from a machine whose packs have another width.
    side = sums.shape[2]
    for place in range(len(run.codes)):
        strip, lane, row = place // side, place % side, run.start + place
        if head_code >= 0:
            mean = means[TAIL, row] + sums[strip, _HEAD, lane]
            if run.codes[place] == head_code:
                means[OWN, row] = mean
            else:
                means[NEAREST, row] = min(means[NEAREST, row], mean)
            means[TAIL, row] = 0
        means[TAIL, row] += sums[strip, TAIL, lane]
        means[OWN, row] += sums[strip, OWN, lane]
        means[NEAREST, row] = min(means[NEAREST, row], sums[strip, NEAREST, lane])
