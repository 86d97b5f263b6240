"""The clusters' means in one pass over the rows, wherever those are placed. It is all that a large matrix gets."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..table import Matrix, Values, row_blocks
from .summaries import Labels

if TYPE_CHECKING:  # It loads Numba, which the client must not.
    from softedge_engine import Block, Blocks


class Moments(NamedTuple):
    means: Values
    """Shaped (groups, features): of the clusters, the outliers and all rows. NaN for an empty group."""
    middle: Values
    spread: Values
    """With `middle`, of the clustered rows. Infinite where they are all alike."""

    @classmethod
    @np.errstate(all="ignore")  # An empty cluster has no mean, and 1e300 no square.
    def of(cls, matrix: Matrix, blocks: Blocks, labels: Labels, k: int, weights: Matrix | None) -> Moments:
        """Measured from one of the clustered rows, so that no digits are lost."""
        from softedge_engine import added

        counted = np.ones(len(labels), bool) if weights is None else weights / weights.max()
        origin = matrix[(counted * (labels >= 0)).argmax()].astype(np.float64)
        sums, squares, masses = added(blocks.map(_block_sums, blocks.split(labels), blocks.split(counted), k, origin))
        middle = sums[:k].sum(axis=0) / masses[:k].sum()
        spread = np.sqrt(squares / masses[:k].sum() - middle**2)
        means = np.vstack([sums / masses, sums.sum(axis=0) / masses.sum()])
        return cls(means + origin, middle + origin, np.where(spread > 0, spread, np.inf))

    def distances(self, blocks: Blocks, labels: Labels, units: Values) -> Values:
        """The squared distance of each clustered row from its cluster's mean."""
        return np.concatenate(blocks.map(_block_distances, blocks.split(labels), self.means, units))


@np.errstate(over="ignore", invalid="ignore")
def _block_sums(block: Block, labels: Labels, counted: Matrix, k: int, origin: Values) -> tuple[Values, Values, Values]:
    from scipy.sparse import csc_array

    groups, shares = np.where(labels < 0, k, labels), counted.astype(np.float64)
    sums, squares = np.zeros((k + 1, len(origin))), np.zeros(len(origin))
    for rows in row_blocks(block.rows):
        offsets, share = block.rows[rows] - origin, shares[rows]
        sums += csc_array((share, groups[rows], np.arange(len(share) + 1)), shape=(k + 1, len(share))) @ offsets
        offsets[(share == 0) | (groups[rows] == k)] = 0
        squares += np.einsum("i,ij,ij->j", share, offsets, offsets)
    return sums, squares, np.bincount(groups, shares, k + 1).astype(np.float64)[:, None]


@np.errstate(over="ignore", invalid="ignore")
def _block_distances(block: Block, labels: Labels, means: Values, units: Values) -> Values:
    distances = np.empty(len(labels))
    for rows in row_blocks(block.rows):
        offsets = (block.rows[rows] - means[labels[rows]]) / units
        distances[rows] = np.einsum("ij,ij->i", offsets, offsets)
    return distances
