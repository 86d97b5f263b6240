"""Lloyd's k-means step, skipping the rows that cannot change cluster (after Hamerly, 2010).

Each row keeps a margin: how much nearer its centre is than any other. Moving centres use the margin up, and
only rows with none left are measured again. The sums change only by the rows that switch.
"""

import math
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.blocks import Block, added
from softedge_engine.centers.loop import Step
from softedge_engine.centers.nearest import BEST, CHUNK, LABEL, SECOND, two_nearest
from softedge_engine.centers.sketch import renew_margins, sketch_of
from softedge_engine.compiled import inlined, kernel, routine
from softedge_engine.points import Points, view_of
from softedge_engine.simd import lanes, load, lowest_bit, sqrt, store
from softedge_engine.space import Frame
from softedge_engine.tiles import EUCLIDEAN, View, load_strip, new_tile

_BATCH = 2048
# A sketch repays its making on rows this wide, in blocks with this many rows times k, once this share has no margin.
_SKETCHED_ROW_BYTES, _SKETCHED_PAIRS, _SKETCHED_SHARE = 96, 4096, 0.5
MOST_SKETCHED = 1 << 26
"""Values, of two bytes each. Later rows get no sketch."""


class Ledger(NamedTuple):
    """One block's assignment, kept between steps."""

    centers: Floats
    labels: Integers
    """The number of centres stands for no cluster yet."""
    margins: Floats
    sums: Floats
    """Per cluster: the weighted sum of its rows, their weight, and their number."""


def lloyd_step(points: Points) -> Step:
    blocks = points.blocks.derive(_with_empty_memo)
    return lambda centers: added(blocks.map(_block_sums, points.frame, centers))


def _with_empty_memo(block: Block) -> Block:
    return block._replace(memo={})


def _block_sums(block: Block, frame: Frame, centers: Floats) -> Floats:
    count, features = block.rows.shape
    wide = features * block.rows.itemsize >= _SKETCHED_ROW_BYTES
    sketchable = wide and count * len(centers) >= _SKETCHED_PAIRS and (block.start + count) * features <= MOST_SKETCHED
    if sketchable and (ledger := block.memo.get("ledger")) and _spent_share(centers, ledger) > _SKETCHED_SHARE:
        sketch = block.memo["sketch"] = block.memo.get("sketch") or sketch_of(view_of(block, frame))
        renew_margins(sketch, centers, _safety(centers), ledger.labels, ledger.margins)
    return updated_ledger(block, frame, centers, False).sums


def updated_ledger(block: Block, frame: Frame, centers: Floats, manhattan: bool) -> Ledger:
    ledger = block.memo["ledger"] = block.memo.get("ledger") or new_ledger(len(block.rows), centers)
    reassign(view_of(block, frame), centers, manhattan, ledger)
    return ledger


@kernel
def new_ledger(count: int, centers: Floats) -> Ledger:
    k, features = centers.shape
    return Ledger(centers.copy(), np.full(count, k, np.int32), np.zeros(count), np.zeros((k, features + 2)))


@kernel
def reassign(view: View, centers: Floats, manhattan: bool, ledger: Ledger) -> None:
    """Bring the ledger up to date with `centers`."""
    losses = np.zeros(len(centers) + 1)
    _charge_moves(centers, manhattan, ledger, losses)
    tile, scratch = new_tile(centers, 1, centers.shape[1]), new_tile(centers, 1, CHUNK)
    picks = np.empty(_BATCH, np.int64)
    row = 0
    while row < len(view.rows):
        row, picked = _spend_margins(ledger, losses, row, picks)
        _measure_again(view, picks, picked, centers, manhattan, ledger, tile, scratch)


@kernel
def _spent_share(centers: Floats, ledger: Ledger) -> float:
    """Charge the centres' moves to the margins, and say what share of the rows then has none."""
    losses = np.zeros(len(centers) + 1)
    _charge_moves(centers, EUCLIDEAN, ledger, losses)
    return _spend_margins(ledger, losses, 0, np.empty(len(ledger.labels), np.int64))[1] / len(ledger.labels)


