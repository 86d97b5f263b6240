"""The route that compares new rows with those that a stored model was fitted on."""

from functools import partial
from math import isfinite

import numpy as np

import softedge_engine as engine
from softedge_engine.errors import Notice
from softedge_service import tables
from softedge_service.errors import Conflict
from softedge_service.operations import examples, memory
from softedge_service.operations.drift_words import MOST_PHRASES, OF_A_COLUMN, reason, worth_telling
from softedge_service.operations.inputs import reading_for
from softedge_service.operations.operation import route
from softedge_service.operations.replies import reply
from softedge_service.schemas.arrays import Array
from softedge_service.schemas.drift import ColumnDrift, DriftReply, DriftRequest, ShareDrift
from softedge_service.storage.workspace import Workspace

_FEW_ROWS = 100
"""Fewer rows, on either side, mostly miss a shift of half a deviation."""


@route("/models/{name}/drift", "Check new rows for drift", examples=examples.DRIFT, memory=memory.of_drift)
def drift(request: DriftRequest, workspace: Workspace) -> DriftReply:
    """Compares raw rows with summaries that were kept at the fit, and says what has moved."""
    model = workspace.models.load(request.name)
    if model.baseline is None:
        raise Conflict(
            "This model has no summaries of its training rows, since it was stored by version 0.1.0 or made outside "
            "the service. It still predicts. To check drift, fit it again with `save_as`."
        )
    with reading_for(request, workspace, request.name) as rows:
        rows.require_some()
        encoded = rows.encoded
        values = partial(tables.watched_values, encoded)
        found = engine.drift(model.for_engine, model.baseline, rows.placed, encoded.filled, values)
    watched, count = tables.watched_columns(model.encoding), len(encoded.matrix)
    moved = {(change.kind, change.place) for change in found.changes}
    old, new = found.before.sizes, found.after.sizes
    told = worth_telling(found.changes, watched)
    shown = np.unique([row for change in told[:MOST_PHRASES] for row in change.examples]).astype(np.int64)
    return reply(
        DriftReply,
        (*encoded.warnings, *_too_few(min(count, int(old.sum())))),
        parameters=rows.parameters,
        drifted=found.drifted,
        reason=reason(told, watched, count),
        revision=workspace.models.revision(request.name),
        row_count=count,
        clusters=[
            ShareDrift(before=before, after=after, drifted=("cluster", cluster) in moved)
            for cluster, (before, after) in enumerate(zip(_shares(old[1:]), _shares(new[1:]), strict=True))
        ],
        outliers=ShareDrift(before=_shares(old)[0], after=_shares(new)[0], drifted=("outliers", 0) in moved),
        columns=[
            _column(found, place, column, any((kind, place) in moved for kind in OF_A_COLUMN))
            for place, column in enumerate(watched)
        ],
        example_rows=rows.numbers(shown).tolist(),
    )


def _shares(sizes: Array) -> Array:
    return np.asarray(sizes / max(sizes.sum(), 1))


def _column(found: "engine.Drift", place: int, watched: tables.Watched, drifted: bool) -> ColumnDrift:
    old, new = found.before.columns, found.after.columns
    (before, deviation), after = old.moments[place].tolist(), float(new.moments[place, 0])
    # Rounding leaves a constant column a deviation in its last digits.
    varies = new.present[place] and deviation > 1e-12 * abs(before)
    return ColumnDrift(
        name=watched.name,
        before=tables.shown(watched.column, before) if old.has_mean(place) else None,
        after=tables.shown(watched.column, after) if new.present[place] else None,
        shift=shift if varies and isfinite(shift := (after - before) / deviation) else None,
        missing_before=1 - old.present[place] / old.rows,
        missing_after=1 - new.present[place] / new.rows,
        drifted=drifted,
    )


def _too_few(rows: int) -> list[Notice]:
    message = f"With under {_FEW_ROWS} rows, here or in the fit, only a large change shows. Use 1,000 if you can."
    return [Notice("few_rows", message)] if rows < _FEW_ROWS else []
