"""Hamerly's bounds: each row's nearest centre, without measuring the rows that cannot have changed.

G. Hamerly, "Making k-means even faster", 2010. His upper and lower bound are kept as their difference, the row's
margin: how much nearer its centre is than any other. Moving centres use the margin up, and only rows
with none left are measured again.
"""

import math
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.lloyd.cluster_sums import ClusterSums, count_switches, forget_if_spoilt
from softedge_engine.neighbors.nearest import BEST, CHUNK, LABEL, SECOND, two_nearest
from softedge_engine.simd.jit import inlined, kernel, routine
from softedge_engine.simd.tiles import EUCLIDEAN, View, load_strip, measure, new_tile
from softedge_engine.simd.transpose import transpose
from softedge_engine.simd.vector import lanes, load, maximum, read, splat, sqrt, store, where, write

_BATCH = 4096
"""Rows whose margins are checked at a time, so that the list of those to measure stays in the cache."""
_RUN_VALUES = 1 << 15
"""Values measured before their rows are added to the sums, few enough to be in the cache still."""
# Telling near centres from far ones repays its k^2 distances on narrow rows, with enough centres and rows for each.
_LOCAL_CENTERS, _LOCAL_ROWS_PER_CENTER = 24, 8
MOST_LOCAL_FEATURES = 8
"""Such rows are never quantized, which would leave the horizons behind."""


class HamerlyBounds(NamedTuple):
    """One block's assignment, kept between steps."""

    centers: Floats
    labels: Integers
    margins: Floats
    horizons: Floats
    """Per cluster: a centre further than this from its own takes nothing from the margins of its rows."""
    totals: ClusterSums
    """Not kept under Manhattan distance, which has no use for sums."""


@kernel
def new_bounds(count: int, centers: Floats) -> HamerlyBounds:
    k, features = centers.shape
    local = features <= MOST_LOCAL_FEATURES and _LOCAL_CENTERS <= k <= count // _LOCAL_ROWS_PER_CENTER
    horizons = np.zeros(k if local else 0)
    totals = ClusterSums(np.zeros((k, features + 2)), np.full(count, -1, np.int32), np.zeros(k))
    return HamerlyBounds(centers.copy(), np.zeros(count, np.int32), np.zeros(count, centers.dtype), horizons, totals)


@kernel
def reassign(view: View, centers: Floats, manhattan: bool, bounds: HamerlyBounds) -> None:
    """Bring the bounds up to date with `centers`."""
    tile, scratch = new_tile(centers, 1, centers.shape[1]), new_tile(centers, 1, 3)
    losses, picks = _losses_by(centers, manhattan, bounds), np.empty((2, _BATCH), np.int64)
    forget_if_spoilt(centers, bounds.totals)
    _reassign_batches(view, centers, manhattan, bounds, losses, picks, (tile, scratch))


