"""Lloyd's k-means step. Hamerly's bounds say which rows switch cluster, and the sums change only by those."""

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.data.points import Points, view_of
from softedge_engine.data.scaling import Frame
from softedge_engine.lloyd.hamerly import MOST_LOCAL_FEATURES, HamerlyBounds, new_bounds, reassign, spent_share
from softedge_engine.lloyd.loop import Step
from softedge_engine.lloyd.quantized import QuantizedRows, assign_quantized, quantize, quantized_bytes, times_per_row
from softedge_engine.neighbors.nearest import nearest_in_block
from softedge_engine.parallel.blocks import Block, added

_LEAST_QUANTIZED_PAIRS = 2048
"""A block's rows times k."""
# With fewer centres than this, or fewer values in them, measuring all rows is as quick as asking the bounds.
_LEAST_CENTERS_RECALLED, _LEAST_VALUES_RECALLED = 16, 1024
MOST_QUANTIZED_BYTES = 1 << 27
"""Later rows are not quantized."""


def lloyd_step(points: Points) -> Step:
    """It keeps its bounds in the blocks' memos, so give it `points.with_own_memos()`."""
    return lambda centers: added(points.blocks.map(_block_sums, points.frame, centers))


def recalled_labels(block: Block, frame: Frame, centers: Floats, order: Integers) -> Integers | None:
    """The nearest of `centers`, which are the last step's in this `order`. None where that would save no time."""
    if not block.memo.get("bounds") or len(centers) < _LEAST_CENTERS_RECALLED or centers.size < _LEAST_VALUES_RECALLED:
        return None
    numbers = np.argsort(order)
    bounds = _means_bounds(block, frame, centers[numbers])
    labels: Integers = numbers[bounds.labels]
    # Ties go to the lower of the new numbers.
    close = np.flatnonzero(bounds.margins <= 0)
    labels[close] = nearest_in_block(view_of(block, frame).subset(close), centers, False)[0]
    return labels


def _block_sums(block: Block, frame: Frame, centers: Floats) -> Floats:
    return _means_bounds(block, frame, centers).totals.sums


def _means_bounds(block: Block, frame: Frame, centers: Floats) -> HamerlyBounds:
    if quantized := block.memo.get("quantized") or _quantize_if_due(block, frame, centers):
        assign_quantized(quantized, centers, block.memo["bounds"])
    return updated_bounds(block, frame, centers, False)


def _quantize_if_due(block: Block, frame: Frame, centers: Floats) -> QuantizedRows | None:
    """Nobody knows how long a fit will go on, so rows are quantized once that would have repaid its cost."""
    count, features = block.rows.shape
    if features <= MOST_LOCAL_FEATURES or count * len(centers) < _LEAST_QUANTIZED_PAIRS:
        return None
    exact, coarse, making = times_per_row(centers)
    if exact < 1.2 * coarse or quantized_bytes(block.start + count, features) > MOST_QUANTIZED_BYTES:
        return None
    saving = spent_share(centers, _bounds_of(block, centers)) * exact - coarse
    block.memo["missed"] = block.memo.get("missed", 0) + max(saving, 0)
    if block.memo["missed"] >= making:
        block.memo["quantized"] = quantize(view_of(block, frame), centers)
    return block.memo.get("quantized")


def updated_bounds(block: Block, frame: Frame, centers: Floats, manhattan: bool) -> HamerlyBounds:
    bounds = _bounds_of(block, centers)
    reassign(view_of(block, frame), centers, manhattan, bounds)
    return bounds


def _bounds_of(block: Block, centers: Floats) -> HamerlyBounds:
    bounds = block.memo["bounds"] = block.memo.get("bounds") or new_bounds(len(block.rows), centers)
    return bounds
