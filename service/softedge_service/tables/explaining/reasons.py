"""Why a row is flagged: its cells that lie furthest outside what is usual in the cluster it is most like."""

from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from ..encoding import Cells, Encoded, Encoding
from ..table import Integers, Matrix, Values
from ..wording import clipped, rounded_outward, shown, written, written_range
from .records import OutlierReasons, Reason, Usual
from .summaries import ALL, RARE, Groups, Labels, Mix, Summary

MOST_EXPLAINED = 100
"""Of the flagged rows, those with the highest scores."""

_MOST_REASONS = 3
"""Further cells seldom explain more."""
# A further cell is a reason if it is this unusual beside the first, or a whole spread outside its range.
_LEAST_OF_FIRST = 0.25
# Fewer rows have nothing that is usual.
_LEAST_ROWS = 3
LEAST_STORED_ROWS = 5
"""With the centre, the lowest and highest cells of fewer rows would give those rows away."""
# One wild cell decides which centre is nearest. So a row is compared with another cluster if that leaves this much
# less unusual, where each cell counts up to 1.
_BETTER_FIT = 0.5
# A rare category counts as much as a number that is this many spreads outside its range.
_RARE_CATEGORY = 0.5
# The middle 90% of a normal distribution, in standard deviations.
_NORMAL_RANGE = 3.29
# Inside its range, a cell counts for so little that any cell outside one comes first.
_INSIDE = 1e-9
_LISTED_CATEGORIES = 3


def usual_of(encoded: Encoded, summaries: Sequence[Summary], groups: Groups, least: int = _LEAST_ROWS) -> list[Usual]:
    """From the summaries of the feature columns, for the clusters with `least` cells or more."""
    found = []
    for summary in summaries:
        counts = summary.counts[: groups.k]
        known = counts >= least
        if isinstance(summary, Mix):
            found.append(Usual(categories=_common(summary, counts * known)))
            continue
        cells, lows, highs = summary.cells, summary.lows, summary.highs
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


def _common(mix: Mix, counts: Integers) -> list[list[str]]:
    """A value with no indicator is nowhere else in a model, so a few rows' own cells must not bring it there."""
    levels, shares = mix.cells.levels, mix.shares[: len(counts)]
    listed = np.arange(len(levels)) < len(levels) - len(mix.cells.others)
    common = (shares >= RARE) & (counts[:, None] > 0) & (listed | (np.round(shares * counts[:, None]) >= _LEAST_ROWS))
    return [
        [levels[level] for level in np.argsort(-own, kind="stable")[: np.count_nonzero(own)]]
        for own in np.where(common, shares, 0)
    ]


def outlier_reasons(
    encoded: Encoded, usual: Sequence[Usual], labels: Labels, nearest: Labels, scores: Matrix
) -> list[OutlierReasons]:
    """For the rows with the label -1, the highest score first. The arrays cover the kept rows."""
    flagged = np.flatnonzero(labels < 0)
    rows = flagged[np.argsort(-scores[flagged], kind="stable")[:MOST_EXPLAINED]]
    if not len(rows):
        return []
    columns, each, clusters = encoded.cells, np.arange(len(rows)), nearest[rows].astype(np.intp)
    values = [cells.at(rows) for cells in columns]
    judged = [partial(_oddness, encoded.encoding, *column) for column in zip(columns, usual, values, strict=True)]
    misfit = reduce(np.add, (np.fmin(judge(), 1) for judge in judged))
    clusters = np.where(misfit[each, clusters] - misfit.min(axis=1) > _BETTER_FIT, misfit.argmin(axis=1), clusters)
    oddness = np.nan_to_num(np.column_stack([judge()[each, clusters] for judge in judged]))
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
def _oddness(encoding: Encoding, cells: Cells, usual: Usual, values: Values) -> Values:
    """Shaped (cells, clusters): how far each is outside what is usual, in spreads. NaN where nothing is usual."""
    if levels := cells.levels:
        known = values >= 0
        places, inverse = np.unique(np.where(known, values, 0).astype(np.intp), return_inverse=True)
        rare = [[levels[place] not in common if common else np.nan for common in usual.categories] for place in places]
        return np.asarray(np.array(rare)[inverse] * known[:, None] * _RARE_CATEGORY * cells.column.weight)
    lows, highs = _measured(encoding, cells, np.array([own or (np.nan, np.nan) for own in usual.ranges]).T)
    values = _measured(encoding, cells, values)[:, None]
    reach = (highs - lows) % (cells.period or np.inf) / 2
    apart = values - lows - reach
    apart = np.abs((apart + cells.period / 2) % cells.period - cells.period / 2 if cells.period else apart)
    outside = (apart - reach) / usual.spread * cells.column.weight
    oddness = np.nan_to_num(np.where(outside > _INSIDE, outside, _INSIDE * np.minimum(apart / reach, 1)))
    return np.where(np.isnan(lows), np.nan, oddness)


def _reason(cells: Cells, usual: Usual, cluster: int, value: float, inside: bool) -> Reason:
    column, name = cells.column, clipped(cells.column.name)
    if levels := cells.levels:
        common, level = usual.categories[cluster], levels[int(value)]
        listed = " or ".join(map(clipped, common[:_LISTED_CATEGORIES]))
        phrase = f"{name} {clipped(level)}; usual here {listed}{', or others' * (len(common) > _LISTED_CATEGORIES)}"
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
