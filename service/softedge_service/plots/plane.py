"""Where rows go on the page: their own units up to two features, and principal components above."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Flags, Floats
from softedge_engine.data.scaling import Space
from softedge_service.plots.canvas import plain

_SEARCHED_AXES = 12
_POWER_STEPS = 6


class Plane(NamedTuple):
    rows: Floats
    centers: Floats
    x_label: str
    y_label: str
    """Empty for one feature, where the height is random and only spreads the rows out."""


def flatten(rows: Floats, centers: Floats, space: Space, inliers: Flags, names: Sequence[str] | None) -> Plane:
    """Rows and centres are in the data's own units. Only the inliers choose the components."""
    features = rows.shape[1]
    labels = [plain(name, 40) for name in (names or ["Feature 1", "Feature 2"])[:2]]
    if features == 1:
        heights = np.random.default_rng(0).uniform(-1, 1, len(rows))
        return Plane(np.column_stack([rows, heights]), np.pad(centers, ((0, 0), (0, 1))), labels[0], "")
    if features == 2:
        return Plane(rows, centers, *labels)
    scaled = space.apply(np.concatenate([rows, centers]))
    scaled -= scaled[: len(rows)][inliers].mean(axis=0)
    axes, shares = _principal_axes(scaled[: len(rows)][inliers])
    labels = [f"Principal component {number} ({share:.0%} of variance)" for number, share in enumerate(shares, 1)]
    places = scaled @ axes
    return Plane(places[: len(rows)], places[len(rows) :], *labels)


def _principal_axes(centered: Floats) -> tuple[Floats, Floats]:
    """The first two, by subspace iteration, which is linear in the features."""
    basis = np.random.default_rng(0).normal(size=(centered.shape[1], _SEARCHED_AXES))
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(centered.T @ (centered @ basis)).Q
    projected = centered @ basis
    variances, turns = np.linalg.eigh(projected.T @ projected)
    axes = basis @ turns[:, :-3:-1]
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), [0, 1]])
    return axes, np.abs(variances[:-3:-1]) / (np.vdot(centered, centered) or 1)
