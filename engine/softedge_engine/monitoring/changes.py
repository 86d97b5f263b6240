"""Drift: two-sample tests between a baseline and the same summaries of new rows.

A change counts if it is both beyond chance and large enough to matter. Chance allows for the sampling error of both
sides, and for the number of things tested (Bonferroni). Size is measured in standard deviations, which for a share is
Cohen's h (J. Cohen, "Statistical power analysis for the behavioral sciences", 1988). The time is that of a
prediction, and of sorting and correlating the columns of a sample.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np

from softedge_engine.arrays import Flags, Floats, Integers
from softedge_engine.data.points import Rows
from softedge_engine.models.model import Model
from softedge_engine.models.predict import predict
from softedge_engine.monitoring.baseline import Baseline, Observed, Values
from softedge_engine.monitoring.joint import joint_test
from softedge_engine.monitoring.summaries import ColumnSummaries, Regions, nearest_region

_FALSE_ALARMS = 0.002
"""For each of the eight kinds of `Change`, so at most 1.6% in all."""
_LEAST_SHIFT = 0.2
"""Of a mean, in standard deviations: Cohen's small effect."""
_LEAST_H = 0.15
"""Of a share. Shifting a normal column by `_LEAST_SHIFT` moves the share below its median by about this."""
_LEAST_ROWS_MOVED = 0.04
"""A share near 0 reaches `_LEAST_H` with a handful of rows. So this share of all rows must move as well."""
_VANISHED = 0.25
"""A cluster that keeps less than this of its share matters, however small it was."""
_ROWS_FOR_A_MEAN = 30
"""The mean of fewer skewed values is far from normal."""
_EXAMPLES = 3
"""Enough for a reader to see what the new rows are like."""

Kind = Literal["cluster", "outliers", "missing", "mean", "means", "below", "region", "far"]


class Change(NamedTuple):
    """One thing that has moved. `before` and `after` are shares of the rows, except for a `mean` and `means`."""

    kind: Kind
    place: int
    """The cluster, the column or the region."""
    before: float
    after: float
    size: float
    """In standard deviations."""
    cut: float = 0.0
    """The value that the rows are `below`."""
    examples: tuple[int, ...] = ()
    """The numbers of new rows that show a `region` that has filled, lie `far` out, or pull the `means`."""


@dataclass(frozen=True, eq=False)
class Drift:
    changes: tuple[Change, ...]
    """The largest first."""
    before: Baseline
    after: Baseline
    """The same summaries of the new rows."""

    @property
    def drifted(self) -> bool:
        return bool(self.changes)


def drift(
    model: Model, before: Baseline, rows: Rows, filled: Flags | None = None, values: Values | None = None
) -> Drift:
    """Compare new rows with those that a model was fitted on.

    Args:
        model: The `model` of a fit.
        before: The `baseline` of that fit.
        rows: Shaped (n, features), in the data's own units.
        filled: As for `predict`.
        values: As for `baseline`.

    >>> import softedge_engine as engine
    >>> old, new = np.random.default_rng(0).normal(size=(2, 1000, 3))
    >>> fit = engine.kmeans(old, 2)
    >>> before = engine.baseline(fit, old)
    >>> engine.drift(fit.model, before, new).drifted, engine.drift(fit.model, before, new + [0, 0.5, 0]).drifted
    (False, True)
    """
    seen = Observed.of(model, predict(model, rows, [], filled).labels, rows, values)
    before.check(len(model.centers), seen.scaled.shape[1], seen.values.shape[1])
    regions, changes = _compare_regions(before.regions, seen) if before.regions else (None, [])
    after = Baseline(sizes=seen.sizes, columns=ColumnSummaries.of(seen.values, before.columns), regions=regions)
    old, new = before.sizes, after.sizes
    of_labels = _shares("cluster", old[1:], old[1:].sum(), new[1:], new[1:].sum())
    of_labels += _shares("outliers", old[:1], old.sum(), new[:1], new.sum())
    changes += [change for change in of_labels if not model.approximates_fit or _has_vanished(change)]
    changes += _column_changes(before.columns, after.columns) + _mean_changes(before.columns, after.columns, seen)
    return Drift(tuple(sorted(changes, key=lambda change: -change.size)), before, after)


def _has_vanished(change: Change) -> bool:
    """More than the gap between a fit and a model that approximates it can explain."""
    return change.kind == "cluster" and change.after < _VANISHED * change.before


