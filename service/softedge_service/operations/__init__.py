"""Everything from the bytes of a request to the bytes of its reply, with no HTTP in it."""

from typing import Any

from softedge_service.operations import fits, plots, predict, scores, sweeps, trees
from softedge_service.operations.operation import Operation

OPERATIONS: tuple[Operation[Any, Any], ...] = (
    *fits.OPERATIONS,
    *trees.OPERATIONS,
    *scores.OPERATIONS,
    *sweeps.OPERATIONS,
    *plots.OPERATIONS,
    predict.OPERATION,
)
