"""A sweep of k, and the silhouettes of one clustering."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Unpack

import numpy as np
from numpy.typing import ArrayLike

from softedge_engine import Floats, Silhouette, Sweep, group
from softedge_service.plots.canvas import COLORS, INK, Look, color_of, counted, name_of, render

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_BANDS, _MOST_NAMED = 200, 25
"""As many bands as can be seen, and as many names as fit beside them."""
_STEPS = 1_500
"""Over the picture's height: more than it has pixels."""


def plot_elbow(sweep: Sweep, **look: Unpack[Look]) -> bytes:
    ks, errors, silhouettes, _ = np.array(sweep.curve, np.float64).T

    def draw(figure: "Figure") -> None:
        from matplotlib.ticker import MaxNLocator

        upper, lower = figure.subplots(2, sharex=True)
        for axes, values, name, color in (
            (upper, errors, "SSE", COLORS[0]),
            (lower, silhouettes, "Silhouette", COLORS[2]),
        ):
            axes.plot(ks, values, color=color, marker="o", markersize=5 if len(ks) <= 40 else 2)
            axes.set_ylabel(name)
            axes.grid(axis="y", color="#EEEEEE")
            line = axes.axvline(sweep.recommended_k, color=INK, linestyle="--", linewidth=1)
        legend = [(line, f"Recommended: k = {sweep.recommended_k}")]
        if sweep.elbow is not None:
            ring = upper.plot(sweep.elbow, errors[ks == sweep.elbow], "o", ms=13, mfc="none", mec=COLORS[1], mew=2)
            legend.append((ring[0], f"Elbow: k = {sweep.elbow}"))
        upper.legend(*zip(*legend, strict=True), loc="upper right", frameon=True, edgecolor="none", framealpha=0.9)
        # On a linear scale, a fall by orders of magnitude would hide the elbow.
        if 0 < 30 * errors.min() < errors.max():
            upper.set(yscale="log", ylabel="SSE (log scale)")
            upper.yaxis.set_major_formatter("{x:g}")
            upper.minorticks_off()
        lower.set_xlabel("Number of clusters, k")
        lower.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))

    title = f"Choosing k: {counted(sweep.recommended_k, 'cluster')}" if sweep.has_clusters else "No clear clusters"
    notes = [warning.message for warning in sweep.warnings if warning.message != sweep.reason]
    return render(draw, title, " ".join([sweep.reason, *notes]), look)


def plot_silhouette(
    result: Silhouette, labels: ArrayLike, *, names: Mapping[int, str] | None = None, **look: Unpack[Look]
) -> bytes:
    """One band for each cluster, as tall as it is large, with its rows from the best placed to the worst."""
    grouping = group(labels, np.isfinite(result.samples).astype(np.float64))
    values, ends = result.samples[grouping.order()], np.cumsum(grouping.sizes)
    shown = np.sort(np.argsort(-result.sizes, kind="stable")[:_MOST_BANDS])
    # Even the smallest cluster gets a band that can be seen.
    heights = np.maximum(result.sizes[shown] / result.sizes[shown].sum(), min(0.03, 0.7 / len(shown)))
    tops = np.cumsum(heights + 0.1 / max(len(shown), 5)) - heights
    bands = [
        _band(values[ends[code] - grouping.sizes[code] : ends[code]], top, height)
        for code, top, height in zip(shown, tops, heights, strict=True)
    ]

    def draw(figure: "Figure") -> None:
        from matplotlib.collections import PolyCollection

        axes, named = figure.subplots(), slice(None, None, -(-len(shown) // _MOST_NAMED))
        axes.add_collection(PolyCollection(bands, facecolors=[color_of(code) for code in shown], linewidths=0))
        axes.axvline(0, color=INK, linewidth=0.8)
        line = axes.axvline(result.score, color=INK, gapcolor="white", linestyle="--", linewidth=1.2)
        axes.legend([line], [f"Mean: {result.score:.3f}"], loc="lower right", bbox_to_anchor=(1, 0.98))
        ticks = [f"{name_of(int(result.clusters[code]), names)} ({result.per_cluster[code]:.2f})" for code in shown]
        axes.set_yticks((tops + heights / 2)[named], ticks[named], size=9)
        axes.set(xlim=(min(values.min(), 0) - 0.05, 1), ylim=(tops[-1] + heights[-1] + tops[0], 0))
        axes.set(xlabel="Silhouette", ylabel="Cluster (its mean)")

    title = f"Silhouettes of {counted(int(result.sizes.sum()), 'row')} in {counted(len(result.sizes), 'cluster')}"
    notes = ["A row below 0 is nearer to another cluster."] if values.min() < 0 else []
    notes += [warning.message for warning in result.warnings]
    notes += [f"The {len(shown)} largest clusters are drawn."] if len(shown) < len(result.sizes) else []
    notes += [f"Left out: {counted(result.excluded, 'row')}."] if result.excluded else []
    return render(draw, title, " ".join(notes), look)


def _band(values: Floats, top: float, height: float) -> Floats:
    """The outline of the sorted values as bars, of which a large cluster needs only a few."""
    steps = min(len(values), int(_STEPS * height) + 2)
    lengths = np.sort(values)[np.linspace(len(values) - 1, 0, steps).round().astype(np.int64)]
    return np.column_stack([np.pad(lengths.repeat(2), 1), np.linspace(top, top + height, steps + 1).repeat(2)])
