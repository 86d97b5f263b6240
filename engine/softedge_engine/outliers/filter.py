"""Fitted outlier rules, as a model keeps them. A fit and a prediction get their scores from the same code."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import cast

import numpy as np

from softedge_engine.arrays import Flags, Floats, Integers
from softedge_engine.data.points import Points, view_of
from softedge_engine.data.scaling import Space
from softedge_engine.neighbors.ball_search import Reference, rounding_slack
from softedge_engine.neighbors.nearest import distances_in_block
from softedge_engine.outliers.summaries import Summaries, measure_rows
from softedge_engine.parallel.blocks import Block
from softedge_engine.simd.jit import kernel
from softedge_engine.simd.tiles import View, plain_view, scaled_rows


@dataclass(frozen=True, eq=False)
class OutlierFilter(ABC):
    space: Space
    """Its own, since the fit's space depends on which rows the filter keeps."""

    @property
    @abstractmethod
    def anchors(self) -> Floats:
        """Usual places in `space`."""

    @abstractmethod
    def _scores(self, view: View) -> Floats: ...

    def scores(self, points: Points) -> Floats:
        """Above 1 for an outlier."""
        return np.concatenate(points.blocks.map(self.scores_of))

    def scores_of(self, block: Block) -> Floats:
        return self._excusing_fills(block, self._scores(self._view(block)))

    def _view(self, block: Block) -> View:
        return view_of(block, self.space.frame(block.rows.dtype))

    def _excusing_fills(self, block: Block, scores: Floats) -> Floats:
        if block.filled is not None and len(doubtful := np.flatnonzero((scores > 1) & block.filled.any(axis=1))):
            completed = self._completed(scaled_rows(self._view(block).subset(doubtful)), block.filled[doubtful])
            scores[doubtful] = np.minimum(scores[doubtful], self._scores(plain_view(completed)))
        return scores

    def _completed(self, rows: Floats, filled: Flags) -> Floats:
        """Each filled cell takes the value of the anchor that the row's other cells are nearest to."""
        anchors = self.anchors
        distances = [np.where(filled, 0, np.square(rows - anchor, dtype=np.float64)).sum(axis=1) for anchor in anchors]
        return np.where(filled, anchors[np.argmin(distances, axis=0)], rows)


@dataclass(frozen=True, eq=False)
class SummaryFilter(OutlierFilter):
    """The automatic rule: an outlier's isolation is beyond `radius`, and it lies in no sparse cluster's ball."""

    summaries: Summaries
    mass: float
    """The share of the weight that counts as a row's neighbours."""
    radius: float
    group_centers: Floats
    group_radii: Floats

    @property
    def anchors(self) -> Floats:
        return np.concatenate([self.summaries.means, self.group_centers])

    def measures(self, block: Block) -> tuple[Floats, Floats]:
        """Each row's isolation and remoteness, for a fit. They stay in the block's memo, which must be its own."""
        if block.memo.get("mass") != self.mass:
            block.memo.update(mass=self.mass, measures=measure_rows(self._view(block), self.summaries, self.mass))
        return cast(tuple[Floats, Floats], block.memo["measures"])

    def measured_ratios(self, block: Block) -> Floats:
        return self._ratios(self._view(block), self.measures(block)[0])

    def measured_scores(self, block: Block) -> Floats:
        return self._excusing_fills(block, _ranked(self.measured_ratios(block), self.measures(block)[1], self.radius))

    def _scores(self, view: View) -> Floats:
        isolation, remoteness = measure_rows(view, self.summaries, self.mass)
        return _ranked(self._ratios(view, isolation), remoteness, self.radius)

    def _ratios(self, view: View, isolation: Floats) -> Floats:
        """To the radius that suits each row best."""
        with np.errstate(over="ignore"):
            ratios = isolation / np.float64(self.radius)
            for center, radius in zip(self.group_centers, self.group_radii, strict=True):
                np.minimum(ratios, np.sqrt(distances_in_block(view, center[None], False)[:, 0]) / radius, out=ratios)
        return ratios


@kernel
def _ranked(ratios: Floats, remoteness: Floats, radius: float) -> Floats:
    """An outlier's score is its ratio. Another row's is its remoteness, over that plus the room left to the radius."""
    scores = np.empty_like(remoteness)
    for row in range(len(scores)):
        room = radius * (1 - ratios[row])
        score = min(remoteness[row] / (remoteness[row] + room), 1) if room > 0 else ratios[row]
        scores[row] = min(score, np.finfo(scores.dtype).max)
    return scores


@dataclass(frozen=True, eq=False)
class NeighborFilter(OutlierFilter):
    """A given radius, within which neighbours are counted among training rows."""

    reference: Reference
    radii: Floats
    """One per cell of the reference. They differ only in models of document version 1."""
    needed: float
    """`min_neighbors`, or under the density rule the threshold times the largest count."""
    by_density: bool

    @property
    def anchors(self) -> Floats:
        return self.reference.anchors

    def _scores(self, view: View) -> Floats:
        rank = 0 if self.by_density else int(self.needed)
        found, cells = self.reference.survey(view, rank, float(self.radii[0]))
        _to_scores(found, cells, self.radii, float(self.needed), self.by_density, rounding_slack(found))
        return found


@kernel
def _to_scores(found: Floats, cells: Integers, radii: Floats, needed: float, by_density: bool, slack: float) -> None:
    for row in range(len(found)):
        score = needed / found[row] if by_density else found[row] / radii[cells[row]]
        found[row] = 1 if 1 < score <= slack else min(score, np.finfo(found.dtype).max)