@routine
def _reassign_batches(
    view: View,
    centers: Floats,
    manhattan: bool,
    bounds: HamerlyBounds,
    losses: Floats,
    lists: Integers,
    tiles: tuple[Floats, Floats],
) -> None:
    picks, size = lists[0], lanes(centers)
    # Rows that switch are counted while they are still in the cache.
    run = max(_RUN_VALUES // (centers.shape[1] * size), 1) * size
    for start in range(0, len(view.rows), _BATCH):
        stop = min(start + _BATCH, len(view.rows))
        picked, counted = _spend_margins(bounds, losses, start, stop, picks), start
        for first in range(0, max(picked, 1), run):
            _measure_again(view, picks[:picked], first, min(first + run, picked), centers, manhattan, bounds, tiles)
            settled = picks[first + run] // size * size if first + run < picked else stop
            if not manhattan:
                count_switches(view, bounds.labels, counted, settled, bounds.totals, lists[1])
            counted = settled


@kernel
def spent_share(centers: Floats, bounds: HamerlyBounds) -> float:
    """Charge the centres' moves to the margins, and say what share of the rows then has none."""
    count, losses = len(bounds.labels), _losses_by(centers, EUCLIDEAN, bounds)
    return _spend_margins(bounds, losses, 0, count, np.empty(count, np.int64)) / count


@inlined
def safety_of(centers: Floats) -> float:
    """Rounding must never make a margin look safer than it is."""
    return float(1 - (centers.shape[1] + 8) * np.float64(np.finfo(centers.dtype).eps))


@routine
def _spend_margins(bounds: HamerlyBounds, losses: Floats, start: int, stop: int, picks: Integers) -> int:
    """Put the rows that have no margin left in `picks`, and return their number."""
    labels, margins = bounds.labels, bounds.margins
    picked, shrink = 0, margins.dtype.type(1 - 2 * np.finfo(margins.dtype).eps)
    for row in range(np.uint64(start), np.uint64(stop)):
        margin = margins[row] = margins[row] * shrink - losses[np.uint32(labels[row])]
        picks[np.uint64(picked)] = row
        picked += margin <= 0
    return picked


@routine
def _measure_again(
    view: View,
    picks: Integers,
    start: int,
    stop: int,
    centers: Floats,
    manhattan: bool,
    bounds: HamerlyBounds,
    tiles: tuple[Floats, Floats],
) -> None:
    (tile, scratch), safety, picked = tiles, safety_of(centers), len(picks)
    for first in range(start, stop, lanes(tile)):
        ahead = load_strip(view, picks, first, picked, tile, 0)
        two_nearest(tile, centers, manhattan, ahead, scratch)
        best, second = load(scratch, 0, BEST), load(scratch, 0, SECOND)
        if not manhattan:
            best, second = sqrt(best), sqrt(second)
        store(second * safety - best, scratch, 0, BEST)
        store(second + best, scratch, 0, SECOND)
        present = min(lanes(tile), picked - first)
        for lane in range(present):
            row = np.uint64(picks[np.uint64(first + lane)])
            bounds.margins[row], bounds.labels[row] = scratch[0, BEST, lane], scratch[0, LABEL, lane]
        if len(bounds.horizons):
            for lane in range(present):
                label = np.uint32(scratch[0, LABEL, lane])
                bounds.horizons[label] = max(bounds.horizons[label], scratch[0, SECOND, lane])


@kernel
def _losses_by(centers: Floats, manhattan: bool, bounds: HamerlyBounds) -> Floats:
    """Note the new centres. Returns the most that their moves can have taken from each cluster's margins."""
    moves = np.empty(len(centers), centers.dtype)
    longest = runner_up = 0.0
    for center in range(len(centers)):
        move = 0.0
        for feature in range(centers.shape[1]):
            step = np.float64(centers[center, feature]) - bounds.centers[center, feature]
            move += abs(step) if manhattan else step * step
        if move:
            for feature in range(centers.shape[1]):
                bounds.centers[center, feature] = centers[center, feature]
        moves[center] = (move if manhattan else math.sqrt(move)) / safety_of(centers)
        runner_up = max(runner_up, min(longest, moves[center]))
        longest = max(longest, moves[center])
    losses = np.empty_like(moves)
    if len(bounds.horizons):
        tile, scratch = new_tile(centers, 1, centers.shape[1]), new_tile(centers, 1, CHUNK)
        _charge_neighbors(centers, manhattan, moves, bounds.horizons, tile, scratch, losses)
    else:
        for center in range(len(centers)):
            losses[center] = moves[center] + (runner_up if moves[center] == longest else longest)
    return losses


@routine
def _charge_neighbors(
    centers: Floats, manhattan: bool, moves: Floats, horizons: Floats, tile: Floats, scratch: Floats, losses: Floats
) -> None:
    """A horizon is the most, over a cluster's rows, of the distance to its centre plus that to the next nearest.

    By the triangle inequality, a centre beyond it is no nearer to any of those rows than the next nearest was.
    """
    for first in range(0, len(centers), lanes(tile)):
        transpose(centers, None, first, len(centers), tile, 0)
        own = read(tile, moves, first)
        horizon = read(tile, horizons, first) + own
        limit = horizon * 1.001 if manhattan else horizon * horizon * 1.002
        rival = splat(tile, 0)
        for start in range(0, len(centers), CHUNK):
            stop = min(start + CHUNK, len(centers))
            measure(tile, 0, centers, start, stop, manhattan, scratch)
            for other in range(start, stop):
                rival = where(load(scratch, 0, other - start) <= limit, maximum(rival, moves[other]), rival)
        write(own + rival, losses, first)
        write(horizon - rival, horizons, first)
