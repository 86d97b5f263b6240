"""A route's own operation, run in this process. That is where a table's columns become features."""

import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from softedge_service.operations import OPERATIONS
from softedge_service.schemas.base import validate
from softedge_service.settings import Settings
from softedge_service.storage.workspace import Workspace


def post(path: str, workspace: Workspace | None = None, /, **body: Any) -> Any:
    """A request that stores something needs a `workspace` of its own."""
    operation = next(operation for operation in OPERATIONS if operation.path == path)
    return operation.run(validate(operation.request, body), workspace or _workspace())


@cache
def _workspace() -> Workspace:
    """Nothing is stored, so its folder is never made."""
    return Workspace(Settings(data_dir=Path(tempfile.gettempdir()) / "softedge-quality"))
