"""Why a row is flagged: its cells that lie furthest outside what is usual in the nearest cluster."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..encoding import Cells, Encoded, Encoding
from ..readers.columns import Values
from ..table import Matrix
from ..wording import clipped, rounded_outward, shown, written, written_range
from .records import OutlierReasons, Reason, Usual
from .summaries import ALL, RARE, Groups, Labels, Mix, Rows, Summary

MOST_EXPLAINED = 100
"""Of the flagged rows, those with the highest scores."""

_MOST_REASONS = 3
# A further cell is a reason if it is this unusual beside the first, or a whole spread outside its range.
_LEAST_OF_FIRST = 0.25
# A model holds no training row, only summaries of this many or more.
_LEAST_ROWS = 3
# A rare category counts as much as a number that is this many spreads outside its range.
_RARE_CATEGORY = 0.5
# The middle 90% of a normal distribution, in standard deviations.
_NORMAL_RANGE = 3.29
# Inside its range, a cell counts for so little that any cell outside one comes first.
_INSIDE = 1e-9
_LISTED_CATEGORIES = 3


def usual_of(encoded: Encoded, summaries: Sequence[Summary], groups: Groups) -> list[Usual]:
    """From the summaries of the feature columns."""
    sizes, found = np.diff(groups.bounds)[: groups.k], []
    for summary in summaries:
        known = (sizes >= _LEAST_ROWS) & (summary.masses[: groups.k] > 0)
        if isinstance(summary, Mix):
            found.append(Usual(categories=_common(summary, known)))
            continue
        cells, lows, highs = summary.cells, summary.lows, summary.highs
        if groups.weights is None:
            known &= summary.masses[: groups.k] >= _LEAST_ROWS
        ranges = [
            rounded_outward(cells.column, float(lows[cluster]), float(highs[cluster])) if enough else None
            for cluster, enough in enumerate(known)
        ]
        low, high, mean = _measured(encoded.encoding, cells, np.array([lows[ALL], highs[ALL], summary.means[ALL]]))
        # A column that is nearly always 0 has no range, and its mean tells the size of the other cells.
        spread = ((high - low) % (cells.period or np.inf)) / _NORMAL_RANGE or abs(mean - low) / RARE
        found.append(Usual(ranges=ranges, spread=spread if 0 < spread < np.inf else 1))
    return found


def usual_fits(usual: Sequence[Usual], encoding: Encoding, k: int) -> bool:
    """Whether a stored model has what `outlier_reasons` reads."""
    needed = [
        (k, 0) if column.scaled and not column.order else (0, k) for column in encoding.columns or encoding.owners
    ]
    return [(len(own.ranges), len(own.categories)) for own in usual] == needed


def _common(mix: Mix, known: NDArray[np.bool_]) -> list[list[str]]:
    levels = mix.cells.levels
    return [
        [levels[level] for level in np.argsort(-shares, kind="stable")[: np.count_nonzero(shares >= RARE) * enough]]
        for shares, enough in zip(mix.shares, known.tolist(), strict=False)
    ]


def outlier_reasons(
    encoded: Encoded, usual: Sequence[Usual], labels: Labels, nearest: Labels, scores: Matrix
) -> list[OutlierReasons]:
    """For the rows with the label -1, the highest score first. The arrays cover the kept rows."""
    flagged = np.flatnonzero(labels < 0)
    rows = flagged[np.argsort(-scores[flagged], kind="stable")[:MOST_EXPLAINED]]
    if not len(rows):
        return []
    columns, clusters = encoded.cells, nearest[rows].astype(np.intp)
    values = [cells.at(rows) for cells in columns]
    oddness = np.column_stack(
        [_oddness(encoded.encoding, *column, clusters) for column in zip(columns, usual, values, strict=True)]
    )
    places = rows if encoded.kept is None else np.flatnonzero(encoded.kept)[rows]
    found = []
    for at, (row, cluster) in enumerate(zip(places.tolist(), clusters.tolist(), strict=True)):
        odd = oddness[at]
        best = [column for column in np.argsort(-odd, kind="stable")[:_MOST_REASONS] if odd[column] > 0]
        reasons = [
            _reason(columns[column], usual[column], cluster, float(values[column][at]), odd[column] <= _INSIDE)
            for column in best
            if odd[column] >= min(_LEAST_OF_FIRST * odd[best[0]], 1)
        ]
        own_id = None if encoded.ids is None else encoded.ids[row]
        score = min(float(scores[rows[at]]), np.finfo(float).max)
        found.append(OutlierReasons(row=row, id=own_id, score=score, nearest=cluster, reasons=reasons))
    return found


def _measured(encoding: Encoding, cells: Cells, values: Values) -> Values:
    """As distances see them."""
    logarithm = encoding.logarithm_of.get(cells.column.name)
    return np.asarray(logarithm.apply(values.reshape(-1, 1)).reshape(values.shape) if logarithm else values, np.float64)


@np.errstate(all="ignore")
def _oddness(encoding: Encoding, cells: Cells, usual: Usual, values: Values, clusters: Rows) -> Values:
    """How far each cell is outside what is usual, in spreads. 0 where that is unknown."""
    if levels := cells.levels:
        rare = [
            bool(common := usual.categories[cluster]) and level >= 0 and levels[int(level)] not in common
            for level, cluster in zip(values.tolist(), clusters.tolist(), strict=True)
        ]
        return np.where(rare, _RARE_CATEGORY * cells.column.weight, 0.0)
    ranges = np.array([usual.ranges[cluster] or (np.nan, np.nan) for cluster in clusters.tolist()])
    lows, highs, values = _measured(encoding, cells, np.vstack([ranges.T, values]))
    reach = (highs - lows) % (cells.period or np.inf) / 2
    apart = values - lows - reach
    apart = np.abs((apart + cells.period / 2) % cells.period - cells.period / 2 if cells.period else apart)
    outside = (apart - reach) / usual.spread * cells.column.weight
    return np.asarray(np.nan_to_num(np.where(outside > _INSIDE, outside, _INSIDE * np.minimum(apart / reach, 1))))


def _reason(cells: Cells, usual: Usual, cluster: int, value: float, inside: bool) -> Reason:
    column, name = cells.column, clipped(cells.column.name)
    if levels := cells.levels:
        common, level = usual.categories[cluster], levels[int(value)]
        listed = " or ".join(map(clipped, common[:_LISTED_CATEGORIES])) + ", or others" * (
            len(common) > _LISTED_CATEGORIES
        )
        phrase = f"{name} {clipped(level)}; usual here {listed}"
        return Reason(column=column.name, value=level, usual=list(common), phrase=phrase)
    low, high = usual.ranges[cluster] or (value, value)
    text = written(column, value, min(abs(value - low), abs(value - high)))
    phrase = f"{name} {text}; usual here {written_range(column, low, high)}"
    return Reason(
        column=column.name,
        value=shown(column, value),
        usual=[shown(column, low), shown(column, high)],
        phrase=f"{phrase}, so it is unusual only together with the row's other cells" if inside else phrase,
    )
