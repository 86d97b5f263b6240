"""One call of an operation, as tasks that any process can run."""

from dataclasses import dataclass
from typing import Any

from softedge_service.execution.payload import Payload, read, size_of, spilled
from softedge_service.execution.workers import Reserve
from softedge_service.operations import OPERATIONS
from softedge_service.operations.json_body import parsing_memory
from softedge_service.workspace import Workspace

_BY_PATH = {operation.path: operation for operation in OPERATIONS}


@dataclass(frozen=True)
class Call:
    operation: str
    """The operation's path, with any `{name}` left in."""
    model: str | None
    """The name in the path."""
    media_type: str
    body: Payload

    def parsing_memory(self) -> int:
        return parsing_memory(size_of(self.body))

    def answer(self, workspace: Workspace, reserve: Reserve) -> Payload:
        operation, request = _BY_PATH[self.operation], self._parse(workspace)
        reserve(operation.memory(request, workspace))
        return spilled(operation.answer(request, workspace, self.media_type), workspace.settings)

    def estimate(self, workspace: Workspace, _: Reserve) -> int:
        """Check the request without running it, and return the bytes it needs."""
        return max(self.parsing_memory(), _BY_PATH[self.operation].memory(self._parse(workspace), workspace))

    def _parse(self, workspace: Workspace) -> Any:
        path_parameters = {} if self.model is None else {"name": self.model}
        return _BY_PATH[self.operation].parse(read(self.body), workspace.settings, **path_parameters)
