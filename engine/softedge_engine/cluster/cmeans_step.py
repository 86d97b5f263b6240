"""The steps of the fuzzy loop. They keep copies in the blocks' memos, so give them `points.with_own_memos()`."""

from typing import Any

import numpy as np

from softedge_engine.arrays import Floats
from softedge_engine.cluster.memberships import Fuzziness, fuzzy_pass
from softedge_engine.cluster.repeats import has_room, merged_repeats
from softedge_engine.data.points import Points, view_of
from softedge_engine.data.scaling import Frame
from softedge_engine.lloyd.loop import Step
from softedge_engine.neighbors.nearest import gaps
from softedge_engine.parallel.blocks import Block, added
from softedge_engine.parallel.threads import parallel_map
from softedge_engine.simd.tiles import View, plain_view, scaled_rows

_WORTH_TWO_THREADS = 1_000_000
"""Rows times k times the work for each pair, in which the membership counts as a dozen features."""
_WORTH_A_COPY = 10_000
"""Rows times k."""
_SINGLE_NOISE = 4e-6
"""More than the error of a step in float32, relative to the size of the centres."""
_LARGEST_SINGLE = 1e15
"""Its square still fits float32."""


def fuzzy_step(points: Points, parts: Fuzziness) -> Step:
    alone = len(points.blocks.edges) == 2
    return lambda centers: added(points.blocks.map(_exact_sums, points.frame, centers, parts, alone))


def rough_step(points: Points, parts: Fuzziness, start: Floats, threshold: float) -> Step | None:
    """The step on a float32 copy of float64 rows, whose powers take a third of the time.

    None if there is little to gain, or if its rounding could hide a move by `threshold` or blur two centres.
    """
    if points.dtype == np.float32 or parts.is_reshaped or points.count * len(start) < _WORTH_A_COPY:
        return None
    unit, alone = float(np.abs(start).max()), len(points.blocks.edges) == 2
    is_sharp = 0 < _SINGLE_NOISE * unit < min(threshold, gaps(start).min() / 100)
    if not is_sharp or not has_room(points.count, points.features):
        return None
    # Relative to the centres, the same data in any unit rounds alike, and stays within range.
    parts = parts._replace(h=parts.h / unit)

    def step(centers: Floats) -> Floats:
        relative = _in_single(centers, unit)
        sums: Floats = added(points.blocks.map(_rough_sums, points.frame, unit, relative, parts, alone))
        sums[:, : points.features] *= unit
        return sums

    return step


def _exact_sums(block: Block, frame: Frame, *arguments: Any) -> Floats:
    return _sums(view_of(merged_repeats(block).block, frame), *arguments)


def _rough_sums(block: Block, frame: Frame, unit: float, *arguments: Any) -> Floats:
    if block.memo.get("unit") != unit:
        view = view_of(merged_repeats(block).block, frame)
        block.memo.update(unit=unit, single=plain_view(_in_single(scaled_rows(view), unit), view.weights))
    return _sums(block.memo["single"], *arguments)


def _in_single(values: Floats, unit: float) -> Floats:
    single = np.empty(values.shape, np.float32)
    with np.errstate(over="ignore"):
        np.multiply(values, 1 / unit, out=single, casting="same_kind")
    return single.clip(-_LARGEST_SINGLE, _LARGEST_SINGLE, out=single)


def _sums(view: View, centers: Floats, parts: Fuzziness, alone: bool) -> Floats:
    """Rows too few for two blocks can still have work for two threads."""
    count, features = view.rows.shape
    arguments = centers, parts, True, np.empty((0, 0), centers.dtype)
    if not alone or count == 1 or count * (features + 12) * len(centers) < _WORTH_TWO_THREADS:
        return fuzzy_pass(view, *arguments)
    halves = view.subset(slice(count // 2)), view.subset(slice(count // 2, None))
    sums: Floats = added(parallel_map(lambda half: fuzzy_pass(half, *arguments), halves))
    return sums
