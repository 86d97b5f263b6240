"""Equal rows as one row with their joint weight. A photo has three or four pixels to each of its colours."""

from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Integers, frozen
from softedge_engine.data.unique import distinct
from softedge_engine.parallel.blocks import Block

MOST_COPY_BYTES = 1 << 27
"""Of the merged and the float32 rows of a fit together."""
NARROW = 16
"""With more features, rows seldom repeat, and a pass is spent on distances more than on powers."""
_PROBED_ROWS, _LEAST_REPEATED = 1024, 0.05
"""A probe of so many rows must show this share of repeats, or merging would cost more than it saves."""


class Merged(NamedTuple):
    block: Block
    kind: Integers | slice
    """Each original row's place in `block`."""


def copy_bytes(count: int, features: int) -> int:
    return count * (12 * features + 16)


def has_room(count: int, features: int) -> bool:
    return copy_bytes(count, features) <= MOST_COPY_BYTES


def merged_repeats(block: Block) -> Merged:
    """Kept in the block's memo. The block itself if a probe of it shows few repeats."""
    if "merged" not in block.memo:
        block.memo["merged"] = _merged(block)
    return block.memo["merged"] or Merged(block, slice(None))


def _merged(block: Block) -> Merged | None:
    count, features = block.rows.shape
    if count < _PROBED_ROWS or features > NARROW or not has_room(block.start + count, features):
        return None
    probe = block.rows[:: count // _PROBED_ROWS]
    if len(distinct(probe).first) > (1 - _LEAST_REPEATED) * len(probe):
        return None
    first, kind = distinct(block.rows)
    weights = np.bincount(kind, block.weights).astype(np.float64)
    return Merged(Block(frozen(block.rows.take(first, axis=0)), weights, 0, {}), kind)
