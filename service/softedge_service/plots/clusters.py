"""Rows coloured by cluster, with their centres, memberships and outliers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from softedge_engine import (
    LEFT_OUT,
    Floats,
    Grouping,
    Integers,
    Points,
    checked_centers,
    checked_labels,
    checked_memberships,
    group,
    take,
    weights_of,
)
from softedge_service.plots.canvas import COLORS, GREY, INK, Look, counted, name_of, render
from softedge_service.plots.plane import Axis, Plane, flatten
from softedge_service.tables import Encoding

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_ROWS, MOST_OUTLIERS = 20_000, 1_000
"""More marks only cover each other."""
_MOST_VALUES = 4_000_000
"""Bounds the memory and time of projecting wide rows."""
# The seconds between ticks that fall on round times.
_CLOCK_STEPS = (5, 15, 60, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600, 86_400, 7 * 86_400)
_MOST_CLOCK_TICKS = 9  # More times would run into each other.
_MOST_VECTOR_MARKS = 2_000
"""More go into an SVG as one image, which keeps the file small."""
_MOST_NAMED = 60
"""More names would hide the rows."""
_MARKERS = "os^DvPp<>"
# An outlier further off than this many times the clusters' extent would shrink them to dots.
_REACH = 0.5
# Marks that are nearer than this share of the picture overlap.
_VISIBLE = 0.02


@dataclass(frozen=True, eq=False)
class _Scene:
    plane: Plane
    codes: Integers
    opacity: Floats
    grouping: Grouping
    names: Mapping[int, str] | None
    means: int
    """How many of the plane's centres are the clusters' means. The fitted ones follow."""

    def name(self, code: int) -> str:
        return name_of(int(self.grouping.clusters[code]), self.names)


def plot_clusters(
    points: Points,
    labels: ArrayLike,
    *,
    centers: ArrayLike | None = None,
    memberships: ArrayLike | None = None,
    names: Mapping[int, str] | None = None,
    feature_names: Sequence[str] | None = None,
    encoding: Encoding | None = None,
    **look: Unpack[Look],
) -> bytes:
    """Rows labelled -1 are outliers, and rows of weight 0 are not drawn.

    `centers` are in the units of the rows. If those are the coordinates of an `encoding`, the axes show its features.
    """
    labels, weights = checked_labels(labels, "labels", points.count), weights_of(points)
    grouping, flagged = group(labels, weights), np.flatnonzero((labels == LEFT_OUT) & (weights > 0))
    most = min(MOST_ROWS, max(_MOST_VALUES // points.features, MOST_OUTLIERS))
    shown = np.concatenate([_thinned(grouping.sample(most, seed=0), most), _thinned(flagged, MOST_OUTLIERS)])
    codes, rows = grouping.codes[shown], take(points.blocks, shown).astype(np.float64)
    middles = rows[:0] if centers is None else checked_centers(centers, points.features)
    # A fuzzy centre is drawn towards the other clusters, so the mark goes on the cluster's own rows.
    marked = len(grouping.clusters) if 0 < len(middles) <= _MOST_NAMED and len(grouping.clusters) <= _MOST_NAMED else 0
    means = [rows[codes == code].mean(axis=0) for code in range(marked) if (codes == code).any()]
    space = points.without(~grouping.kept).space
    plane = flatten(rows, np.vstack([*means, middles]), space, codes >= 0, feature_names, encoding)
    total, notes = int(grouping.sizes.sum()) + len(flagged), []
    if len(shown) < total:
        notes.append(f"A sample of {len(shown):,} rows is drawn.")
    opacity = np.full(len(shown), 0.85)
    if memberships is not None:
        opacity = checked_memberships(memberships, points.count)[shown].max(axis=1).clip(0.1, 1)
        notes.append("The paler a row, the lower its membership.")
    title = f"{counted(total, 'row')} in {counted(len(grouping.clusters), 'cluster')}"
    title += f", with {counted(len(flagged), 'outlier')}" if len(flagged) else ""
    scene = _Scene(plane, codes, opacity, grouping, names, len(means))
    return render(lambda figure: _draw(figure, scene), title, " ".join(notes), look)


def _thinned(rows: Integers, most: int) -> Integers:
    return rows if len(rows) <= most else np.random.default_rng(0).choice(rows, most, replace=False)


def _scatter(axes: "Axes", places: Floats, **style: Any) -> Any:
    return axes.scatter(places[:, 0], places[:, 1], **style)


def _draw(figure: "Figure", scene: _Scene) -> None:
    axes, plane = figure.subplots(), scene.plane
    legend = _draw_rows(axes, scene)
    legend += _draw_centers(axes, scene)
    legend += _draw_outliers(axes, scene)
    axes.set(xlabel=plane.x_label, ylabel=plane.y_label)
    for name, marks in zip("xy", plane.axes, strict=False):
        if marks:
            _mark_axis(axes, name, marks)
    if not plane.y_label:
        axes.set(yticks=[], ylim=(-3, 3))
        axes.spines["left"].set_visible(False)
    if legend:
        axes.legend(*zip(*legend, strict=True), loc="upper left", bbox_to_anchor=(1, 1))


def _mark_axis(axes: "Axes", name: str, marks: Axis) -> None:
    from matplotlib.ticker import MultipleLocator

    axis = getattr(axes, f"{name}axis")
    if marks.logarithmic_from:
        getattr(axes, f"set_{name}scale")("symlog", linthresh=marks.logarithmic_from, linscale=0.3)
        axes.autoscale_view()
    elif marks.in_seconds:
        least = np.ptp(axis.get_view_interval()) / _MOST_CLOCK_TICKS
        if least > 1 and (step := next((step for step in _CLOCK_STEPS if step >= least), None)):
            axis.set_major_locator(MultipleLocator(step))
    axis.set_major_formatter(lambda value, _: marks.text(value))


def _draw_centers(axes: "Axes", scene: _Scene) -> list[tuple[Any, str]]:
    means, fitted = np.split(scene.plane.centers, [scene.means])
    if not len(fitted):
        return []
    middles = means if len(means) else fitted[_thinned(np.arange(len(fitted)), _MOST_VECTOR_MARKS)]
    style: dict[str, Any] = {"s": 90 if len(middles) <= len(COLORS) else 25, "linewidths": 1.2, "zorder": 3}
    legend = [(_scatter(axes, middles, c="white", edgecolors=INK, **style), "Centre")]
    if len(means):
        apart = np.abs(fitted[:, None] - means) > _VISIBLE * np.ptp(scene.plane.rows[scene.codes >= 0], axis=0)
        if len(off := fitted[apart.any(axis=2).all(axis=1)]):
            legend.append((_scatter(axes, off, c=INK, marker="+", **style), "Fitted centre,\nwhere it differs"))
    return legend


def _draw_rows(axes: "Axes", scene: _Scene) -> list[tuple[Any, str]]:
    from matplotlib.colors import to_rgb

    places, k, legend = scene.plane.rows, len(scene.grouping.clusters), []
    styles: Integers = np.arange(k) % len(COLORS)
    if len(COLORS) < k <= _MOST_NAMED:
        middles = np.array([np.median(places[scene.codes == code], axis=0) for code in range(k)])
        styles = _spread_out(middles)
        backing = {"boxstyle": "round,pad=0.15", "facecolor": "white", "linewidth": 0, "alpha": 0.85}
        for code, middle in enumerate(middles):
            axes.annotate(
                scene.name(code), middle, (5, 4), textcoords="offset points", bbox=backing, size=8, in_layout=False
            )
    area = float(np.clip(1100 / len(places) ** 0.6, 3, 60))
    for style in range(min(k, len(COLORS))):
        own = (scene.codes >= 0) & (styles[scene.codes] == style)
        mark: dict[str, Any] = {"marker": _MARKERS[style], "linewidths": 0}
        colors = np.column_stack([np.tile(to_rgb(COLORS[style]), (own.sum(), 1)), scene.opacity[own]])
        _scatter(axes, places[own], s=area, color=colors, rasterized=len(places) > _MOST_VECTOR_MARKS, **mark)
        if k <= len(COLORS):
            entry = f"{scene.name(style)} ({counted(int(scene.grouping.sizes[style]), 'row')})"
            legend.append((axes.scatter([], [], s=45, color=COLORS[style], **mark), entry))
    return legend


def _spread_out(middles: Floats) -> Integers:
    """A style for each cluster: the one whose nearest use so far is furthest away."""
    middles = middles / np.maximum(np.ptp(middles, axis=0), 1e-300)
    room, styles = np.full((len(middles), len(COLORS)), np.inf), np.zeros(len(middles), np.int64)
    for code, middle in enumerate(middles):
        styles[code] = style = room[code].argmax()
        room[:, style] = np.minimum(room[:, style], np.hypot(*(middles - middle).T))
    return styles


def _draw_outliers(axes: "Axes", scene: _Scene) -> list[tuple[Any, str]]:
    inliers, outliers = scene.plane.rows[scene.codes >= 0], scene.plane.rows[scene.codes < 0]
    low, high = inliers.min(axis=0), inliers.max(axis=0)
    reach = np.where(high > low, _REACH * (high - low), np.inf)
    held = outliers.clip(low - reach, high + reach)
    beyond, legend = (held != outliers).any(axis=1), []
    # A crowd of outliers stays in the background.
    area, color, layer = (30, INK, 2) if len(outliers) <= 100 else (12, GREY, 0)
    if not beyond.all():
        marks = _scatter(axes, held[~beyond], s=area, c=color, marker="x", linewidths=1, zorder=layer)
        legend.append((marks, "Outlier"))
    if beyond.any():
        marks = _scatter(axes, held[beyond], s=3 * area, c=INK, marker="*", linewidths=0)
        legend.append((marks, "Outlier, further\nout than drawn"))
    return legend
