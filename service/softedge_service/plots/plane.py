"""Where rows go on the page: their own units up to two features, and principal components above."""

import textwrap
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from softedge_engine import Flags, Floats, Space
from softedge_service.plots.canvas import plain
from softedge_service.tables import Encoding, written

_SEARCHED_AXES = 12
"""Randomised SVD finds the first two axes well when it carries ten more."""
_POWER_STEPS = 6
"""Enough for a picture, even where the leading variances are close."""
_NAMED_COLUMNS = 3
"""As many as fit along an axis."""
# A column with less than this share of the largest loading says little about an axis.
_NOTABLE_LOADING = 0.5
_LETTERS_ALONG_AXIS = 66  # As many as fit along the shorter one.


class Axis(NamedTuple):
    """How to mark an axis that shows one column."""

    text: Callable[[float], str]
    logarithmic_from: float | None
    """For a column that distances see by its logarithm, the value above which the axis does too."""
    in_seconds: bool


class Plane(NamedTuple):
    rows: Floats
    centers: Floats
    x_label: str
    y_label: str
    """Empty for one feature, where the height is random and only spreads the rows out."""
    axes: Sequence[Axis | None] = ()


def flatten(
    rows: Floats,
    centers: Floats,
    space: Space,
    inliers: Flags,
    names: Sequence[str] | None,
    encoding: Encoding | None = None,
) -> Plane:
    """Rows and centres are as the engine takes them. Only the inliers choose the components."""
    if (encoding.width if encoding else rows.shape[1]) <= 2:
        return _in_own_units(rows, centers, names, encoding)
    scaled = space.apply(np.concatenate([rows, centers]))
    scaled -= scaled[: len(rows)][inliers].mean(axis=0)
    axes, shares = _principal_axes(scaled[: len(rows)][inliers])
    labels = [
        f"{_main_columns(loadings, names, encoding)}\nPrincipal component {number} ({share:.0%} of variance)"
        for number, (loadings, share) in enumerate(zip(axes.T, shares, strict=True), 1)
    ]
    places = scaled @ axes
    return Plane(places[: len(rows)], places[len(rows) :], labels[0], labels[1])


def _main_columns(loadings: Floats, names: Sequence[str] | None, encoding: Encoding | None) -> str:
    """What a component is made of, such as "Rises with spend, orders; falls with age"."""
    names = names or (encoding.features if encoding else [f"x{place}" for place in range(len(loadings))])
    # On a circle or a globe, no coordinate rises with the column.
    curved = {place for _, places in (encoding.shapes if encoding else ()) for place in places}
    ways: dict[str, list[str]] = {"rises": [], "falls": [], "varies": []}
    strengths, named = np.abs(loadings), set[str]()
    notable = np.flatnonzero(strengths >= _NOTABLE_LOADING * strengths.max())
    # Of two opposite categories, name the one that the axis rises with.
    for place in notable[np.lexsort((-loadings[notable], -strengths[notable].round(6)))].tolist():
        feature = encoding.sources[place] if encoding else place
        column = encoding.owners[feature].name if encoding else names[feature]
        if column not in named and len(named) < _NAMED_COLUMNS:
            way = "varies" if place in curved else "rises" if loadings[place] > 0 else "falls"
            ways[way].append(plain(names[feature], 36))
        named.add(column)
    text = "; ".join(f"{way} with {', '.join(columns)}" for way, columns in ways.items() if columns)
    text += f" (+{len(named) - _NAMED_COLUMNS:,} more)" if len(named) > _NAMED_COLUMNS else ""
    return textwrap.fill(text[:1].upper() + text[1:], _LETTERS_ALONG_AXIS, break_on_hyphens=False)


def _in_own_units(rows: Floats, centers: Floats, names: Sequence[str] | None, encoding: Encoding | None) -> Plane:
    labels = [plain(name, 40) for name in (names or ["Feature 1", "Feature 2"])[:2]]
    axes: list[Axis | None] = [None, None]
    if encoding:
        rows, centers = encoding.restore(rows), encoding.restore(centers)
        bends = {log.feature: log.shift + log.floor for log in encoding.logarithms}
        for feature, column in enumerate(encoding.owners):
            in_seconds = column.unit in ("time", "duration")
            if feature in bends or column.type == "date" or in_seconds:
                axes[feature] = Axis(partial(written, column), bends.get(feature), in_seconds)
    if rows.shape[1] == 1:
        heights = np.random.default_rng(0).uniform(-1, 1, len(rows))
        return Plane(np.column_stack([rows, heights]), np.pad(centers, ((0, 0), (0, 1))), labels[0], "", axes)
    # On a map, north is up.
    x, y = (1, 0) if encoding and encoding.globes and encoding.globes[0].latitude == 0 else (0, 1)
    return Plane(rows[:, [x, y]], centers[:, [x, y]], labels[x], labels[y], [axes[x], axes[y]])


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
