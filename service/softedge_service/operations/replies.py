"""What replies about rows have in common, and their per-row arrays as CSV."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np
from pydantic import ValidationError

import softedge_engine as engine
from softedge_engine.errors import Notice
from softedge_engine.specs import GRIDS, PER_ROW
from softedge_service import tables
from softedge_service.errors import InvalidInput
from softedge_service.operations.inputs import Input
from softedge_service.operations.labels import Coded
from softedge_service.operations.operation import CSV, JSON
from softedge_service.schemas.arrays import Array, is_known
from softedge_service.schemas.base import to_json
from softedge_service.schemas.clusterings import PredictReply
from softedge_service.schemas.npz_body import NPZ, to_npz
from softedge_service.schemas.rows import ResultReply, RowsReply

ReplyT = TypeVar("ReplyT", bound=ResultReply)
RowsReplyT = TypeVar("RowsReplyT", bound=RowsReply)


def reply(schema: type[ReplyT], notices: Iterable[Notice], **fields: Any) -> ReplyT:
    """A field that is a record may be given as the engine's record with the same attributes."""
    fields["warnings"] = list(dict.fromkeys(notices))
    try:
        return schema.model_validate(fields, from_attributes=True)
    except ValidationError as invalid:
        fault = invalid.errors(include_input=False)[0]
        if fault["type"] != "finite_number":
            raise
        message = f"`{fault['loc'][0]}` overflows. Rescale the data, or use less extreme parameters."
        raise InvalidInput(message, "data") from None


def rows_reply(
    schema: type[RowsReplyT],
    rows: Input,
    parameters: Mapping[str, Any],
    notices: Iterable[Notice],
    per_row: Mapping[str, Array] | None = None,
    **fields: Any,
) -> RowsReplyT:
    """`per_row` holds arrays over the kept rows. NaN in a flat one stands for null only in `samples`."""
    encoded = rows.encoded
    if per_row:
        fields["ids"] = encoded.ids
        fields |= {name: _over_all_rows(name, array, encoded.kept) for name, array in per_row.items()}
    if encoded.roles:
        fields |= {"features": encoded.encoding.features, "column_roles": encoded.roles}
    return reply(schema, (*encoded.warnings, *notices), parameters={**parameters, **rows.parameters}, **fields)


def _over_all_rows(name: str, array: Array, kept: Array | None) -> Array:
    if name == "samples" and (gaps := np.isnan(array)).any():
        array = array.astype(object)
        array[gaps] = None
    if kept is None:
        return array
    whole = np.full(len(kept), None, dtype=object)
    whole[kept] = np.fromiter(array.tolist(), dtype=object, count=len(array))
    return whole


def accuracy_against_truth(rows: Input, labels: Array) -> float | None:
    if rows.encoded.truth is None:
        return None
    truth = Coded.of(rows.encoded.truth)
    known = rows.kept(truth.known, "truth_column")
    if not known.any():
        return None
    return engine.accuracy(labels[known], rows.kept(truth.codes, "truth_column")[known]).accuracy


def to_csv(result: ResultReply, source: tables.Source | None = None) -> bytes:
    """The per-row arrays, after the columns of `source` if that is given."""
    arrays = {name: array for name in (*PER_ROW, "samples") if (array := getattr(result, name, None)) is not None}
    if not arrays:
        message = "There are no per-row results to write as CSV. Name some in `outputs`; for a tree, give `k`."
        raise InvalidInput(message, "outputs")
    kept = None
    if (first := next(iter(arrays.values()))).dtype == object:
        kept = is_known(first)
        arrays = {name: np.array(array[kept].tolist()) for name, array in arrays.items()}
        if isinstance(result, PredictReply):  # Every row may be dropped, and the columns must stay the same.
            arrays |= {name: arrays[name].reshape(-1, result.k) for name in GRIDS & arrays.keys()}
    if source is not None:
        names = [profile.name for profile in getattr(result, "profiles", None) or ()]
        return tables.source_csv(source, arrays, names=names, kept=kept)
    ids = result.ids if isinstance(result, RowsReply) else None
    return tables.results_csv(arrays, ids=ids, id_column=result.parameters.get("id_column"), kept=kept)


PER_ROW_WRITERS: Mapping[str, Callable[[Any], bytes]] = {JSON: to_json, CSV: to_csv, NPZ: to_npz}
