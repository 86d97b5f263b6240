"""Whether labels form clusters that hold together but are not round, to which most scores are unfair.

In such clusters a row's nearest neighbour shares its label, while the nearest mean is often another cluster's.
Poor labels fail both tests, and round clusters pass both.
"""

import numpy as np

from softedge_engine.data.points import Points
from softedge_engine.errors import Notice
from softedge_engine.metrics.grouping import Grouping, numbered
from softedge_engine.neighbors.nearest import distances_between

_SAMPLE_ROWS = 500
"""Enough to tell a tenth of the rows from none, in well under a millisecond if the clusters are round."""
_LEAST_MISPLACED, _TIMES_THE_NEIGHBORS = 0.05, 3
"""The means must misplace this share of the rows, on top of so many times the share that neighbours misplace."""


def shape_warnings(points: Points, grouping: Grouping, scores: str) -> tuple[Notice, ...]:
    """`scores` names those that are reported and favour round clusters, for the message."""
    chosen = grouping.kept.nonzero()[0]
    if len(chosen) > _SAMPLE_ROWS:
        chosen = np.sort(np.random.default_rng(0).choice(chosen, _SAMPLE_ROWS, replace=False))
    rows, (_, codes) = points.take(chosen), numbered(grouping.codes[chosen])
    members = codes == np.arange(codes.max() + 1)[:, None]
    means = ((members / members.sum(axis=1, keepdims=True)) @ rows).astype(rows.dtype)
    to_means = distances_between(rows, means)
    misplaced = np.mean(to_means.min(axis=1) < to_means[np.arange(len(rows)), codes])
    if misplaced <= _LEAST_MISPLACED:
        return ()
    to_rows = distances_between(rows, rows)
    np.fill_diagonal(to_rows, np.inf)
    if misplaced <= _LEAST_MISPLACED + _TIMES_THE_NEIGHBORS * np.mean(codes[to_rows.argmin(axis=1)] != codes):
        return ()
    message = (
        f"These clusters hold together but are not round: about {misplaced:.0%} of the rows lie nearer to another "
        f"cluster's mean than to their own. That counts against them in {scores}. "
        "The validity index dbcv favours no shape."
    )
    return (Notice("favours_round_clusters", message),)
