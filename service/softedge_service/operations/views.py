"""Replies that show the rows themselves: a fit's report, and a CSV file that keeps the table's own columns."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from softedge_service import plots, tables
from softedge_service.operations.inputs import Input, reading
from softedge_service.operations.memory import Shape
from softedge_service.operations.operation import CSV, Operation, View
from softedge_service.operations.plots import leaf_ids
from softedge_service.operations.replies import to_csv
from softedge_service.plots.canvas import COLORS, counted
from softedge_service.plots.clusters import MOST_ROWS
from softedge_service.schemas.arrays import Array
from softedge_service.schemas.clusterings import FitReply
from softedge_service.schemas.fits import FitRequest
from softedge_service.schemas.rows import RowsReply, SourceRequest
from softedge_service.schemas.trees import TreeReply, TreeRequest
from softedge_service.storage.workspace import Workspace
from softedge_service.web.pages import HTML
from softedge_service.web.report import Picture, Report, http_request

# Sharp in print, and a few hundred KB at the most.
_PICTURE = (1350, 900)
# A cell as text, in a column and in the file.
_WRITTEN_CELL = 64


def report(
    request: FitRequest | TreeRequest,
    result: FitReply | TreeReply,
    workspace: Workspace,
    repeat: str,
    source: str | None,
) -> bytes:
    """One HTML file. `repeat` is the request or the command that gives it again, and `source` names the rows."""
    with reading(request, workspace, request.metric) as rows:
        labels = None if result.labels is None else rows.kept(result.labels, "dataset").astype(np.int64)
        pictures = list(filter(None, (_clusters(rows, labels, request.weights), _tree(result))))
    return Report(result, source, request, rows.encoded, labels, pictures, repeat).html()


def _served_report(path: str, request: FitRequest, result: FitReply, workspace: Workspace) -> bytes:
    return report(request, result, workspace, http_request(path, request), request.dataset)


def _clusters(rows: Input, labels: Array | None, weights: Array | None) -> Picture | None:
    if labels is None or rows.precomputed or labels.max() < 0:
        return None
    encoding, k = rows.encoded.encoding, int(labels.max()) + 1
    image = plots.plot_clusters(
        rows.points(weights),
        labels,
        names={label: f"Segment {label}" for label in range(k)} if k <= len(COLORS) else None,
        feature_names=encoding.features,
        encoding=encoding,
        title=f"{counted(len(labels), 'row')}, by segment",
        size=_PICTURE,
    )
    return Picture("map" if encoding.width > 2 else "plot", image, *_PICTURE)


def _tree(result: FitReply | TreeReply) -> Picture | None:
    if not isinstance(result, TreeReply) or result.linkage_matrix is None or not len(result.linkage_matrix):
        return None
    image = plots.plot_dendrogram(result.linkage_matrix, k=result.k, leaf_names=leaf_ids(result), size=_PICTURE)
    return Picture("tree", image, *_PICTURE)


def for_report(request: Any) -> Any:
    """The request with the outputs that a report shows, and no others."""
    return request.model_copy(update={"outputs": ["labels", "profiles", "outlier_reasons"]})


def _report_memory(request: SourceRequest, workspace: Workspace) -> int:
    """The rows are encoded again, a few copies are made of those that are drawn, and a pixel takes 32 bytes."""
    shape = Shape.of(request, workspace)
    return shape.held + 32 * min(shape.rows, MOST_ROWS) * shape.features + 32 * _PICTURE[0] * _PICTURE[1]


def _with_columns(request: SourceRequest, result: RowsReply, workspace: Workspace) -> bytes:
    source = workspace.datasets.load(request.dataset or "") if request.data is None else request.data
    return to_csv(result, tables.table_from_records(source) if isinstance(source, list) else source)


def _columns_memory(request: SourceRequest, workspace: Workspace) -> int:
    shape = Shape.of(request, workspace)
    width = workspace.datasets.describe(request.dataset).width if request.dataset else shape.features
    return shape.held + _WRITTEN_CELL * shape.rows * width


def with_views(operation: Operation[Any, Any]) -> Operation[Any, Any]:
    """A route that labels rows can keep their columns, and one that fits can report."""
    views = {}
    if "keep_columns" in operation.request.model_fields:
        views[CSV] = View(_with_columns, _columns_memory, applies=lambda request: request.keep_columns)
    if operation.tag == "cluster":
        views[HTML] = View(partial(_served_report, operation.path), _report_memory, widened=for_report)
    return replace(operation, views=views)
