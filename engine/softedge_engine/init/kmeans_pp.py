"""Greedy k-means++ (Arthur and Vassilvitskii, 2007): each new centre is the best of a few far rows."""

import math

import numpy as np

from softedge_engine.arrays import Floats
from softedge_engine.progress import report
from softedge_engine.simd.jit import kernel, routine
from softedge_engine.simd.tiles import View, load_strip, measure, new_tile, plain_view
from softedge_engine.simd.vector import lanes, load, minimum, splat, store, total

_WORK_PER_CALL = 1 << 29
"""Multiplications between two chances to report progress or stop."""


def chances_for(k: int, random: np.random.Generator, seedings: int) -> Floats:
    """The random numbers of each seeding, one per candidate row per centre. Drawn first, so threads change nothing."""
    return random.random((seedings, k, 4 if k < 20 else 8))


class Seeder:
    """Draws starts from a sample of distinct scaled rows, which it lays out once for any number of draws."""

    def __init__(self, rows: Floats, weights: Floats) -> None:
        self._rows = rows
        self._tile, self._weights = _lay_out(plain_view(rows, weights))

    def seed(self, chances: Floats, manhattan: bool = False) -> tuple[Floats, float]:
        """k of the rows, and the weighted sum of (squared, unless Manhattan) distances to them."""
        k = len(chances)
        chosen, closest = np.empty((k, self._rows.shape[1]), self._rows.dtype), np.empty_like(self._weights)
        size = math.ceil(_WORK_PER_CALL / (self._rows.size * chances.shape[1]))
        for first in range(0, k, size):
            report()
            stop = min(first + size, k)
            cost = _choose(self._rows, self._tile, self._weights, manhattan, chances, first, stop, chosen, closest)
        return chosen, cost


@kernel
def _lay_out(view: View) -> tuple[Floats, Floats]:
    """All rows as one tile, and their weights by strip and lane; spare lanes weigh nothing."""
    count, features = view.rows.shape
    width = lanes(view.rows)
    tile = new_tile(view.offset, -(-count // width), features)
    weights = np.zeros((len(tile), width), tile.dtype)
    for strip in range(len(tile)):
        load_strip(view, None, strip * width, count, tile, strip)
    for row in range(count):
        weights[row // width, row % width] = view.weights[row]
    return tile, weights


@kernel
def _choose(
    rows: Floats,
    tile: Floats,
    weights: Floats,
    manhattan: bool,
    chances: Floats,
    first: int,
    stop: int,
    chosen: Floats,
    closest: Floats,
) -> float:
    """Fill `chosen[first:stop]`. `closest` holds each row's distance to those chosen so far."""
    strips, trials = len(tile), chances.shape[1]
    candidates = np.empty((trials, rows.shape[1]), rows.dtype)
    measured, outcomes = new_tile(rows, 1, trials), new_tile(rows, strips, trials)
    running = np.zeros(strips + 1)
    least = 0.0
    for center in range(first, stop):
        for strip in range(strips):
            if not center:
                store(splat(tile, 1), closest, strip)
            running[strip + 1] = running[strip] + total(load(closest, strip) * load(weights, strip))
        tried = trials if center else 1
        for trial in range(tried):
            place = _row_at(chances[center, trial] * running[-1], running, closest, weights)
            for feature in range(rows.shape[1]):
                candidates[trial, feature] = rows[place, feature]
        costs = np.zeros(tried)
        for strip in range(strips):
            measure(tile, strip, candidates, 0, tried, manhattan, measured)
            for trial in range(tried):
                distance = load(measured, 0, trial)
                distance = minimum(distance, load(closest, strip)) if center else distance
                store(distance, outcomes, strip, trial)
                costs[trial] += total(distance * load(weights, strip))
        winner = 0
        for trial in range(tried):
            winner = trial if costs[trial] < costs[winner] else winner
        least = costs[winner]
        for feature in range(rows.shape[1]):
            chosen[center, feature] = candidates[winner, feature]
        for strip in range(strips):
            store(load(outcomes, strip, winner), closest, strip)
    return least


@routine
def _row_at(target: float, running: Floats, closest: Floats, weights: Floats) -> int:
    """The row at which the running sum of weighted distances passes `target`."""
    strip = 0
    while strip < len(closest) - 1 and running[strip + 1] <= target:
        strip += 1
    target -= running[strip]
    found = 0
    for lane in range(lanes(closest)):
        share = closest[strip, lane] * weights[strip, lane]
        if share > 0 and target >= 0:
            found = lane
        target -= share
    return int(strip * lanes(closest) + found)
