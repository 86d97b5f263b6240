"""Everything from the bytes of a request to the bytes of its reply, with no HTTP in it."""

from typing import Any

from softedge_service.operations import drift, fits, plots, predict, scores, sweeps, trees
from softedge_service.operations.operation import Operation
from softedge_service.operations.views import with_views

OPERATIONS: tuple[Operation[Any, Any], ...] = (
    *map(with_views, fits.OPERATIONS),
    with_views(trees.agglomerative),
    with_views(trees.divisive),
    trees.cut,
    *scores.OPERATIONS,
    *sweeps.OPERATIONS,
    *plots.OPERATIONS,
    with_views(predict.predict),
    drift.drift,
)
BY_PATH = {operation.path: operation for operation in OPERATIONS}
