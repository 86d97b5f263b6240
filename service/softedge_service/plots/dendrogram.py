"""The top of a tree, and its cut."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from softedge_engine import LARGEST_VALUE, Floats, Integers, checked_linkage, cut, leaf_order
from softedge_engine.errors import InvalidInput
from softedge_service.plots.canvas import COLORS, GREY, INK, Look, color_of, counted, page, plain, render

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LEAVES_PER_INCH, _MARGIN_INCHES = 7, 2.5
"""As close as leaves' names can stand, and the room that the axis takes."""
_MOST_LEAVES = 200
"""More cannot be told apart at any size."""


class _Node(NamedTuple):
    x: float
    height: float
    cluster: int
    """-1 if its rows are in more than one, or there is no cut."""


def plot_dendrogram(
    linkage_matrix: ArrayLike,
    *,
    k: int | None = None,
    height: float | None = None,
    leaf_names: Sequence[object] | None = None,
    **look: Unpack[Look],
) -> bytes:
    """A tree with more rows than fit across the picture is drawn down to its last merges."""
    matrix = checked_linkage(linkage_matrix)
    count = len(matrix) + 1
    if count == 1:
        raise InvalidInput("A tree of one row has no merges to draw.", "linkage_matrix")
    if matrix.max() > LARGEST_VALUE:
        raise InvalidInput(f"A height beyond {LARGEST_VALUE:g} cannot be drawn.", "linkage_matrix")
    if leaf_names is not None and len(leaf_names) != count:
        counts = f"has {len(leaf_names):,} entries, but the tree has {count:,} leaves"
        raise InvalidInput(f"`ids` {counts}. Give one for each leaf: a dropped row is not one.", "ids")
    labels = np.full(count, -1) if k is None and height is None else cut(matrix, k, height=height)
    leaves = min(count, max(int(_LEAVES_PER_INCH * (page(look)[0] - _MARGIN_INCHES)), 2), _MOST_LEAVES)
    order, joins = leaf_order(matrix)
    spans = np.split(order, np.flatnonzero(joins >= count - leaves) + 1)
    ids = range(count) if leaf_names is None else ["" if name is None else name for name in leaf_names]
    names = [f"({len(span):,})" if len(span) > 1 else plain(ids[span[0]], 14) for span in spans]
    lines, clusters = _branches(matrix, joins[joins >= count - leaves], spans, labels)
    sizes = np.bincount(labels + 1)[1:]
    level = height if k is None else _level(matrix[:, 2], k)
    top = float(matrix[:, 2].max()) or 1.0
    lowest = float(matrix[count - leaves :, 2].min())
    # The last merges of a long chain can all lie in a thin layer, far above 0.
    bottom = lowest - (top - lowest) / 5 if leaves < count and 0.6 * top < lowest < top else 0
    ceiling = top + 0.06 * (top - bottom)

    def draw(figure: "Figure") -> None:
        from matplotlib.collections import LineCollection

        axes = figure.subplots()
        colors = [GREY if cluster < 0 else color_of(cluster) for cluster in clusters]
        axes.add_collection(LineCollection(lines, colors=colors, linewidths=1.6))
        axes.set(xlim=(-1, leaves), ylim=(bottom, ceiling), ylabel="Merge height")
        axes.set_xticks(range(leaves), names, rotation=90 if leaves > 12 or leaf_names is not None else 0, size=8)
        axes.tick_params(axis="x", length=0)
        axes.set_xlabel("Row" if leaves == count else "Row, or (rows in a branch)")
        if level is not None:
            shown = min(max(level, bottom), (top + ceiling) / 2)
            axes.axhline(shown, color=INK, linestyle="--", linewidth=1, label=f"Cut at {level:.4g}")
            for cluster, size in enumerate(sizes if len(sizes) <= len(COLORS) else []):
                axes.plot([], [], color=COLORS[cluster], linewidth=3, label=f"{cluster} ({counted(size, 'row')})")
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1))

    title = f"Tree of {counted(count, 'row')}"
    title += "" if level is None else f", cut into {counted(len(sizes), 'cluster')}"
    caption = f"The last {leaves - 1} of {count - 1:,} merges are drawn." if leaves < count else ""
    return render(draw, title, caption, look)


def _branches(
    matrix: Floats, joins: Integers, spans: list[Integers], labels: Integers
) -> tuple[list[list[tuple[float, float]]], list[int]]:
    """Each branch's line and cluster. `joins[i]` is the merge between the leaves `spans[i]` and `spans[i + 1]`."""
    # A cluster is one stretch of the leaf order, so the two ends of a span tell whether it lies in one.
    ends = [labels[span[[0, -1]]] for span in spans]
    nodes = [_Node(place, 0.0, int(first) if first == last else -1) for place, (first, last) in enumerate(ends)]
    waiting, lines, clusters = joins.tolist(), [], []
    for step in sorted(waiting):
        place, height = waiting.index(step), float(matrix[step, 2])
        left, right = nodes[place : place + 2]
        merged = _Node((left.x + right.x) / 2, height, left.cluster if left.cluster == right.cluster else -1)
        lines.append([(left.x, left.height), (left.x, height), (right.x, height), (right.x, right.height)])
        clusters.append(merged.cluster)
        if merged.cluster < 0:
            # A cluster with no merge in the picture shows its colour on its stem.
            for leaf in (side for side in (left, right) if side.height == 0 and side.cluster >= 0):
                lines.append([(leaf.x, 0), (leaf.x, height)])
                clusters.append(leaf.cluster)
        nodes[place : place + 2] = [merged]
        del waiting[place]
    return lines, clusters


def _level(heights: Floats, k: int) -> float:
    """Midway between the last merge that a cut into k keeps and the first that it undoes."""
    padded = np.concatenate([[0], heights, [1.08 * heights.max()]])
    return float(padded[len(padded) - k - 1 :][:2].mean())
