"""From a rule to a filter and its verdicts, in a space that the outliers themselves have not stretched."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from softedge_engine.arrays import Floats
from softedge_engine.data import checks
from softedge_engine.data.points import Points, already_scaled
from softedge_engine.data.sampling import draw
from softedge_engine.data.scaling import Space
from softedge_engine.errors import InvalidInput, TooLarge
from softedge_engine.neighbors.ball_search import Reference
from softedge_engine.outliers.automatic import automatic_layout, automatic_min_neighbors, counted_rows, pilot_size
from softedge_engine.outliers.filter import OutlierFilter
from softedge_engine.specs.options import DensityRule, DistanceRule

Rule = DistanceRule | DensityRule

MOST_NEIGHBORS = 1000
MOST_EXACT_VALUES = 40_000_000
"""Rows times features that a given radius, which counts against all rows, will take."""
_MOST_RESCALINGS = 4
_INDICATOR_FADING = 100


class Screening(NamedTuple):
    filter: OutlierFilter
    scores: Floats
    inliers: Points
    parameters: dict[str, Any]


def screen(points: Points, k: int, rule: Rule, seed: int) -> Screening:
    rule = _checked(rule, points)
    if not points.scaling or points.scale == "none":
        return _screen_once(points, points.space, k, rule, seed)
    # The scaling depends on the outliers and they on it. A first guess comes from a sample under robust scaling.
    raw = draw(points.blocks, pilot_size(points.weighted_count, k), seed)
    pilot = already_scaled(raw.rows, raw.weights)
    robust = replace(points.scaling, method="robust")
    pilot = replace(pilot, space=robust.fit(pilot.blocks, False), scaling=robust)
    kept = _screen_once(pilot, pilot.space, k, DistanceRule(), seed).inliers
    space = points.scaling.fit(kept.blocks, points.space.cosine)
    result = _screen_once(points, space, k, rule, seed)
    # A given radius is meant in the fit's final space, so go on until the two agree.
    for _ in range(_MOST_RESCALINGS if rule.radius else 0):
        if np.allclose(result.filter.space.spread, result.inliers.space.spread, rtol=1e-12, atol=0):
            break
        result = _screen_once(points, result.inliers.space, k, rule, seed)
    return result


def _screen_once(prepared: Points, space: Space, k: int, rule: Rule, seed: int) -> Screening:
    points = replace(prepared, space=space)
    points = points if rule.radius else _with_faint_indicators(points)
    count = points.weighted_count
    given = int(rule.min_neighbors) if isinstance(rule, DistanceRule) and rule.min_neighbors else None
    if rule.radius:
        min_neighbors = given or automatic_min_neighbors(count, k)
        reference = Reference.of(counted_rows(points.sample(count), min_neighbors).rows)
        radii = np.full(len(reference.anchors), float(rule.radius))
    else:
        # The density rule takes the largest radius for all rows, which is lenient enough without much stretching.
        stretch = 1.3 if isinstance(rule, DensityRule) else 2
        reference, radii, min_neighbors = automatic_layout(points, k, given, seed, stretch)
    if isinstance(rule, DensityRule):
        reference, radii = replace(reference, exhaustive=True), np.full(len(radii), radii.max())
    found = OutlierFilter(points.space, reference, radii, min_neighbors, by_density=False)
    if rule.share is not None:
        found = replace(found, radii=radii * _cut(found.scores(points), rule.share))
    used: dict[str, Any] = {"radius": float(found.radii.max())}
    if isinstance(rule, DensityRule):
        largest = reference.largest_count(used["radius"])
        used["threshold"] = float(rule.threshold or min((min_neighbors - 0.5) / largest, 1))
        found = replace(found, needed=used["threshold"] * largest, by_density=True)
    else:
        used["min_neighbors"] = min_neighbors
    used |= {"share": rule.share, "reference_rows": len(reference.rows)}
    scores = found.scores(points)
    if (scores > 1).all():
        raise InvalidInput("The outlier rule flags every row. Loosen it, or leave it automatic.", "outlier_rule")
    return Screening(found, scores, prepared.without(scores > 1), used)


def _with_faint_indicators(points: Points) -> Points:
    """Beside numbers, a category that is unusual for its cluster makes no outlier."""
    if not points.scaling or not np.any(points.scaling.columns):
        return points
    spread = np.where(points.scaling.columns, 1, _INDICATOR_FADING) * points.space.spread
    return replace(points, space=replace(points.space, spread=spread))


def _cut(scores: Floats, share: float) -> float:
    """A score that `share` of the rows exceed, or fewer where scores tie, and that none comes close to."""
    last_kept = len(scores) - 1 - min(round(share * len(scores)), len(scores) - 1)
    highest = float(np.partition(scores, last_kept)[last_kept])
    above = scores[scores > highest * (1 + 1e-4)]
    return (highest + min(float(above.min()), 2 * highest or np.inf)) / 2 if len(above) else max(2 * highest, 1)


def _checked(rule: Rule, points: Points) -> Rule:
    """The rule with None for each automatic value."""
    given = {name: value for name, value in vars(rule).items() if value not in (None, "auto")}
    if "share" in given:
        if len(given) > 1:
            raise InvalidInput("outlier_rule takes either share or the other values, not both.", "outlier_rule")
        if given["share"] != 0:
            checks.number(given["share"], "outlier_rule.share", 0, 0.5)
    if "threshold" in given:
        checks.number(given["threshold"], "outlier_rule.threshold", 0, 1)
    if "min_neighbors" in given:
        field, most = "outlier_rule.min_neighbors", min(MOST_NEIGHBORS, points.weighted_count)
        if checks.whole_number(given["min_neighbors"], field, 1) > most:
            raise InvalidInput(f"{field} can be at most {most} here.", field)
    if "radius" in given:
        checks.number(given["radius"], "outlier_rule.radius", 0)
        if points.weighted_count * points.features > MOST_EXACT_VALUES:
            raise TooLarge(
                f"A given radius compares all rows with each other, and takes up to {MOST_EXACT_VALUES:,} values "
                "(rows times features). Leave the radius automatic, or give a share."
            )
    return type(rule)(**given)
