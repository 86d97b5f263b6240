"""Greedy k-means++ (Arthur and Vassilvitskii, 2007): each new centre is the best of a few far rows."""

import math

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.progress import report
from softedge_engine.simd.jit import kernel, routine
from softedge_engine.simd.tiles import distance_to_four
from softedge_engine.simd.vector import lanes, load, minimum, splat, store, total, where

TRIALS = 4
"""Rows tried for each centre. They are measured in one pass."""
_WORK_PER_CALL = 1 << 29
"""Multiplications between two chances to report progress or stop."""
_WEIGHT, _CLOSEST, _LABEL = range(TRIALS, TRIALS + 3)
"""The packs kept for each strip, after its distances to the rows on trial."""


def seed(rows: Floats, weights: Floats, tile: Floats, chances: Floats, manhattan: bool) -> tuple[Floats, Integers]:
    """k of the distinct `rows`, which `tile` holds too, and each row's nearest. `chances` are shaped (k, TRIALS)."""
    k, notes = len(chances), np.zeros((_LABEL + 1, tile[:, 0].size), rows.dtype)
    notes[_WEIGHT, : len(rows)], notes[_CLOSEST] = weights, 1
    chosen, size = np.empty((k, rows.shape[1]), rows.dtype), math.ceil(_WORK_PER_CALL / (rows.size * TRIALS))
    scratch = np.empty((TRIALS, rows.shape[1]), rows.dtype), np.zeros(len(tile) + 1)
    for first in range(0, k, size):
        report()
        _choose(rows, tile, manhattan, chances, first, min(first + size, k), chosen, notes, *scratch)
    return chosen, notes[_LABEL, : len(rows)].astype(np.int32)


@kernel
def _choose(
    rows: Floats,
    tile: Floats,
    manhattan: bool,
    chances: Floats,
    start: int,
    stop: int,
    chosen: Floats,
    notes: Floats,
    candidates: Floats,
    running: Floats,
) -> None:
    """Fill `chosen[start:stop]`."""
    for center in range(start, stop):
        for strip in range(len(tile)):
            first = strip * lanes(tile)
            running[strip + 1] = running[strip] + total(load(notes, _CLOSEST, first) * load(notes, _WEIGHT, first))
        for trial in range(TRIALS):
            place = _row_at(chances[center, trial if center else 0] * running[-1], running, notes)
            for feature in range(rows.shape[1]):
                candidates[trial, feature] = rows[place, feature]
        winner = _best_trial(tile, candidates, manhattan, notes)
        for feature in range(rows.shape[1]):
            chosen[center, feature] = candidates[winner, feature]
        for first in range(0, len(rows), lanes(tile)):
            distance = load(notes, winner, first)
            closest = load(notes, _CLOSEST, first) if center else distance
            store(where(distance < closest, center, load(notes, _LABEL, first)), notes, _LABEL, first)
            store(minimum(distance, closest), notes, _CLOSEST, first)


@routine
def _best_trial(tile: Floats, candidates: Floats, manhattan: bool, notes: Floats) -> int:
    """The candidate that leaves the least sum of distances."""
    p = q = r = s = splat(tile, 0)
    for strip in range(len(tile)):
        first = strip * lanes(tile)
        # A constant flag gives each metric a loop without a branch.
        if manhattan:
            a, b, c, d = distance_to_four(tile, strip, candidates, 0, True)
        else:
            a, b, c, d = distance_to_four(tile, strip, candidates, 0, False)
        closest, weight = load(notes, _CLOSEST, first), load(notes, _WEIGHT, first)
        p, q = p + minimum(a, closest) * weight, q + minimum(b, closest) * weight
        r, s = r + minimum(c, closest) * weight, s + minimum(d, closest) * weight
        store(a, notes, 0, first)
        store(b, notes, 1, first)
        store(c, notes, 2, first)
        store(d, notes, 3, first)
    costs, winner = (total(p), total(q), total(r), total(s)), 0
    for trial in range(TRIALS):
        winner = trial if costs[trial] < costs[winner] else winner
    return winner


@routine
def _row_at(target: float, running: Floats, notes: Floats) -> int:
    """The row at which the running sum of weighted distances passes `target`."""
    strip = 0
    while strip < len(running) - 2 and running[strip + 1] <= target:
        strip += 1
    target -= running[strip]
    found = strip * lanes(notes)
    for row in range(found, found + lanes(notes)):
        share = notes[_CLOSEST, row] * notes[_WEIGHT, row]
        if share > 0 and target >= 0:
            found = row
        target -= share
    return int(found)