@kernel
def _safety(centers: Floats) -> float:
    """Rounding must never make a margin look safer than it is."""
    return float(1 - (centers.shape[1] + 8) * np.float64(np.finfo(centers.dtype).eps))


@routine
def _spend_margins(ledger: Ledger, losses: Floats, row: int, picks: Integers) -> tuple[int, int]:
    """From `row` on, until `picks` is full of rows with no margin left. Returns the next row and their number."""
    picked = 0
    # Unsigned indices spare the check for negative ones.
    while row < len(ledger.labels) and picked < len(picks):
        margin = ledger.margins[np.uint64(row)] - losses[np.uint32(ledger.labels[np.uint64(row)])]
        ledger.margins[np.uint64(row)] = margin
        picks[np.uint64(picked)] = row
        picked += margin <= 0
        row += 1
    return row, picked


@routine
def _measure_again(
    view: View,
    picks: Integers,
    picked: int,
    centers: Floats,
    manhattan: bool,
    ledger: Ledger,
    tile: Floats,
    scratch: Floats,
) -> None:
    safety = _safety(centers)
    for first in range(0, picked, lanes(tile)):
        load_strip(view, picks, first, picked, tile, 0)
        two_nearest(tile, centers, manhattan, scratch)
        best, second = load(scratch, 0, BEST), load(scratch, 0, SECOND)
        store(second * safety - best if manhattan else sqrt(second) * safety - sqrt(best), scratch, 0, BEST)
        switched = 0
        for lane in range(min(lanes(tile), picked - first)):
            row = np.uint64(picks[np.uint64(first + lane)])
            ledger.margins[row] = scratch[0, BEST, lane]
            switched |= int(ledger.labels[row] != scratch[0, LABEL, lane]) << lane
        while switched:
            lane = lowest_bit(switched)
            switched &= switched - 1
            row, label = np.uint64(picks[first + lane]), int(scratch[0, LABEL, lane])
            if view.weights[row] > 0:
                _count_in(tile, lane, view.weights[row], 1, label, ledger.sums)
                if ledger.labels[row] < len(centers):
                    _count_in(tile, lane, view.weights[row], -1, ledger.labels[row], ledger.sums)
            ledger.labels[row] = label


@routine
def _charge_moves(centers: Floats, manhattan: bool, ledger: Ledger, losses: Floats) -> None:
    """The most that the centres' moves can have taken from the margins of each cluster's rows."""
    longest = runner_up = 0.0
    sums_spoilt = False
    for center in range(len(centers)):
        move = old_size = new_size = 0.0
        for feature in range(centers.shape[1]):
            old, new = np.float64(ledger.centers[center, feature]), np.float64(centers[center, feature])
            move += abs(new - old) if manhattan else (new - old) ** 2
            old_size += abs(old)
            new_size += abs(new)
            ledger.centers[center, feature] = new
        losses[center] = move = move if manhattan else math.sqrt(move)
        runner_up = max(runner_up, min(longest, move))
        longest = max(longest, move)
        # A huge row has left, and its rounding error is still in the sum.
        sums_spoilt |= old_size > 1e4 * new_size
    for center in range(len(centers)):
        losses[center] += runner_up if losses[center] == longest else longest
    if sums_spoilt:
        for row in range(len(ledger.labels)):
            ledger.labels[row], ledger.margins[row] = len(centers), 0
        for center in range(len(centers)):
            _clear(ledger.sums, center)


@inlined
def _count_in(tile: Floats, lane: int, weight: float, sign: int, center: int, sums: Floats) -> None:
    features, place = tile.shape[1], np.uint64(center)
    for feature in range(features):
        sums[place, feature] += sign * weight * tile[0, feature, np.uint64(lane)]
    sums[place, np.uint64(features)] += sign * weight
    sums[place, np.uint64(features + 1)] += sign
    if sums[place, np.uint64(features + 1)] == 0:
        _clear(sums, center)


@routine
def _clear(sums: Floats, center: int) -> None:
    for column in range(sums.shape[1]):
        sums[center, column] = 0
