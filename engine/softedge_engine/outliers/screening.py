"""From a rule to a filter and its verdicts, in a space that the outliers themselves have not stretched."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from softedge_engine.arrays import Flags, Floats
from softedge_engine.data.points import Points, already_scaled
from softedge_engine.data.sampling import Sample, draw
from softedge_engine.errors import InvalidInput, TooLarge
from softedge_engine.outliers.automatic import automatic_filter, cell_count, far_rows, pilot_size
from softedge_engine.outliers.exact import MOST_VALUES, exact_filter
from softedge_engine.outliers.filter import OutlierFilter
from softedge_engine.outliers.summaries import LEAST_ROWS, Summaries, summarize
from softedge_engine.specs.options import DensityRule, DistanceRule

Rule = DistanceRule | DensityRule

_MOST_RESCALINGS = 4
"""Flags and scaling mostly agree at once, but could take turns for ever."""
_MANY_FAR = 0.03
"""A share of far rows that calls for a second opinion."""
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
    # What is usual depends on which rows are outliers, and they on it. A first look at a sample breaks the circle.
    raw = draw(points.blocks, pilot_size(points.weighted_count, points.features, k), seed)
    pilot, summaries, far = _first_look(_of_sample(points, raw), k)
    raw, space = raw.only(~far) if far.any() else raw, points.space
    if points.scaling and _is_rescaled(points):
        space = points.scaling.fit(_of_sample(points, raw).blocks, space.cosine)
    if not rule.radius:
        faint = _with_faint_indicators(replace(points, space=space))
        if far.any() or _is_rescaled(points):
            pilot = raw._replace(rows=faint.space.apply(raw.rows))
            summaries = summarize(pilot, cell_count(k))
        return _screening(points, *automatic_filter(faint, pilot._replace(positions=raw.positions), summaries, k, rule))
    result = _screening(points, *exact_filter(replace(points, space=space), k, rule))
    # A given radius is meant in the fit's final space, so go on until the two agree.
    for _ in range(_MOST_RESCALINGS):
        if np.allclose(result.filter.space.spread, result.inliers.space.spread, rtol=1e-12, atol=0):
            break
        result = _screening(points, *exact_filter(replace(points, space=result.inliers.space), k, rule))
    return result


def _is_rescaled(points: Points) -> bool:
    return points.scale not in (None, "none")


def _of_sample(points: Points, raw: Sample) -> Points:
    return replace(points, blocks=already_scaled(raw.rows, raw.weights).blocks)


def _first_look(points: Points, k: int) -> tuple[Sample, Summaries, Flags]:
    """A few points under robust scaling, their summaries, and their far outliers."""
    if not (points.scaling and _is_rescaled(points)):
        return _look(points, k)
    robust = replace(points.scaling, method="robust").fit(points.blocks, points.space.cosine)
    pilot, summaries, far = _look(replace(points, space=robust), k)
    # Robust scaling blows up a column in which most rows are alike. The points' own scaling does not.
    return pilot, summaries, _look(points, k)[2] if far.mean() > _MANY_FAR else far


def _look(points: Points, k: int) -> tuple[Sample, Summaries, Flags]:
    points = _with_faint_indicators(points)
    pilot = points.sample(points.count)
    summaries = summarize(pilot, cell_count(k))
    far = far_rows(points, pilot, summaries, k)
    # Beside one very heavy row all others can be far, and then it would be stored alone.
    return pilot, summaries, far & (np.count_nonzero(~far) >= LEAST_ROWS)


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
    return pilot_size(rows, features, k) * copies + min(cell_count(k), rows) * written + 48 * rows
