"""Everything from the bytes of a request to the bytes of its reply, with no HTTP in it."""

from typing import Any

from softedge_service.operations.operation import Operation

OPERATIONS: tuple[Operation[Any, Any], ...] = ()
