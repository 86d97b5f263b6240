"""Fetch some of the rows, wherever the blocks are."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Flags, Floats, Integers, frozen
from softedge_engine.parallel.blocks import Block, Blocks, Each

_GLANCE_ROWS = 256
"""Enough to tell the rows' rough size and spread, and next to nothing to fetch."""
# One spot in each stretch of the rows, irregular so that no period in their order can fool it.
_GLANCE_SPOTS = (np.arange(_GLANCE_ROWS) + np.sqrt(np.arange(_GLANCE_ROWS) ** 3 * np.pi) % 1) / _GLANCE_ROWS


class Sample(NamedTuple):
    """Rows in input order, with their weights and row numbers."""

    rows: Floats
    weights: Floats
    positions: Integers

    def only(self, chosen: Integers | Flags) -> "Sample":
        return Sample(self.rows[chosen], self.weights[chosen], self.positions[chosen])


def joined(parts: list[Sample]) -> Sample:
    return parts[0] if len(parts) == 1 else Sample(*map(np.concatenate, zip(*parts, strict=True)))


def pick(block: Block, places: Integers) -> Sample:
    return Sample(block.rows.take(places, axis=0), block.weights[places], block.start + places)


def take(blocks: Blocks, positions: Integers) -> Floats:
    """The raw rows with these numbers, in the order asked."""
    if len(blocks.edges) == 2:
        return blocks.map(pick, positions)[0].rows
    order = np.argsort(positions)
    rows = np.empty((len(order), blocks.features), blocks.dtype)
    rows[order] = joined(blocks.map(pick, _by_block(positions[order], np.array(blocks.edges)))).rows
    return rows


def draw(blocks: Blocks, size: int, seed: int = 0) -> Sample:
    """Up to `size` raw rows, each row of positive weight being equally likely."""
    if (count := sum(blocks.weighted_counts)) <= size:
        return joined(blocks.map(_whole) if count == blocks.count else blocks.map(_pick_weighted, slice(None)))
    return _by_rank(blocks, np.sort(np.random.default_rng(seed).choice(count, size, replace=False, shuffle=False)))


def _by_rank(blocks: Blocks, ascending: Integers) -> Sample:
    """Ranks count the rows of positive weight."""
    edges = np.array([0, *accumulate(blocks.weighted_counts)])
    return joined(blocks.map(pick if edges[-1] == blocks.count else _pick_weighted, _by_block(ascending, edges)))


def glance(blocks: Blocks) -> Floats:
    """A few raw rows, read-only: enough to tell the data's middle and spread."""
    if blocks.glance is None:
        count = sum(blocks.weighted_counts)
        few = count <= 2 * _GLANCE_ROWS
        sample = draw(blocks, count) if few else _by_rank(blocks, (_GLANCE_SPOTS * count).astype(np.int64))
        blocks.glance = frozen(sample.rows)
    return blocks.glance


def _whole(block: Block) -> Sample:
    return Sample(block.rows, block.weights, np.arange(block.start, block.start + len(block.rows)))


def _pick_weighted(block: Block, ranks: Integers | slice) -> Sample:
    return pick(block, (block.weights > 0).nonzero()[0][ranks])


def _by_block(ascending: Integers, edges: Integers) -> Each:
    cuts = np.searchsorted(ascending, edges)
    return Each([ascending[cuts[at] : cuts[at + 1]] - edges[at] for at in range(len(edges) - 1)])
