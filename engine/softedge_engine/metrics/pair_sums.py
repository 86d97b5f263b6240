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
from softedge_engine.simd.vector import Pack, lanes, load, maximum, minimum, smallest, splat, store, total, where

CONTINUES, ENDS, ENDS_EARLIER_CLUSTER = range(3)

# What a tile of sums holds for each row: its mean distance to its own cluster and to the nearest other, over the
# clusters wholly in the other run; its part of the means of the clusters that the run's two ends cut; its code.
OWN, NEAREST, TAIL, _HEAD, _CODE = range(5)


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


@routine
def _widen(square: Floats, run: Run, first: int, stop: int, sums: Floats, strip: int, extremes: Floats) -> None:
    codes, gap, width = load(sums, strip, _CODE), splat(sums, np.inf), splat(sums, 0)
    for row in range(first, stop):
        is_own, distance = codes == run.codes[row], load(square, 0, row - first)
        gap, width = minimum(gap, where(is_own, np.inf, distance)), maximum(width, where(is_own, distance, 0))
    extremes[0], extremes[1] = min(extremes[0], smallest(gap)), max(extremes[1], -smallest(-width))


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
    tile, square = new_tile(like, len(sums), rows.shape[1]), new_tile(like, 1, side)
    turned, pending, square_rows = new_tile(like, 1, side), new_tile(like, 1, side), square[0]
    for strip in range(len(tile)):
        transpose(rows, None, strip * side, len(rows), tile, strip)
    piled = False
    for other_strip in range(len(other_sums)):
        top, bottom = other_strip * side, min((other_strip + 1) * side, len(others))
        for strip in range(other_strip + 1 if is_same else len(tile)):
            first, stop = strip * side, min((strip + 1) * side, len(rows))
            on_diagonal = is_same and strip == other_strip
            # Strips of one cluster pile up lane by lane, and their lanes are added only when the cluster ends.
            piles = not on_diagonal and strip + 1 < len(tile) and run.codes[first] == run.codes[stop]
            if piled and not piles:
                _flush(pending, other_sums, other_strip)
            piled = piles
            measure(tile, strip, others, top, bottom, manhattan, square)
            mean, shares = load(sums, strip, TAIL), load(run.shares, first) if piles else splat(like, 0)
            for row in range(bottom - top):
                distances = load(square, 0, row) if manhattan else quick_sqrt(load(square, 0, row))
                mean = _add(mean, distances, other_run, top + row, sums, strip)
                if piles:
                    store(load(pending, 0, row) + distances * shares, pending, 0, row)
                if not piles or len(extremes):
                    store(distances, square, 0, row)
            store(mean, sums, strip, TAIL)
            if len(extremes):
                _widen(square, other_run, top, bottom, sums, strip, extremes)
            if not piles and not on_diagonal:
                transpose(square_rows, None, 0, bottom - top, turned, 0)
                mean = load(other_sums, other_strip, TAIL)
                for row in range(first, stop):
                    mean = _add(mean, load(turned, 0, row - first), run, row, other_sums, other_strip)
                store(mean, other_sums, other_strip, TAIL)
    return sums, other_sums


@kernel
def merge_sums(sums: Floats, run: Run, head_code: int, means: Floats) -> None:
    """Add a run's sums to `means`, which has the fields up to `TAIL` for all rows. Sums must come in order.

    `head_code` is the cluster that began before the summed run and ends in it, or -1.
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
