"""From a rule to a filter and its verdicts, in a space that the outliers themselves have not stretched."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from softedge_engine.arrays import Floats
from softedge_engine.data.points import Points, already_scaled
from softedge_engine.data.sampling import Sample, draw
from softedge_engine.data.scaling import Space
from softedge_engine.errors import InvalidInput, TooLarge
from softedge_engine.outliers.automatic import MOST_STRAYS, automatic_filter, cell_count, pilot_size
from softedge_engine.outliers.exact import MOST_VALUES, exact_filter
from softedge_engine.outliers.filter import OutlierFilter
from softedge_engine.specs.options import DensityRule, DistanceRule

Rule = DistanceRule | DensityRule

_MOST_RESCALINGS = 4
"""Flags and scaling mostly agree at once, but could take turns for ever."""
_OUTER_SHARE, _LEAST_OUTER = 0.03, 10
"""The values at each end of a column that may be gross errors. More are a part of the data."""
_REACH = 2
"""From a column's middle, in ranges of its other values. That is 7.5 deviations of a normal column."""
_INDICATOR_FADING = 100
"""Enough that a category decides nothing, while rows that differ in it alone stay distinct."""


class Screening(NamedTuple):
    filter: OutlierFilter
    scores: Floats
    """One per row, above 1 for an outlier."""
    inliers: Points
    """The same rows, with the outliers at weight 0 and the scaling fitted to the rest."""
    parameters: dict[str, Any]


def screen(points: Points, k: int, rule: Rule, seed: int) -> Screening:
    """Find the outliers among rows that will form about k clusters."""
    _check(rule, points)
    pilot = draw(points.blocks, pilot_size(points.weighted_count, points.features, k), seed)
    space = _unstretched_space(points, pilot)
    if not rule.radius:
        faint = _with_faint_indicators(replace(points, space=space))
        pilot = pilot._replace(rows=faint.space.apply(pilot.rows))
        return _screening(points, *automatic_filter(faint, pilot, k, rule))
    # A given radius is meant in the fit's final space, so go on until the two agree.
    for _ in range(1 + _MOST_RESCALINGS):
        result = _screening(points, *exact_filter(replace(points, space=space), k, rule))
        if np.allclose(space.spread, result.inliers.space.spread, rtol=1e-12, atol=0):
            break
        space = result.inliers.space
    return result


def _unstretched_space(points: Points, raw: Sample) -> Space:
    """The scaling of a sample whose far values are drawn in, since one of them could flatten its column."""
    if not points.scaling or points.scale == "none":
        return points.space
    scaled = np.flatnonzero(np.broadcast_to(points.scaling.columns, points.features))
    columns, count = raw.rows.T[scaled], len(raw.rows)
    columns.sort()
    ranks = np.array([0, min(max(int(_OUTER_SHARE * count), _LEAST_OUTER), count // 5), count // 4])
    (least, low, lower), (most, high, upper) = (columns[:, at].T.astype(np.float64) for at in (ranks, -1 - ranks))
    middle, reach = (low + high) / 2, _REACH * (high - low)
    # If most values are one heap, the others are what the column is about.
    stretched = (upper > lower) & ((most > middle + reach) | (least < middle - reach))
    if not stretched.any() and count == points.weighted_count:
        return points.space
    rows, middle, reach = raw.rows.copy(), middle[stretched], reach[stretched]
    # The further beyond reach, the nearer to the middle. So no small change in a value makes the scaling jump.
    offsets = rows[:, scaled[stretched]] - middle
    rows[:, scaled[stretched]] = middle + offsets * (reach / np.maximum(np.abs(offsets), reach)) ** 2
    return points.scaling.fit(already_scaled(rows, raw.weights).blocks, points.space.cosine)


def _screening(points: Points, found: OutlierFilter, scores: Floats, used: dict[str, Any]) -> Screening:
    if (scores > 1).all():
        raise InvalidInput("The outlier rule flags every row. Loosen it, or leave it automatic.", "outlier_rule")
    return Screening(found, scores, points.without(scores > 1), used)


def _with_faint_indicators(points: Points) -> Points:
    """Beside numbers, a category that is unusual for its cluster makes no outlier."""
    if not points.scaling or not np.any(points.scaling.columns):
        return points
    spread = np.where(points.scaling.columns, 1, _INDICATOR_FADING) * points.space.spread
    return replace(points, space=replace(points.space, spread=spread))


def _check(rule: Rule, points: Points) -> None:
    given = {name: value for name, value in vars(rule).items() if value is not None}
    if "share" in given and len(given) > 1:
        raise InvalidInput("outlier_rule takes either share or the other values, not both.", "outlier_rule")
    if given.get("min_neighbors", 0) > points.weighted_count:
        field = "outlier_rule.min_neighbors"
        raise InvalidInput(f"{field} can be at most {points.weighted_count} here.", field)
    if "radius" in given and points.weighted_count * points.features > MOST_VALUES:
        raise TooLarge(
            f"A given radius compares all rows with each other, and takes up to {MOST_VALUES:,} values "
            "(rows times features). Leave the radius automatic, or give a share."
        )


def screening_bytes(rows: int, features: int, k: int, rule: Rule, saved: bool) -> int:
    """The most memory that `screen` adds, and that writing its filter does if that is `saved`."""
    # Four float64 copies of the rows worked on; and a stored value is a Python number, then text.
    copies, written = 32 * features, 56 * features * saved
    if rule.radius:
        return rows * (copies + written)
    pilot, cells = pilot_size(rows, features, k), min(cell_count(features, k), rows)
    return pilot * (copies * 3 // 2 + 32) + cells * written + 48 * rows + 16 * min(rows, MOST_STRAYS) ** 2
