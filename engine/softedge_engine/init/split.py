"""How each cluster would best be cut in two: across its principal axis, found by power iteration.

In wide data a cluster's error is mostly noise, so only this tells two merged groups from one large one.
"""

import math

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.simd.jit import kernel, routine
from softedge_engine.simd.tiles import View

_ROUNDS = 5
"""A rough axis will do, since Lloyd's steps follow the cut."""


def halves(view: View, labels: Integers, centers: Floats, axes: Floats) -> tuple[Floats, Floats]:
    """Each cluster's two means, shaped (k, 2, features), and the cost that cutting it saves. `axes` are a guess."""
    sums = _sums_by_side(view, labels, centers, axes)
    masses = sums[:, :, -1:] + 1e-300
    offsets = sums[:, :, :-1] / masses
    return (centers[:, None] + offsets).astype(centers.dtype), (masses * offsets**2).sum(axis=(1, 2))


@kernel
def _sums_by_side(view: View, labels: Integers, centers: Floats, axes: Floats) -> Floats:
    """Per cluster and side of the cut: the weighted sum of the rows' offsets from the centre, then their weight."""
    k, features = centers.shape
    for round_ in range(_ROUNDS + 1):
        sums = np.zeros((k, 2, features + 1))
        _add_rows(view, labels, centers, axes, round_ == _ROUNDS, sums)
        for center in range(k):
            length = 1e-300
            for feature in range(features):
                length = max(length, math.fabs(sums[center, 0, feature]))
            for feature in range(features):
                axes[center, feature] = sums[center, 0, feature] / length
    return sums


@routine
def _add_rows(view: View, labels: Integers, centers: Floats, axes: Floats, by_side: bool, sums: Floats) -> None:
    rows, features = view.rows, centers.shape[1]
    for row in range(len(rows)):
        center = np.uint64(labels[row])
        along = centers.dtype.type(0)
        for feature in range(features):
            along += (rows[row, feature] - centers[center, feature]) * axes[center, feature]
        side = np.uint64(by_side and along > 0)
        weight = view.weights[row] * (1 if by_side else along)
        for feature in range(features):
            sums[center, side, feature] += weight * (rows[row, feature] - centers[center, feature])
        sums[center, side, features] += weight