def _column_changes(old: ColumnSummaries, new: ColumnSummaries) -> list[Change]:
    missing = _shares("missing", old.rows - old.present, old.rows, new.rows - new.present, new.rows)
    below = [
        change._replace(place=change.place // old.cuts.shape[1], cut=float(old.cuts.flat[change.place]))
        for change in _shares("below", old.below, old.present[:, None], new.below, new.present[:, None])
    ]
    return missing + below


def _mean_changes(old: ColumnSummaries, new: ColumnSummaries, seen: Observed) -> list[Change]:
    """Tested on the held values, and reported as the plain means, provided that those move the same way."""
    # A column that is all but constant has no deviation to measure by. Its cuts watch it.
    varies = old.held_moments[:, 1] > 1e-3 * (old.bounds[:, 1] - old.bounds[:, 0])
    used = np.flatnonzero(varies & (np.minimum(old.present, new.present) >= _ROWS_FOR_A_MEAN))
    if not len(used):
        return []
    (old_mean, old_deviation), (new_mean, new_deviation) = old.held_moments[used].T, new.held_moments[used].T
    # The larger deviation, since a sample that misses a column's tail is off in both its mean and its deviation.
    deviations = np.maximum(old_deviation, new_deviation)
    shifts, errors = (new_mean - old_mean) / deviations, np.sqrt(1 / old.present[used] + 1 / new.present[used])
    before, after = old.moments[used, 0], new.moments[used, 0]
    sizes = shifts * np.sign(after - before)
    moved = np.flatnonzero((sizes >= _LEAST_SHIFT) & (sizes / errors > _critical(2 * len(used))))
    changes = [Change("mean", int(used[at]), float(before[at]), float(after[at]), float(sizes[at])) for at in moved]
    rows = np.nan_to_num((seen.values[:, used].clip(*old.bounds[used].T) - new_mean) / deviations, copy=False)
    joint = joint_test(shifts / errors, rows)
    size = max(joint.excess, 0) ** 0.5 * float(errors.min()) if joint else 0
    if joint and joint.score > _critical(1) and size >= _LEAST_SHIFT:
        changes.append(Change("means", 0, 0, size, size, examples=_first(seen, np.argsort(-rows @ shifts))))
    return changes


def _first(seen: Observed, ranked: Integers) -> tuple[int, ...]:
    return tuple(sorted(seen.positions[ranked[:_EXAMPLES]].tolist()))


def _compare_regions(old: Regions, seen: Observed) -> tuple[Regions, list[Change]]:
    found = nearest_region(seen.scaled, old.centers)
    new = Regions.of(old.centers, found, old)
    counts = old.distances.rows, new.distances.rows
    changes = [
        *_shares("region", old.sizes, old.sizes.sum(), new.sizes, new.sizes.sum()),
        *_shares("far", counts[0] - old.distances.below, counts[0], counts[1] - new.distances.below, counts[1]),
    ]

    def with_examples(change: Change) -> Change:
        if change.kind == "far":
            ranked = np.argsort(-found.best, kind="stable")
        else:
            members = np.flatnonzero(found.labels == change.place)
            rows = seen.scaled[members]
            ranked = members[np.argsort(((rows - np.median(rows, axis=0)) ** 2).sum(axis=1), kind="stable")]
        return change._replace(examples=_first(seen, ranked))

    return new, [with_examples(change) if change.after > change.before else change for change in changes]


def _shares(kind: Kind, old: Floats, old_rows: Floats | int, new: Floats, new_rows: Floats | int) -> list[Change]:
    """From counts, each out of so many rows."""
    with np.errstate(all="ignore"):
        before, after = old / old_rows, new / new_rows
        sizes = 2 * np.abs(np.arcsin(np.sqrt(after)) - np.arcsin(np.sqrt(before)))
        if kind == "cluster":
            matters = (sizes >= _LEAST_H) | (after < _VANISHED * before)
        else:
            matters = (sizes >= _LEAST_H) & (np.abs(after - before) >= _LEAST_ROWS_MOVED)
        moved = np.flatnonzero(matters & (_g_scores(old, old_rows, new, new_rows) > _critical(2 * old.size)))
    return [Change(kind, int(at), float(before.flat[at]), float(after.flat[at]), float(sizes.flat[at])) for at in moved]


def _g_scores(old: Floats, old_rows: Floats | int, new: Floats, new_rows: Floats | int) -> Floats:
    """The root of the G statistic of each 2 x 2 table, with Yates's correction: a normal score, also at low counts."""
    pooled = (old + new) / (old_rows + new_rows)
    excess = new - pooled * new_rows
    excess -= excess.clip(-0.5, 0.5)
    statistic = np.zeros(pooled.shape)
    for rows, sign in ((old_rows, -1), (new_rows, 1)):
        for expected, surplus in ((pooled * rows, sign * excess), ((1 - pooled) * rows, -sign * excess)):
            statistic += 2 * (expected + surplus) * np.log1p(surplus / expected)
    return np.sqrt(statistic)


def _critical(tails: int) -> float:
    """The normal score that chance passes rarely enough. A test of both directions has two tails."""
    return -NormalDist().inv_cdf(_FALSE_ALARMS / tails)
