"""Take centres to a nearby optimum of a sample's sum of squares, with little overhead on small samples."""

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.centers.lloyd import lloyd_step, new_ledger, reassign
from softedge_engine.centers.loop import advance, iterate
from softedge_engine.centers.nearest import nearest
from softedge_engine.compiled import kernel, routine
from softedge_engine.points import Points
from softedge_engine.tiles import EUCLIDEAN, View

_MOST_STEPS = 25
_MOST_SWEEPS = 12


def settle(sample: Points, centers: Floats, threshold: float) -> Floats:
    if len(sample.blocks.edges) == 2:
        return sample.map(_settle_block, centers, threshold)[0]
    return iterate(sample, lloyd_step(sample), centers, _MOST_STEPS, threshold).centers


@kernel
def _settle_block(view: View, centers: Floats, threshold: float) -> Floats:
    ledger = new_ledger(len(view.rows), centers)
    for _ in range(_MOST_STEPS):
        reassign(view, centers, EUCLIDEAN, ledger)
        centers, shift, _empty = advance(ledger.sums, centers, view.cosine, threshold > 0)
        if shift <= threshold:
            break
    return centers


def polish(sample: Points, rows: Floats, weights: Floats, centers: Floats) -> tuple[Floats, float]:
    """Hartigan's method: move single rows whenever that lowers the sum, counting how the means then shift.

    It gets out of the shallow optima in which Lloyd's steps stick when clusters have few rows for their width.
    Returns the centres and their cost.
    """
    for _ in range(_MOST_SWEEPS):
        labels, best, second = nearest(sample, centers)
        centers, moves = _sweep(rows, weights, labels, best, second, centers)
        if not moves:
            break
    return centers, float(best @ weights)


@kernel
def _sweep(
    rows: Floats, weights: Floats, labels: Integers, best: Floats, second: Floats, centers: Floats
) -> tuple[Floats, int]:
    means, masses = np.zeros(centers.shape), np.zeros(len(centers))
    for row in range(len(rows)):
        _shift(rows, row, weights[row], labels[row], means, masses)
    lightest = masses.min()
    moves = 0
    for row in range(len(rows)):
        weight, home = weights[row], labels[row]
        rest = masses[home] - weight
        if rest <= 1e-9 * weight or best[row] * masses[home] / rest <= second[row] * lightest / (lightest + weight):
            continue
        target, least = home, _squared(rows, row, means, home) * masses[home] / rest * (1 - 1e-6)
        for other in range(len(centers)):
            cost = _squared(rows, row, means, other) * masses[other] / (masses[other] + weight)
            if other != home and cost < least:
                target, least = other, cost
        if target != home:
            _shift(rows, row, -weight, home, means, masses)
            _shift(rows, row, weight, target, means, masses)
            moves += 1
    moved = centers.copy()
    for center in range(len(centers)):
        for feature in range(centers.shape[1] if masses[center] > 0 else 0):
            moved[center, feature] = means[center, feature]
    return moved, moves


@routine
def _shift(rows: Floats, row: int, weight: float, cluster: int, means: Floats, masses: Floats) -> None:
    masses[cluster] += weight
    share = weight / masses[cluster]
    for feature in range(rows.shape[1]):
        means[cluster, feature] += (rows[row, feature] - means[cluster, feature]) * share


@routine
def _squared(rows: Floats, row: int, means: Floats, cluster: int) -> float:
    result = 0.0
    for feature in range(rows.shape[1]):
        result += (rows[row, feature] - means[cluster, feature]) ** 2
    return result
