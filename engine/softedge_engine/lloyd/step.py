"""Lloyd's k-means step. A ledger says which rows switch cluster, and the sums change only by those."""

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.data.points import Points, view_of
from softedge_engine.data.scaling import Frame
from softedge_engine.lloyd.hamerly import MOST_LOCAL_FEATURES, Ledger, new_ledger, reassign, spent_share
from softedge_engine.lloyd.loop import Step
from softedge_engine.lloyd.quantized import Sketch, assign_by_sketch, sketch_bytes, sketch_of, times_per_row
from softedge_engine.neighbors.nearest import nearest_in_block
from softedge_engine.parallel.blocks import Block, added

_LEAST_SKETCHED_PAIRS = 2048
"""A block's rows times k."""
# With fewer centres than this, or fewer values in them, measuring all rows is as quick as asking the ledger.
_LEAST_CENTERS_RECALLED, _LEAST_VALUES_RECALLED = 16, 1024
MOST_SKETCH_BYTES = 1 << 27
"""Later rows get no sketch."""


def lloyd_step(points: Points) -> Step:
    """It keeps its ledgers in the blocks' memos, so give it `points.with_own_memos()`."""
    return lambda centers: added(points.blocks.map(_block_sums, points.frame, centers))


def recalled_labels(block: Block, frame: Frame, centers: Floats, order: Integers) -> Integers | None:
    """The nearest of `centers`, which are the ledger's in this `order`. None where that would save no time."""
    if not block.memo.get("ledger") or len(centers) < _LEAST_CENTERS_RECALLED or centers.size < _LEAST_VALUES_RECALLED:
        return None
    numbers = np.argsort(order)
    ledger = _means_ledger(block, frame, centers[numbers])
    labels: Integers = numbers[ledger.labels]
    # Ties go to the lower of the new numbers.
    close = np.flatnonzero(ledger.margins <= 0)
    labels[close] = nearest_in_block(view_of(block, frame).subset(close), centers, False)[0]
    return labels


def _block_sums(block: Block, frame: Frame, centers: Floats) -> Floats:
    return _means_ledger(block, frame, centers).tally.sums


def _means_ledger(block: Block, frame: Frame, centers: Floats) -> Ledger:
    if sketch := block.memo.get("sketch") or _sketch_if_due(block, frame, centers):
        assign_by_sketch(sketch, centers, block.memo["ledger"])
    return updated_ledger(block, frame, centers, False)


def _sketch_if_due(block: Block, frame: Frame, centers: Floats) -> Sketch | None:
    """Nobody knows how long a fit will go on, so it is made once it would have saved the time that takes."""
    count, features = block.rows.shape
    if features <= MOST_LOCAL_FEATURES or count * len(centers) < _LEAST_SKETCHED_PAIRS:
        return None
    exact, sketched, making = times_per_row(centers)
    if exact < 1.2 * sketched or sketch_bytes(block.start + count, features) > MOST_SKETCH_BYTES:
        return None
    saving = spent_share(centers, _ledger_of(block, centers)) * exact - sketched
    block.memo["missed"] = block.memo.get("missed", 0) + max(saving, 0)
    if block.memo["missed"] >= making:
        block.memo["sketch"] = sketch_of(view_of(block, frame), centers)
    return block.memo.get("sketch")


def updated_ledger(block: Block, frame: Frame, centers: Floats, manhattan: bool) -> Ledger:
    ledger = _ledger_of(block, centers)
    reassign(view_of(block, frame), centers, manhattan, ledger)
    return ledger


def _ledger_of(block: Block, centers: Floats) -> Ledger:
    ledger = block.memo["ledger"] = block.memo.get("ledger") or new_ledger(len(block.rows), centers)
    return ledger
