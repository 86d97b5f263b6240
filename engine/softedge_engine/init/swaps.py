"""The two halves of a breath: cutting clusters in two, and removing the centres that are missed least."""

from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Flags, Floats, Integers
from softedge_engine.init.refine import JOINING, LEAVING, RIVAL, ROUGH, Outcome, Refiner
from softedge_engine.simd.jit import kernel
from softedge_engine.simd.vector import PACK_BYTES, lanes, load, read, splat, store, total

_ROUNDS = 3
"""Of power iteration. A rough axis will do, since rows move after the cut."""


class Cuts(NamedTuple):
    sides: Flags
    """The rows that would leave their cluster for a new one."""
    gains: Floats
    """How much each cluster's cut promises."""


def halves(refiner: Refiner, outcome: Outcome, random: np.random.Generator) -> Cuts:
    """Across each cluster's principal axis.

    In wide data a cluster's error is mostly noise, so only this tells two merged groups from one large one.
    """
    rows, (k, features), width = refiner.rows, outcome.centers.shape, PACK_BYTES // refiner.rows.itemsize
    centers, axes, sums = np.zeros((3, k, -(-features // width) * width), rows.dtype)
    centers[:, :features] = outcome.centers
    sums[:, :features] = rows[_far_rows(refiner, outcome, random)] - outcome.centers
    along = np.empty(len(rows), rows.dtype)
    for round_ in range(_ROUNDS + 1):
        axes[:], sums[:] = sums / (np.abs(sums).max(axis=1, keepdims=True) + 1e-30), 0
        _project(rows, refiner.weights, outcome.labels, centers, axes, sums, round_ == _ROUNDS, along)
    sides = along > 0
    near, far = np.bincount(2 * outcome.labels + sides, refiner.weights, 2 * k).reshape(k, 2).T
    # The two sides' offsets from the centre cancel, so the sum of one tells both means.
    gains = np.square(sums, dtype=np.float64).sum(axis=1) * (near + far)
    return Cuts(sides, np.divide(gains, near * far, out=np.zeros(k), where=near * far > 0))


def far_cuts(refiner: Refiner, outcome: Outcome, random: np.random.Generator) -> Cuts:
    """Around a far row of each cluster, for groups too small to tilt an axis."""
    sides = np.zeros(len(outcome.labels), bool)
    sides[_far_rows(refiner, outcome, random)] = True
    errors = np.bincount(outcome.labels, outcome.squares * refiner.weights, len(outcome.centers))
    return Cuts(sides, errors.astype(np.float64))


def with_more(refiner: Refiner, outcome: Outcome, chosen: Integers, sides: Flags) -> Outcome:
    """After cutting the `chosen` clusters."""
    k = len(outcome.centers)
    numbers = np.arange(k, dtype=np.int32)
    numbers[chosen] = range(k, k + len(chosen))
    labels = np.where(sides, numbers.take(outcome.labels), outcome.labels)
    measured = np.concatenate([outcome.measured, np.full_like(outcome.measured[chosen], np.inf)])
    centers = np.concatenate([outcome.centers, outcome.centers[chosen]])
    return refiner.resettle(labels, centers, (outcome.options.copy(), measured), tolerance=ROUGH)


def with_fewer(refiner: Refiner, outcome: Outcome, count: int) -> Outcome | None:
    """After removing `count` centres, but never two neighbours: each may be why the other is not missed.

    None if there are not so many. It takes over the outcome's options.
    """
    _, centers, labels, masses, squares, options, measured = outcome
    k, (rivals, joining) = len(centers), options[[RIVAL, JOINING], : len(labels)]
    rivals = rivals.astype(np.int32)
    partners = rivals[_winners(labels, -joining.astype(np.float64), k)]
    between = np.square(centers - centers[partners]).sum(axis=1)
    # Either its rows scatter to their rivals, or it merges with its neighbour.
    scattering = np.bincount(labels, (joining - squares) * refiner.weights, k)
    merging = between * masses * masses[partners] / (masses + masses[partners] + 1e-300)
    kept, needed = np.ones(k, bool), partners == np.arange(k)
    for cluster in np.argsort(np.minimum(scattering, merging), kind="stable"):
        if kept[partners[cluster]] and not needed[cluster]:
            kept[cluster], needed[partners[cluster]] = False, True
            if not (count := count - 1):
                break
    else:
        return None
    numbers = np.cumsum(kept, dtype=np.int32) - 1
    numbers = np.where(kept, numbers, numbers[partners])
    orphans = np.flatnonzero(~kept.take(labels))
    options[LEAVING, orphans] = np.minimum(joining[orphans], squares[orphans] + between[labels[orphans]])
    options[JOINING, orphans] = np.inf
    labels, rivals = numbers.take(labels), numbers.take(rivals)
    options[RIVAL, : len(labels)], labels[orphans] = rivals, rivals[orphans]
    return refiner.resettle(labels, centers[kept], (options, measured[kept]))


def _far_rows(refiner: Refiner, outcome: Outcome, random: np.random.Generator) -> Integers:
    """One from each cluster, drawn by the fourth power of its distance."""
    odds = refiner.weights * np.square(outcome.squares / outcome.squares.max())
    return _winners(outcome.labels, odds / random.standard_exponential(len(odds)), len(outcome.centers))


def _winners(labels: Integers, tickets: Floats, k: int) -> Integers:
    """Each cluster's row with the highest ticket."""
    highest, winners = np.full(k, -np.inf), np.zeros(k, np.int64)
    np.maximum.at(highest, labels, tickets)
    places = np.flatnonzero(tickets == highest.take(labels))
    winners[labels[places]] = places
    return winners


@kernel
def _project(
    rows: Floats,
    weights: Floats,
    labels: Integers,
    centers: Floats,
    axes: Floats,
    sums: Floats,
    by_side: bool,
    along: Floats,
) -> None:
    """Find how far `along` its axis each row lies. Sum the rows' offsets times that, or those on the far side."""
    for row in range(len(rows)):
        home, products = np.uint32(labels[row]), splat(rows, 0)
        for first in range(0, rows.shape[1], lanes(rows)):
            products += (read(rows, rows[row], first) - load(centers, home, first)) * load(axes, home, first)
        along[row] = total(products)
        weight = weights[row] * (along[row] > 0 if by_side else along[row])
        for first in range(0, rows.shape[1], lanes(rows)):
            offset = read(rows, rows[row], first) - load(centers, home, first)
            store(load(sums, home, first) + offset * weight, sums, home, first)
