"""Each cluster, the outliers and all rows, described in the user's own units and words."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from math import isfinite
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from softedge_engine.progress import report

from ..encoding import Encoded
from ..inference.identifiers import named_like_amount, named_like_money
from ..table import Integers, Matrix
from ..wording import clipped, percent, shown, written
from . import naming, reasons, traits
from .moments import Moments
from .records import Profile, Usual
from .summaries import ALL, Groups, Labels, Mix, Quantity, Summary, summaries

if TYPE_CHECKING:  # It loads Numba, which the client must not.
    from softedge_engine import Blocks

_LISTED_CATEGORIES = 3
"""As many as a reader takes in."""
_TYPICAL_ROWS = 5
"""Enough to look up by hand."""
# The columns of a wider matrix, such as an embedding's, mean little one by one, and a larger one is not sorted.
_MOST_MATRIX_COLUMNS, _MOST_MATRIX_CELLS = 64, 1 << 25
_NOTABLE_DEVIATIONS = 0.25
"""A smaller difference is not worth a phrase."""
# Amounts differ by a factor of this or more. Measurements, such as of a body, seldom do.
_AMOUNT_FACTOR = 2

Figures = dict[str, Any]
"""Fields of a `Profile`, each by column."""
Findings = list[list[traits.Finding]]


class Profiles(NamedTuple):
    """Named as in a reply."""

    profiles: list[Profile]
    outlier_profile: Profile | None
    overall_profile: Profile


@dataclass(frozen=True)
class Explainer:
    """Describes one labelling. The arrays cover the kept rows, and features that are `placed` are read there.

    >>> from softedge_service.tables import fit_encoding
    >>> rows = fit_encoding([{"spend": spend} for spend in (10, 20, 30, 400, 500, 600)])
    >>> high = Explainer(rows, np.array([0, 0, 0, 1, 1, 1]), 2).profiles().profiles[1]
    >>> high.name, high.distinctive[0].text
    ('High spend', 'higher spend: median 500, against 215 overall')
    """

    encoded: Encoded
    labels: Labels
    k: int
    weights: Matrix | None = None
    placed: Matrix | Blocks | None = None

    def profiles(self, center_distance: Matrix | None = None) -> Profiles:
        """With no `center_distance`, rows are typical by their standardised distance from the mean."""
        figures, features, described = self._by_means() if self._is_large else self._by_columns()
        sizes = [*np.diff(self._groups.bounds).tolist(), len(self.labels)]
        columns = () if self._is_large else self._summaries[: self._columns]
        names = naming.names(features[: self.k], columns, sizes[: self.k])
        distances = self._distances() if center_distance is None else center_distance

        def profile(group: int, cluster: int | None, name: str, among: int) -> Profile:
            report()
            return Profile(
                cluster=cluster,
                name=name if sizes[group] else f"Empty ({cluster})",
                size=sizes[group],
                share=sizes[group] / max(among, 1),
                distinctive=[finding.trait for finding in features[group] + described[group]],
                **figures[group],
                **self._typical(self._groups.members(group), distances) if group < self.k else {"typical_ids": None},
            )

        clustered = sum(sizes[: self.k])
        return Profiles(
            [profile(cluster, cluster, name, clustered) for cluster, name in enumerate(names)],
            profile(self.k, -1, "Outliers", sizes[ALL]) if sizes[self.k] else None,
            profile(self.k + 1, None, "All rows", sizes[ALL]),
        )

    @cached_property
    def usual(self) -> list[Usual]:
        """For each feature column, what `outlier_reasons` compares a row with."""
        return reasons.usual_of(self.encoded, self._summaries[: self._columns], self._groups)

    @property
    def usual_to_store(self) -> list[Usual]:
        """The same for a model, which must give no training row away."""
        return reasons.usual_of(self.encoded, self._summaries[: self._columns], self._groups, reasons.LEAST_STORED_ROWS)

    @cached_property
    def _groups(self) -> Groups:
        return Groups.of(self.labels, self.k, self.weights)

    @cached_property
    def _summaries(self) -> list[Summary]:
        return summaries(self.encoded, self._groups)

    @property
    def _columns(self) -> int:
        return len(self.encoded.encoding.columns) or self.encoded.encoding.width

    @property
    def _is_large(self) -> bool:
        encoded = self.encoded
        large = encoded.encoding.width > _MOST_MATRIX_COLUMNS or encoded.values.size > _MOST_MATRIX_CELLS
        return large and encoded.encoding.kind == "matrix" and encoded.filled is None

    def _blocks(self, matrix: Matrix) -> Blocks:
        from softedge_engine import Blocks, LocalBlocks

        placed = self.placed if matrix is self.encoded.matrix else None
        return placed if isinstance(placed, Blocks) else LocalBlocks.of(matrix)

    def _by_columns(self) -> tuple[list[Figures], Findings, Findings]:
        """Each group's figures, and its findings among the features and among the columns of `describe`."""
        found: list[Figures] = [defaultdict(dict) for _ in range(self.k + 2)]
        for summary in self._summaries:
            report()
            _add_figures(summary, found)
        finder, parts = traits.Finder(self._summaries, self._groups), (slice(self._columns), slice(self._columns, None))
        features, described = ([finder.findings(group, part) for group in range(self.k + 2)] for part in parts)
        return found, features, described

    def _by_means(self) -> tuple[list[Figures], Findings, Findings]:
        values, encoding = self.encoded.values, self.encoded.encoding
        means, middle, spread = Moments.of(values, self._blocks(values), self.labels, self.k, self.weights)

        def figures(own: Matrix) -> Figures:
            pairs = zip(encoding.features, own.tolist(), strict=True)
            return {"center": {name: mean for name, mean in pairs if isfinite(mean)}}

        @np.errstate(all="ignore")
        def findings(own: Matrix) -> list[traits.Finding]:
            apart, deviations = np.nan_to_num(np.abs(own - means[ALL]) / spread), (own - middle) / spread
            return [
                traits.compared(encoding.owners[at], "mean", own[at].item(), means[ALL, at].item(), deviations[at])
                for at in np.argsort(-apart.round(3), kind="stable")[: traits.MOST_TRAITS].tolist()
                if apart[at] >= _NOTABLE_DEVIATIONS
            ]

        return list(map(figures, means)), list(map(findings, means)), [[] for _ in means]

    def _distances(self) -> Matrix:
        matrix, encoding = self.encoded.matrix, self.encoded.encoding
        blocks, scaled, weights = self._blocks(matrix), encoding.scaled_columns, encoding.column_weights
        moments = Moments.of(matrix, blocks, self.labels, self.k, self.weights)
        units = moments.spread if scaled is None else np.where(scaled, moments.spread, 1.0)
        return moments.distances(blocks, self.labels, units if weights is None else units / weights)

    @cached_property
    def _places(self) -> Integers | None:
        return None if self.encoded.kept is None else np.flatnonzero(self.encoded.kept)

    def _typical(self, rows: Integers, distances: Matrix) -> dict[str, Any]:
        own, ids = distances[rows], self.encoded.ids
        if len(rows) > _TYPICAL_ROWS:
            close = own <= np.partition(own, _TYPICAL_ROWS)[_TYPICAL_ROWS]
            rows, own = rows[close], own[close]
        rows = rows[np.argsort(own, kind="stable")[:_TYPICAL_ROWS]]
        typical = (rows if self._places is None else self._places[rows]).tolist()
        return {"typical_rows": typical, "typical_ids": None if ids is None else [ids[row] for row in typical]}


