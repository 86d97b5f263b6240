"""The loop of every centre-based algorithm: move each centre to its rows until the centres stop."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats
from softedge_engine.data.points import Points
from softedge_engine.data.unique import distinct
from softedge_engine.lloyd.anderson import AndersonAcceleration
from softedge_engine.neighbors.nearest import nearest_in_block
from softedge_engine.progress import report
from softedge_engine.simd.jit import kernel
from softedge_engine.simd.tiles import View, scaled_rows

Step = Callable[[Floats], Floats]
"""From the centres to each cluster's weighted sum of rows, with its total weight in the next column."""


class Run(NamedTuple):
    centers: Floats
    iterations: int
    converged: bool
    onward: Floats
    """Where a further iteration would start."""


def iterate(
    points: Points,
    step: Step,
    centers: Floats,
    max_iterations: int,
    threshold: float,
    extrapolation: AndersonAcceleration | None = None,
) -> Run:
    """Stop once a step moves no centre further than `threshold`. A cluster left empty restarts on a far row."""
    first_shift, moved = 0.0, centers
    for iteration in range(1, max_iterations + 1):
        sums = step(centers)
        moved, shift, empty = advance(sums, centers, points.space.cosine, threshold > 0)
        if empty:
            rows = _farthest_rows(points, centers, empty)
            moved[np.flatnonzero(sums[:, points.features] <= 0)[: len(rows)]] = rows
            extrapolation = None
        centers = extrapolation.after(centers, moved) if extrapolation else moved
        if not empty and shift <= threshold:
            return Run(moved, iteration, True, centers)
        first_shift = first_shift or shift
        # Movement shrinks about geometrically, so its logarithm tells how far along the fit is.
        closing = 0 < threshold < shift < first_shift
        settled = math.log(first_shift / shift) / math.log(first_shift / threshold) if closing else 0
        report(max(iteration / max_iterations, settled))
    return Run(moved, max_iterations, False, centers)


@kernel
def advance(sums: Floats, centers: Floats, unit_length: bool, ignore_rounding: bool) -> tuple[Floats, float, int]:
    """The new centres, the longest move, and how many clusters are empty. Those stay where they were."""
    moved = centers.copy()
    features = centers.shape[1]
    rounding = 4 * np.finfo(centers.dtype).eps if ignore_rounding else 0.0
    longest, empty = 0.0, 0
    for center in range(len(centers)):
        divisor = sums[center, features]
        if divisor <= 0:
            empty += 1
            continue
        if unit_length:
            length = 0.0
            for feature in range(features):
                length += (sums[center, feature] / divisor) ** 2
            if length == 0:
                continue
            divisor *= math.sqrt(length)
        move = 0.0
        for feature in range(features):
            old = np.float64(centers[center, feature])
            moved[center, feature] = sums[center, feature] / divisor
            move += max(abs(moved[center, feature] - old) - rounding * abs(old), 0.0) ** 2
        longest = max(longest, move)
    return moved, math.sqrt(longest), empty


def without_twins(points: Points, centers: Floats) -> Floats:
    """Fuzzy centres that start together never part, so each repeat of a centre starts on a far row instead."""
    first = distinct(centers).first
    if len(first) < len(centers):
        twins = np.delete(np.arange(len(centers)), first)
        rows = _farthest_rows(points, centers, len(twins))
        centers[twins[: len(rows)]] = rows
    return centers


def _farthest_rows(points: Points, centers: Floats, wanted: int) -> Floats:
    """Up to `wanted` distinct rows, those furthest from their centres first."""
    parts = points.map(_farthest_in_block, centers, wanted, points.metric == "manhattan")
    rows, distances = map(np.concatenate, zip(*parts, strict=True))
    ordered: Floats = rows[np.argsort(-distances, kind="stable")]
    return ordered[distinct(ordered).first[:wanted]]


def _farthest_in_block(view: View, centers: Floats, wanted: int, manhattan: bool) -> tuple[Floats, Floats]:
    distances = np.where(view.weights > 0, nearest_in_block(view, centers, manhattan)[1], 0)
    places = np.argsort(-distances, kind="stable")[: min(wanted, np.count_nonzero(distances))]
    return scaled_rows(view.subset(places)), distances[places]
