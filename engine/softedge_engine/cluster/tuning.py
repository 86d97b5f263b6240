"""The automatic fuzzifier and kernel width.

The textbook m = 2 pulls all centres to the middle of wide data. We take the softest m that leaves the
clusters of the start where they are.
"""

import math
from dataclasses import replace

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.cluster.cmeans_step import fuzzy_step
from softedge_engine.cluster.fit import CenterTask
from softedge_engine.cluster.memberships import Fuzziness
from softedge_engine.data.points import already_scaled
from softedge_engine.errors import InvalidInput
from softedge_engine.lloyd.loop import Step, advance
from softedge_engine.neighbors.nearest import gaps, nearest
from softedge_engine.simd.jit import kernel
from softedge_engine.specs.options import (
    CenterOptions,
)

FUZZIFIERS = (2.0, 1.8, 1.6, 1.5, 1.4, 1.3, 1.2, 1.15, 1.1, 1.05, 1.02, 1.01, 1.003, 1.001)
_PROBE_STEPS = 30
_KEPT_GAP = 0.75


def automatic_width(task: CenterTask[CenterOptions], a: float, b: float) -> float:
    """h^2 is four times the mean of the kernel's distance to the mean row: for a = 1 and b = 2, the variance.

    It also reaches every centre of the start. Further out the kernel saturates, and all rows pull on that centre.
    """
    rows, weights, _ = task.points.sample(2048)
    centers = task.automatic_start if task.is_automatic else rows[:0]
    with np.errstate(over="ignore", invalid="ignore"):
        raised = np.concatenate([rows, centers], dtype=np.float64) ** a
        distances = (np.abs(raised - np.average(raised[: len(rows)], axis=0, weights=weights)) ** b).sum(axis=1)
        width = math.sqrt(distances[len(rows) :].max(initial=4 * np.average(distances[: len(rows)], weights=weights)))
    if not math.isfinite(width):
        raise InvalidInput("The kernel's a and b overflow on these values. Lower them, or scale the data.", "kernel")
    return width or 1.0


def automatic_fuzzifier(task: CenterTask[CenterOptions], parts: Fuzziness) -> float:
    """Bisect the candidates on the start's sample, trying 2 first since narrow data mostly takes it."""
    if task.k == 1:
        return FUZZIFIERS[0]
    sample = already_scaled(task.sample.rows, task.sample.weights)
    start = task.automatic_start
    if task.points.space.cosine:
        start = replace(sample.space, cosine=True).apply(start)
    room = gaps(start)
    leeway = _leeway(*nearest(sample, start)[:2], task.sample.weights, room)
    low, high, middle = 0, len(FUZZIFIERS) - 1, 0
    while low < high:
        step = fuzzy_step(sample, parts._replace(fuzzifier=FUZZIFIERS[middle]))
        low, high = (low, middle) if _holds(step, start, room, leeway, task.points.space.cosine) else (middle + 1, high)
        middle = (low + high) // 2
    return FUZZIFIERS[low]


@kernel
def _leeway(labels: Integers, squares: Floats, weights: Floats, room: Floats) -> Floats:
    """A centre may drift a part of the way to its neighbour, but not out of its own cluster."""
    k = len(room)
    masses, result = np.full(k, 1e-300), np.zeros(k)
    for row in range(len(labels)):
        masses[labels[row]] += weights[row]
        result[labels[row]] += weights[row] * squares[row]
    mean_variance = 0.0
    for center in range(k):
        mean_variance += result[center] / masses[center] / k
    for center in range(k):
        radius = math.sqrt(max(result[center] / masses[center], mean_variance))
        result[center] = min(max(radius / 2, room[center] / 1000), room[center] * (1 - _KEPT_GAP))
    return result


def _holds(step: Step, start: Floats, room: Floats, leeway: Floats, cosine: bool) -> bool:
    centers, negligible = start, 0.02 * min(leeway.tolist())
    for _ in range(_PROBE_STEPS):
        centers, shift, _empty = advance(step(centers), centers, cosine, True)
        if _any_strays(centers, start, leeway):
            return False
        if shift <= negligible:
            break
    return keeps_gaps(gaps(centers), room, _KEPT_GAP)


@kernel
def _any_strays(centers: Floats, start: Floats, leeway: Floats) -> bool:
    for center in range(len(centers)):
        drift = 0.0
        for feature in range(centers.shape[1]):
            drift += (centers[center, feature] - start[center, feature]) ** 2
        if drift > leeway[center] ** 2:
            return True
    return False


def keeps_gaps(after: Floats, before: Floats, share: float) -> bool:
    return not np.count_nonzero(after < share * before)