def _add_figures(summary: Summary, found: list[Figures]) -> None:
    name, strengths = summary.cells.column.name, (summary.strengths.round(2) + 0.0).tolist()
    filled = {group: found[group] for group in np.flatnonzero(summary.masses).tolist()}
    for group, figures in filled.items():
        figures["strengths"][name] = strengths[group]
    if isinstance(summary, Mix):
        _add_mix(summary, filled)
    else:
        _add_quantity(summary, filled)


def _add_quantity(quantity: Quantity, found: dict[int, Figures]) -> None:
    column, name = quantity.cells.column, quantity.cells.column.name
    is_amount = column.type == "number" and column.unit in (None, "duration") and named_like_amount(name)
    is_amount &= named_like_money(name) or not (
        quantity.pair or quantity.highs[ALL] < _AMOUNT_FACTOR * quantity.lows[ALL]
    )
    # Medians that are close together need more digits than three.
    resolution = abs(float(quantity.highs[ALL] - quantity.lows[ALL]))
    for group, figures in found.items():
        mean, median = float(quantity.means[group]), float(quantity.medians[group])
        figures["medians"][name] = shown(column, median)
        figures["shown"][name] = written(column, median, resolution)
        if isfinite(mean):
            figures["center"][name] = shown(column, mean)
        if is_amount and quantity.totals is not None:
            figures["totals"][name] = float(quantity.totals[group])


def _add_mix(mix: Mix, found: dict[int, Figures]) -> None:
    name, levels = mix.cells.column.name, mix.cells.levels
    for group, figures in found.items():
        shares = mix.shares[group]
        if mix.cells.column.type != "category":
            figures["center"][name], figures["shown"][name] = float(shares[1]), percent(float(shares[1]))
            continue
        common = np.argsort(-shares, kind="stable")[:_LISTED_CATEGORIES].tolist()
        figures["categories"][name] = {levels[at]: round(float(shares[at]), 4) for at in common if shares[at]}
        if mix.ordered:
            median = levels[int(np.searchsorted(shares.cumsum().round(9), 0.5))]
            figures["center"][name] = float(shares @ np.arange(len(levels))) + 1
            figures["medians"][name], figures["shown"][name] = median, clipped(median)
        else:
            figures["shown"][name] = f"{clipped(levels[common[0]])} ({percent(float(shares[common[0]]))})"
