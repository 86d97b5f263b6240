"""The directions in which wide rows vary most, by subspace iteration (Halko, Martinsson and Tropp, 2011).

k-means on the rows' coordinates there is k-means on the whole rows, with centres that keep to the subspace.
"""

from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, frozen
from softedge_engine.data.robust import median_row

_LEAST_AXES, _FEATURES_PER_AXIS = 96, 4
"""With fewer axes, the finest topics of text embeddings blur."""
_MOST_LOST = 0.25
"""Of the variance. Beyond this, clusters may differ in the directions that are left out."""
_ITERATIONS, _ROWS_PER_AXIS = 2, 16
"""The axes need not be the principal ones, so long as they hold nearly as much."""


class Subspace(NamedTuple):
    origin: Floats
    axes: Floats
    """Orthonormal, shaped (features, axes)."""
    coordinates: Floats
    lost: float
    """The weighted sum of the rows' squared distances to it."""


def leading_subspace(rows: Floats, weights: Floats, random: np.random.Generator) -> Subspace | None:
    """Of rows in typical units. None unless far fewer axes than features and rows hold most of the variance."""
    count = max(_LEAST_AXES, rows.shape[1] // _FEATURES_PER_AXIS)
    if min(rows.shape) < 2 * count or rows.dtype != np.float32:
        return None
    step = len(rows) // (_ROWS_PER_AXIS * count) + 1
    origin = median_row(frozen(rows), len(rows) // _ROWS_PER_AXIS + 1).astype(np.float32)
    centered = rows - origin
    squares = np.einsum("ij,ij->i", centered, centered)
    # Far rows count as typical ones, or they would take the axes and stand for all the variance.
    shares = 1 / np.maximum(squares, 1)
    some, axes = centered[::step], random.standard_normal((rows.shape[1], count), np.float32)
    for _ in range(_ITERATIONS):
        axes = np.linalg.qr(some.T @ (some @ axes * shares[::step, None]))[0]
    coordinates = centered @ axes
    lost = (squares - np.einsum("ij,ij->i", coordinates, coordinates)).clip(0)
    is_enough = lost @ shares <= _MOST_LOST * (squares @ shares)
    return Subspace(origin, axes, coordinates, float(lost @ weights)) if is_enough else None
