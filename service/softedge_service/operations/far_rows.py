"""The warning that a few far rows have used up some of the k clusters."""

import numpy as np

import softedge_engine as engine
from softedge_engine.errors import Notice
from softedge_service.operations.inputs import Input
from softedge_service.schemas.arrays import Array
from softedge_service.schemas.base import shortened

_MOST_NAMED = 10
"""A message stays a sentence or two. The labels tell the other rows."""


def far_rows_notices(rows: Input, points: "engine.Points", labels: Array) -> tuple[Notice, ...]:
    """The rows are named by number, as in the reply's arrays, and by id."""
    if not len(far := engine.far_rows(points, labels)):
        return ()
    numbers, ids = rows.numbers(far[:_MOST_NAMED]).tolist(), rows.encoded.ids
    names = [str(row) if ids is None else f"{row} (id {shortened(str(ids[row]))})" for row in numbers]
    names += [f"{len(far) - len(names):,} more"] if len(far) > len(names) else []
    listed = " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
    taken, k = len(np.unique(labels[far])), int(labels.max()) + 1
    subject = (
        f"Row {listed} lies far from the rest and takes"
        if len(far) == 1
        else f"Rows {listed} lie far from the rest and take"
    )
    message = (
        f"{subject} {taken:,} of the {k:,} clusters, which leaves {k - taken:,} for the other rows. "
        "DBKIFCM (/cluster/dbkifcm) flags such rows as outliers instead."
    )
    return (Notice("far_rows", message),)
