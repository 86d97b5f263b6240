"""An outlier rule as a model keeps it."""

from dataclasses import dataclass

import numpy as np

from softedge_engine.arrays import Flags, Floats, Integers
from softedge_engine.data.points import Points, view_of
from softedge_engine.data.scaling import Space
from softedge_engine.neighbors.ball_search import Reference, rounding_slack
from softedge_engine.parallel.blocks import Block
from softedge_engine.simd.jit import kernel
from softedge_engine.simd.tiles import View, plain_view, scaled_rows


@dataclass(frozen=True, eq=False)
class OutlierFilter:
    space: Space
    """Its own, since the fit's space depends on which rows the filter keeps."""
    reference: Reference
    radii: Floats
    """One per cell of the reference; all alike under the density rule."""
    needed: float
    """`min_neighbors`, or under the density rule the threshold times the largest count."""
    by_density: bool

    def scores(self, points: Points) -> Floats:
        """Above 1 for an outlier."""
        return np.concatenate(points.blocks.map(_scores_of, self))

    def scores_of(self, block: Block) -> Floats:
        view = view_of(block, self.space.frame(block.rows.dtype))
        scores = self._scores(view)
        if block.filled is not None and len(doubtful := np.flatnonzero((scores > 1) & block.filled.any(axis=1))):
            completed = self._completed(scaled_rows(view.subset(doubtful)), block.filled[doubtful])
            scores[doubtful] = np.minimum(scores[doubtful], self._scores(plain_view(completed)))
        return scores

    def _completed(self, rows: Floats, filled: Flags) -> Floats:
        """Each filled cell takes the value of the anchor that the row's other cells are nearest to."""
        anchors = self.reference.anchors
        distances = [np.where(filled, 0, np.square(rows - anchor, dtype=np.float64)).sum(axis=1) for anchor in anchors]
        return np.where(filled, anchors[np.argmin(distances, axis=0)], rows)

    def _scores(self, view: View) -> Floats:
        rank = 0 if self.by_density else int(self.needed)
        found, cells = self.reference.survey(view, rank, float(self.radii[0]))
        _to_scores(found, cells, self.radii, float(self.needed), self.by_density, rounding_slack(found))
        return found


def _scores_of(block: Block, outlier_filter: OutlierFilter) -> Floats:
    return outlier_filter.scores_of(block)


@kernel
def _to_scores(found: Floats, cells: Integers, radii: Floats, needed: float, by_density: bool, slack: float) -> None:
    for row in range(len(found)):
        score = needed / found[row] if by_density else found[row] / radii[cells[row]]
        found[row] = 1 if 1 < score <= slack else min(score, np.finfo(found.dtype).max)
